"""Each method's mean return against generations, steps or seconds."""

from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from evolver.core.arrays import Floats
from evolver.reports.results import Environment, Method
from evolver.reports.statistics import Interval, carried_forward, mean_interval

Axis = Literal["generation", "steps", "seconds"]
AXES: tuple[Axis, ...] = ("generation", "steps", "seconds")

_POINTS = 201
_LEAST_ON_A_LOG_AXIS = 1e-4


class Curve(NamedTuple):
    method: Method
    x: Floats
    y: Interval
    lead_in: int
    """The number of points at which some run of PPO has only its training episodes to show."""


class Chart(NamedTuple):
    axis: Axis
    curves: list[Curve]
    cases: int = 1
    """`y` is the mean return times this, which is 1 but for the paper's own figures."""


def as_drawn(chart: Chart, environment: Environment) -> Chart:
    """The paper plots its fitness by generation: the return summed over the training seeds."""
    counts = {each.run.record.cases for curve in chart.curves for each in curve.method.results}
    if not (environment.summed_curves and chart.axis == "generation" and len(counts) == 1):
        return chart
    (cases,) = counts
    curves = [each._replace(y=Interval(*np.multiply(each.y, cases))) for each in chart.curves]
    return Chart(chart.axis, curves, cases)


def charts(environment: Environment) -> list[Chart]:
    trained = [method for method in environment.methods if method.trained and not method.self_play]
    evolved = [method for method in trained if method.evolved]
    by_cost = [Chart(axis, [_by_cost(each, axis) for each in trained]) for axis in AXES[1:]]
    return ([_by_generation(evolved)] if evolved else []) + (by_cost if trained else [])


def _by_generation(methods: list[Method]) -> Chart:
    ends = [_end(method, "generation") for method in methods]
    # A method with very many small generations must not squeeze those that share a budget.
    shared = [end for end, methods in Counter(ends).items() if methods > 1 and end]
    edge = max(shared or ends)
    curves = []
    for method, end in zip(methods, ends, strict=True):
        gave_up = any(r.run.summary.stopped != "goal" for r in method.results)
        last = min(end, edge) if gave_up else edge
        # Most of the change comes early, so points are denser there.
        grid = np.unique((np.linspace(0, 1, _POINTS) ** 2 * last).round())
        curves.append(_curve(method, "generation", grid))
    return Chart("generation", curves)


def _by_cost(method: Method, axis: Axis) -> Curve:
    """From when every run has a score, to when the last one ends."""
    start = max(_LEAST_ON_A_LOG_AXIS, *(result.curve(axis)[0][0] for result in method.results))
    grid = np.geomspace(start, max(start, _end(method, axis)), _POINTS)
    return _curve(method, axis, np.unique(grid.clip(min=start)))


def _end(method: Method, axis: Axis) -> float:
    return float(max(result.history[axis][-1] for result in method.results))


def _curve(method: Method, axis: Axis, grid: Floats) -> Curve:
    rows = [carried_forward(*result.curve(axis), grid) for result in method.results]
    scored = max(result.history[axis][0] for result in method.results)
    lead_in = int(np.searchsorted(grid, scored)) if axis != "generation" else 0
    return Curve(method, grid, mean_interval(np.array(rows)), lead_in)
