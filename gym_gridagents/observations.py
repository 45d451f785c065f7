"""The observations beyond the paper's sensors: `obs_type=` and `history=`, for any game."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space

from gym_gridagents.game import Game, whole_number
from gym_gridagents.jit import Array, kernel, u32
from gym_gridagents.lanes import STEPS

MAX_HISTORY = 1024
MAX_VIEW_SIZE = 255
DEFAULT_VIEW_SIZE = 7


class Observer:
    """Turns a batch's sensor readings into the observation that was asked for.

    The *readings* are the sensors now and, for each step of history, the action before and the
    sensors before that. They are the `"sensors"` observation. The other modes are flags: the game's
    view of the field, and then the readings, one-hot.
    """

    def __init__(
        self, game: Game, lanes: int, obs_type: str, history: int, view_size: int | None
    ) -> None:
        self._history = whole_number("history", history, 0, MAX_HISTORY)
        if view_size is not None and obs_type != "local":
            raise ValueError("view_size is the side of the window of obs_type='local'; set both")
        side = DEFAULT_VIEW_SIZE if view_size is None else view_size
        if whole_number("view_size", side, 3, MAX_VIEW_SIZE) % 2 == 0:
            raise ValueError(f"view_size must be odd, with the agent in the middle, not {side}")
        views = game.views(int(side))
        if obs_type not in ("sensors", *views):
            raise ValueError(f"obs_type must be one of {['sensors', *views]}, not {obs_type!r}")
        self._game, self._obs_type, self._radius = game, obs_type, int(side) // 2
        self._view = views.get(obs_type)

        sensors, actions = _value_counts(game.sensor_space), _value_counts(game.action_space)
        counts = sensors + ([count + 1 for count in actions] + sensors) * self._history
        # Before the episode began, the action is one past the last and the sensors read 0.
        self._blank = np.array([0] * len(sensors) + (actions + [0] * len(sensors)) * self._history)
        self._memory = np.empty((lanes, len(counts)) if self._history else (0, 0), np.int64)

        self.space: Space[Any] = MultiDiscrete(counts) if self._history else game.sensor_space
        self.names: list[str] | None = None
        if self._view:
            self._offsets = self._view.size + np.cumsum([0, *counts[:-1]])
            self._width = self._view.size + sum(counts)
            self.space = Box(0, 1, (self._width,), np.uint8)
        else:
            past = ["action"] if len(actions) == 1 else [f"action{i}" for i in range(len(actions))]
            self.names = game.sensor_names + [
                f"{name}-{age}-ago"
                for age in range(1, self._history + 1)
                for name in past + game.sensor_names
            ]

    @property
    def changes_sensors(self) -> bool:
        return self.space is not self._game.sensor_space

    def after_reset(self, state: Array, table: Array, sensors: Array, started: Array) -> Array:
        """The observation once the lanes in the mask `started` have begun a new episode."""
        readings = sensors
        if self._history:
            self._memory[started] = self._blank
            self._memory[:, : sensors[0].size] = sensors.reshape(len(sensors), -1)
            readings = self._memory.copy()
        return self._encode(state, table, readings)

    def after_step(self, state: Array, table: Array, sensors: Array, actions: Array) -> Array:
        """The observation after `actions`."""
        readings = sensors
        if self._history:
            readings = np.empty(self._memory.shape, np.int64)
            _remember(state, sensors, actions, self._blank, self._memory, readings)
        return self._encode(state, table, readings)

    def _encode(self, state: Array, table: Array, readings: Array) -> Array:
        if self._view is None:
            return readings
        flags = np.zeros((len(readings), self._width), np.uint8)
        self._view.write(state, table, self._radius, flags)
        _mark_one_hot(readings, self._offsets, flags)
        return flags

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_view": None}  # A pickled kernel would be compiled again.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._view = self._game.views(2 * self._radius + 1).get(self._obs_type)


def _value_counts(space: Discrete[Any] | MultiDiscrete) -> list[int]:
    counts: list[int] = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).tolist()
    return counts


@kernel
def _remember(
    state: Array, sensors: Array, actions: Array, blank: Array, memory: Array, out: Array
) -> None:
    """Age `memory` by a step, or blank it where an episode has just begun, and copy it to `out`."""
    sensor_count, action_count = sensors.size // len(out), actions.size // len(out)
    stride = sensor_count + action_count
    # Shifting all lanes as one run spills each one's oldest values onto the next one's newest,
    # which are written afterwards.
    for index in range(out.size - stride):
        out.flat[index + stride] = memory.flat[index]
    for lane in range(len(out)):
        for index in range(action_count):
            out[lane, u32(sensor_count + index)] = actions.flat[lane * action_count + index]
        if state[STEPS, lane] == 0:
            for index in range(len(blank)):
                out[lane, index] = blank[index]
        for index in range(sensor_count):
            out[lane, index] = sensors.flat[lane * sensor_count + index]
    for index in range(out.size):
        memory.flat[index] = out.flat[index]


@kernel
def _mark_one_hot(readings: Array, offsets: Array, flags: Array) -> None:
    for lane in range(len(readings)):
        for index in range(len(offsets)):
            reading = readings.flat[lane * len(offsets) + index]
            flags[lane, u32(offsets[index] + reading)] = 1
