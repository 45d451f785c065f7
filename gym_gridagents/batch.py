"""Many episodes of one game, stepped together. Both kinds of environment are thin layers on it."""

import array
import copy
import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from gym_gridagents.game import Game, keywords_of, whole_number
from gym_gridagents.lanes import (
    ACTION_COUNT,
    BAD_ACTION,
    ENDED,
    EPISODE_KEY,
    GAME_ENTRIES,
    STEP_LIMIT,
)
from gym_gridagents.observations import Observer
from gym_gridagents.rendering.renderer import RENDER_MODES, Renderer

Array = NDArray[Any]
Outputs = tuple[Array, Array, Array, Array]
Seeds = int | Sequence[int | None] | Array | None

METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 15}

_INT64 = np.dtype(np.int64)
_OUTPUT_TYPES = (_INT64, np.dtype(np.float64), np.dtype(bool), np.dtype(bool))
_BLOCK_BYTES = 48 * 1024
_CACHE_LINE = 16  # In int32s.


class Batch:
    """`lanes` episodes of `game`, a `Game` class or its name as `module:Class`."""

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
        make_game: Any = load_env_creator(game) if isinstance(game, str) else game
        if settings and (unknown := sorted(settings.keys() - keywords_of(make_game))):
            known = ", ".join([*keywords_of(make_game, Batch), *own_keywords])
            raise TypeError(f"unknown keyword {unknown[0]!r}; the keywords are {known}")
        self.game: Game = make_game(**settings)
        self.lanes = lanes
        observer = Observer(self.game, lanes, obs_type, history, view_size)
        self._observer = observer if observer.changes_sensors else None
        render_size = whole_number("render_size", render_size, 64, 4096)
        self.renderer = (
            None if render_mode is None else Renderer(self.game, lanes, render_mode, render_size)
        )
        self.observation_space = observer.space
        self.metadata = copy.deepcopy(METADATA | self.game.metadata)
        self.metadata |= {"action_names": list(self.game.action_names), "lane_seeds": True}
        if observer.names is not None:
            self.metadata["sensor_names"] = observer.names

        # Rows a power of two apart would fight over the same cache sets, so each is an odd number
        # of cache lines long.
        width = lanes if lanes < 8 * _CACHE_LINE else (-(-lanes // _CACHE_LINE) | 1) * _CACHE_LINE
        self.state = np.zeros((self.game.fields, width), np.int32)
        self.table = np.concatenate([np.zeros(GAME_ENTRIES, np.int32), self.game.table])
        self.table[ACTION_COUNT] = len(self.game.action_names)
        self.action_shape = (lanes, *self.game.action_space.shape)
        #: How many lanes wait for a new episode, or None before the first reset.
        self.ended: int | None = None
        self._attach()

    def _attach(self) -> None:
        """Make what is not copied or pickled."""
        self._kernel = self.game.kernels.step
        self._outputs = _fresh_outputs(self.lanes, self.game.sensor_space.shape)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kernel": None, "_outputs": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._attach()

    def limit_steps(self, limit: int | None) -> None:
        """Truncate episodes after `limit` steps. One too large to count up to is no limit."""
        self.table[STEP_LIMIT] = limit if limit is not None and limit < 2**31 else 0

    def reset(self, seeds: Seeds = None, mask: Array | None = None) -> Array:
        """Start an episode in every lane, or in those of `mask`; return all lanes' observations.

        A lane without a seed goes on to the next episode of its last one.
        """
        keys, seeded = _episode_keys(seeds, self.lanes)
        state = self.state[:, : self.lanes]
        if self.ended is None:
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
        self.ended = int(np.count_nonzero(waiting))
        if self.renderer:
            self.renderer.record(self.state, np.flatnonzero(started))
        if self._observer:
            return self._observer.after_reset(self.state, self.table, sensors, started)
        return sensors

    def step(self, actions: Any, autoreset: bool) -> Outputs:
        """Return observations, rewards, terminations and truncations, as arrays never used again.

        With `autoreset`, lanes that have ended ignore their action and start a new episode.
        """
        if not (
            type(actions) is np.ndarray
            and actions.dtype is _INT64
            and actions.shape == self.action_shape
            and actions.flags.carray
        ):
            actions = self._as_int64(actions)
        if self.ended is None:
            raise ResetNeeded("call reset before step")
        outputs = sensors, rewards, terminated, truncated = next(self._outputs)
        autoreset = autoreset and self.ended > 0
        ended = self._kernel(
            self.state, self.table, actions, autoreset, sensors, rewards, terminated, truncated
        )
        if ended == BAD_ACTION:
            count = len(self.game.action_names)
            raise self.bad_action(actions[(actions < 0) | (actions >= count)].item(0))
        self.ended = ended
        if self.renderer:
            self.renderer.record(self.state, range(self.lanes), rewards)
        if self._observer:
            observations = self._observer.after_step(self.state, self.table, sensors, actions)
            return observations, rewards, terminated, truncated
        return outputs

    def _as_int64(self, actions: Any) -> Array:
        given = np.asarray(actions)
        if given.shape != self.action_shape:
            raise ValueError(f"actions must have shape {self.action_shape}, not {given.shape}")
        if given.dtype.kind not in "iu":
            raise self.bad_action(given.item(0))
        return given.astype(_INT64, order="C")

    def bad_action(self, action: Any) -> ValueError:
        names = ", ".join(
            f"{number} ({name})" for number, name in enumerate(self.game.action_names)
        )
        return ValueError(f"an action is one of the integers {names}; got {action!r}")

    def render(self) -> list[Any] | None:
        """Each lane's frame or text; None for a window, or with no render mode."""
        if self.renderer is None:
            return None
        if self.ended is None:
            raise ResetNeeded("call reset before render")
        return self.renderer.render(self.state, self.metadata["render_fps"])

    def close(self) -> None:
        if self.renderer:
            self.renderer.close()


def _fresh_outputs(lanes: int, sensor_shape: tuple[int, ...]) -> Iterator[Outputs]:
    """Arrays for a step's results, each handed out once.

    For a few lanes, allocating costs more than stepping, so these are the rows of larger blocks.
    """
    rows = max(1, min(64, _BLOCK_BYTES // (lanes * (8 * math.prod(sensor_shape) + 10))))
    shapes = [(rows, lanes, *sensor_shape), *[(rows, lanes)] * 3]
    columns = [
        itertools.chain.from_iterable(
            map(np.empty, itertools.repeat(shape), itertools.repeat(kind))
        )
        if rows > 1
        else map(np.empty, itertools.repeat(shape[1:]), itertools.repeat(kind))
        for shape, kind in zip(shapes, _OUTPUT_TYPES, strict=True)
    ]
    return zip(*columns, strict=False)


def _episode_keys(seeds: Seeds, lanes: int) -> tuple[Array, Array | bool]:
    """Each lane's seed as 64 bits, and which lanes have one."""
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
    """A seed of any size as 64 bits."""
    if seed < 2**64:
        return seed
    return int.from_bytes(hashlib.sha256(hex(seed).encode()).digest()[:8])
