"""A team, ready to act."""

from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.tree import Program
from evolver.languages.controller import BaseController
from evolver.languages.decisions.policy import Controller
from evolver.languages.teams.language import TEAM, TeamLanguage


class Team(BaseController):
    """`members` has each player's own controller, which sees only that player's sensors."""

    language: TeamLanguage

    def __init__(self, program: Program, language: TeamLanguage) -> None:
        programs = [program] * language.players
        if program.combine == TEAM:
            programs = [Program.of(tree) for tree in program.trees]
            language.check_size(len(programs))
            if program.periods != (0,) * len(programs):
                raise EvolverError("each tree of a team needs the period 0")
        self.members = [Controller(each, language.player) for each in programs]
        super().__init__(program, language)

    def reset(self) -> None:
        for member in self.members:
            member.reset()

    def act(self, observation: Any) -> Ints:
        """An action for each player."""
        return self.predict(observation)[0]

    def predict(
        self,
        observation: Any,
        state: tuple[Ints, ...] | None = None,
        episode_start: Flags | None = None,
        deterministic: bool = True,
    ) -> tuple[Ints, tuple[Ints, ...]]:
        """As `Controller.predict`, with a column of actions for each player."""
        values, sensors = np.asarray(observation), len(self.language.player.sensors)
        if values.ndim not in (1, 2) or values.shape[-1] != sensors * len(self.members):
            raise EvolverError(
                f"the team's observation has {sensors} sensors for each of {len(self.members)} "
                f"players, so its shape cannot be {values.shape}"
            )
        actions, states = [], []
        for number, member in enumerate(self.members):
            seen = values[..., number * sensors : (number + 1) * sensors]
            action, (place,) = member.predict(seen, state and state[number:], episode_start)
            actions.append(action)
            states.append(place)
        return np.stack(actions, axis=-1), tuple(states)

    def __copy__(self) -> "Team":
        return Team(self.program, self.language)  # with members of its own
