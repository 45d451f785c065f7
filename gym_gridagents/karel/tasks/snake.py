"""Snake: eat twenty pieces of food, and never step on the body that grows behind the robot.

A lane's flags mark the body. Its own fields list the body's cells in a ring buffer.
"""

from typing import Any

from gym_gridagents.jit import Array, helper, i32, inlined, u32, u64
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.tasks import seeder
from gym_gridagents.karel.world import (
    CELL,
    GOAL,
    MOST_MARKERS,
    NOWHERE,
    OWN_FIELDS,
    PREVIOUS,
    PROGRESS,
    WIDTH,
    add_marker,
    address_of,
    draw_cell,
    flip_flag,
    is_flagged,
    stored_count,
)
from gym_gridagents.lanes import FLAG_BLOCK, as_bits, lowest_bit

MEALS = 20
_FIRST_LENGTH = 2  # How long the body may grow before the first meal.
_RING_SIZE = _FIRST_LENGTH + MEALS + 1
_MOVED, _OLDEST, _LENGTH, _RING = range(4)  # Counted from the task's first own field.


def plan(size: int) -> Plan:
    """An empty room."""
    return Plan(room(size), target=MEALS, own_fields=_RING + _RING_SIZE)


@inlined
def start(state: Array, table: Array, lane: int) -> None:
    """Place the robot as in Seeder, with a body of one cell, and then the food."""
    seeder.start(state, table, lane)
    own = table[OWN_FIELDS]
    state[u32(own + _OLDEST), lane] = state[u32(own + _LENGTH), lane] = 0
    _grow(state, table, lane)
    _place_food(state, table, lane)


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """Progress is the food eaten. Only a move can reach food, hit the body or drag it along."""
    cells, previous, moved = state[CELL], state[PREVIOUS], state[table[OWN_FIELDS] + _MOVED]
    for lane in range(len(failed)):
        moved[lane] = cells[lane] != previous[lane]
    for first in range(0, len(failed), FLAG_BLOCK):
        movers = as_bits(moved[first : min(first + FLAG_BLOCK, len(failed))])
        while movers:
            lane = u32(first + i32(lowest_bit(movers)))
            movers &= movers - u64(1)
            failed[lane] = not _slither(state, table, lane)


@inlined
def _slither(state: Array, table: Array, lane: int) -> bool:
    """Eat any food on the new cell, and draw the body after the robot. False if it hit the body."""
    if state[CELL, lane] == state[GOAL, lane]:
        _eat(state, table, lane)
    if is_flagged(state, table, lane, state[CELL, lane]):
        return False
    _change_markers(state, table, lane, state[PREVIOUS, lane], 1)
    _grow(state, table, lane)
    if state[u32(table[OWN_FIELDS] + _LENGTH), lane] > _FIRST_LENGTH + state[PROGRESS, lane]:
        _drop_oldest(state, table, lane)
    return True


@inlined
def _eat(state: Array, table: Array, lane: int) -> None:
    _change_markers(state, table, lane, state[GOAL, lane], -1)
    state[PROGRESS, lane] += 1
    state[GOAL, lane] = NOWHERE
    if state[PROGRESS, lane] < MEALS:
        _place_food(state, table, lane)


@inlined
def _place_food(state: Array, table: Array, lane: int) -> None:
    food = robot = state[CELL, lane]
    while food == robot or is_flagged(state, table, lane, food):
        food = draw_cell(state, table, lane, 1, table[WIDTH] - 2)
    state[GOAL, lane] = food
    _change_markers(state, table, lane, food, 1)


@inlined
def _grow(state: Array, table: Array, lane: int) -> None:
    """Add the robot's cell to the body."""
    own, cell = table[OWN_FIELDS], state[CELL, lane]
    place = u32(state[u32(own + _OLDEST), lane] + state[u32(own + _LENGTH), lane]) % u32(_RING_SIZE)
    state[u32(own + _RING + place), lane] = cell
    state[u32(own + _LENGTH), lane] += 1
    flip_flag(state, table, lane, cell, 1)


@inlined
def _drop_oldest(state: Array, table: Array, lane: int) -> None:
    own = table[OWN_FIELDS]
    oldest = state[u32(own + _OLDEST), lane]
    cell = state[u32(own + _RING + oldest), lane]
    state[u32(own + _OLDEST), lane] = u32(oldest + 1) % u32(_RING_SIZE)
    state[u32(own + _LENGTH), lane] -= 1
    flip_flag(state, table, lane, cell, 1)
    _change_markers(state, table, lane, cell, -1)


@inlined
def _change_markers(state: Array, table: Array, lane: int, cell: Any, change: int) -> None:
    """Add or remove a marker, unless the robot has already filled or emptied the cell."""
    address = address_of(table, cell)
    count = stored_count(state, table, lane, address)
    add_marker(state, lane, address, min(max(count + change, 0), MOST_MARKERS) - count)
