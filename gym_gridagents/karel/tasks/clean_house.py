"""CleanHouse: pick up the markers that lie along the walls of a house."""

import numpy as np

from gym_gridagents.jit import Array, inlined
from gym_gridagents.karel.plan import Plan
from gym_gridagents.karel.tasks import harvester
from gym_gridagents.karel.world import place_robot, scatter
from gym_gridagents.lanes import SOUTH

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
    """Put the robot at the door, and scatter the markers."""
    place_robot(state, lane, _FIRST_CELL, SOUTH)
    scatter(state, table, lane, _DRAWN_MARKERS, _CHOICES, 1)
