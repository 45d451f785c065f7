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
EPISODE_KEY = 2  # Two fields, 64 bits: the generator that seeds each of the lane's episodes.
RANDOM = 4  # Two fields, 64 bits: the generator of this episode.
TWINS = 6  # Scratch space: a hash table from an episode's seed to a lane that just started it.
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
    """Combine a game's rules with action checks, seeding, autoreset and the step limit.

    The rules are three `helper` functions. They are compiled on first use, which raises numba's
    `TypingError` if one cannot be compiled.

    Args:
        start: `start(state, table, lane)` lays out a new episode in one lane. The lane still
            holds the values of its last episode.
        advance: `advance(state, table, actions, rewards, terminated)` plays one step in every
            lane, even in those whose episode is over. The actions are valid, and int32. The other
            two arrays have shape (lanes,) and start as zeros.
        sense: `sense(state, table, sensors)` writes every lane's default observation. It runs
            after every `start` and `advance`, so it may store values for the next `advance`.

    Returns:
        The value for the game's attribute `kernels`.

    Example:
        >>> @helper
        ... def start(state, table, lane):
        ...     state[GAME_FIELDS, lane] = draw(state, lane, 2)
        >>> @helper
        ... def advance(state, table, actions, rewards, terminated):
        ...     for lane in range(len(actions)):
        ...         rewards[lane] = actions[lane] == state[GAME_FIELDS, lane]
        ...         terminated[lane] = True
        >>> @helper
        ... def sense(state, table, sensors):
        ...     for lane in range(len(sensors)):
        ...         sensors[lane] = state[GAME_FIELDS, lane]
        >>> kernels = build_kernels(start, advance, sense)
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

        `waiting` is the number of lanes marked `ENDED`. They start a new episode in place of
        taking the step, unless `waiting` is 0.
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
    """Copy actions to `out` as int32, and return whether all are from 0 to `count` - 1.

    A loop that reads an int64 array fits half as many lanes in a SIMD register.
    """
    outside = 0
    for index in range(actions.size):
        out.flat[index] = action = actions.flat[index]
        outside |= action | (count - 1 - action)  # Negative if the action is out of range.
    return outside >= 0


@helper
def _count_step(state: Array, limit: int, terminated: Array, truncated: Array) -> int:
    """Count the step, apply the step limit, and return how many episodes have ended."""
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
    """Pack up to 64 flags in an integer. A loop over its set bits is faster than testing each."""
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
    """Empty the hash table of lanes that have just started an episode."""
    for slot in range(state.shape[1]):
        state[TWINS, slot] = -1


@helper
def _open_episode(state: Array, lane: int) -> bool:
    """Move a lane on to its next episode, and say whether that still has to be laid out.

    A population plays the same few seeds in thousands of lanes. So a lane looks for a *twin*, a
    lane that has just started the same episode, and copies that one's state if it finds one.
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
    """Draw a random integer from the generator of a lane's episode.

    Args:
        state: The batch's state, which holds the generator.
        lane: The lane's index.
        count: How many values there are, from 1 to 2**31 - 1. It is not checked.

    Returns:
        A uniform integer from 0 to `count` - 1. The seed alone fixes an episode's draws.

    Example:
        >>> @helper
        ... def start(state, table, lane):
        ...     state[GAME_FIELDS, lane] = 1 + draw(state, lane, 6)  # Roll a die.
    """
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
    """Turn 64 random bits into an integer below `count`."""
    scaled: int = i32((bits >> u64(32)) * u64(count) >> u64(32))
    return scaled


@helper
def _load(state: Array, field: int, lane: int) -> Any:
    """The 64-bit integer kept in `field` and the field after it."""
    return u64(u32(state[field, u32(lane)])) | u64(u32(state[field + 1, u32(lane)])) << u64(32)


@helper
def _store(state: Array, field: int, lane: int, bits: Any) -> None:
    state[field, u32(lane)] = i32(bits)
    state[field + 1, u32(lane)] = i32(bits >> u64(32))


@helper
def move_mask(action: Any) -> Any:
    """All bits set for `MOVE`, and none for the other three actions.

    It avoids a comparison, which LLVM would turn into masked stores, slow on AMD processors.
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
