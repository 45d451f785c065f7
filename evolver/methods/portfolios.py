"""Which searches the default methods run together, by the spaces and by what random play shows."""

from collections.abc import Iterator

import numpy as np

from evolver.core.arrays import Arrays, under
from evolver.languages.expressions.language import Formulas
from evolver.languages.trees.language import Trees
from evolver.problems.base import Problem
from evolver.search.base import Search
from evolver.search.formula_settings import FormulaSettings
from evolver.search.formulas import FormulaSearch
from evolver.search.frontier import FrontierSearch
from evolver.search.linear import LinearSearch, suits
from evolver.search.machines import WIDEST_SENSOR, MachineSearch
from evolver.search.portfolio import Member, Portfolio
from evolver.search.settings import FrontierSettings, Settings
from evolver.search.values import ValueSearch

# Delays are in the units of `Problem.effort`, in which a step of a plain environment is 1,000.
_MACHINES_DELAY = 240e6, 800e6
_TREES_DELAY, _LINEAR_DELAY = (20e6, 300e6), (50e6, 100e6)
_FORMULAS_DELAY_EPISODES = 600
_VALUES = "values."
_FEW_WEIGHTS = 8  # editing a term at a time falls behind CMA-ES as a policy needs more than these


def for_categories(problem: Problem, settings: FrontierSettings, seed: int) -> Search:
    """Trees and state machines; and where steps are costly, first of all a model of them."""
    members = [Member(trees := FrontierSearch(problem, settings, seed), "")]
    widths = trees.forest.language.sensor_values
    if settings.machines and any(1 < width <= WIDEST_SENSOR for width in widths):
        machines = MachineSearch(problem, settings, _seed(seed, 1))
        members.append(Member(machines, "second.", _MACHINES_DELAY))
    if settings.values and not problem.has_cheap_steps and has_categories(problem):
        members[0] = members[0]._replace(delay=_TREES_DELAY)
        members.append(Member(ValueSearch(problem, settings, _seed(seed, 3)), _VALUES, weight=2))
    if settings.linear and trees.forest.language.interface.has_box:
        members += (each._replace(delay=_LINEAR_DELAY) for each in _linear(problem, settings, seed))
    return _together(members, seed)


def for_quantities(problem: Problem, settings: FormulaSettings, seed: int) -> Search:
    """A linear policy first, and then formulas of any shape."""
    language = problem.language(Formulas)
    share = min(1.0, _FEW_WEIGHTS / (len(language.inputs) * len(language.outputs)))
    delay = problem.effort(np.full(_FORMULAS_DELAY_EPISODES, problem.step_limit)) / share
    formulas = Member(FormulaSearch(problem, settings, seed), "", (delay, delay), share)
    return _together(
        [formulas, *(_linear(problem, settings, seed) if settings.linear else ())], seed
    )


def has_categories(problem: Problem) -> bool:
    """Whether decision trees can play, and every input has been a whole number."""
    if not (trees := [each for each in problem.languages if isinstance(each, Trees)]):
        return False
    return not trees[0].interface.has_box or problem.has_whole_inputs()


def as_stored(problem: Problem, state: Arrays) -> Problem:
    """The problem from which a method builds the very searches that a checkpoint holds."""
    return problem.as_stored(state["language"].tolist(), bool(under(_VALUES, state)))


def _linear(problem: Problem, settings: Settings, seed: int) -> Iterator[Member]:
    if any(isinstance(each, Formulas) and suits(each) for each in problem.languages):
        yield Member(LinearSearch(problem, settings, _seed(seed, 4)), "linear.")


def _together(members: list[Member], seed: int) -> Search:
    return Portfolio(members, _seed(seed, 2)) if len(members) > 1 else members[0].search


def _seed(seed: int, number: int) -> int:
    """A seed that no run and no other part of this one has."""
    return seed + number * 2**63
