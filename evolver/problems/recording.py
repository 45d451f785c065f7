"""Keeping all that `step` returns, for the searches that learn from single transitions."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.problems.base import Transitions
from evolver.problems.environments import Guarded
from evolver.spaces.inputs import Inputs


class Recording:
    """Records episodes one by one. With `noise`, that share of `Discrete` actions is random."""

    def __init__(self, noise: float) -> None:
        self.episodes: list[Transitions] = []
        self._noise = noise
        self._inputs: Inputs | None = None

    def begin(self, env: Guarded, seed: int, observation: Any) -> Callable[[Any], Any]:
        """Note a reset. Returns what to call in place of `env.step`."""
        inputs = self._inputs = self._inputs or Inputs(env.observation_space)
        space = env.action_space
        first, count = (
            (int(space.start), int(space.n)) if isinstance(space, spaces.Discrete) else (0, 0)
        )
        draws = random.Random(seed) if self._noise and count else None
        rows = self._rows = [(inputs.rows(observation, 1).tolist(), env.mask, 0, 0.0, False)]

        def step(action: Any) -> Any:
            if draws and draws.random() < self._noise:
                choices = range(count) if env.mask is None else np.flatnonzero(env.mask)
                action = first + int(draws.choice(choices)) if len(choices) else action
            observation, reward, terminated, *_ = result = env.step(action)
            choice = action - first if count else 0
            rows.append(
                (inputs.rows(observation, 1).tolist(), env.mask, choice, reward, terminated)
            )
            return result

        return step

    def end(self) -> None:
        seen, masks, actions, rewards, terminated = zip(*self._rows, strict=True)
        if masks[0] is None:
            allowed = np.zeros((len(seen), 0), bool)
        else:
            allowed = np.array([np.ones_like(masks[0]) if m is None else m for m in masks], bool)
        inputs = np.array(seen, np.float64)[:, 0]
        self.episodes.append(
            Transitions(inputs, allowed, np.array(actions), np.array(rewards), np.array(terminated))
        )
