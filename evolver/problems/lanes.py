"""Any task as vector environments that take a seed for each lane."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from evolver.core.arrays import Flags, Floats, Ints
from evolver.problems.task import Task

Lanes = VectorEnv[Any, Any, Any]

# Past this many lanes the state no longer fits a core's cache, and nothing is gained.
_MOST_NATIVE_LANES = 3072
_MOST_PLAIN_LANES = 32
_SIZES_AN_OCTAVE = 8


class Translator(Protocol):
    """A language, as far as it stands between an environment and a driver."""

    @property
    def is_bare(self) -> bool: ...

    def readings(self, observations: Any, lanes: int) -> np.ndarray: ...

    def readings_of_each(self, observations: Sequence[Any]) -> np.ndarray: ...

    def env_actions(self, chosen: Any, /) -> np.ndarray: ...


class LanePool:
    """Vector environments of the sizes asked for so far. A task's lanes are made only once."""

    def __init__(self, task: Task, language: Translator | None = None) -> None:
        """With a language, lanes return its readings in place of observations."""
        self.task = task
        self.language = language
        self._native: dict[int, Lanes] = {}
        self._plain: list[gym.Env[Any, Any]] = []
        self.is_native = task.has_native_lanes
        if self.is_native:
            mode = self.take(1).metadata.get("autoreset_mode")
            self.is_native = mode != AutoresetMode.DISABLED
        self.most = _MOST_NATIVE_LANES if self.is_native else _MOST_PLAIN_LANES

    def take(self, lanes: int) -> Lanes:
        """A vector environment with `lanes` lanes, or a few more."""
        if not self.is_native:
            self._plain += [self.task.make() for _ in range(len(self._plain), lanes)]
            if self.language:
                return PlainLanes(self._plain[:lanes], self.language)
            return SyncVectorEnv([partial(self._plain.__getitem__, lane) for lane in range(lanes)])
        grain = max(8, (1 << lanes.bit_length()) // (2 * _SIZES_AN_OCTAVE))
        size = -(-lanes // grain) * grain
        if size not in self._native:
            envs, language = self.task.make_native(size), self.language
            self._native[size] = (
                Readings(envs, language) if language and not language.is_bare else envs
            )
        return self._native[size]

    def close(self) -> None:
        for envs in self._native.values():
            envs.close()
        for env in self._plain:
            env.close()
        self._native, self._plain = {}, []


class Readings(VectorWrapper):
    """A native vector environment whose spaces are not already numbered from 0 in one array."""

    def __init__(self, envs: Lanes, language: Translator) -> None:
        super().__init__(envs)
        self._language = language

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Ints, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        return self._language.readings(observations, self.num_envs), info

    def step(self, actions: Ints) -> tuple[Ints, Any, Any, Any, dict[str, Any]]:
        result = self.env.step(self._language.env_actions(actions))
        return self._language.readings(result[0], self.num_envs), *result[1:]


class PlainLanes(Lanes):
    """Single environments side by side.

    Unlike in `SyncVectorEnv`, a finished lane rests until the next reset, so that one long
    episode does not pay for many short ones to be played again.
    """

    def __init__(self, envs: list[gym.Env[Any, Any]], language: Translator) -> None:
        self.num_envs = len(envs)
        self._envs = envs
        self._discrete = isinstance(envs[0].action_space, gym.spaces.Discrete)
        self._language = language
        self._playing: list[int] = []

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Ints, dict[str, Any]]:
        self._playing = list(range(self.num_envs))
        firsts = [env.reset(seed=s)[0] for env, s in zip(self._envs, seed, strict=True)]
        self._readings = self._language.readings_of_each(firsts)
        return self._readings, {}

    def step(self, actions: Ints) -> tuple[Ints, Floats, Flags, Flags, dict[str, Any]]:
        actions, playing = self._language.env_actions(actions), self._playing
        chosen = actions.tolist() if self._discrete else list(map(np.asarray, actions))
        results = [self._envs[lane].step(chosen[lane]) for lane in playing]
        observations, gains, terminations, truncations, _ = zip(*results, strict=True)
        self._readings[playing] = self._language.readings_of_each(observations)
        rewards = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        rewards[playing], terminated[playing], truncated[playing] = gains, terminations, truncations
        if any(terminations) or any(truncations):
            self._playing = [lane for lane in playing if not (terminated[lane] or truncated[lane])]
        return self._readings, rewards, terminated, truncated, {}
