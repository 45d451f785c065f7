"""The ant's rules, compiled over a batch.

A lane keeps one bit for each *slot*, a cell that can hold food. The shared table maps cells to
slots, so the size of a lane's state follows the number of pellets, not the map's area.
"""

from typing import Any

import numpy as np

from gym_gridagents.jit import Array, helper, i32, u32
from gym_gridagents.lanes import (
    GAME_ENTRIES,
    GAME_FIELDS,
    build_kernels,
    forward,
    move_mask,
    turned,
)

# CELL packs the ant's cell as `row << 16 | column`, and SLOT is that cell's slot. `sense` notes
# both for the cell in front, and FOOD_AHEAD, not 0 if it holds food. The food bits fill the fields
# from FOOD on, 32 slots to a *word*, padded to whole groups.
CELL, SLOT, HEADING, REMAINING, CELL_AHEAD, SLOT_AHEAD, FOOD_AHEAD, FOOD = range(
    GAME_FIELDS, GAME_FIELDS + 8
)
COLUMN_BITS = 16

# From SLOT_OF_CELL on come each cell's slot, then the game's scratch space.
HEIGHT, WIDTH, SLOTS, START_ROW, START_COLUMN, START_HEADING, SLOT_OF_CELL = range(
    GAME_ENTRIES, GAME_ENTRIES + 7
)

GROUP = 3  # How many words one pass over the lanes handles.
_FEW_WORDS = 9  # Up to here, a SIMD pass over every word beats looking up one word a lane.


def build_table(can_hold_food: Array, pose: tuple[int, int, int]) -> Array:
    """The table for a map. Its cells that cannot hold food share one more slot, always empty."""
    cells = np.flatnonzero(can_hold_food)
    slots = np.full(can_hold_food.size, len(cells))
    slots[cells] = np.arange(len(cells))
    settings = [*can_hold_food.shape, len(cells), *pose]
    return np.concatenate([settings, slots], dtype=np.int32)


@helper
def place_ant(state: Array, table: Array, lane: int, pellets: int) -> None:
    row, column = table[START_ROW], table[START_COLUMN]
    state[CELL, lane] = row << COLUMN_BITS | column
    state[SLOT, lane] = table[SLOT_OF_CELL + row * table[WIDTH] + column]
    state[HEADING, lane] = table[START_HEADING]
    state[REMAINING, lane] = pellets


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Put food in every slot."""
    pellets = table[SLOTS]
    place_ant(state, table, lane, pellets)
    for word in range(len(state) - FOOD):
        state[FOOD + word, lane] = (1 << min(max(pellets - 32 * word, 0), 32)) - 1


@helper
def advance(state: Array, table: Array, actions: Array, rewards: Array, terminated: Array) -> None:
    """Turn, or move to the cell in front and score its food."""
    cells, slots, headings = state[CELL], state[SLOT], state[HEADING]
    cells_ahead, slots_ahead, food_ahead = state[CELL_AHEAD], state[SLOT_AHEAD], state[FOOD_AHEAD]
    for lane in range(len(actions)):
        action = actions[lane]
        moves = move_mask(action)
        headings[lane] = turned(headings[lane], action)
        cells[lane] += (cells_ahead[lane] - cells[lane]) & moves
        slots[lane] += (slots_ahead[lane] - slots[lane]) & moves

    remaining, eats = state[REMAINING], food_ahead  # `sense` is about to write that field anew.
    for lane in range(len(actions)):
        eaten = i32((food_ahead[lane] & move_mask(actions[lane])) != 0)
        left = i32(remaining[lane] - eaten)
        eats[lane], remaining[lane], terminated[lane] = eaten, left, left == 0
    for lane in range(len(actions)):  # A 64-bit array would halve the speed of the loop above.
        rewards[lane] = eats[lane]


@helper
def sense(state: Array, table: Array, sensors: Array) -> None:
    """Clear the food under the ant, and look for more in front."""
    _find_cell_ahead(state, table, len(sensors))
    if len(state) - FOOD <= _FEW_WORDS:
        _visit_every_word(state, len(sensors))
    else:
        _visit_two_words(state, len(sensors))
    for lane in range(len(sensors)):
        sensors[lane] = state[FOOD_AHEAD, lane] != 0


@helper
def _find_cell_ahead(state: Array, table: Array, lanes: int) -> None:
    cells, headings = state[CELL], state[HEADING]
    cells_ahead, slots_ahead = state[CELL_AHEAD], state[SLOT_AHEAD]
    height, width = table[HEIGHT], table[WIDTH]
    for lane in range(lanes):
        row, column = unpack(cells[lane])
        down, across = forward(headings[lane])
        row, column = _wrapped(row, down, height), _wrapped(column, across, width)
        cells_ahead[lane], slots_ahead[lane] = row << COLUMN_BITS | column, row * width + column
    slot_of_cell = table[SLOT_OF_CELL:]
    for lane in range(lanes):  # A look-up does not vectorise, so it has a pass of its own.
        slots_ahead[lane] = slot_of_cell[u32(slots_ahead[lane])]


@helper
def _visit_two_words(state: Array, lanes: int) -> None:
    """Clear the food under the ant and set FOOD_AHEAD, by looking up those two words."""
    for lane in range(lanes):
        slot = u32(state[SLOT, lane])
        state[u32(FOOD + (slot >> 5)), lane] &= ~(1 << (slot & 31))
        state[FOOD_AHEAD, lane] = food_in(state, lane, state[SLOT_AHEAD, lane])


@helper
def _visit_every_word(state: Array, lanes: int) -> None:
    """Do the same as `_visit_two_words` with SIMD passes over all the words."""
    slots, slots_ahead, food_ahead = state[SLOT], state[SLOT_AHEAD], state[FOOD_AHEAD]
    for group in range(FOOD, len(state), GROUP):
        words = state[group : group + GROUP]
        carried = i32(-(group > FOOD))  # The first group ignores what the last step saw.
        for lane in range(lanes):
            word_here, bit_here = _word_and_bit(slots[lane], group - FOOD)
            word_ahead, bit_ahead = _word_and_bit(slots_ahead[lane], group - FOOD)
            seen = i32(0)
            for word in range(GROUP):
                food = i32(words[word, lane] & ~(bit_here if word_here == word else i32(0)))
                words[word, lane] = food
                seen = food if word_ahead == word else seen
            food_ahead[lane] = food_ahead[lane] & carried | seen & bit_ahead


@helper
def unpack(cell: Any) -> tuple[Any, Any]:
    return i32(cell >> COLUMN_BITS), i32(cell & (1 << COLUMN_BITS) - 1)


@helper
def _word_and_bit(slot: Any, first_word: int) -> tuple[Any, Any]:
    return i32(i32(u32(slot) >> u32(5)) - i32(first_word)), i32(1 << (slot & 31))


@helper
def food_in(state: Array, lane: int, slot: Any) -> Any:
    return (state[u32(FOOD + (u32(slot) >> 5)), lane] >> (slot & 31)) & 1


@helper
def _wrapped(position: Any, change: Any, side: Any) -> Any:
    """`(position + change) % side` for a change of at most 1. Unsigned, -1 is the largest value."""
    moved = min(u32(position + change), u32(position + change + side))
    return i32(min(moved, u32(i32(moved) - side)))


KERNELS = build_kernels(start, advance, sense)
