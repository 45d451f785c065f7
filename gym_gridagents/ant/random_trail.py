"""Random trails, built from the Santa Fe Trail's gaps and corners.

A trail is a chain of *hops* from one pellet to the next: some empty cells straight on, then a
pellet ahead or to one side. It never touches itself, so there is always one way to go on.
"""

import numpy as np

from gym_gridagents.ant.rules import FOOD, advance, place_ant, sense
from gym_gridagents.jit import Array, helper, u32
from gym_gridagents.lanes import EAST, build_kernels, draw, forward

SIDE = 32  # A row of the map is one field of food bits.
_WRAP = SIDE - 1
PELLETS = 89
MOST_STEPS = 400
_TRIES = 24  # Hops drawn in vain before a trail counts as stuck.

# How often Santa Fe has each number of empty cells before a pellet ahead, and before one aside.
_STRAIGHT = {0: 59, 1: 3, 2: 6}
_CORNER = {0: 3, 1: 3, 2: 8, 3: 7}
_LONGEST_GAP = max(_CORNER)
_HOPS = np.array(
    [(gap, 0) for gap, count in _STRAIGHT.items() for _ in range(2 * count)]
    + [(gap, turn) for gap, count in _CORNER.items() for turn in (1, -1) * count]
)


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Draw trails until one is complete."""
    place_ant(state, table, lane, PELLETS)
    taken = table[len(table) - SIDE :]
    while not _lay_trail(state, lane, taken):
        pass


@helper
def _lay_trail(state: Array, lane: int, taken: Array) -> bool:
    """Lay hops from (0, 0) eastward. `taken` gets a bit for each cell next to one left behind."""
    for row in range(SIDE):
        taken[row] = state[FOOD + row, lane] = 0
    row, column, heading = 0, 0, EAST
    pellets = steps = failures = 0
    while pellets < PELLETS and failures < _TRIES:
        if failures % 2:  # The way ahead may be blocked, so every other try is a corner.
            hop = draw(state, lane, 2 * (_LONGEST_GAP + 1))
            gap, turn = hop >> 1, 1 - 2 * (hop & 1)
        else:
            hop = draw(state, lane, len(_HOPS))
            gap, turn = _HOPS[hop, 0], _HOPS[hop, 1]
        if not _hop_fits(taken, row, column, heading, gap, turn):
            failures += 1
            continue
        for cell in range(gap + 1):
            taken[u32((row - 1) & _WRAP)] |= 1 << column
            taken[u32((row + 1) & _WRAP)] |= 1 << column
            taken[u32(row)] |= 1 << ((column - 1) & _WRAP) | 1 << ((column + 1) & _WRAP)
            heading = (heading + turn * (cell == gap)) & 3
            row, column = _next_cell(row, column, heading)
        state[u32(FOOD + row), lane] |= 1 << column
        pellets, steps, failures = pellets + 1, steps + gap + 1 + abs(turn), 0
    return pellets == PELLETS and steps <= MOST_STEPS


@helper
def _hop_fits(taken: Array, row: int, column: int, heading: int, gap: int, turn: int) -> bool:
    blocked = 0
    for _ in range(gap):
        row, column = _next_cell(row, column, heading)
        blocked |= taken[u32(row)] >> column
    row, column = _next_cell(row, column, (heading + turn) & 3)
    return not (blocked | taken[u32(row)] >> column) & 1


@helper
def _next_cell(row: int, column: int, heading: int) -> tuple[int, int]:
    down, across = forward(heading)
    return (row + down) & _WRAP, (column + across) & _WRAP


KERNELS = build_kernels(start, advance, sense)
