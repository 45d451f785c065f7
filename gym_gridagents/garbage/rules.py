"""The rules of garbage collection, compiled over a batch.

A *place* packs a cell as `row << 10 | column`, so places sort in row-major order. A *key* is a
place with its distance in the bits above. The smallest key is the nearest piece, and of two equally
near pieces the one that comes first.
"""

from typing import Any

from gym_gridagents.jit import Array, helper, i32, inlined, u32
from gym_gridagents.lanes import (
    GAME_ENTRIES,
    GAME_FIELDS,
    build_kernels,
    draw,
    forward,
    move_mask,
    turned,
)
from gym_gridagents.views import build_view, facing_up, mark_outside, window_flag

# REACH, NEAREST and SECOND carry values from one pass to the next. From TRASH on, each field is
# the place of one piece, padded with GONE to whole groups.
AGENT, HEADING, DUMP, CARRYING, UNDELIVERED, REACH, NEAREST, SECOND, TRASH = range(
    GAME_FIELDS, GAME_FIELDS + 9
)

# With FIXED set, LAYOUT holds the heading and the places of the agent, the dump and the pieces.
# Otherwise it is scratch space, with a flag for each inner cell.
HEIGHT, WIDTH, PIECES, CAPACITY, FIXED, LAYOUT = range(GAME_ENTRIES, GAME_ENTRIES + 6)

COLUMN_BITS = 10
PLACE_BITS = 2 * COLUMN_BITS
PLACE_MASK = (1 << PLACE_BITS) - 1
GROUP = 5  # How many pieces one pass over the lanes handles, to save loads and stores.
GONE = 2**31 - 1  # The place of a piece that was picked up: its key exceeds every other.

NEAR, MIDWAY = 2, 5  # The longest distances that `dump-distance` reads as 0 and as 1.
NO_TRASH = 8
_READING_BITS = 4


@helper
def pack(row: Any, column: Any) -> Any:
    return row << COLUMN_BITS | column


@helper
def unpack(place: Any) -> tuple[Any, Any]:
    return i32(place >> COLUMN_BITS), i32(place & (1 << COLUMN_BITS) - 1)


@helper
def start(state: Array, table: Array, lane: int) -> None:
    """Copy the fixed layout, or draw a heading and then different inner cells for everything."""
    pieces, layout = table[PIECES], table[LAYOUT:]
    for field in range(TRASH + pieces, len(state)):
        state[field, lane] = GONE
    state[CARRYING, lane], state[UNDELIVERED, lane] = 0, pieces
    if table[FIXED]:
        state[HEADING, lane] = layout[0]
        for thing in range(pieces + 2):
            state[_field_of(thing), lane] = layout[1 + thing]
        return

    state[HEADING, lane] = draw(state, lane, 4)
    inner_height, inner_width = table[HEIGHT] - 2, table[WIDTH] - 2
    thing = 0
    while thing < pieces + 2:
        row, column = draw(state, lane, inner_height), draw(state, lane, inner_width)
        state[_field_of(thing), lane] = pack(row + 1, column + 1)
        cell = u32(row * inner_width + column)
        thing += 1 - layout[cell]
        layout[cell] = 1
    for thing in range(pieces + 2):
        row, column = unpack(state[_field_of(thing), lane])
        layout[u32((row - 1) * inner_width + column - 1)] = 0


@helper
def _field_of(thing: int) -> int:
    """Where the place of the agent (0), the dump (1) or a piece (2 and up) is kept."""
    return AGENT if thing == 0 else DUMP if thing == 1 else TRASH + thing - 2


@helper
def advance(state: Array, table: Array, actions: Array, rewards: Array, terminated: Array) -> None:
    """Turn or move, drop the load at the dump, and pick up a piece."""
    agents, headings = state[AGENT], state[HEADING]
    last_row, last_column = i32(table[HEIGHT] - 2), i32(table[WIDTH] - 2)
    for lane in range(len(actions)):
        action, heading = actions[lane], headings[lane]
        moves, (row, column) = move_mask(action), unpack(agents[lane])
        down, across = forward(heading)
        row = min(max(i32(row + (down & moves)), i32(1)), last_row)
        column = min(max(i32(column + (across & moves)), i32(1)), last_column)
        agents[lane] = pack(row, column)
        headings[lane] = turned(heading, action)

    # There is no need to test for a move: after a first visit, nothing is left to do on a cell.
    dumps, carrying, undelivered = state[DUMP], state[CARRYING], state[UNDELIVERED]
    for lane in range(len(actions)):
        load = carrying[lane]
        dropped = load if agents[lane] == dumps[lane] else i32(0)
        left = i32(undelivered[lane] - dropped)
        carrying[lane], undelivered[lane] = load - dropped, left
        rewards[lane] = dropped
        terminated[lane] = left == 0

    reach, capacity = state[REACH], table[CAPACITY]
    for lane in range(len(actions)):
        reach[lane] = agents[lane] * (carrying[lane] < capacity)  # 0 is a wall, with no trash.
    for group in range(TRASH, len(state), GROUP):
        pieces = state[group : group + GROUP]
        for lane in range(len(actions)):
            target, load = reach[lane], carrying[lane]
            for piece in range(GROUP):
                taken = i32(pieces[piece, lane] == target)
                pieces[piece, lane] |= i32(-taken) & GONE
                load = i32(load + taken)
            carrying[lane] = load


