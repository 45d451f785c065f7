"""An environment that is played by a team, as one player's primitives."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.genomes.simplify import simplify
from evolver.genomes.tree import Program
from evolver.languages.base import BaseLanguage
from evolver.languages.brackets import Brackets, read_program
from evolver.languages.decisions.language import Language

if TYPE_CHECKING:
    from evolver.problems.base import Judge
    from evolver.problems.task import Task
    from evolver.teams.controller import Team

TEAM = "team"


@dataclass(frozen=True)
class TeamLanguage(BaseLanguage):
    """A program is `(team TREE ...)`, with a tree for each player, or one that all players run."""

    kind = "teams"
    default_method = "team"

    player: Language
    players: int

    @classmethod
    def of(
        cls,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        metadata: Mapping[str, Any],
    ) -> "TeamLanguage":
        if metadata.get("sides", 1) != 1:
            raise EvolverError(
                "this is the environment's two-sided form; name the one-sided form, from which "
                "the method coevolve and matches between teams find it"
            )
        players = metadata["players"]
        actions, values = (_shares(space, players) for space in (action_space, observation_space))
        names = metadata.get("player_sensor_names")
        if len(actions) != 1 or not values or (names is not None and len(names) != len(values)):
            raise EvolverError(
                f"a team of {players!r} needs MultiDiscrete spaces, counted from 0, that hold the "
                "same sensors for one player after another, and one action for each; "
                "observations with a history or a view of the field do not"
            )
        described = {"action_names": metadata.get("action_names"), "sensor_names": names}
        player = Language.of(spaces.MultiDiscrete(values), spaces.Discrete(actions[0]), described)
        if TEAM in player.names:
            raise EvolverError(f"the name {TEAM!r} in the environment's metadata is taken")
        return cls(player, int(players))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.player.names

    @cached_property
    def arities(self) -> Ints:
        return self.player.arities

    @property
    def terminals(self) -> Ints:
        return self.player.terminals

    def functions(self, progn: bool) -> Ints:
        return self.player.functions(progn)

    def read(self, text: str) -> Program:
        # The size comes first, since a sensor's number of values may follow from it.
        if (root := Brackets(text).forms()).word == TEAM:
            self.check_size(len(root.items))
        return read_program(text, self.player, [TEAM])

    def check_size(self, players: int) -> None:
        if players != self.players:
            raise EvolverError(
                f"this team has {players} player{'s' * (players != 1)}, "
                f"and the environment {self.players}"
            )

    def controller(self, program: Program) -> "Team":
        from evolver.teams.controller import Team

        return Team(program, self)

    def scorer(self, task: "Task", cache: bool) -> "Judge":
        from evolver.teams.scorer import TeamScorer

        return TeamScorer(task, self, cache)

    def simplified(self, program: Program) -> Program:
        return simplify(program)


def _shares(space: spaces.Space[Any], players: Any) -> list[int]:
    """The numbers of values in one player's part of a space; none if the parts are not alike."""
    if not isinstance(space, spaces.MultiDiscrete) or space.nvec.ndim != 1 or space.start.any():
        return []
    counts: list[int] = space.nvec.tolist()
    if players not in range(1, len(counts) + 1):
        return []
    share = counts[: len(counts) // int(players)]
    return share if share * int(players) == counts else []
