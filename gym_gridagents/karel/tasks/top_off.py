"""TopOff: add a second marker to each cell of the bottom row that has one."""

import numpy as np

from gym_gridagents.jit import Array, helper, inlined, u32
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.world import (
    CHANGE,
    FLAGS,
    HERE,
    MARKERS,
    PROGRESS,
    TARGET,
    WIDTH,
    WORD_BITS,
    draw_between,
    place_robot,
)
from gym_gridagents.lanes import draw_ahead

_COUNT_BITS = 4
_COUNTS_A_FIELD = WORD_BITS // _COUNT_BITS


def plan(size: int) -> Plan:
    """An empty room in which the bottom row, but for the robot's first cell, keeps markers."""
    keepers = (size - 2) * size + np.arange(2, size - 1)
    return Plan(room(size), target=1, keepers=keepers, count_bits=_COUNT_BITS)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Put the robot in the bottom left corner, and markers on some of the cells in front of it."""
    size = table[WIDTH]
    place_robot(state, lane, (size - 2) * size + 1)
    state[TARGET, lane] = markers = draw_between(state, lane, 1, size - 4)
    columns = size - 3
    for field in range(MARKERS, table[FLAGS]):
        first, word = (field - MARKERS) * _COUNTS_A_FIELD, 0
        for column in range(first, min(first + _COUNTS_A_FIELD, columns)):
            # Selection sampling, Knuth's Algorithm S: the chance is markers over columns left.
            chosen = draw_ahead(state, lane, column, columns - column) < markers
            word |= chosen << (column - first) * _COUNT_BITS
            markers -= chosen
        state[u32(field), lane] = word


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """Progress is the cells with two markers. Any change but between one and two fails."""
    changes, here, progress = state[CHANGE], state[HERE], state[PROGRESS]
    for lane in range(len(failed)):
        bad_put = (changes[lane] > 0) & (here[lane] != 2)
        bad_pick = (changes[lane] < 0) & (here[lane] != 1)
        failed[lane] = bad_put | bad_pick
        progress[lane] += changes[lane]
