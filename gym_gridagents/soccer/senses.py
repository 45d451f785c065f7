"""What the players of grid soccer sense.

A *reading* packs one player's sensors: the ball in three bits, a bit for each yes-or-no sensor, and
the squad number on top.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import void
from numba.extending import intrinsic

from gym_gridagents.jit import Array, helper, i32, u32, u64
from gym_gridagents.soccer import layout as at
from gym_gridagents.soccer.layout import distance, fields_of, seen_by

MINE, OURS, THEIRS, LOOSE, FLYING = range(5)
_BALL_BITS = 3


class Sensors(NamedTuple):
    """One player's part of an observation."""

    ball: int
    mate_closer: int
    opponent_near: int
    ball_near: int
    goal_near: int
    ball_in_own_half: int
    mate_ahead: int
    mate_free: int
    flag: int
    coin: int
    squad: int


SENSORS = len(Sensors._fields)
SHIFTS = [0, *range(_BALL_BITS, _BALL_BITS + SENSORS - 1)]
MASKS = [(1 << _BALL_BITS) - 1, *[1] * (SENSORS - 2), at.PLAYER_MASK]
_FACT_BITS = 2  # A mate's key ends in whether it is ahead, and whether it is free.


@helper
def _rank(gap: Any, player: int) -> Any:
    """A key that is least for the nearest player and, of equals, for the highest number."""
    return i32(gap << at.PLAYER_BITS | at.PLAYER_MASK - player)


@helper
def closest_mate(key: Any) -> Any:
    return at.PLAYER_MASK - (key >> _FACT_BITS & at.PLAYER_MASK)


@helper
def sense(state: Array, table: Array, sensors: Array) -> None:
    """Leave every player's reading in the state, and spell out those of the caller's players."""
    lanes, players = len(sensors), table[at.PLAYERS]
    _find_marked(state, players, lanes)
    for side in range(2):
        _find_closest_to_ball(state, players, lanes, side)
        for player in range(side * players, (side + 1) * players):
            _find_closest_mate(state, players, lanes, side, player)
            _read(state, table, lanes, side, player)
    for lane in range(lanes):
        for player in range(sensors.shape[1] // SENSORS):
            reading = state[u64(fields_of(player) + at.READING), lane]
            _spell_out(reading, sensors, lane * sensors.shape[1] + player * SENSORS)


@intrinsic  # type: ignore[untyped-decorator]
def _spell_out(typing_context: Any, reading: Any, out: Any, index: Any) -> Any:
    """`out.flat[index:][:SENSORS] = reading >> SHIFTS & MASKS`, which LLVM would not make SIMD."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(64)
        vector = ir.VectorType(word, SENSORS)
        one = builder.insert_element(vector(None), builder.zext(arguments[0], word), word(0))
        copies = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), SENSORS)(None))
        values = builder.and_(builder.lshr(copies, vector(SHIFTS)), vector(MASKS))
        data = context.make_array(out)(context, builder, arguments[1]).data
        address = builder.bitcast(builder.gep(data, [arguments[2]]), vector.as_pointer())
        builder.store(values, address, align=8)

    return void(reading, out, index), generate


@helper
def _find_marked(state: Array, players: int, lanes: int) -> None:
    for player in range(2 * players):
        state[fields_of(player) + at.MARKED, :lanes] = 0
    for player in range(players):
        own = fields_of(player)
        rows, columns, marked = state[own + at.ROW], state[own + at.COLUMN], state[own + at.MARKED]
        for opponent in range(players, 2 * players):
            other = fields_of(opponent)
            other_rows, other_columns, also = (
                state[other + at.ROW],
                state[other + at.COLUMN],
                state[other + at.MARKED],
            )
            for lane in range(lanes):
                gap = distance(rows[lane], columns[lane], other_rows[lane], other_columns[lane])
                marked[lane] |= gap <= at.NEAR
                also[lane] |= gap <= at.NEAR


@helper
def _find_closest_to_ball(state: Array, players: int, lanes: int, side: int) -> None:
    ball_rows, ball_columns, best = state[at.BALL_ROW], state[at.BALL_COLUMN], state[at.BEST]
    best[:lanes] = at.NO_KEY
    for player in range(side * players, (side + 1) * players):
        own = fields_of(player)
        rows, columns = state[own + at.ROW], state[own + at.COLUMN]
        for lane in range(lanes):
            gap = distance(rows[lane], columns[lane], ball_rows[lane], ball_columns[lane])
            best[lane] = min(best[lane], _rank(gap, player))


@helper
def _find_closest_mate(state: Array, players: int, lanes: int, side: int, player: int) -> None:
    own, forward = fields_of(player), i32(1 - 2 * side)
    rows, columns, keys = state[own + at.ROW], state[own + at.COLUMN], state[own + at.MATE]
    keys[:lanes] = at.NO_KEY >> _FACT_BITS << _FACT_BITS
    for mate in range(side * players, (side + 1) * players):
        other = fields_of(mate)
        other_rows, other_columns, marked = (
            state[other + at.ROW],
            state[other + at.COLUMN],
            state[other + at.MARKED],
        )
        for lane in range(lanes if mate != player else 0):
            gap = distance(rows[lane], columns[lane], other_rows[lane], other_columns[lane])
            ahead = i32((other_columns[lane] - columns[lane]) * forward) > 0
            key = i32(_rank(gap, mate) << _FACT_BITS | (marked[lane] ^ 1) << 1 | ahead)
            keys[lane] = min(keys[lane], key)


@helper
def _read(state: Array, table: Array, lanes: int, side: int, player: int) -> None:
    own, players = fields_of(player), table[at.PLAYERS]
    rows, columns, readings = state[own + at.ROW], state[own + at.COLUMN], state[own + at.READING]
    marked, mates, flags = state[own + at.MARKED], state[own + at.MATE], state[own + at.FLAG]
    ball_rows, ball_columns = state[at.BALL_ROW], state[at.BALL_COLUMN]
    holders, best, dice = state[at.HOLDER], state[at.BEST], state[at.DICE]
    middle, goal = i32(table[at.HEIGHT] // 2), seen_by(side, table, table[at.LENGTH])
    own_end, half = seen_by(side, table, 0), i32(table[at.LENGTH] // 2)
    flights, first_mate = state[at.FLIGHT], i32(side * players)
    for lane in range(lanes):
        row, column, holder = rows[lane], columns[lane], holders[lane]
        gap = distance(row, column, ball_rows[lane], ball_columns[lane])
        ours = u32(holder - first_mate) < u32(players)
        # Last sensor first.
        bits = i32((player - first_mate) << 1 | i32(dice[lane] >> u32(player & at.PLAYER_MASK)) & 1)
        bits = i32(bits << 1 | flags[lane])
        bits = i32(bits << _FACT_BITS | mates[lane] & 3)
        bits = i32(bits << 1 | (distance(0, ball_columns[lane], 0, own_end) < half))
        bits = i32(bits << 1 | (distance(row, column, middle, goal) <= at.GOAL_NEAR))
        bits = i32(bits << 1 | (gap <= at.NEAR))
        bits = i32(bits << 1 | marked[lane])
        bits = i32(bits << 1 | (best[lane] != _rank(gap, player)))
        ball = THEIRS + (holder < 0) + (flights[lane] > 0) - ours - (holder == i32(player))
        readings[lane] = bits << _BALL_BITS | i32(ball)
