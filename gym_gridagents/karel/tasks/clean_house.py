"""CleanHouse: pick up the markers that lie along the walls of a house."""

from typing import Any

import numpy as np

from gym_gridagents.jit import Array, helper, i32, inlined, u64
from gym_gridagents.karel.plan import Plan
from gym_gridagents.karel.tasks import harvester
from gym_gridagents.karel.world import MARKERS, place_robot
from gym_gridagents.lanes import SOUTH, draw_ahead

_HOUSE = """
######################
#..##########.#......#
#..#..........#####.##
##.#................##
##........#.........##
###.#.###.#..###.#.###
#...#...#....#...#..##
#...#...#....#...#...#
#...#...#....#...##..#
#...#...##..##...##.##
#...#...##..##...#..##
#...#...##..##...#..##
#...#...##..##...#..##
######################
"""
_WALLS = np.array([list(row) for row in _HOUSE.split()]) == "#"
_ROBOT, _FIXED_MARKER = (1, 13), (2, 12)
_NEVER_DRAWN = [_ROBOT, _FIXED_MARKER, (3, 10), (4, 11), (5, 11), (6, 10)]
_DRAWN_MARKERS = 10


def _cells_to_draw_from() -> Array:
    """The free cells beside a wall, less those that are never drawn."""
    neighbours = [np.roll(_WALLS, way, axis) for way in (-1, 1) for axis in (0, 1)]
    allowed = ~_WALLS & np.any(neighbours, axis=0)
    allowed[tuple(np.transpose(_NEVER_DRAWN))] = False
    return np.flatnonzero(allowed)


_CHOICES = len(_cells_to_draw_from())
_FIRST_CELL = int(np.ravel_multi_index(_ROBOT, _WALLS.shape))

score = harvester.score


def plan() -> Plan:
    """The house. The cells to draw from come first among those that keep markers."""
    marked = np.zeros_like(_WALLS)
    marked[_FIXED_MARKER] = True
    keepers = np.append(_cells_to_draw_from(), np.flatnonzero(marked))
    return Plan(_WALLS, _DRAWN_MARKERS + 1, keepers, count_bits=1, marked=marked)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Place the robot, and choose the markers' cells by Floyd's sampling algorithm.

    The chosen cells are the bits of two 64-bit integers, which stay in the processor's registers.
    """
    place_robot(state, lane, _FIRST_CELL, SOUTH)
    low = high = u64(0)
    for marker in range(_DRAWN_MARKERS):
        last = _CHOICES - _DRAWN_MARKERS + marker
        drawn = draw_ahead(state, lane, marker, last + 1)
        drawn_low, drawn_high = _only_bit(drawn)
        taken = (low & drawn_low | high & drawn_high) != 0
        last_low, last_high = _only_bit(last)
        low |= last_low if taken else drawn_low
        high |= last_high if taken else drawn_high
    for word, bits in enumerate((low, low >> u64(32), high, high >> u64(32))):
        state[MARKERS + word, lane] |= i32(bits)


@helper
def _only_bit(position: Any) -> tuple[Any, Any]:
    """The low and high halves of the 128-bit integer with just one bit set."""
    is_high, shift = u64(position >> 6), u64(position & 63)
    return (is_high ^ u64(1)) << shift, is_high << shift
