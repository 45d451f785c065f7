"""Observations other than the default sensors: `obs_type=` and `history=`, for any game."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space

from gym_gridagents.checks import whole_number
from gym_gridagents.game import Game
from gym_gridagents.jit import Array, kernel, u64
from gym_gridagents.lanes import STEPS
from gym_gridagents.views import View

OBS_TYPES = ["sensors", "local", "full"]
MAX_HISTORY = 1024
MAX_VIEW_SIZE = 255
DEFAULT_VIEW_SIZE = 7


class Observer:
    """Turns a batch's sensor readings into the observation that was asked for.

    The *readings* are the sensors now and, for each step of history, the action before and the
    sensors before that. They are the `"sensors"` observation. The other modes are flags: the game's
    view of the field, and then the readings, one-hot.
    """

    def __init__(self, game: Game, obs_type: str, history: int, view_size: int | None) -> None:
        if obs_type not in OBS_TYPES:
            raise ValueError(f"obs_type must be one of {OBS_TYPES}, not {obs_type!r}")
        if view_size is not None and obs_type != "local":
            raise ValueError("view_size is the side of the window of obs_type='local'; set both")
        side = DEFAULT_VIEW_SIZE if view_size is None else view_size
        self._side = whole_number("view_size", side, 3, MAX_VIEW_SIZE)
        if self._side % 2 == 0:
            raise ValueError(f"view_size must be odd, with the agent in the middle, not {side}")
        self._history = whole_number("history", history, 0, MAX_HISTORY)
        self._game, self._obs_type = game, obs_type
        self._view = self._make_view()

        sensors, actions = _value_counts(game.sensor_space), _value_counts(game.action_space)
        counts = sensors + ([count + 1 for count in actions] + sensors) * self._history
        # Before the episode began, the action is one past the last and the sensors read 0.
        blank = [0] * len(sensors) + (actions + [0] * len(sensors)) * self._history
        self._blank = np.array(blank, np.min_scalar_type(max(counts)))
        self._memory = self._spare = np.empty(0)

        self.space: Space[Any] = MultiDiscrete(counts) if self._history else game.sensor_space
        self.names: list[str] | None = None
        #: The bytes that a lane's readings and flags take up during a step.
        self.lane_bytes = 8 * len(counts)
        if self._view:
            self._offsets = self._view.size + np.cumsum([0, *counts[:-1]])
            self._width = self._view.size + sum(counts)
            self.space = Box(0, 1, (self._width,), np.uint8)
            self.lane_bytes += self._width
        else:
            past = ["action"] if len(actions) == 1 else [f"action{i}" for i in range(len(actions))]
            self.names = game.sensor_names + [
                f"{name}-{age}-ago"
                for age in range(1, self._history + 1)
                for name in past + game.sensor_names
            ]

    def _make_view(self) -> View | None:
        if self._obs_type == "local":
            return self._game.local_view(self._side)
        return self._game.full_view() if self._obs_type == "full" else None

    def after_reset(self, state: Array, table: Array, sensors: Array, started: Array) -> Array:
        """The observation once the lanes in the mask `started` have begun a new episode."""
        if self._history:
            if not len(self._memory):
                shape = (2, len(sensors), len(self._blank))
                self._memory, self._spare = np.empty(shape, self._blank.dtype)
            self._memory[started] = self._blank
            self._memory[:, : sensors[0].size] = sensors.reshape(len(sensors), -1)
        readings = self._memory.astype(np.int64) if self._history else sensors
        return self._flags(self._view, state, table, readings) if self._view else readings

    def after_step(self, state: Array, table: Array, sensors: Array, actions: Array) -> Array:
        """The observation after `actions`."""
        readings = sensors
        if self._history:
            self._spare, self._memory = older, newer = self._memory, self._spare
            readings = np.empty(newer.shape, np.int64)
            _remember(state, sensors, actions, self._blank, older, newer, readings)
        return self._flags(self._view, state, table, readings) if self._view else readings

    def _flags(self, view: View, state: Array, table: Array, readings: Array) -> Array:
        flags = np.empty((len(readings), self._width), np.uint8)
        view.kernel(state, table, view.notes, readings, self._offsets, flags)
        return flags

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_view": None}  # A pickled kernel would be compiled again.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._view = self._make_view()


def _value_counts(space: Discrete[Any] | MultiDiscrete) -> list[int]:
    counts: list[int] = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).tolist()
    return counts


@kernel
def _remember(
    state: Array,
    sensors: Array,
    actions: Array,
    blank: Array,
    older: Array,
    newer: Array,
    out: Array,
) -> None:
    """Add the latest actions and sensors to each lane's history.

    `older`, `newer` and `out` have shape (lanes, readings). The history in `older` moves back by a
    step into `newer`, and is replaced by `blank` in a lane that has just started an episode. `out`
    gets a copy of `newer` as int64.
    """
    sensor_count, action_count = sensors.size // len(out), actions.size // len(out)
    stride = sensor_count + action_count
    # One loop shifts all lanes at once. A lane's oldest values land on the next lane's newest,
    # which are overwritten below.
    for index in range(out.size - stride):
        newer.flat[index + stride] = older.flat[index]
    for lane in range(len(out)):
        for index in range(action_count):
            newer[lane, u64(sensor_count + index)] = actions.flat[lane * action_count + index]
        if state[STEPS, lane] == 0:
            for index in range(len(blank)):
                newer[lane, index] = blank[index]
        for index in range(sensor_count):
            newer[lane, index] = sensors.flat[lane * sensor_count + index]
    for index in range(out.size):
        out.flat[index] = newer.flat[index]
