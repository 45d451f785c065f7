"""StairClimber: climb to the marker without leaving the stairs."""

import numpy as np

from gym_gridagents.jit import Array, helper, inlined, u32
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.tasks import maze
from gym_gridagents.karel.world import (
    CELL,
    KEEPS_MARKERS,
    SITES,
    WIDTH,
    draw_between,
    place_goal,
    place_robot,
)


def plan(size: int) -> Plan:
    """A staircase of walls from the bottom left to the top right. The path runs just above it."""
    rows, columns = np.indices((size, size))
    diagonal = rows + columns
    walls = room(size) | (diagonal == size) | (diagonal == size + 1)
    path = ~walls & ((diagonal == size - 1) | (diagonal == size - 2))
    return Plan(walls, target=1, keepers=np.flatnonzero(path))


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Put the robot on a stair, and the marker on a higher one."""
    size = table[WIDTH]
    lower = draw_between(state, lane, 1, size - 3)
    upper = draw_between(state, lane, lower + 1, size - 2)
    place_robot(state, lane, (size - 1 - lower) * size + lower)
    place_goal(state, table, lane, (size - 1 - upper) * size + upper)


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """As in Maze, but leaving the path fails. The path is the cells that keep markers."""
    maze.score(state, table, failed)
    cells = state[CELL]
    for lane in range(len(failed)):
        failed[lane] = not table[u32(SITES + cells[lane])] & KEEPS_MARKERS
