"""Matches between any two policies, in a task's two-sided form."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evolver.core.errors import EvolverError
from evolver.languages.controller import Controller
from evolver.problems.evaluation import (
    TEST_EPISODES,
    Evaluation,
    checked_seeds,
    evaluate,
    is_greedy,
    play_program,
    plays_alone,
    ready_for,
)
from evolver.problems.policies import AnyPolicy, Player
from evolver.problems.task import EnvSource, Task, unseen_seeds


class Match(Player):
    """Two policies as one, which plays both sides of `task`."""

    def __init__(self, first: AnyPolicy, second: AnyPolicy, one_sided: Task) -> None:
        super().__init__(one_sided.two_sided)
        self.sides = [ready_for(policy, one_sided) for policy in (first, second)]
        for side in self.sides:
            if (
                isinstance(side, Player)
                and side.task.observation_space != one_sided.observation_space
            ):
                raise EvolverError("both teams of a match must take the same kind of observation")
        self.greedy = all(map(is_greedy, self.sides))
        self.plays_alone = any(map(plays_alone, self.sides))

    def seed(self, seed: int) -> None:
        for number, side in enumerate(self.sides):
            if isinstance(side, Player):
                side.seed(2 * seed + number)

    def on(self, task: Task) -> "Match":
        return self

    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        halves = np.hsplit(np.reshape(observations, (lanes, -1)), 2)
        results = [
            side.predict(half, memory, starts, is_greedy(side))
            for side, half, memory in zip(self.sides, halves, state or (None, None), strict=True)
        ]
        actions, memories = zip(*results, strict=True)
        return np.hstack(actions), memories


def play_matches(
    first: AnyPolicy,
    second: AnyPolicy,
    env: EnvSource,
    seeds: Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Play two teams against each other.

    Args:
        first: A team's controller, or any policy for one side.
        second: Its opponent.
        env: The one-sided form of a game whose metadata has `two_sided_kwargs`.
        seeds: One for each match; by default 100 that no search trains on.
        env_kwargs: Arguments for the environment.

    Returns:
        The first team's return and the length of each match.

    Raises:
        EvolverError: The game has no two-sided form, or a team does not fit it.

    Example:
        >>> team = evolver.load("scripted", "GridSoccer-v0")
        >>> evolver.play_matches(team, team, "GridSoccer-v0", range(4)).returns.shape
        (4,)
    """
    task = Task.of(env, env_kwargs)
    match = Match(first, second, task)
    ours, theirs = match.sides
    if not (isinstance(ours, Controller) and isinstance(theirs, Controller)):
        return evaluate(match, match.task, seeds)
    cases = checked_seeds(unseen_seeds(TEST_EPISODES) if seeds is None else seeds)
    return Evaluation(cases, *play_program(ours, task, cases, theirs))
