"""Any game as a `gymnasium.Env`, which runs as a batch with one lane."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from gym_gridagents.batch import METADATA, Batch
from gym_gridagents.checks import whole_number
from gym_gridagents.game import Game

_INTEGERS = (int, np.int64)


class GridEnv(gym.Env[Any, Any]):
    """One episode of a game at a time. `gym.make` builds this class for every id of this package.

    It never truncates an episode itself: `gym.make` adds the step limit as a wrapper.

    Args:
        game: A `Game` class, or one of this package's ids.
        **keywords: The game's own keywords, and these, which every game takes:
            `obs_type` is `"sensors"` (the default), `"local"` or `"full"`;
            `history` is how many earlier steps to add to the observation;
            `view_size` is the side of the `"local"` window;
            `render_mode` is None, `"human"`, `"rgb_array"` or `"ansi"`;
            `render_size` is a frame's width in pixels.

    Raises:
        TypeError: If a keyword is unknown, or its value has the wrong type.
        ValueError: If a value is out of range, or a map is not valid.
        FileNotFoundError: If a map's file does not exist.

    Example:
        >>> env = gym.make("gym_gridagents:SantaFe-v0")
        >>> env.reset(seed=0)
        (1, {})
        >>> env.step(0)
        (1, 1.0, False, False, {})
    """

    metadata = METADATA

    def __init__(self, game: str | Callable[..., Game], **keywords: Any) -> None:
        self._batch = batch = Batch(game, 1, ["max_episode_steps"], **keywords)
        self.metadata = batch.metadata
        self.render_mode = keywords.get("render_mode")
        self.observation_space = batch.observation_space
        self.action_space = batch.game.action_space
        self._shape = self.action_space.shape
        self._actions = np.zeros(batch.action_shape, np.int64)
        self._plain_actions = range(0 if self._shape else len(batch.game.action_names))
        self._scalar = self.observation_space.shape == ()
        self._only_steps = self.render_mode != "human" and batch.game.info is None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: A non-negative integer. With None, the next episode of the last seed follows.
            options: Not used.

        Returns:
            The first observation, and the info.

        Raises:
            TypeError: If the seed is not an integer.
            ValueError: If it is negative.
        """
        seed = None if seed is None else whole_number("seed", seed, 0)
        super().reset(seed=seed)
        observations = self._batch.reset(seed)
        return observations.item() if self._scalar else observations[0], self._show()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take a step.

        Args:
            action: An element of `action_space`. It is neither kept nor changed.

        Returns:
            The observation, the reward, whether the episode has terminated, False, and the info.

        Raises:
            ValueError: If the action is invalid. Nothing has then changed.
            ResetNeeded: Before the first reset.
        """
        batch, actions = self._batch, self._actions
        if type(action) in _INTEGERS and int(action) in self._plain_actions:
            actions[0] = action
        elif (given := np.asarray(action)).shape != self._shape:
            raise ValueError(f"an action must have shape {self._shape}, not {given.shape}")
        elif given.dtype is actions.dtype:
            actions[0] = given
        else:
            actions = given[np.newaxis]  # The batch converts or refuses it.
        batch.ended = 0  # Only `reset` starts an episode.
        observations, rewards, terminated, _, info = batch.step(actions)
        observation = observations.item() if self._scalar else observations[0]
        if not self._only_steps:
            info = self._show()
        return observation, rewards.item(), terminated.item(), False, info

    def _show(self) -> dict[str, Any]:
        """Update the window, if there is one, and return the game's info."""
        if self.render_mode == "human":
            self.render()
        report = self._batch.game.info
        return {key: it.item(0) for key, it in report(self._batch.state).items()} if report else {}

    def render(self) -> Any:
        """The frame or text; None with a window or with no render mode."""
        frames = self._batch.render()
        return frames and frames[0]

    def close(self) -> None:
        self._batch.close()
