"""Keeping all that `step` returns, for the searches that learn from single transitions."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from evolver.core.arrays import Flags
from evolver.problems.base import Transitions
from evolver.problems.environments import Guarded
from evolver.spaces.action_space import Actions
from evolver.spaces.inputs import Inputs


class Recording:
    """Records episodes one by one. With `noise`, that share of the actions is random.

    Actions and masks are by the joint action's number. Where there is none, as for a `Box`, the
    action is 0, and there is neither a mask nor noise.
    """

    def __init__(self, noise: float) -> None:
        self.episodes: list[Transitions] = []
        self._noise = noise

    def begin(self, env: Guarded, seed: int, observation: Any) -> Callable[[Any], Any]:
        """Note a reset. Returns what to call in place of `env.step`."""
        if not self.episodes:
            self._inputs, self._actions = Inputs(env.observation_space), Actions(env.action_space)
        inputs, actions, count = self._inputs, self._actions, self._actions.count
        draws, first = random.Random(seed) if self._noise and count else None, actions.ranges[0, 0]
        rows = self._rows = [
            (inputs.rows(observation, 1).tolist(), self._allowed(env), 0, 0.0, False)
        ]

        def step(action: Any) -> Any:
            if draws and draws.random() < self._noise:
                choices = range(count) if rows[-1][1] is None else np.flatnonzero(rows[-1][1])
                action = actions.joint[draws.choice(choices)] if len(choices) else action
            observation, reward, terminated, *_ = result = env.step(action)
            if actions.is_one_choice:
                choice = action - first
            else:
                choice = actions.number(actions.row(action)) if count else 0
            seen = inputs.rows(observation, 1).tolist()
            rows.append((seen, self._allowed(env), choice, reward, terminated))
            return result

        return step

    def end(self) -> None:
        seen, masks, actions, rewards, terminated = zip(*self._rows, strict=True)
        allowed = np.zeros((len(seen), 0), bool)
        if any(mask is not None for mask in masks):
            anything = np.ones(self._actions.count, bool)
            allowed = np.array([anything if mask is None else mask for mask in masks])
        inputs = np.array(seen, np.float64)[:, 0]
        self.episodes.append(
            Transitions(inputs, allowed, np.array(actions), np.array(rewards), np.array(terminated))
        )

    def _allowed(self, env: Guarded) -> Flags | None:
        if env.mask is None or self._actions.is_one_choice:
            return env.mask
        return self._actions.joint_mask(env.mask) if self._actions.count else None
