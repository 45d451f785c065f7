"""Random trails, built from the Santa Fe Trail's gaps and corners.

A trail is a chain of *hops* from one pellet to the next: some empty cells straight on, then a
pellet ahead or to one side. It never touches itself, so there is always one way to go on.
"""

import numpy as np

from gym_gridagents.ant.rules import FOOD, advance, place_ant, sense
from gym_gridagents.jit import Array, helper, u32
from gym_gridagents.lanes import EAST, build_kernels, draw, forward

SIDE = 32  # A row of the map is one field of food bits.
PELLETS = 89
MOST_STEPS = 400
_TRIES = 12  # Hops drawn in vain before a trail counts as stuck.

# How often Santa Fe has each number of empty cells before a pellet ahead, and before one aside.
_STRAIGHT = {0: 59, 1: 3, 2: 6}
_CORNER = {0: 3, 1: 3, 2: 8, 3: 7}
_HOPS = np.array(
    [(gap, 0) for gap, count in _STRAIGHT.items() for _ in range(2 * count)]
    + [(gap, turn) for gap, count in _CORNER.items() for turn in (1, -1) * count]
)


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Draw trails until one is complete."""
    place_ant(state, table, lane, PELLETS)
    walked = table[len(table) - SIDE :]
    while not _lay_trail(state, lane, walked):
        pass


@helper
def _lay_trail(state: Array, lane: int, walked: Array) -> bool:
    """Lay hops from (0, 0) eastward, noting the cells passed as bits of `walked`."""
    for row in range(SIDE):
        walked[row] = state[FOOD + row, lane] = 0
    walked[0] = 1
    row, column, heading = 0, 0, EAST
    pellets = steps = failures = 0
    while pellets < PELLETS and failures < _TRIES:
        hop = draw(state, lane, len(_HOPS))
        gap, turn = _HOPS[hop, 0], _HOPS[hop, 1]
        if not _hop_fits(walked, row, column, heading, gap, turn):
            failures += 1
            continue
        for cell in range(gap + 1):
            heading = (heading + turn * (cell == gap)) & 3
            down, across = forward(heading)
            row, column = (row + down) & (SIDE - 1), (column + across) & (SIDE - 1)
            walked[row] |= 1 << column
        state[FOOD + row, lane] |= 1 << column
        pellets, steps, failures = pellets + 1, steps + gap + 1 + abs(turn), 0
    return pellets == PELLETS and steps <= MOST_STEPS


@helper
def _hop_fits(walked: Array, row: int, column: int, heading: int, gap: int, turn: int) -> bool:
    """Whether no cell of a hop has a walked cell in front of it or beside it."""
    touched = 0
    for cell in range(gap + 1):
        down, across = forward((heading + turn * (cell == gap)) & 3)
        row, column = row + down, column + across
        touched |= _is_walked(walked, row + down, column + across)
        touched |= _is_walked(walked, row + across, column - down)
        touched |= _is_walked(walked, row - across, column + down)
    return not touched


@helper
def _is_walked(walked: Array, row: int, column: int) -> int:
    bit: int = (walked[u32(row & (SIDE - 1))] >> (column & (SIDE - 1))) & 1
    return bit


KERNELS = build_kernels(start, advance, sense)
