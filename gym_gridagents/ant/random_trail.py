"""Random trails, built from the Santa Fe Trail's gaps and corners.

A trail is a chain of *hops* from one pellet to the next: some empty cells straight on, then a
pellet ahead or to one side. It never touches itself, so there is always one way to go on.
"""

import itertools
from typing import Any

import numpy as np

from gym_gridagents.ant.rules import FOOD, SLOT_OF_CELL, advance, place_ant, sense
from gym_gridagents.jit import Array, helper, u32
from gym_gridagents.lanes import EAST, build_kernels, draw, forward

SIDE = 32  # A row of the map is one field of food bits.
_WRAP = SIDE - 1
PELLETS = 89
MOST_STEPS = 400
_TRIES = 24  # A trail is abandoned after this many blocked hops in a row.

# How often Santa Fe has each number of empty cells before a pellet ahead, and before one aside.
_STRAIGHT = {0: 59, 1: 3, 2: 6}
_CORNER = {0: 3, 1: 3, 2: 8, 3: 7}
# The kinds of hop, as a gap and a turn: 1 to the right and -1 to the left.
_KINDS = [(gap, turn) for gap in _CORNER for turn in (-1, 0, 1)]
_HOPS = np.array(
    [_KINDS.index((gap, 0)) for gap, count in _STRAIGHT.items() for _ in range(2 * count)]
    + [_KINDS.index((gap, turn)) for gap, count in _CORNER.items() for turn in (1, -1) * count]
)
_CORNERS = np.array([_KINDS.index((gap, turn)) for gap in _CORNER for turn in (1, -1)])


def _trace_hops() -> tuple[Array, Array, Array]:
    """Each hop from (0, 0), by heading: its effect, the cells it enters, and those it rules out.

    The effect is a change of row, column and heading, and the steps that it takes. Cells are a bit
    mask for each row, with all rows twice, so that a slice moves them down round the torus.
    """
    effects = np.zeros((4, len(_KINDS), 4), np.int64)
    entered, bordering = np.zeros((2, 4, len(_KINDS), SIDE), np.uint32)
    ahead = [forward(heading) for heading in range(4)]
    for heading, (hop, (gap, turn)) in itertools.product(range(4), enumerate(_KINDS)):
        row = column = 0
        for way in [heading] * gap + [(heading + turn) % 4]:
            for down, across in ahead:
                bordering[heading, hop, row + down] |= 1 << int(column + across) % SIDE
            row, column = row + ahead[way][0], column + ahead[way][1]
            entered[heading, hop, row] |= 1 << int(column) % SIDE
        effects[heading, hop] = row, column, turn, gap + 1 + abs(turn)
    return effects, np.tile(entered, 2), np.tile(bordering, 2)


_EFFECTS, _ENTERED, _BORDERING = _trace_hops()


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Draw trails until one is complete."""
    place_ant(state, table, lane, PELLETS)
    taken = table[SLOT_OF_CELL + SIDE * SIDE :]
    while not _lay_trail(state, lane, taken):
        pass


@helper
def _lay_trail(state: Array, lane: int, taken: Array) -> bool:
    """Lay hops from (0, 0) eastward. `taken` gets a bit for each cell next to one left behind."""
    for row in range(len(taken)):  # LLVM would unroll a loop over SIDE, and not vectorise it.
        taken[row] = state[FOOD + row, lane] = 0
    row, column, heading = 0, 0, EAST
    pellets = steps = failures = 0
    while pellets < PELLETS and failures < _TRIES:
        if failures % 2:  # The way ahead may be blocked, so every other try is a corner.
            hop = _CORNERS[draw(state, lane, len(_CORNERS))]
        else:
            hop = _HOPS[draw(state, lane, len(_HOPS))]
        # Comparing whole maps of bits is SIMD code, with no branch to mispredict.
        entered = _ENTERED[heading, hop, SIDE - row :]
        bordering = _BORDERING[heading, hop, SIDE - row :]
        blocked = u32(0)
        for line in range(len(taken)):
            blocked = u32(blocked | u32(taken[line]) & _moved_east(entered[line], column))
        if blocked:
            failures += 1
            continue
        for line in range(len(taken)):
            taken[line] |= _moved_east(bordering[line], column)
        effect = _EFFECTS[heading, hop]
        row, column = (row + effect[0]) & _WRAP, (column + effect[1]) & _WRAP
        heading, steps = (heading + effect[2]) & 3, steps + effect[3]
        state[FOOD + row, lane] |= 1 << column
        pellets, failures = pellets + 1, 0
    return pellets == PELLETS and steps <= MOST_STEPS


@helper
def _moved_east(cells: Any, columns: int) -> Any:
    """A row of cells, as bits, rotated east round the torus."""
    return u32(u32(cells << u32(columns & _WRAP)) | u32(cells >> u32(-columns & _WRAP)))


KERNELS = build_kernels(start, advance, sense)
