"""The settings of the methods `team` and `coevolve`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evolver.core.settings import Chance
from evolver.search.settings import GPSettings


class TeamSettings(GPSettings):
    team: Literal["homogeneous", "heterogeneous"]
    """One program for all players, or a program for each."""
    trees: int = 1
    """The trees in a team. This follows from team."""
    cases: Annotated[int, Field(ge=1, le=100_000)]
    """The matches that each team plays in a generation. All get the same new seeds."""
    division_size: Annotated[int, Field(ge=2)] = 300
    """The population is split into as many divisions of at least this size as it holds."""
    finalists: Annotated[int, Field(ge=2, le=1000)] = 2
    """The teams that each division sends to the final: its title holder and its best others."""
    final_cases: Annotated[int, Field(ge=1, le=100_000)] = 192
    """The further matches that each finalist plays."""
    player_swap: Chance = 0.3
    """The chance that two heterogeneous parents exchange one whole player of the same number."""
    replacement: Literal["generational"] = "generational"
    """Scores from different cases do not compare, so the whole population is replaced."""
    periods: None = None
    """Teams have no periods."""
    diversity: None = None
    """Divisions take the place of islands."""
    tables: None = None
    """Divisions share nothing, so they have no probability tables."""

    @property
    def divisions(self) -> int:
        return max(1, self.population // self.division_size)

    @model_validator(mode="after")
    def _elites_fit(self) -> Self:
        if self.elites >= self.division_size:
            raise ValueError(f"elites must be fewer than division_size, {self.division_size}")
        return self


class SelfPlaySettings(TeamSettings):
    hall: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The past title holders in each division's hall of fame; the oldest leaves first."""
    hall_share: Chance = 0.25
    """The share of league matches against the hall of fame; the rest are within the division."""
