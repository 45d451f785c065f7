"""A policy as a teacher: it plays by itself, or says what it would do where a program has been."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.clock import CutShort
from evolver.core.errors import EvolverError
from evolver.languages.batched import Act
from evolver.languages.controller import Controller
from evolver.problems.evaluation import (
    is_greedy,
    play_by_predict,
    play_program,
    plays_alone,
    ready_for,
)
from evolver.problems.own_policies import FunctionPolicy
from evolver.problems.policies import AnyPolicy, Player, Policy, torch_seeded
from evolver.problems.rollout import Rollouts
from evolver.problems.task import Task
from evolver.spaces.action_space import Actions, as_batch
from evolver.spaces.inputs import stacked


class Episode(NamedTuple):
    """One episode with the teacher's advice. Each array has a row for each step."""

    total: float
    """The return."""
    inputs: Floats
    """What a program sees, with a column for each entry."""
    allowed: Flags
    """The action masks."""
    taken: Floats
    """The entries of the action that the player chose."""
    advised: Floats
    """Those of the teacher's likeliest action."""
    chances: Floats
    """Laid out as a mask: how likely the teacher is to choose each value of each discrete entry."""


class _Path(NamedTuple):
    total: float
    observations: list[Any]
    masks: list[Flags | None]
    actions: list[np.ndarray]
    """Each a batch of one."""


