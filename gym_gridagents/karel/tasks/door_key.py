"""DoorKey: pick up the key to open the door, then put a marker on the goal behind it."""

from typing import Any

from gym_gridagents.jit import Array, helper, i32, inlined, u32
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.world import (
    CHANGE,
    FLAGS,
    HERE,
    PROGRESS,
    WIDTH,
    add_marker,
    address_of,
    locate,
    place_goal,
    place_robot,
)
from gym_gridagents.lanes import draw_ahead

_LOCKED, _OPEN = 0, 1  # The progress at each stage.
_DOOR_ROWS = (2, 3)


@helper
def _divider(size: Any) -> Any:
    """The column of the wall between the rooms."""
    return (size + 1) >> 1


def plan(size: int) -> Plan:
    """Two rooms, side by side."""
    walls = room(size)
    walls[:, _divider(size)] = True
    return Plan(walls, target=2, count_bits=1, walls_change=True)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Put the key and the robot on different cells of the left room, and the goal in the right."""
    size = table[WIDTH]
    left, right = _divider(size) - 1, size - 2 - _divider(size)  # The rooms' widths.
    key = draw_ahead(state, lane, 0, (size - 2) * left)
    goal = draw_ahead(state, lane, 1, (size - 2) * right)
    robot = draw_ahead(state, lane, 2, (size - 2) * left - 1)
    add_marker(state, lane, address_of(table, _cell_of_room(key, left, size)), 1)
    place_goal(state, table, lane, _cell_of_room(goal, right, size) + _divider(size))
    place_robot(state, lane, _cell_of_room(robot + (robot >= key), left, size))


@helper
def _cell_of_room(number: Any, width: Any, size: Any) -> Any:
    """The cell with the given number, row by row, in a room of that width at the left wall."""
    row = i32(u32(number) // u32(width))
    return (row + 1) * size + 1 + number - row * width


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """The first change to the markers must be to pick up the key, and the second to top the goal.

    The key is the only marker within reach while the door is locked, and the goal's is the only
    one left afterwards.
    """
    changes, here, progress = state[CHANGE], state[HERE], state[PROGRESS]
    for lane in range(len(failed)):
        took_key = (progress[lane] == _LOCKED) & (changes[lane] < 0)
        topped_goal = (progress[lane] == _OPEN) & (changes[lane] > 0) & (here[lane] == 2)
        failed[lane] = (changes[lane] != 0) & ~(took_key | topped_goal)
        progress[lane] += took_key | topped_goal
    for row in _DOOR_ROWS:
        field, shift = locate(table[FLAGS], row * table[WIDTH] + _divider(table[WIDTH]))
        flags = state[field]
        for lane in range(len(failed)):
            flags[lane] &= ~(i32(progress[lane] != _LOCKED) << shift)
