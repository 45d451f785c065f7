"""The defaults that depend on the task, for the methods that are not the paper's."""

from evolver.core.errors import EvolverError
from evolver.core.settings import Values
from evolver.problems.task import Task

DEFAULT_SECONDS = 60
# `values` and `linear` know nothing of these, and so would return programs that break them.
_SHAPING = {"max_size", "max_depth", "functions"}
_TEAM: Values = {
    "team": "heterogeneous",
    "population": 3000,
    "generations": 80,
    "cases": 8,
    "tournament": 5,
    "max_first_depth": 4,
    "max_depth": 8,
    "max_size": 200,
    "crossover": 0.6,
    "node_mutation": 0.3,
    "subtree_mutation": 0.3,
    "inversion": 0.05,
    "test_cases": 1000,
}


def time_budget(task: Task, given: Values) -> Values:
    """The default budget, which gives way to any that the user names."""
    is_named = given.keys() & {"generations", "max_episodes", "max_seconds"}
    return {"generations": 10**9} | ({} if is_named else {"max_seconds": DEFAULT_SECONDS})


def widest_sensor(task: Task) -> int:
    """The most values that one sensor has."""
    return int(task.languages[0].interface.inputs.ranges[1].max())


def frontier_defaults(task: Task, given: Values) -> Values:
    # Where steps are costly, a large generation would keep the other searches waiting.
    sizes = {} if task.has_native_lanes else {"brood": 64, "validation": 64}
    uncapped = dict.fromkeys(("values", "linear"), not given.keys() & _SHAPING)
    size = max(400, 8 * widest_sensor(task))
    return {**sizes, **uncapped, "max_size": size, **time_budget(task, given)}


def formula_defaults(task: Task, given: Values) -> Values:
    return {"linear": not given.keys() & _SHAPING, **time_budget(task, given)}


def team_defaults(task: Task, given: Values) -> Values:
    players = task.languages[0].interface.players
    trees = players if given.get("team", _TEAM["team"]) == "heterogeneous" else 1
    if given.get("trees", trees) != trees:
        raise EvolverError("the setting trees follows from team=homogeneous or team=heterogeneous")
    return {**_TEAM, "trees": trees, "max_size": max(_TEAM["max_size"], 4 * widest_sensor(task))}


def self_play_defaults(task: Task, given: Values) -> Values:
    _ = task.two_sided  # which says at once if there is no such form
    return {**team_defaults(task, given), "population": 6000, "generations": 120}