@helper
def sense(state: Array, table: Array, sensors: Array) -> None:
    """Find the two nearest pieces, then write the five sensors."""
    agents, nearest, second = state[AGENT], state[NEAREST], state[SECOND]
    for lane in range(len(sensors)):
        nearest[lane] = second[lane] = GONE
    for group in range(TRASH, len(state), GROUP):
        pieces = state[group : group + GROUP]
        for lane in range(len(sensors)):
            agent, least, next_least = agents[lane], u32(nearest[lane]), u32(second[lane])
            for piece in range(GROUP):
                place = pieces[piece, lane]
                key = u32(_distance(agent, place) << PLACE_BITS | place)
                next_least = min(next_least, max(least, key))
                least = min(least, key)
            nearest[lane], second[lane] = least, next_least

    # SIMD code cannot write across a lane's five sensors, so it packs the readings for a last pass.
    headings, dumps, readings = state[HEADING], state[DUMP], state[REACH]
    for lane in range(len(sensors)):
        agent, heading, dump = agents[lane], headings[lane], dumps[lane]
        distance = _distance(agent, dump)
        packed = _distance_band(distance)
        packed = packed << _READING_BITS | _direction(agent, heading, dump)
        packed = packed << _READING_BITS | _direction(agent, heading, nearest[lane])
        readings[lane] = packed << _READING_BITS | _direction(agent, heading, second[lane])
    carrying, mask = state[CARRYING], (1 << _READING_BITS) - 1
    for lane in range(len(sensors)):
        packed = readings[lane]
        sensors[lane, 0] = packed >> 3 * _READING_BITS
        sensors[lane, 1] = carrying[lane]
        sensors[lane, 2] = packed >> 2 * _READING_BITS & mask
        sensors[lane, 3] = packed >> _READING_BITS & mask
        sensors[lane, 4] = packed & mask


@helper
def _distance_band(distance: Any) -> Any:
    """The sensor `dump-distance`: 0 for near, 1 for midway and 2 for far."""
    return (distance > NEAR) + (distance > MIDWAY)


@helper
def _offset(agent: Any, place: Any) -> tuple[Any, Any]:
    agent_row, agent_column = unpack(agent)
    row, column = unpack(place)
    return i32(row - agent_row), i32(column - agent_column)


@helper
def _distance(agent: Any, place: Any) -> Any:
    down, across = _offset(agent, place)
    return i32(abs(down) + abs(across))


@helper
def _direction(agent: Any, heading: Any, place: Any) -> Any:
    """The direction of a place or key, in eighths of a turn clockwise from the heading."""
    down, across = _offset(agent, place & PLACE_MASK)
    south = min(max(down, i32(-1)), i32(1))
    from_east = south if across > 0 else i32(4 - south) if across < 0 else i32(2 * south)
    relative = i32((from_east - 2 * heading) & 7) if i32(down | across) else i32(0)
    return i32(NO_TRASH) if u32(place) >= u32(GONE) else relative


@inlined
def _mark_local(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """Mark planes of trash, dump and wall around the agent, turned so that it faces up."""
    agent, heading, side = state[AGENT, lane], state[HEADING, lane], i32(notes[0])
    area = side * side
    # A piece that is out of sight or GONE is marked in the wall plane, which is overwritten below.
    for field in range(TRASH, TRASH + table[PIECES]):
        down, right = _seen(agent, heading, state[u32(field), lane])
        flags[window_flag(side, down, right, 2 * area)] = 1
    down, right = _seen(agent, heading, state[DUMP, lane])
    flags[area + window_flag(side, down, right, area)] = 1
    first, last = pack(1, 1), pack(table[HEIGHT] - 2, table[WIDTH] - 2)
    mark_outside(
        flags[2 * area :], notes, _seen(agent, heading, first), _seen(agent, heading, last)
    )


@inlined
def _seen(agent: Any, heading: Any, place: Any) -> tuple[Any, Any]:
    south, east = _offset(agent, place)
    return facing_up(heading, south, east)


@inlined
def _mark_full(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """Mark the planes of trash, dump and agent, and the heading."""
    width = table[WIDTH]
    area = table[HEIGHT] * width
    for thing in range(table[PIECES] + 2):
        place = state[_field_of(thing), lane]
        if place != GONE:
            row, column = unpack(place)
            flags[u32(max(2 - thing, 0) * area + row * width + column)] = 1
    flags[3 * area + state[HEADING, lane]] = 1


KERNELS = build_kernels(start, advance, sense)
LOCAL_VIEW, FULL_VIEW = build_view(_mark_local), build_view(_mark_full)
