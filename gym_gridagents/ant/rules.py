"""The ant's rules, compiled over a batch.

A lane keeps one bit for each *slot*, a cell that can hold food. The shared table maps cells to
slots and back, so the size of a lane's state follows the number of pellets, not the map's area.
"""

from typing import Any

import numpy as np

from gym_gridagents.jit import Array, helper, i32, kernel, u32
from gym_gridagents.lanes import (
    GAME_ENTRIES,
    GAME_FIELDS,
    MOVE,
    build_kernels,
    forward,
    turned,
)

# AHEAD is the slot of the cell in front and SEES_FOOD its bit. The food bits fill the fields from
# FOOD on, 32 slots in each.
ROW, COLUMN, HEADING, REMAINING, AHEAD, SEES_FOOD, FOOD = range(GAME_FIELDS, GAME_FIELDS + 7)

# From SLOT_OF_CELL on come each cell's slot, then each slot's cell, then the game's scratch space.
HEIGHT, WIDTH, SLOTS, START_ROW, START_COLUMN, START_HEADING, SLOT_OF_CELL = range(
    GAME_ENTRIES, GAME_ENTRIES + 7
)


def build_table(can_hold_food: Array, pose: tuple[int, int, int]) -> Array:
    """The table for a map. Its cells that cannot hold food share one more slot, always empty."""
    cells = np.flatnonzero(can_hold_food)
    slots = np.full(can_hold_food.size, len(cells))
    slots[cells] = np.arange(len(cells))
    settings = [*can_hold_food.shape, len(cells), *pose]
    return np.concatenate([settings, slots, cells], dtype=np.int32)


@helper
def cell_of_slot(table: Array) -> Array:
    first = SLOT_OF_CELL + table[HEIGHT] * table[WIDTH]
    return table[first : first + table[SLOTS]]


@helper
def place_ant(state: Array, table: Array, lane: int, pellets: int) -> None:
    state[ROW, lane] = table[START_ROW]
    state[COLUMN, lane] = table[START_COLUMN]
    state[HEADING, lane] = table[START_HEADING]
    state[REMAINING, lane] = pellets


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Put food in every slot."""
    pellets = table[SLOTS]
    place_ant(state, table, lane, pellets)
    for word in range(pellets >> 5):
        state[FOOD + word, lane] = -1
    state[FOOD + (pellets >> 5), lane] = (1 << (pellets & 31)) - 1


@helper
def advance(state: Array, table: Array, actions: Array, rewards: Array, terminated: Array) -> None:
    """Turn or move, and eat the food that `sense` saw in front."""
    rows, columns, headings = state[ROW], state[COLUMN], state[HEADING]
    height, width = table[HEIGHT], table[WIDTH]
    for lane in range(len(actions)):
        action, heading = i32(actions[lane]), headings[lane]
        down, across = forward(heading)
        moves = action == MOVE
        rows[lane] = _wrapped(rows[lane] + (down if moves else 0), height)
        columns[lane] = _wrapped(columns[lane] + (across if moves else 0), width)
        headings[lane] = turned(heading, action)

    eats, remaining = state[SEES_FOOD], state[REMAINING]
    for lane in range(len(actions)):
        eaten = i32(eats[lane] & (i32(actions[lane]) == MOVE))
        left = i32(remaining[lane] - eaten)
        eats[lane], remaining[lane] = eaten, left
        rewards[lane] = eaten
        terminated[lane] = left == 0

    ahead = state[AHEAD]
    for lane in range(len(actions)):
        slot = u32(ahead[lane])
        state[u32(FOOD + (slot >> 5)), lane] ^= eats[lane] << (slot & 31)


@helper
def sense(state: Array, table: Array, sensors: Array) -> None:
    """Find the cell in front, then look it up in a second pass: look-ups do not vectorise."""
    rows, columns, headings, ahead = state[ROW], state[COLUMN], state[HEADING], state[AHEAD]
    height, width = table[HEIGHT], table[WIDTH]
    for lane in range(len(sensors)):
        down, across = forward(headings[lane])
        row, column = _wrapped(rows[lane] + down, height), _wrapped(columns[lane] + across, width)
        ahead[lane] = row * width + column

    slot_of_cell, sees_food = table[SLOT_OF_CELL:], state[SEES_FOOD]
    for lane in range(len(sensors)):
        slot = slot_of_cell[u32(ahead[lane])]
        food = _food_in(state, lane, slot)
        ahead[lane], sees_food[lane], sensors[lane] = slot, food, food


@helper
def _food_in(state: Array, lane: int, slot: Any) -> Any:
    return (state[u32(FOOD + (u32(slot) >> 5)), lane] >> (slot & 31)) & 1


@helper
def _wrapped(position: Any, side: Any) -> Any:
    """`position % side` for a position at most one cell off the map, without a division."""
    position = i32(position)
    position = i32(side - 1) if position < 0 else position
    return i32(0) if position == side else position


@kernel
def view_local(state: Array, table: Array, radius: int, out: Array) -> None:
    """Write the food in a window around the ant, turned so that the ant faces up."""
    height, width, slot_of_cell = table[HEIGHT], table[WIDTH], table[SLOT_OF_CELL:]
    side = 2 * radius + 1
    for lane in range(len(out)):
        down, across = forward(state[HEADING, lane])
        # The window's top left corner lies ahead and to the left.
        first_row = i32(state[ROW, lane] + radius * (down - across)) % height
        first_column = i32(state[COLUMN, lane] + radius * (across + down)) % width
        for line in range(side):
            row, column = first_row, first_column
            for place in range(side):
                slot = slot_of_cell[u32(row * width + column)]
                out[lane, u32(line * side + place)] = _food_in(state, lane, slot)
                row, column = _wrapped(row + across, height), _wrapped(column - down, width)
            first_row = _wrapped(first_row - down, height)
            first_column = _wrapped(first_column - across, width)


@kernel
def view_full(state: Array, table: Array, radius: int, out: Array) -> None:
    """Mark the food's plane, the ant's plane and the heading."""
    area, cells = table[HEIGHT] * table[WIDTH], cell_of_slot(table)
    for lane in range(len(out)):
        for slot in range(len(cells)):
            out[lane, u32(cells[slot])] = _food_in(state, lane, slot)
        out[lane, area + state[ROW, lane] * table[WIDTH] + state[COLUMN, lane]] = 1
        out[lane, 2 * area + state[HEADING, lane]] = 1


KERNELS = build_kernels(start, advance, sense)
