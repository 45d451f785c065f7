"""What the games' `"local"` and `"full"` views share. A view is a row of flags for each lane."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gym_gridagents.jit import Array, helper, i32, inlined, kernel, u8, u32, u64
from gym_gridagents.lanes import forward

_BLOCK_BYTES = 16 * 1024  # Flags are zeroed this many at a time, and are still in the cache after.


class View(NamedTuple):
    """A kernel from `build_view`, how many flags it has, and the numbers that it needs."""

    kernel: Callable[..., None]
    size: int
    notes: Array = np.zeros(0, np.int32)


def build_view(mark: Callable[[Array, Array, Array, int, Array], None]) -> Callable[..., None]:
    """Make a kernel of `mark(state, table, notes, lane, flags)`, which sets a lane's zeroed flags.

    The kernel adds the readings, one-hot, each from its offset on.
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
    """An offset from the agent, as rows down and columns right of a window turned to face up."""
    down, across = forward(heading)
    return -south * down - east * across, south * across - east * down


@helper
def window_flag(side: int, down: Any, right: Any, unseen: int) -> Any:
    """The flag of an offset from a flat square window's middle, or `unseen` if it is outside."""
    row, column = down + (side >> 1), right + (side >> 1)
    return u32(unseen + (row * side + column - unseen) * (max(u32(row), u32(column)) < side))


def window_notes(side: int) -> Array:
    """A window's side, the row of each of its cells, and their columns."""
    return np.append(side, np.indices((side, side))).astype(np.uint8)


@inlined
def mark_outside(plane: Array, notes: Array, corner: Any, opposite: Any) -> None:
    """Write a window with 1 outside a rectangle, whose corners are offsets from the middle."""
    side = i32(notes[0])
    top, bottom = _span(side, corner[0], opposite[0])
    left, right = _span(side, corner[1], opposite[1])
    rows, columns = notes[1:], notes[1 + side * side :]
    for cell in range(side * side):  # One loop over bytes becomes SIMD code.
        row, column = rows[cell], columns[cell]
        plane[cell] = (row < top) | (row > bottom) | (column < left) | (column > right)


@helper
def _span(side: int, one: Any, other: Any) -> tuple[Any, Any]:
    """A window's first and last row, or column, between two offsets either side of its middle."""
    radius = side >> 1
    return u8(max(radius + min(one, other), 0)), u8(min(radius + max(one, other), side - 1))