class Teacher:
    """It holds copies of the environment until `close`, and can be used again after that.

    A PPO run's policy may observe another form of the task, such as one with a history. Each
    episode is then played again in that form, with the same seed and actions.

    Attributes:
        has_own_view: Whether that is so.
        has_memory: Whether its choice may depend on more than a program's newest observation.
        may_sample: Whether it has a way to play by chance beside the greedy one.
    """

    def __init__(self, policy: AnyPolicy, task: Task) -> None:
        self.policy: Policy = ready_for(policy, task)
        self.task = self.policy.task if isinstance(self.policy, Player) else task
        self._student_task, self._actions = task, Actions(task.action_space)
        self._opened, self._rollouts = ExitStack(), dict[bool, Rollouts]()
        self.has_own_view = self.task.observation_space != task.observation_space
        if self.has_own_view and not task.repeats:
            raise EvolverError(
                f"the teacher observes {task.name} in another form than a program does, which "
                "needs episodes that a seed repeats"
            )
        network = getattr(self.policy, "network", None)
        self._is_feed_forward = network is not None and not hasattr(network, "lstm_actor")
        is_function = isinstance(self.policy, FunctionPolicy) and not hasattr(policy, "reset")
        self.has_memory = self.has_own_view or not (self._is_feed_forward or is_function)
        self.may_sample = hasattr(network, "get_distribution")

    def close(self) -> None:
        self._rollouts = {}
        self._opened.close()

    def try_out(self) -> None:
        """Take one step, so that a policy which does not fit is refused before a run begins."""
        with closing(self), suppress(CutShort):  # planning has a time limit of its own
            self._play(self.has_own_view, 0, self._actor(self.policy, True), 1)

    def mean_return(self, seeds: Ints, max_copies: int | None) -> float:
        """What `evaluate` gives: greedy or sampled, whichever is more."""
        self.close()
        if isinstance(policy := self.policy, Controller):
            return float(play_program(policy, self.task, seeds)[0].mean())
        ways = (True, False) if self.may_sample else (is_greedy(policy),)
        with closing(Rollouts(self.task, plays_alone(policy))) as rollouts:
            played = [play_by_predict(policy, rollouts, seeds, way, max_copies) for way in ways]
        return max(float(returns.mean()) for returns, _ in played)

    def demonstrate(self, seed: int, greedy: bool) -> Episode:
        """An episode that the teacher plays."""
        if isinstance(self.policy, Player):
            self.policy.seed(seed)
        with torch_seeded(seed):
            path = self._play(self.has_own_view, seed, self._actor(self.policy, greedy), None)
        return self._episode(self._replay(False, seed, path), path)

    def follow(self, program: Controller, seed: int, steps: int | None) -> Episode:
        """An episode that a program plays, for at most so many steps."""
        path = self._play(False, seed, self._actor(program, True), steps)
        if isinstance(self.policy, Player):
            self.policy.seed(seed)
        with torch_seeded(seed):
            return self._episode(path, self._replay(True, seed, path))

    def _actor(self, policy: Any, greedy: bool) -> Act:
        """What chooses a policy's actions in one episode."""
        space, state, starts = self._actions.space, None, np.ones(1, bool)
        if isinstance(policy, Controller):
            policy.reset()
            return lambda seen, mask: as_batch(space, [policy.act(seen, mask)], 1)
        reads_masks = getattr(policy, "reads_masks", False)

        def act(observation: Any, mask: Flags | None) -> np.ndarray:
            nonlocal state, starts
            masks = {"action_masks": mask} if reads_masks and mask is not None else {}
            action, state = policy.predict(observation, state, starts, greedy, **masks)
            starts = np.zeros(1, bool)
            return as_batch(space, [action], 1)

        return act

    def _play(self, in_own_view: bool, seed: int, act: Act, steps: int | None) -> _Path:
        if in_own_view not in self._rollouts:
            rollouts = Rollouts(self.task if in_own_view else self._student_task, one_by_one=True)
            self._rollouts[in_own_view] = self._opened.enter_context(closing(rollouts))
        observations, masks, actions = [], [], []

        def noted(observation: Any, mask: Flags | None = None) -> np.ndarray:
            observations.append(_copied(observation))  # the environment may reuse its buffer
            masks.append(mask)
            actions.append(act(observation, mask))
            return actions[-1]

        start: Callable[..., Any] = lambda _: (noted, None)  # noqa: E731
        (total,), _ = self._rollouts[in_own_view].play(np.array([seed]), start, 1, steps=steps)
        return _Path(float(total), observations, masks, actions)

    def _replay(self, in_own_view: bool, seed: int, path: _Path) -> _Path:
        if not self.has_own_view:
            return path
        actions = iter(path.actions)
        again = self._play(in_own_view, seed, lambda *_: next(actions), len(path.actions))
        if len(again.actions) != len(path.actions):
            raise EvolverError(
                f"the same seed and actions gave another episode in the teacher's form of "
                f"{self.task.name}, so it cannot advise a program"
            )
        return again

    def _episode(self, students: _Path, own: _Path) -> Episode:
        inputs, count = self._student_task.languages[0].interface.inputs, len(own.actions)
        anything = np.ones(self._actions.mask_size, bool)
        allowed = np.array([anything if mask is None else mask for mask in students.masks])
        advised, chances = self._advice(own, allowed)
        seen = inputs.rows(stacked(inputs.space, students.observations), count)
        taken = self._entries(np.concatenate(students.actions))
        return Episode(students.total, seen.astype(np.float64), allowed, taken, advised, chances)

    def _advice(self, path: _Path, allowed: Flags) -> tuple[Floats, Floats]:
        """The likeliest actions and the chances. Where only the action is known, it is certain."""
        chances = None
        if self._is_feed_forward:
            from evolver.distillation.networks import network_chances  # which loads torch

            batch = stacked(self.task.observation_space, path.observations)
            masks: Any = {"action_masks": allowed} if getattr(self.policy, "reads_masks") else {}  # noqa: B009
            actions, _ = self.policy.predict(batch, None, None, True, **masks)
            chances = None if self._actions.has_box else network_chances(self.policy, batch)
        else:
            act = self._actor(self.policy, is_greedy(self.policy) or self.may_sample)
            actions = np.concatenate(list(map(act, path.observations, path.masks)))
        advised = self._entries(actions)
        if not allowed.all():
            advised = np.array(list(map(self._actions.allowed_row, advised, allowed)))
        return advised, certain_chances(self._actions, advised) if chances is None else chances

    def _entries(self, actions: Sequence[Any] | np.ndarray) -> Floats:
        if self._actions.is_nested:
            return np.array([self._actions.row(action) for action in actions])
        return np.reshape(actions, (len(actions), -1)).astype(np.float64)


def certain_chances(actions: Actions, advised: Floats) -> Floats:
    """The chances of a teacher that always takes these actions."""
    firsts, counts = actions.ranges
    places = (advised - firsts + actions.mask_starts)[:, counts > 0].astype(np.int64)
    chances = np.zeros((len(advised), actions.mask_size))
    np.put_along_axis(chances, places, 1.0, axis=1)
    return chances


def _copied(observation: Any) -> Any:
    return observation.copy() if type(observation) is np.ndarray else deepcopy(observation)
