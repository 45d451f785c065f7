"""Seeder: put exactly one marker on every cell."""

from gym_gridagents.jit import Array, helper, inlined
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.world import CHANGE, HERE, PROGRESS, WIDTH, draw_cell, place_robot


def plan(size: int) -> Plan:
    """An empty room."""
    return Plan(room(size), target=(size - 2) ** 2, count_bits=1)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Put the robot in any row, but not beside the left or right wall."""
    place_robot(state, lane, draw_cell(state, table, lane, 2, table[WIDTH] - 3))


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """Progress is the markers put down. A second on a cell fails, and so does picking one up."""
    changes, here, progress = state[CHANGE], state[HERE], state[PROGRESS]
    for lane in range(len(failed)):
        failed[lane] = (changes[lane] < 0) | (here[lane] > 1)
        progress[lane] += changes[lane]
