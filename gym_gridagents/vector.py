"""Any game as a `gymnasium.vector.VectorEnv` that equals `SyncVectorEnv` step for step."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gym_gridagents.batch import METADATA, Batch, Seeds, Step
from gym_gridagents.checks import whole_number
from gym_gridagents.game import Game
from gym_gridagents.jit import Array


class GridVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` episodes, stepped by one call into compiled code.

    `max_episode_steps` is the id's own limit by default, and -1 for none. The other keywords are
    `Batch`'s and the game's; docs/environments describes them.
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

    # A batched space holds bounds for every lane, which can outweigh the state: build it on demand.
    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start new episodes, only in the lanes of `options["reset_mask"]` if that is given.

        `seed` is a list with a seed or None for each lane, or an integer: lane i gets seed + i.
        """
        mask = (options or {}).get("reset_mask")
        if mask is not None:
            mask = np.asarray(mask)
            if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
                raise ValueError(f"reset_mask must be {self.num_envs} booleans, at least one true")
        limit = self._max_episode_steps
        if limit is None and self.spec:  # `make_vec` sets the spec after construction.
            limit = self.spec.max_episode_steps
        self._batch.limit_steps(None if limit == -1 else limit)
        observations = self._batch.reset(seed, mask)
        if isinstance(seed, int):
            super().reset(seed=seed)
        if self.render_mode == "human":
            self.render()
        return observations, self._info(mask)

    def step(self, actions: Any) -> Step:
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

    def render(self) -> tuple[Any, ...] | None:
        frames = self._batch.render()
        return None if frames is None else tuple(frames)

    def close_extras(self, **kwargs: Any) -> None:
        self._batch.close()
