"""Many episodes of one game, stepped together. Both kinds of environment are thin layers on it."""

import array
import copy
import hashlib
import inspect
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import ResetNeeded

from gym_gridagents import TASKS
from gym_gridagents.checks import check_memory, whole_number
from gym_gridagents.game import Game
from gym_gridagents.jit import Array, bind
from gym_gridagents.lanes import (
    ACTION_COUNT,
    BAD_ACTIONS,
    ENDED,
    EPISODE_KEY,
    GAME_ENTRIES,
    STEP_LIMIT,
)
from gym_gridagents.observations import Observer
from gym_gridagents.renderer import RENDER_MODES, Renderer

Step = tuple[Array, Array, Array, Array, dict[str, Any]]
Seeds = int | Sequence[int | None] | Array | None

METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 15}

_NDARRAY = np.ndarray
_INT64 = np.dtype(np.int64)
_BLOCK_BYTES = 64 * 1024
_CACHE_LINE = 16  # The int32s in a cache line.
_OTHER_LANE_BYTES = 64  # What a lane's actions, rewards and seed take up.


class Batch:
    """Episodes of one game, each in a *lane*, and the arrays that its kernels work on.

    Args:
        game: A `Game` class, or one of this package's ids.
        lanes: The number of lanes.
        own_keywords: The keywords that the calling class takes itself, to list in an error.
        **settings: The game's keywords. `GridEnv` describes the other arguments.
    """

    def __init__(
        self,
        game: str | Callable[..., Game],
        lanes: int,
        own_keywords: Sequence[str],
        /,
        obs_type: str = "sensors",
        history: int = 0,
        view_size: int | None = None,
        render_mode: str | None = None,
        render_size: int = 512,
        **settings: Any,
    ) -> None:
        # Arguments may come from someone else's file, so text never names a module to import.
        if not callable(game) and game not in list(TASKS):
            raise ValueError(f"game must be a Game class or one of {', '.join(TASKS)}")
        make_game: Any = game if callable(game) else load_env_creator(TASKS[game][0])
        for name in settings:
            if name not in _keywords_of(make_game):
                known = ", ".join([*_keywords_of(make_game, Batch), *own_keywords])
                raise unexpected_keyword(name, f"the keywords are {known}")
        self.game: Game = make_game(**settings)
        self.lanes = lanes
        observer = Observer(self.game, obs_type, history, view_size)
        self._observer = None if observer.space is self.game.sensor_space else observer
        render_size = whole_number("render_size", render_size, 64, 4096)
        self.renderer = (
            None if render_mode is None else Renderer(self.game, lanes, render_mode, render_size)
        )
        # The caller still holds one step's observations while the next are made.
        lane_bytes = 4 * self.game.fields + 2 * observer.lane_bytes + _OTHER_LANE_BYTES
        lane_bytes += self.renderer.lane_bytes if self.renderer else 0
        remedy = "lower num_envs, or choose a smaller field, observation or render_size"
        check_memory(lanes * lane_bytes, f"{lanes:,} of these environments", remedy)
        self.observation_space = observer.space
        self.metadata = copy.deepcopy(METADATA | self.game.metadata)
        self.metadata |= {"action_names": list(self.game.action_names), "lane_seeds": True}
        self.metadata |= {"keeps_actions": False, "sees_more": observer.names is None}
        if observer.names is not None:
            self.metadata["sensor_names"] = observer.names

        self.state = _new_state(self.game.fields, lanes)
        self.table = np.concatenate([np.zeros(GAME_ENTRIES, np.int32), self.game.table])
        self.table[ACTION_COUNT] = len(self.game.action_names)
        self.action_shape = (lanes, *self.game.action_space.shape)
        self._narrow_actions = np.empty(self.action_shape, np.int32)
        self._action_strides = np.empty(self.action_shape, _INT64).strides
        self._only_sensors = self.renderer is None and self._observer is None
        self._was_reset = False
        #: How many lanes wait for a new episode. Set it to 0 and they play on instead.
        self.ended = 0
        self._attach()

    def _attach(self) -> None:
        """Create the attributes that a copy or a pickle leaves out."""
        self._kernel: Callable[..., int] | None = None
        self._outputs = _fresh_outputs(self.lanes, self.game.sensor_space.shape or ())

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kernel": None, "_outputs": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._attach()

    def limit_steps(self, limit: int | None) -> None:
        """Truncate episodes after `limit` steps. None, or 2**31 or more, means no limit."""
        self.table[STEP_LIMIT] = limit if limit is not None and limit < 2**31 else 0

    def reset(self, seeds: Seeds = None, mask: Array | None = None) -> Array:
        """Start an episode in every lane, or in those of `mask`; return all lanes' observations.

        A lane without a seed goes on to the next episode of its last one.
        """
        keys, seeded = _episode_keys(seeds, self.lanes)
        state = self.state[:, : self.lanes]
        if not self._was_reset:
            if mask is not None and not mask.all():
                raise ResetNeeded("reset every lane once before using reset_mask")
            if seeded is not True:
                entropy = np.random.default_rng().integers(2**64, size=self.lanes, dtype=np.uint64)
                keys, seeded = np.where(seeded, keys, entropy), True
        started = np.ones(self.lanes, bool) if mask is None else mask
        if seeded is not False:
            halves = keys.astype("<u8", copy=False).view("<i4").reshape(-1, 2).T
            np.copyto(state[EPISODE_KEY : EPISODE_KEY + 2], halves, where=started & seeded)

        waiting = state[ENDED] & ~started
        state[ENDED] = started
        sensors = next(self._outputs)[0]
        self.game.kernels.reset(self.state, self.table, sensors)
        state[ENDED] = waiting
        self.ended, self._was_reset = int(np.count_nonzero(waiting)), True
        if self.renderer:
            self.renderer.record(self.state, np.flatnonzero(started))
        if self._observer:
            return self._observer.after_reset(self.state, self.table, sensors, started)
        return sensors

    def step(self, actions: Any) -> Step:
        """Return observations, rewards, terminations, truncations and an empty info, all new.

        Lanes that have ended ignore their action and start a new episode.
        """
        if not (
            type(actions) is _NDARRAY
            and actions.dtype is _INT64
            and actions.strides == self._action_strides
            and (actions.ndim == 1 or actions.shape == self.action_shape)  # The kernel checks len.
        ):
            actions = self._as_int64(actions)
        outputs = sensors, rewards, terminated, truncated, info = next(self._outputs)
        ended = (self._kernel or self._bind_kernel)(
            self.state,
            self.table,
            actions,
            self._narrow_actions,
            self.ended,
            sensors,
            rewards,
            terminated,
            truncated,
        )
        if ended == BAD_ACTIONS:
            given, count = self._as_int64(actions), len(self.game.action_names)
            raise self._bad_action(given[(given < 0) | (given >= count)].item(0))
        self.ended = ended
        if self._only_sensors:
            return outputs
        if self.renderer:
            self.renderer.record(self.state, range(self.lanes), rewards)
        if self._observer:
            sensors = self._observer.after_step(
                self.state, self.table, sensors, self._narrow_actions
            )
        return sensors, rewards, terminated, truncated, info

    def _bind_kernel(self, state: Array, table: Array, actions: Array, *others: Any) -> int:
        """Take the first step, and keep the machine code for arguments of these types."""
        if not self._was_reset:
            raise ResetNeeded("call reset before step")
        self._kernel = bound = bind(self.game.kernels.step, state, table, actions.copy(), *others)
        return int(bound(state, table, actions, *others))

    def _as_int64(self, actions: Any) -> Array:
        given = np.asarray(actions)
        if given.shape != self.action_shape:
            raise ValueError(f"actions must have shape {self.action_shape}, not {given.shape}")
        if given.dtype.kind not in "iu":
            raise self._bad_action(given.item(0))
        return given.astype(_INT64, order="C")

    def _bad_action(self, action: Any) -> ValueError:
        names = ", ".join(
            f"{number} ({name})" for number, name in enumerate(self.game.action_names)
        )
        return ValueError(f"an action is one of the integers {names}; got {action!r}")

    def render(self) -> list[Any] | None:
        """Each lane's frame or text; None for a window, or with no render mode."""
        if self.renderer is None:
            return None
        if not self._was_reset:
            raise ResetNeeded("call reset before render")
        return self.renderer.render(self.state, self.metadata["render_fps"])

    def close(self) -> None:
        if self.renderer:
            self.renderer.close()


