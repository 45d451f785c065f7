"""A report's figures. A method keeps its colour, marker and dashes in all of them."""

import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, PercentFormatter

from evolver.core.arrays import Floats
from evolver.problems.base import has_failed
from evolver.reports.curves import Chart, Curve
from evolver.reports.results import Environment, Method
from evolver.reports.statistics import mean_interval
from evolver.reports.tables import Row

# From the palettes of Okabe and Ito and of Paul Tol, both made for colour-blind readers.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#332288"),
    *("#56b4e9", "#882255", "#999933", "#777777", "#000000"),
)
_MARKERS = "os^DvP<X>pdh"
_DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.5, 1.2, 1.5), ())
_GREY, _WIDTH, _DPI = "#555555", 7.2, 200
_GOAL: dict[str, Any] = {"color": _GREY, "linewidth": 0.7, "dashes": (1, 2)}
_LEAD_IN: dict[str, Any] = {"linewidth": 0.9, "alpha": 0.8}
_PANELS_ACROSS, _MOST_IN_GREY = 4, 12
_ROUND_NUMBERS = ((1,), (1, 3), (1, 2, 5), (1, 2, 3, 5, 7), range(1, 10))
_LEAST_TICKS, _MOST_TICKS = 4, 10
_LEAST_SPAN = 5
"""The least ratio of a log axis's ends. It holds enough round numbers wherever it lies."""
_X_LABELS = {"generation": "Generation", "steps": "Environment steps", "seconds": "Seconds"}


class Look(NamedTuple):
    color: str
    marker: str
    dashes: tuple[float, ...]


Looks = Mapping[str, Look]


