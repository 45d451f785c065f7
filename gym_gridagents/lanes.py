"""What the kernels of all games share: action checks, step limit, autoreset and random numbers.

A *lane* is one environment of a batch. A kernel sees a batch as two int32 arrays:

- `state[field, lane]` is what differs between lanes. A field is a row, so a pass over the lanes
  reads consecutive memory and LLVM turns it into SIMD code.
- `table[entry]` is what the lanes share: settings, the map and scratch space.

The first fields and entries are named here. A game numbers its own from `GAME_FIELDS` and
`GAME_ENTRIES`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import boolean
from numba.extending import intrinsic

from gym_gridagents.jit import Array, helper, i32, inlined, kernel, u32, u64

STEPS = 0  # Steps taken in this episode.
ENDED = 1  # 1 if the lane waits for a new episode.
EPISODE_KEY = 2  # Two fields, 64 bits: fixes the lane's next episode.
RANDOM = 4  # Two fields, 64 bits: the generator of this episode.
TWINS = 6  # Scratch: a hash table from an episode's key to a lane that has just started it.
GAME_FIELDS = 7

ACTION_COUNT = 0
STEP_LIMIT = 1  # 0 for none.
GAME_ENTRIES = 2

BAD_ACTIONS = -1

MOVE, RIGHT, LEFT, STAY = range(4)
EAST, SOUTH, WEST, NORTH = range(4)

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
FLAG_BLOCK = 64  # As many flags as `as_bits` takes.


class Kernels(NamedTuple):
    """A game's compiled entry points, made by `build_kernels`."""

    reset: Callable[..., None]
    step: Callable[..., int]


def build_kernels(
    start: Callable[[Array, Array, int], None],
    advance: Callable[[Array, Array, Array, Array, Array], None],
    sense: Callable[[Array, Array, Array], None],
) -> Kernels:
    """Join a game's rules, three `helper` functions, to the handling of episodes.

    - `start(state, table, lane)` lays out a new episode in one lane, over the last one.
    - `advance(state, table, actions, rewards, terminated)` plays one step in every lane, even in
      those whose episode is over. The actions are valid, and int32; the results start at 0.
    - `sense(state, table, sensors)` writes every lane's default observation. It runs after every
      `start` and `advance`, so it may leave notes in `state` for the next `advance`.
    """

    def reset(state: Array, table: Array, sensors: Array) -> None:
        """Start an episode in each lane marked `ENDED`."""
        _forget_twins(state)
        for lane in range(len(sensors)):
            if state[ENDED, lane] and _open_episode(state, lane):
                start(state, table, lane)
        sense(state, table, sensors)

    def step(
        state: Array,
        table: Array,
        actions: Array,
        narrow_actions: Array,
        waiting: int,
        sensors: Array,
        rewards: Array,
        terminated: Array,
        truncated: Array,
    ) -> int:
        """Play a step; return how many episodes it ended, or `BAD_ACTIONS` with nothing changed.

        If any are `waiting`, the lanes marked `ENDED` start again instead.
        """
        if len(actions) != len(rewards) or not _narrow(
            actions, narrow_actions, table[ACTION_COUNT]
        ):
            return BAD_ACTIONS
        for lane in range(len(rewards)):
            rewards[lane] = 0.0
        for lane in range(len(rewards)):
            terminated[lane] = False
        advance(state, table, narrow_actions, rewards, terminated)
        if waiting:
            _forget_twins(state)
            for first in range(0, len(rewards), FLAG_BLOCK):
                ended = as_bits(state[ENDED, first : min(first + FLAG_BLOCK, len(rewards))])
                while ended:
                    lane = first + i32(lowest_bit(ended))
                    ended &= ended - u64(1)
                    if _open_episode(state, lane):
                        start(state, table, lane)
                    state[STEPS, lane] = -1  # This step does not count.
                    rewards[lane] = 0.0
                    terminated[lane] = False
        sense(state, table, sensors)
        return _count_step(state, table[STEP_LIMIT], terminated, truncated)

    return Kernels(kernel(reset), kernel(step))


@helper
def _narrow(actions: Array, out: Array, count: int) -> bool:
    """Copy actions to int32, as one int64 array halves a pass's speed; say if all are valid."""
    outside = 0
    for index in range(actions.size):
        out.flat[index] = action = actions.flat[index]
        outside |= action | (count - 1 - action)  # Negative if the action is out of range.
    return outside >= 0


