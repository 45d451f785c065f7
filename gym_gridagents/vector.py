"""Any game as a `gymnasium.vector.VectorEnv` that equals `SyncVectorEnv` step for step."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gym_gridagents.batch import METADATA, Batch, Seeds, Step
from gym_gridagents.checks import whole_number
from gym_gridagents.game import Game
from gym_gridagents.jit import Array
from gym_gridagents.lanes import STEPS

_VECTOR_KEYWORDS = ("num_envs", "vectorization_mode", "autoreset_mode", "max_episode_steps")
_USE_SYNC = 'vectorization_mode="sync" gives each lane an environment object of its own'


class GridVectorEnv(VectorEnv[Any, Any, Any]):
    """Many episodes of a game, each in a *lane*, stepped by one call into compiled code.

    `gym.make_vec` builds this class for every id of this package.

    Args:
        game: A `Game` class, or one of this package's ids.
        num_envs: The number of lanes.
        max_episode_steps: The step limit, or -1 for none. None means the limit of the id given to
            `gym.make_vec`, and no limit if the class is called directly.
        autoreset_mode: When a lane whose episode has ended starts the next one.
        **keywords: The same as `GridEnv`'s.

    Raises:
        TypeError: If a keyword is unknown, or its value has the wrong type.
        ValueError: If a value is out of range, or the lanes would not fit in memory.

    Example:
        >>> import gymnasium as gym
        >>> envs = gym.make_vec("gym_gridagents:SantaFe-v0", num_envs=3)
        >>> observations, info = envs.reset(seed=0)
        >>> envs.step([0, 1, 2])[1].tolist()
        [1.0, 0.0, 0.0]
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: str | Callable[..., Game],
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, 2**24)
        if max_episode_steps not in (None, -1):
            max_episode_steps = whole_number("max_episode_steps", max_episode_steps, 1)
        self._max_episode_steps = max_episode_steps
        names = [mode.value for mode in AutoresetMode]
        if not isinstance(autoreset_mode, AutoresetMode) and autoreset_mode not in names:
            raise ValueError(f"autoreset_mode must be one of {names}, not {autoreset_mode!r}")
        self.autoreset_mode = AutoresetMode(autoreset_mode)

        own_keywords = ["max_episode_steps", "autoreset_mode"]
        self._batch = batch = Batch(game, self.num_envs, own_keywords, **keywords)
        self.metadata = batch.metadata
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.render_mode = keywords.get("render_mode")
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.game.action_space
        self._every_lane = np.ones(self.num_envs, bool)
        self._only_steps = (
            self.autoreset_mode is AutoresetMode.NEXT_STEP
            and self.render_mode != "human"
            and batch.game.info is None
        )

    # A batched space holds bounds for every lane and can be larger than the state, so it is lazy.
    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start new episodes.

        Args:
            seed: A list with a seed or None for each lane, or an integer: lane i gets seed + i.
                A lane without a seed goes on to the next episode of its last seed.
            options: With `"reset_mask"`, a boolean for each lane, only those lanes are reset.

        Returns:
            The observations of all lanes, and the info.

        Raises:
            ValueError: If a seed is negative, or the seeds or the mask have the wrong length.
        """
        mask = (options or {}).get("reset_mask")
        if mask is not None:
            mask = np.asarray(mask)
            if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
                raise ValueError(f"reset_mask must be {self.num_envs} booleans, at least one true")
        self._batch.limit_steps(self._step_limit())
        observations = self._batch.reset(seed, mask)
        if isinstance(seed, int):
            super().reset(seed=seed)
        if self.render_mode == "human":
            self.render()
        return observations, self._info(mask)

    def _step_limit(self) -> int | None:
        limit = self._max_episode_steps
        if limit is None and self.spec:  # `make_vec` sets the spec after construction.
            limit = self.spec.max_episode_steps
        return None if limit == -1 else limit

    def step(self, actions: Any) -> Step:
        """Take a step in every lane.

        Args:
            actions: Integers of shape `action_space.shape`. They are neither kept nor changed.

        Returns:
            New arrays of observations, rewards, terminations and truncations, and the info.

        Raises:
            ValueError: If any action is invalid. No lane has then changed.
            ResetNeeded: Before the first reset, or if autoreset is disabled and a lane has ended.
        """
        if self._only_steps:
            return self._batch.step(actions)

        batch, mode = self._batch, self.autoreset_mode
        if batch.ended and mode is AutoresetMode.DISABLED:
            raise ResetNeeded("an episode has ended; reset its lane with options={'reset_mask': …}")
        observations, rewards, terminated, truncated, _ = batch.step(actions)
        if self.render_mode == "human":
            self.render()
        if batch.ended and mode is AutoresetMode.SAME_STEP:
            ended = terminated | truncated
            final = np.full(self.num_envs, None, object)
            for lane, observation in zip(np.flatnonzero(ended), observations[ended], strict=True):
                final[lane] = observation
            info: dict[str, Any] = {"final_obs": final, "_final_obs": ended}
            info |= {"final_info": self._info(ended), "_final_info": ended.copy()}
            return batch.reset(mask=ended), rewards, terminated, truncated, info | self._info()
        return observations, rewards, terminated, truncated, self._info()

    def _info(self, mask: Array | None = None) -> dict[str, Any]:
        """The game's info for all lanes or those of `mask`, in Gymnasium's vector form."""
        report, info = self._batch.game.info, {}
        if report:
            for key, values in report(self._batch.state[:, : self.num_envs]).items():
                info[key] = values.copy() if mask is None else values * mask
                info[f"_{key}"] = (self._every_lane if mask is None else mask).copy()
        return info

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each lane, an attribute or a method's result, as `SyncVectorEnv.call` gives it.

        Args:
            name: `"render"`, or one of the attributes `action_space`, `observation_space`,
                `metadata`, `render_mode`, `spec`, `_max_episode_steps` and `_elapsed_steps`.
            *args: Arguments for the method.
            **kwargs: Keyword arguments for the method.

        Raises:
            AttributeError: For any other name, as a lane has no environment object of its own.
        """
        if name == "render":
            return self.render(*args, **kwargs) or (None,) * self.num_envs
        if name == "_elapsed_steps":
            return tuple(self._batch.state[STEPS, : self.num_envs].tolist())
        shared = {
            "action_space": self.single_action_space,
            "observation_space": self.single_observation_space,
            "metadata": {key: it for key, it in self.metadata.items() if key != "autoreset_mode"},
            "render_mode": self.render_mode,
            "spec": self._single_spec(),
            "_max_episode_steps": self._step_limit(),
        }
        if name not in shared:
            known = ", ".join([*shared, "_elapsed_steps", "render"])
            raise AttributeError(f"a lane has no attribute {name!r}, only {known}; {_USE_SYNC}")
        return (shared[name],) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each lane. `call` lists the names."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> NoReturn:
        """Raise an `AttributeError`: the lanes share settings that are fixed when they are made."""
        raise AttributeError(
            f"cannot set {name!r}: the lanes share the settings given to make_vec; {_USE_SYNC}"
        )

    def _single_spec(self) -> EnvSpec | None:
        """The spec that makes one lane as a single environment."""
        if self.spec is None:
            return None
        keywords = {key: it for key, it in self.spec.kwargs.items() if key not in _VECTOR_KEYWORDS}
        return dataclasses.replace(self.spec, kwargs=keywords, max_episode_steps=self._step_limit())

    def render(self) -> tuple[Any, ...] | None:
        """Each lane's frame or text; None with a window or with no render mode."""
        frames = self._batch.render()
        return None if frames is None else tuple(frames)

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()
