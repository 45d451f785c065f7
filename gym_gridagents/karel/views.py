"""Karel's `"local"` and `"full"` observations."""

from typing import Any

from gym_gridagents.jit import Array, i32, inlined, u32
from gym_gridagents.karel.world import (
    ADDRESS_SHIFT,
    CELL,
    FLAGS_ARE_WALLS,
    HEADING,
    HEIGHT,
    HERE,
    IS_WALL,
    KEEPS_MARKERS,
    SITES,
    WIDTH,
    is_flagged,
    stored_count,
)
from gym_gridagents.lanes import forward
from gym_gridagents.views import build_view

WALL, MARKED, MARKED_TWICE, BODY = range(4)  # The planes. Only Snake has the last.
_PLANES, _SIDE = range(2)  # The notes.


@inlined
def _mark_cell(
    state: Array,
    table: Array,
    planes: Any,
    lane: int,
    cell: Any,
    flags: Array,
    place: Any,
    area: Any,
) -> None:
    """Describe `cell` at the given place of each plane. A plane has `area` flags."""
    site = table[u32(SITES + cell)]
    wall = i32(site & IS_WALL != 0)
    if table[FLAGS_ARE_WALLS]:
        wall = i32(is_flagged(state, table, lane, cell))
    count = stored_count(state, table, lane, site >> ADDRESS_SHIFT) * (site & KEEPS_MARKERS != 0)
    if cell == state[CELL, lane]:
        count = state[HERE, lane]
    count *= 1 - wall  # In OneStroke, a wall can cover markers.
    flags[u32(WALL * area + place)] = wall
    flags[u32(MARKED * area + place)] = count > 0
    flags[u32(MARKED_TWICE * area + place)] = count > 1
    if planes > BODY:
        flags[u32(BODY * area + place)] = is_flagged(state, table, lane, cell)


@inlined
def _mark_local(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """Mark the planes of a window around the robot, turned so that the robot faces up."""
    planes, side, height, width = notes[_PLANES], notes[_SIDE], table[HEIGHT], table[WIDTH]
    robot_row, robot_column = divmod(state[CELL, lane], width)
    down, across = forward(state[HEADING, lane])
    for line in range(side):
        for place in range(side):
            ahead, right = (side >> 1) - line, place - (side >> 1)
            row = robot_row + ahead * down + right * across
            column = robot_column + ahead * across - right * down
            # A place beyond the field shows the nearest cell of the outer wall.
            cell = min(max(row, 0), height - 1) * width + min(max(column, 0), width - 1)
            _mark_cell(state, table, planes, lane, cell, flags, line * side + place, side * side)


@inlined
def _mark_full(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """Mark the planes of the whole field, then the robot's plane and its heading."""
    planes, area = notes[_PLANES], table[HEIGHT] * table[WIDTH]
    for cell in range(area):
        _mark_cell(state, table, planes, lane, cell, flags, cell, area)
    flags[u32(planes * area + state[CELL, lane])] = 1
    flags[u32((planes + 1) * area + state[HEADING, lane])] = 1


LOCAL, FULL = build_view(_mark_local), build_view(_mark_full)