@helper
def _count_step(state: Array, limit: int, terminated: Array, truncated: Array) -> int:
    steps, ended = state[STEPS], state[ENDED]
    total: int = i32(0)
    for lane in range(len(terminated)):
        taken = i32(steps[lane] + 1)
        out_of_time = (taken >= limit) & (limit > 0)
        over = i32(out_of_time | terminated[lane])
        steps[lane], truncated[lane], ended[lane] = taken, out_of_time, over
        total = i32(total + over)
    return total


@helper
def as_bits(flags: Array) -> Any:
    """Up to 64 flags as one integer. Visiting its set bits avoids a mispredicted branch a flag."""
    bits = u64(0)
    for index in range(len(flags)):
        bits |= u64(flags[index]) << u64(index)
    return bits


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """In a kernel, `lowest_bit(bits)` is the position of the lowest set bit of an integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(boolean, False))

    return bits(bits), generate


@helper
def _forget_twins(state: Array) -> None:
    for slot in range(state.shape[1]):
        state[TWINS, slot] = -1


@helper
def _open_episode(state: Array, lane: int) -> bool:
    """Move a lane on to its next episode, and say whether that still has to be laid out.

    A population plays the same few seeds in thousands of lanes, so a lane copies an earlier one
    with its key if it finds one.
    """
    generator = _next_random(state, EPISODE_KEY, lane)
    slot = _scale(generator, state.shape[1])
    twin = state[TWINS, slot]
    if twin >= 0 and _load(state, EPISODE_KEY, twin) == _load(state, EPISODE_KEY, lane):
        for field in range(len(state)):
            if field != TWINS:
                state[field, u32(lane)] = state[field, u32(twin)]
        return False
    state[TWINS, slot] = lane
    state[STEPS, lane] = state[ENDED, lane] = 0
    _store(state, RANDOM, lane, generator)
    return True


@helper
def draw(state: Array, lane: int, count: int) -> int:
    """A uniform integer below `count` from the generator of the lane's episode."""
    return _scale(_next_random(state, RANDOM, lane), count)


@inlined
def draw_ahead(state: Array, lane: int, skipped: int, count: int) -> int:
    """What `draw` would return after `skipped` other draws. The generator does not move on.

    These draws do not wait for each other, so a run of them is faster. Use them only for the last
    random numbers of an episode, or `draw` will repeat them.
    """
    return _scale(_mix(_load(state, RANDOM, lane) + u64(skipped + 1) * _GOLDEN_GAMMA), count)


@helper
def _next_random(state: Array, field: int, lane: int) -> Any:
    """The next 64 bits of the SplitMix64 generator kept in `field` and the field after it."""
    bits = _load(state, field, lane) + _GOLDEN_GAMMA
    _store(state, field, lane, bits)
    return _mix(bits)


@inlined
def _mix(bits: Any) -> Any:
    """SplitMix64's output for a value of its counter."""
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@helper
def _scale(bits: Any, count: int) -> int:
    scaled: int = i32((bits >> u64(32)) * u64(count) >> u64(32))
    return scaled


@helper
def _load(state: Array, field: int, lane: int) -> Any:
    return u64(u32(state[field, u32(lane)])) | u64(u32(state[field + 1, u32(lane)])) << u64(32)


@helper
def _store(state: Array, field: int, lane: int, bits: Any) -> None:
    state[field, u32(lane)] = i32(bits)
    state[field + 1, u32(lane)] = i32(bits >> u64(32))


@helper
def move_mask(action: Any) -> Any:
    """All bits set for `MOVE`, and none for the other three actions.

    From a comparison, LLVM would make masked stores, which are slow on AMD processors.
    """
    return i32(i32(action - 1) >> 2)


@helper
def turned(heading: Any, action: Any) -> Any:
    """The heading after an action."""
    return i32((heading + (action == RIGHT) - (action == LEFT)) & 3)


@helper
def forward(heading: Any) -> tuple[Any, Any]:
    """The change of (row, column) from a cell to the one in front."""
    heading = i32(heading)
    down = i32(heading == SOUTH) - i32(heading == NORTH)
    return i32(down), i32(i32(heading == EAST) - i32(heading == WEST))
