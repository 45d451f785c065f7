"""Matches between any two policies, in a task's two-sided form."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from evolver.core.errors import EvolverError
from evolver.drivers import Policy
from evolver.problems.evaluation import (
    Evaluation,
    checked_seeds,
    evaluate,
    is_greedy,
    ready_for,
    unseen_seeds,
)
from evolver.problems.policies import Player
from evolver.problems.task import EnvSource, Task
from evolver.teams.controller import Team
from evolver.teams.scorer import Side, TeamScorer, two_sided


class Match(Player):
    """Two policies as one, which plays both sides of `task`."""

    def __init__(self, first: Policy, second: Policy, one_sided: Task) -> None:
        super().__init__(two_sided(one_sided))
        self.sides = [ready_for(policy, one_sided) for policy in (first, second)]
        for side in self.sides:
            if (
                isinstance(side, Player)
                and side.task.observation_space != one_sided.observation_space
            ):
                raise EvolverError("both teams of a match must take the same kind of observation")
        self.greedy = all(map(is_greedy, self.sides))

    def seed(self, seed: int) -> None:
        for number, side in enumerate(self.sides):
            if isinstance(side, Player):
                side.seed(2 * seed + number)

    def on(self, task: Task) -> "Match":
        return self

    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool
    ) -> tuple[np.ndarray, Any]:
        halves = np.hsplit(np.reshape(observations, (lanes, -1)), 2)
        results = [
            side.predict(half, memory, starts, is_greedy(side))
            for side, half, memory in zip(self.sides, halves, state or (None, None), strict=True)
        ]
        actions, memories = zip(*results, strict=True)
        return np.hstack(actions), memories


def play_matches(
    first: Policy,
    second: Policy,
    env: EnvSource,
    seeds: Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Evaluation:
    """The first team's return in a match with the second, for each seed."""
    task = Task.of(env, env_kwargs)
    match = Match(first, second, task)
    teams = [side for side in match.sides if isinstance(side, Team)]
    if len(teams) < 2:
        return evaluate(match, match.task, seeds)
    cases = checked_seeds(unseen_seeds(task, True) if seeds is None else seeds)
    sides = [Side(team.forest, team.genome[None], np.zeros_like(cases)) for team in teams]
    with closing(TeamScorer(task, teams[0].language, cache=False)) as scorer:
        outcome = scorer.play(sides, cases)
    return Evaluation(cases, outcome.returns, outcome.lengths)
