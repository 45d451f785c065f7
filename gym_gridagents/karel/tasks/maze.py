"""Maze: find the marker in a random maze."""

import numpy as np

from gym_gridagents.jit import Array, helper, inlined, u32
from gym_gridagents.karel.plan import Plan
from gym_gridagents.karel.world import (
    CELL,
    GOAL,
    PROGRESS,
    SCRATCH,
    WIDTH,
    draw_between,
    draw_cell,
    flip_flag,
    is_flagged,
    place_goal,
    place_robot,
    stride,
)
from gym_gridagents.lanes import forward


def plan(size: int) -> Plan:
    """Solid wall, and scratch space for the stack of cells to dig from."""
    return Plan(np.ones((size, size), bool), target=1, walls_change=True, scratch=(size // 2) ** 2)


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Dig a maze from the bottom left corner, and put the marker on another open cell."""
    size = table[WIDTH]
    first = goal = (size - 2) * size + 1
    _dig(state, table, lane, first)
    while goal == first or is_flagged(state, table, lane, goal):
        goal = draw_cell(state, table, lane, 1, size - 2)
    place_robot(state, lane, first)
    place_goal(state, table, lane, goal)


@inlined
def _dig(state: Array, table: Array, lane: int, first: int) -> None:
    """Take a cell off the stack, and dig to each unopened cell two away, in a random order."""
    size, stack = table[WIDTH], table[table[SCRATCH] :]
    flip_flag(state, table, lane, first, 1)
    stack[0], depth = first, 1
    while depth:
        depth -= 1
        cell, bottom = stack[u32(depth)], depth
        row, column = u32(cell) // u32(size), u32(cell) % u32(size)
        for heading in range(4):
            down, across = forward(heading)
            inside = 0 < row + 2 * down < size - 1 and 0 < column + 2 * across < size - 1
            step = stride(heading, size)
            if inside and is_flagged(state, table, lane, cell + 2 * step):
                flip_flag(state, table, lane, cell + step, 1)
                flip_flag(state, table, lane, cell + 2 * step, 1)
                # Swapping each new cell with a random one of the new cells shuffles them.
                place = u32(draw_between(state, lane, bottom, depth))
                stack[u32(depth)] = stack[place]
                stack[place] = cell + 2 * step
                depth += 1


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """The task is done on the cell where the marker began."""
    cells, goals, progress = state[CELL], state[GOAL], state[PROGRESS]
    for lane in range(len(failed)):
        progress[lane] = cells[lane] == goals[lane]
