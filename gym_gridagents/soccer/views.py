"""Grid soccer's `"local"` and `"full"` observations, drawn as each side sees the pitch."""

from gym_gridagents.jit import Array, i32, inlined, u32
from gym_gridagents.soccer import layout as at
from gym_gridagents.soccer.layout import fields_of, seen_by
from gym_gridagents.views import build_view, mark_outside, window_flag


@inlined
def _mark_local(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """For each player, planes of teammates, opponents, the ball and what is off the pitch."""
    width, players = i32(notes[0]), table[at.PLAYERS]
    area = width * width
    for player in range(table[at.SIDES] * players):
        own, side, planes = u32(fields_of(player)), player >= players, flags[4 * area * player :]
        row, column, ahead = state[own + at.ROW, lane], state[own + at.COLUMN, lane], 1 - 2 * side
        # Whatever is out of sight is marked in the last plane, which is overwritten below.
        for other in range(2 * players):
            its, plane = u32(fields_of(other)), area * ((other >= players) != side)
            down, east = state[its + at.ROW, lane] - row, state[its + at.COLUMN, lane] - column
            if other != player:
                planes[u32(plane + window_flag(width, down, east * ahead, 3 * area - plane))] = 1
        down, east = state[at.BALL_ROW, lane] - row, state[at.BALL_COLUMN, lane] - column
        planes[u32(2 * area + window_flag(width, down, east * ahead, area))] = 1
        last = table[at.HEIGHT] - 1 - row, (table[at.LENGTH] - 1 - column) * ahead
        mark_outside(planes[3 * area :], notes, (-row, -column * ahead), last)


@inlined
def _mark_full(state: Array, table: Array, notes: Array, lane: int, flags: Array) -> None:
    """For each side, a plane for each of its players, one of the opponents and one of the ball."""
    players, height, length = table[at.PLAYERS], table[at.HEIGHT], table[at.LENGTH]
    for side in range(table[at.SIDES]):
        for thing in range(2 * players + 1):
            field = u32(at.BALL_ROW if thing == 2 * players else fields_of(thing) + at.ROW)
            row, column = state[field, lane], seen_by(side, table, state[field + 1, lane])
            plane = thing - side * players
            if not 0 <= plane < players:
                plane = players + (thing == 2 * players)
            plane += side * (players + 2)
            flags[u32((plane * height + row) * length + column)] = 1


LOCAL, FULL = build_view(_mark_local), build_view(_mark_full)
