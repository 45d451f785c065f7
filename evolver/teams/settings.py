"""The settings of the methods `team` and `coevolve`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from evolver.errors import EvolverError
from evolver.search.settings import Chance, GPSettings
from evolver.task import Task
from evolver.teams.language import TeamLanguage
from evolver.teams.scorer import two_sided

Values = Mapping[str, Any]


class TeamSettings(GPSettings):
    team: Literal["homogeneous", "heterogeneous"]
    """One program for all players, or a program for each."""
    trees: int = 1
    """The trees in a team. This follows from team."""
    cases: Annotated[int, Field(ge=1, le=100_000)]
    """The matches that each team plays in a generation. All get the same, on new seeds."""
    finalists: Annotated[int, Field(ge=1, le=1000)] = 6
    """The best teams of a generation, the champion among them, that play for its title."""
    final_cases: Annotated[int, Field(ge=1, le=100_000)] = 64
    """The further matches that each finalist plays."""
    player_swap: Chance = 0.3
    """The chance that two heterogeneous parents exchange one whole player of the same number."""
    replacement: Literal["generational"] = "generational"
    """Scores from different cases do not compare, so the whole population is replaced."""
    periods: None = None
    """Teams have no periods."""


class SelfPlaySettings(TeamSettings):
    hall: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The past champions that the hall of fame holds; the oldest leaves first."""
    hall_share: Chance = 0.25
    """The share of matches against the hall of fame. The rest are against the population."""


_DEFAULTS: Values = {
    "team": "heterogeneous",
    "population": 1000,
    "generations": 50,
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


def team_defaults(task: Task, given: Values) -> Values:
    language = task.language
    assert isinstance(language, TeamLanguage)
    trees = language.players if given.get("team", _DEFAULTS["team"]) == "heterogeneous" else 1
    if given.get("trees", trees) != trees:
        raise EvolverError("the setting trees follows from team=homogeneous or team=heterogeneous")
    size = max(_DEFAULTS["max_size"], 4 * int(language.arities.max()))
    return {**_DEFAULTS, "trees": trees, "max_size": size}


def self_play_defaults(task: Task, given: Values) -> Values:
    two_sided(task)  # or say at once that there is no such form
    return {**team_defaults(task, given), "generations": 130}
