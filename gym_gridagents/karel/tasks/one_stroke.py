"""OneStroke: visit every cell once. Each cell that the robot leaves becomes a wall."""

from gym_gridagents.jit import Array, helper, i32, inlined
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.world import (
    CELL,
    PREVIOUS,
    PROGRESS,
    WIDTH,
    draw_cell,
    flip_flag,
    place_robot,
)


def plan(size: int) -> Plan:
    """An empty room, all of which but the robot's last cell is to become wall."""
    return Plan(room(size), target=(size - 2) ** 2 - 1, walls_change=True)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Put the robot anywhere."""
    place_robot(state, lane, draw_cell(state, table, lane, 1, table[WIDTH] - 2))


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """Progress is the cells left behind."""
    cells, previous, progress = state[CELL], state[PREVIOUS], state[PROGRESS]
    for lane in range(len(failed)):
        moved = i32(cells[lane] != previous[lane])
        flip_flag(state, table, lane, previous[lane], moved)
        progress[lane] += moved
