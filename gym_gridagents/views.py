"""What the games' `"local"` and `"full"` views share. A view is a row of flags for each lane."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gym_gridagents.jit import Array, helper, i32, inlined, kernel, u8, u32, u64
from gym_gridagents.lanes import forward

_BLOCK_BYTES = 16 * 1024  # Flags are zeroed this many at a time, and are still in the cache after.


class View(NamedTuple):
    """A kernel from `build_view`, how many flags it writes, and any constants that it needs."""

    kernel: Callable[..., None]
    size: int
    notes: Array = np.zeros(0, np.int32)


def build_view(mark: Callable[[Array, Array, Array, int, Array], None]) -> Callable[..., None]:
    """Make the kernel of a `View` from a function that describes one lane.

    The kernel clears each lane's flags, calls `mark`, and appends the sensors and their history,
    one-hot. It is compiled on first use, which raises numba's `TypingError` if `mark` cannot be.

    Args:
        mark: An `inlined` function, `mark(state, table, notes, lane, flags)`. `notes` is the
            view's own array, and `flags` is the lane's row of uint8 zeros, of which it sets any of
            the first `View.size` to 1.

    Returns:
        The value for `View.kernel`.

    Example:
        >>> from gym_gridagents.lanes import GAME_FIELDS
        >>> @inlined
        ... def mark_place(state, table, notes, lane, flags):
        ...     flags[state[GAME_FIELDS, lane]] = 1
        >>> view = View(build_view(mark_place), size=12)
    """

    def view(
        state: Array, table: Array, notes: Array, readings: Array, offsets: Array, out: Array
    ) -> None:
        block = _BLOCK_BYTES // out.shape[1] + 1
        for first in range(0, len(out), block):
            rows = out[first : first + block]
            for index in range(rows.size):
                rows.flat[index] = 0
            for row in range(len(rows)):
                lane, flags = u32(first + row), rows[row]
                mark(state, table, notes, lane, flags)
                for index in range(len(offsets)):
                    flags[u64(offsets[index] + readings.flat[lane * len(offsets) + index])] = 1

    return kernel(view)


@helper
def facing_up(heading: Any, south: Any, east: Any) -> tuple[Any, Any]:
    """Turn an offset from the agent into (down, right) in a window where the agent faces up."""
    down, across = forward(heading)
    return -south * down - east * across, south * across - east * down


@helper
def window_flag(side: int, down: Any, right: Any, unseen: int) -> Any:
    """The index in a flat window of an offset from its middle, or `unseen` if it lies outside."""
    row, column = down + (side >> 1), right + (side >> 1)
    return u32(unseen + (row * side + column - unseen) * (max(u32(row), u32(column)) < side))


def window_notes(side: int) -> Array:
    """The notes that `mark_outside` needs: the side, then each cell's row, then its column."""
    return np.append(side, np.indices((side, side))).astype(np.uint8)


@inlined
def mark_outside(plane: Array, notes: Array, corner: Any, opposite: Any) -> None:
    """Set a window's flags outside a rectangle, whose corners are offsets from its middle."""
    side = i32(notes[0])
    top, bottom = _span(side, corner[0], opposite[0])
    left, right = _span(side, corner[1], opposite[1])
    rows, columns = notes[1:], notes[1 + side * side :]
    for cell in range(side * side):  # One loop over bytes becomes SIMD code.
        row, column = rows[cell], columns[cell]
        plane[cell] = (row < top) | (row > bottom) | (column < left) | (column > right)


@helper
def _span(side: int, one: Any, other: Any) -> tuple[Any, Any]:
    """The first and last row (or column) of a window that lie between two offsets."""
    radius = side >> 1
    return u8(max(radius + min(one, other), 0)), u8(min(radius + max(one, other), side - 1))