def looks_for(environments: Sequence[Environment]) -> Looks:
    labels = dict.fromkeys(
        method.label for environment in environments for method in environment.methods
    )
    looks = map(Look, cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    return dict(zip(labels, looks, strict=False))


def saved(figure: Figure) -> dict[str, bytes]:
    """The figure as PNG and as SVG."""
    png, svg = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    figure.set_layout_engine("none")  # laying out is half of the time, and it is done
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return {"png": png.getvalue(), "svg": svg.getvalue()}


def learning_curves(environment: Environment, chart: Chart, looks: Looks) -> Figure:
    fixed = [
        each for each in environment.methods if not each.trained and chart.axis != "generation"
    ]
    figure, axes = _figure(environment, max(3.9, 0.8 + 0.21 * (len(chart.curves) + len(fixed))))
    entries = []
    for index, curve in enumerate(chart.curves):
        line = _draw_curve(axes, curve, looks[curve.method.label])
        # Staggered, so that markers show where lines coincide.
        line.set_markevery(
            _marked(curve.x[curve.lead_in :], chart, (index + 0.5) / len(chart.curves))
        )
        entries.append((curve.y.middle[-1], line, curve.method.name))
    for method in fixed:
        level, look = method.scores("training").mean(), looks[method.label]
        line = axes.axhline(level, color=look.color, linewidth=1, dashes=(8, 3), zorder=1.5)
        entries.append((level, line, method.name))
    entries.sort(key=lambda entry: -entry[0])
    keys = [entry[1:] for entry in entries]
    if environment.goal is not None:
        keys.append((Line2D([], [], **_GOAL), "goal"))
    if any(curve.lead_in for curve in chart.curves):
        keys.append(
            (Line2D([], [], color=_GREY, **_LEAD_IN), "training episodes,\nbefore validation")
        )
    _legend(axes, [key[0] for key in keys], [key[1] for key in keys])
    _frame(axes, environment, chart, [entry[0] for entry in entries])
    axes.set(xlabel=_X_LABELS[chart.axis], ylabel=_y_label(chart))
    return figure


def curve_panels(environment: Environment, chart: Chart, looks: Looks) -> Figure:
    """Each method by itself, over others in grey, for when their bands would blur together."""
    rows = -(-len(chart.curves) // _PANELS_ACROSS)
    height = 0.7 + 1.5 * rows
    # Margins of our own, since solving for them takes longer than drawing so many axes.
    figure = Figure((_WIDTH, height))
    figure.set_layout_engine("none")
    margins = {"left": 0.1, "right": 0.97, "bottom": 0.55 / height, "top": 1 - 0.55 / height}
    grid = figure.add_gridspec(rows, _PANELS_ACROSS, wspace=0.2, hspace=0.3, **margins)
    for place, curve in zip(count(1), chart.curves):
        axes = figure.add_subplot(grid[place - 1])
        for other in chart.curves[:: -(-len(chart.curves) // _MOST_IN_GREY)]:
            axes.plot(other.x, other.y.middle, color="#cccccc", linewidth=0.6)
        _draw_curve(axes, curve, Look(looks[curve.method.label].color, "", ()), band=0.3)
        _frame(axes, environment, chart, [])
        axes.locator_params(nbins=3)
        axes.set_title(_cut(curve.method.name, 24), fontsize=8.5)
        axes.tick_params(
            labelsize=8,
            labelleft=place % _PANELS_ACROSS == 1,
            labelbottom=place + _PANELS_ACROSS > len(chart.curves),
        )
    figure.suptitle(environment.label, y=1 - 0.08 / height, fontsize=10)
    figure.supxlabel(_X_LABELS[chart.axis], y=0.08 / height, fontsize=9)
    figure.supylabel(_y_label(chart), x=0.01, fontsize=9)
    return figure


def final_scores(environment: Environment, looks: Looks) -> Figure:
    """Every run's score, with the mean and its interval: in training, and on unseen seeds."""
    measures = environment.measures[::-1]
    figure, axes = _rows_figure(environment, environment.methods, 0.2 + 0.13 * len(measures))
    offsets = (0,) if len(measures) == 1 else (-0.2, 0.2)
    for row, method in enumerate(environment.methods):
        colour = looks[method.label].color
        for measure, offset in zip(measures, offsets, strict=True):
            scores = method.scores(measure)
            face = colour if measure == measures[-1] else "white"
            _strip(axes, scores, row + offset, colour)
            _estimate(axes, row + offset, mean_interval(scores), colour, face)
    every = [method.scores(measure) for method in environment.methods for measure in measures]
    goal = [] if environment.goal is None else [environment.goal]
    axes.set_xlim(_limits(np.concatenate([*every, goal])))
    for level in goal:
        axes.axvline(level, **_GOAL)
    if len(measures) > 1:
        keys = [Line2D([], [], color=_GREY, marker="o", mfc=face) for face in ("white", _GREY)]
        _legend(axes, keys, measures)
    axes.set_xlabel("Mean return of each run's policy")
    return figure


def solve_rates(environment: Environment, rows: Sequence[Row], looks: Looks) -> Figure | None:
    pairs = zip(environment.methods, rows, strict=True)
    shown = [(each, row) for each, row in pairs if each.trained and row["solved"] is not None]
    if not shown:
        return None
    figure, axes = _rows_figure(environment, [method for method, _ in shown])
    for place, (method, row) in enumerate(shown):
        colour = looks[method.label].color
        rate = [row[name] for name in ("solve_rate", "solve_low", "solve_high")]
        _estimate(axes, place, rate, colour, colour)
        axes.text(1.04, place, f"{row['solved']} of {row['runs']}", va="center", color=_GREY)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(-0.02, 1.02), xlabel="Runs that reached the goal")
    return figure


def program_sizes(environment: Environment, looks: Looks) -> Figure | None:
    shown = [each for each in environment.methods if all(result.size for result in each.results)]
    if not shown:
        return None
    figure, axes = _rows_figure(environment, shown)
    for row, method in enumerate(shown):
        sizes, colour = np.array([r.size for r in method.results]), looks[method.label].color
        _strip(axes, sizes, row, colour)
        _estimate(axes, row, np.quantile(sizes, [0.5, 0.25, 0.75]), colour, colour)
    _log_x(axes)
    axes.set_xlabel("Nodes in each run's best program, simplified")
    return figure


def _figure(environment: Environment, height: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, height))
    return figure, figure.add_subplot(title=environment.label)


def _rows_figure(
    environment: Environment, methods: Sequence[Method], row_height: float = 0.26
) -> tuple[Figure, Axes]:
    figure, axes = _figure(environment, 0.9 + row_height * len(methods))
    axes.set_yticks(range(len(methods)), [_cut(method.name) for method in methods])
    axes.set_ylim(len(methods) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    for row in range(0, len(methods), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f6f6f6", linewidth=0, zorder=0)
    return figure, axes


def _strip(axes: Axes, values: Floats, row: float, colour: str) -> None:
    spread = (np.arange(len(values)) * 0.618 + 0.5) % 1 - 0.5
    axes.plot(values, row + 0.26 * spread, ".", color=colour, alpha=0.4, markeredgewidth=0)


def _estimate(axes: Axes, row: float, interval: Iterable[Any], colour: str, face: str) -> None:
    middle, low, high = interval
    axes.plot([low, high], [row, row], color=colour, linewidth=1.6, solid_capstyle="butt")
    axes.plot(middle, row, "o", color=colour, mfc=face, mec="black", mew=0.6, markersize=6)


def _draw_curve(axes: Axes, curve: Curve, look: Look, band: float = 0.1) -> Line2D:
    axes.fill_between(curve.x, curve.y.low, curve.y.high, color=look.color, alpha=band, lw=0)
    options: dict[str, Any] = {"linewidth": 1.3, "markersize": 6, "markeredgewidth": 0.5}
    x, y, first = curve.x, curve.y, curve.lead_in
    if first:
        axes.plot(x[: first + 1], y.middle[: first + 1], color=look.color, **_LEAD_IN)
    if first == len(x) - 1:  # a band needs two points
        axes.plot([x[-1]] * 2, [y.low[-1], y.high[-1]], color=look.color, alpha=0.3, linewidth=4)
    (line,) = axes.plot(x[first:], y.middle[first:], mec="white", **look._asdict(), **options)
    return line


def _marked(x: Floats, chart: Chart, stagger: float) -> list[int]:
    """A few points, evenly spaced as drawn; against cost, also the one where the runs end."""
    shares = (np.arange(5) + stagger) / 5
    if chart.axis == "generation":
        return [int(index) for index in np.searchsorted(x, shares * x[-1])]
    return [*(int(share * len(x)) for share in shares), len(x) - 1]


def _frame(axes: Axes, environment: Environment, chart: Chart, levels: Sequence[float]) -> None:
    """Scale the axes to the curves, their bands and the goal."""
    goal = [] if environment.goal is None else [environment.goal * chart.cases]
    axes.set_ylim(_limits(np.concatenate([*(np.ravel(c.y) for c in chart.curves), levels, goal])))
    for level in goal:
        axes.axhline(level, zorder=1, **_GOAL)
    if chart.axis == "generation":
        last = max(1, *(curve.x[-1] for curve in chart.curves))
        axes.set_xlim(0, last + 1 if last > 10 else last)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        _log_x(axes)


def _log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high / low < _LEAST_SPAN:
        middle = (low * high) ** 0.5
        low, high = axes.set_xlim(middle / _LEAST_SPAN**0.5, middle * _LEAST_SPAN**0.5)
    axes.set_xticks(_log_ticks(low, high))
    prefixed = EngFormatter(sep="")
    axes.xaxis.set_major_formatter(lambda x, _: prefixed(x) if x >= 1000 else f"{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def _log_ticks(low: float, high: float) -> Floats:
    """The roundest numbers of which enough lie between the two."""
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
    for digits in _ROUND_NUMBERS:
        ticks = np.outer(powers, digits).ravel()
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) >= _LEAST_TICKS:
            break
    return ticks[:: -(-len(ticks) // _MOST_TICKS)]


def _limits(values: Floats) -> tuple[float, float]:
    shown = values[np.isfinite(values) & ~has_failed(-np.abs(values))]
    low, high = (float(shown.min()), float(shown.max())) if len(shown) else (0.0, 0.0)
    margin = 0.04 * (high - low) or 1
    return low - margin, high + margin


def _y_label(chart: Chart) -> str:
    if chart.cases > 1:
        return f"Best fitness (return summed over {chart.cases} seeds)"
    return "Mean return in training"


def _legend(axes: Axes, handles: Sequence[Line2D], names: Sequence[str]) -> None:
    blanks = [" "] * len(names)  # given at once, a name that starts with _ could be dropped
    legend = axes.legend(handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), handlelength=3)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(_cut(name))


def _cut(name: str, most: int = 40) -> str:
    """Shorten in the middle, since names often differ only at the end."""
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"
