"""FourCorners: put one marker in each corner, and none anywhere else."""

import numpy as np

from gym_gridagents.jit import Array, helper, inlined
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.world import (
    CHANGE,
    HERE,
    KEEPS_MARKERS,
    PROGRESS,
    SITE,
    WIDTH,
    draw_between,
    place_robot,
)


def plan(size: int) -> Plan:
    """An empty room in which only the corners keep markers."""
    corners = [row * size + column for row in (1, size - 2) for column in (1, size - 2)]
    return Plan(room(size), target=4, keepers=np.array(corners), count_bits=1)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Put the robot in the bottom row, but not in a corner."""
    size = table[WIDTH]
    place_robot(state, lane, (size - 2) * size + draw_between(state, lane, 2, size - 3))


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """Progress is the corners marked. A marker elsewhere, or a second in a corner, fails."""
    changes, here, sites, progress = state[CHANGE], state[HERE], state[SITE], state[PROGRESS]
    for lane in range(len(failed)):
        off_corner = sites[lane] & KEEPS_MARKERS == 0
        failed[lane] = (changes[lane] > 0) & (off_corner | (here[lane] > 1))
        progress[lane] += changes[lane]