def unexpected_keyword(name: str, hint: str) -> TypeError:
    """The error for a wrong keyword, in the words of Python's own, which TorchRL looks for."""
    return TypeError(f"got an unexpected keyword argument {name!r}; {hint}")


def _keywords_of(*functions: Callable[..., Any]) -> list[str]:
    """The names of the parameters that have defaults."""
    return [
        name
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty
    ]


def _new_state(fields: int, lanes: int) -> Array:
    """A zeroed state whose rows start on cache lines. It may have more columns than `lanes`."""
    # Rows a power of two apart would share cache sets, so each has an odd number of cache lines.
    width = lanes if lanes <= _CACHE_LINE else (math.ceil(lanes / _CACHE_LINE) | 1) * _CACHE_LINE
    memory = np.zeros(fields * width + _CACHE_LINE, np.int32)
    start = -memory.ctypes.data // memory.itemsize % _CACHE_LINE
    return memory[start : start + fields * width].reshape(fields, width)


def _fresh_outputs(lanes: int, sensor_shape: tuple[int, ...]) -> Iterator[Step]:
    """An endless supply of new arrays for the results of a step.

    For a few lanes, allocating costs more than stepping, so the arrays are rows of larger blocks.
    The iterator is made of built-ins only, which is faster than a generator.
    """
    rows = min(64, _BLOCK_BYTES // (lanes * (8 * math.prod(sensor_shape) + 10)))

    def endless(dtype: type, *shape: int) -> Iterator[Array]:
        dtypes = itertools.repeat(np.dtype(dtype))
        if rows < 4:
            return map(np.empty, itertools.repeat(shape), dtypes)
        blocks = map(np.empty, itertools.repeat((rows, *shape)), dtypes)
        return itertools.chain.from_iterable(map(operator.itemgetter(*range(rows)), blocks))

    sensors, rewards = endless(np.int64, lanes, *sensor_shape), endless(np.float64, lanes)
    infos: Iterator[dict[str, Any]] = map(dict.copy, itertools.repeat({}))
    return zip(sensors, rewards, endless(bool, lanes), endless(bool, lanes), infos, strict=False)


def _episode_keys(seeds: Seeds, lanes: int) -> tuple[Array, Array | bool]:
    """Each lane's seed as a uint64, and a mask (or one boolean for all) of the lanes seeded."""
    if seeds is None:
        return np.zeros(lanes, np.uint64), False
    given: Any = seeds.tolist() if isinstance(seeds, np.ndarray) else seeds
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        first = whole_number("seed", given, 0)
        given = range(first, first + lanes)
    if len(given) != lanes:
        raise ValueError(f"a list of seeds needs one for each of {lanes} lanes, not {len(given)}")
    try:
        return np.frombuffer(array.array("Q", given), np.uint64), True
    except (TypeError, OverflowError):
        keys = [0 if seed is None else _fold(whole_number("seed", seed, 0)) for seed in given]
        return np.array(keys, np.uint64), np.array([seed is not None for seed in given])


def _fold(seed: int) -> int:
    """Reduce a seed of any size to 64 bits."""
    if seed < 2**64:
        return seed
    return int.from_bytes(hashlib.sha256(hex(seed).encode()).digest()[:8])
