"""The ant's `"local"` and `"full"` observations."""

import numpy as np

from gym_gridagents.ant.rules import CELL, FOOD, HEADING, HEIGHT, WIDTH, food_in, unpack
from gym_gridagents.checks import check_memory
from gym_gridagents.jit import Array, inlined, u32
from gym_gridagents.views import build_view, facing_up

_FLAGS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)


def local_notes(shape: tuple[int, ...], slot_cells: Array, side: int) -> Array:
    """The notes for the local view, which list the slots so that each window's are consecutive.

    A *band* is the `side` rows around one row, with the columns that wrap round added at both ends.
    Its *places* are numbered column by column, so a window is a run of them. The notes are:

    - `side`;
    - for each heading and each place of a window, its flag;
    - for each band and column, where its entries begin;
    - the entries: each place that has a slot, and that slot.
    """
    (height, width), radius = shape, side // 2
    slots = np.full(shape, -1, np.int32)
    slots.put(slot_cells, range(len(slot_cells)))
    slots = slots.take(range(-radius, width + radius), axis=1, mode="wrap")
    check_memory(16 * side * int((slots >= 0).sum()), "this trail's windows", "lower view_size")

    east, south = np.indices((side, side)).reshape(2, -1) - radius
    turned = [facing_up(heading, south, east) for heading in range(4)]
    flags = [(radius + down) * side + radius + right for down, right in turned]
    starts, entries = [], []
    start = 1 + 4 * side * side + height * (width + side)
    for row in range(height):
        band = slots.take(range(row - radius, row + radius + 1), axis=0, mode="wrap").T.ravel()
        places = np.flatnonzero(band >= 0)
        starts.append(start + 2 * places.searchsorted(side * np.arange(width + side)))
        entries.append(np.stack([places, band[places]], axis=1, dtype=np.int32).ravel())
        start += 2 * len(places)
    return np.concatenate([[side], *flags, *starts, *entries], dtype=np.int32)


@inlined
def _mark_local(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """Mark the food in a window around the ant, turned so that the ant faces up."""
    (row, column), side = unpack(state[CELL, lane]), notes[0]
    first_flag = 1 + state[HEADING, lane] * side * side - column * side
    first_start = 1 + 4 * side * side + row * (table[WIDTH] + side) + column
    entry, end = notes[u32(first_start)], notes[u32(first_start + side)]
    while entry < end:
        flag = notes[u32(first_flag + notes[u32(entry)])]
        flags[u32(flag)] = food_in(state, lane, notes[u32(entry + 1)])
        entry += 2


@inlined
def _mark_full(state: Array, table: Array, slot_cells: Array, lane: int, flags: Array) -> None:
    """Mark the food's plane, the ant's plane and the heading."""
    for word in range((len(slot_cells) + 31) // 32):
        food, cells = state[FOOD + word, lane], slot_cells[32 * word : 32 * word + 32]
        if len(cells) == 32 and cells[31] - cells[0] == 31:  # Side by side: write 8 at a time.
            octets = flags[u32(cells[0]) : u32(cells[0] + 32)].view(np.uint64)
            for octet in range(4):
                octets[octet] = _FLAGS_OF_BYTE[food >> 8 * octet & 255]
        else:
            for bit in range(len(cells)):
                flags[u32(cells[bit])] = food >> bit & 1
    (row, column), area = unpack(state[CELL, lane]), table[HEIGHT] * table[WIDTH]
    flags[area + row * table[WIDTH] + column] = 1
    flags[2 * area + state[HEADING, lane]] = 1


LOCAL, FULL = build_view(_mark_local), build_view(_mark_full)
