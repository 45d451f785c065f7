"""Any game as a `gymnasium.Env`: a batch of one."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gym_gridagents.batch import METADATA, Batch
from gym_gridagents.game import Game, whole_number


class GridEnv(gym.Env[Any, Any]):
    """One episode at a time. It never truncates: `gym.make` adds the step limit.

    The keywords are `Batch`'s and the game's; docs/environments describes them.
    """

    metadata = METADATA

    def __init__(self, game: str | Callable[..., Game], **keywords: Any) -> None:
        self._batch = batch = Batch(game, 1, ["max_episode_steps"], **keywords)
        self.metadata = batch.metadata
        self.render_mode = keywords.get("render_mode")
        self.observation_space = batch.observation_space
        self.action_space = batch.game.action_space
        self._actions = np.zeros(batch.action_shape, np.int64)
        self._plain_actions = range(0 if self.action_space.shape else len(batch.game.action_names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = None if seed is None else whole_number("seed", seed, 0)
        super().reset(seed=seed)
        return self._show(self._batch.reset(seed))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if type(action) in (int, np.int64) and int(action) in self._plain_actions:
            actions = self._actions
            actions[0] = action
        else:
            actions = np.asarray(action)[np.newaxis]
            if actions.shape != self._actions.shape:
                shape = self.action_space.shape
                raise ValueError(f"an action must have shape {shape}, not {actions.shape[1:]}")
        self._batch.ended = 0  # Only `reset` starts an episode.
        observations, rewards, terminated, _, _ = self._batch.step(actions)
        observation, info = self._show(observations)
        return observation, rewards.item(), terminated.item(), False, info

    def _show(self, observations: NDArray[Any]) -> tuple[Any, dict[str, Any]]:
        """Update the window, if there is one, and return the only lane's observation and info."""
        if self.render_mode == "human":
            self.render()
        report, info = self._batch.game.info, {}
        if report:
            info = {key: values[0].item() for key, values in report(self._batch.state).items()}
        return observations.item() if observations.ndim == 1 else observations[0], info

    def render(self) -> Any:
        frames = self._batch.render()
        return frames and frames[0]

    def close(self) -> None:
        self._batch.close()
