"""What the players of grid soccer sense, compiled over a batch.

`sense` works in five steps. Each is a pass over the lanes, which leaves its result for the next.

1. `_find_marked`: which players have an opponent near them.
2. `_find_closest_to_ball`: which player of a side is closest to the ball.
3. `_find_closest_mate`: each player's closest teammate, and whether that one is ahead and free.
4. `_read`: a player's eleven sensors, packed into one integer, its *reading*.
5. `_write_observations`: the readings of the caller's players, unpacked.

A reading is also the index at which a scripted team looks up its action. The searches for the
closest player take the minimum of integer *keys*, as that needs no branch and becomes SIMD code.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import void
from numba.extending import intrinsic

from gym_gridagents.jit import Array, helper, i32, inlined, u32, u64
from gym_gridagents.soccer import layout as at
from gym_gridagents.soccer.layout import distance, fields_of, seen_by

# The values of the sensor `ball`: who holds the ball or, if nobody does, whether it is moving.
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
# Where each sensor lies in a reading: `ball` in the lowest bits, then a bit for each yes-or-no
# sensor, then the squad number.
SHIFTS = [0, *range(_BALL_BITS, _BALL_BITS + SENSORS - 1)]
MASKS = [(1 << _BALL_BITS) - 1, *[1] * (SENSORS - 2), at.PLAYER_MASK]
_SHIFT = Sensors(*SHIFTS)

# A teammate's key is its `_distance_key`, followed by two bits that describe the teammate.
_AHEAD_BIT, _FREE_BIT, _MATE_BITS = 0, 1, 2
_NO_MATE = at.NO_KEY >> _MATE_BITS << _MATE_BITS  # Further than any, and neither ahead nor free.


@helper
def _distance_key(gap: Any, player: int) -> Any:
    """A key that is least for the nearest player. The highest player number wins a tie."""
    return i32(gap << at.PLAYER_BITS | at.PLAYER_MASK - player)


@helper
def closest_mate(key: Any) -> Any:
    """The number of the player in a teammate's key, as found in the field `MATE`."""
    return at.PLAYER_MASK - (key >> _MATE_BITS & at.PLAYER_MASK)


@helper
def sense(state: Array, table: Array, sensors: Array) -> None:
    """Store every player's reading, and write the observations of the caller's players."""
    lanes, players = len(sensors), table[at.PLAYERS]
    _find_marked(state, players, lanes)
    for side in range(2):
        _find_closest_to_ball(state, players, lanes, side)
        for player in range(side * players, (side + 1) * players):
            _find_closest_mate(state, players, lanes, side, player)
            _read(state, table, lanes, side, player)
    _write_observations(state, sensors)


@helper
def _find_marked(state: Array, players: int, lanes: int) -> None:
    """Set `MARKED` for each player who has an opponent within the distance `NEAR`."""
    for player in range(2 * players):
        state[fields_of(player) + at.MARKED, :lanes] = 0
    for player in range(players):
        own = fields_of(player)
        rows, columns, marked = state[own + at.ROW], state[own + at.COLUMN], state[own + at.MARKED]
        for opponent in range(players, 2 * players):
            other = fields_of(opponent)
            other_rows, other_columns, other_marked = (
                state[other + at.ROW],
                state[other + at.COLUMN],
                state[other + at.MARKED],
            )
            for lane in range(lanes):
                gap = distance(rows[lane], columns[lane], other_rows[lane], other_columns[lane])
                marked[lane] |= gap <= at.NEAR
                other_marked[lane] |= gap <= at.NEAR


@helper
def _find_closest_to_ball(state: Array, players: int, lanes: int, side: int) -> None:
    """Set `BEST` to the key of the side's player who is closest to the ball."""
    ball_rows, ball_columns, best = state[at.BALL_ROW], state[at.BALL_COLUMN], state[at.BEST]
    best[:lanes] = at.NO_KEY
    for player in range(side * players, (side + 1) * players):
        own = fields_of(player)
        rows, columns = state[own + at.ROW], state[own + at.COLUMN]
        for lane in range(lanes):
            gap = distance(rows[lane], columns[lane], ball_rows[lane], ball_columns[lane])
            best[lane] = min(best[lane], _distance_key(gap, player))


@helper
def _find_closest_mate(state: Array, players: int, lanes: int, side: int, player: int) -> None:
    """Set the player's `MATE` to the key of its closest teammate."""
    own, forward = fields_of(player), i32(1 - 2 * side)
    rows, columns, keys = state[own + at.ROW], state[own + at.COLUMN], state[own + at.MATE]
    keys[:lanes] = _NO_MATE
    for mate in range(side * players, (side + 1) * players):
        if mate == player:
            continue
        other = fields_of(mate)
        other_rows, other_columns, marked = (
            state[other + at.ROW],
            state[other + at.COLUMN],
            state[other + at.MARKED],
        )
        for lane in range(lanes):
            gap = distance(rows[lane], columns[lane], other_rows[lane], other_columns[lane])
            ahead = i32((other_columns[lane] - columns[lane]) * forward) > 0
            free = marked[lane] ^ 1
            key = _distance_key(gap, mate) << _MATE_BITS | free << _FREE_BIT | ahead << _AHEAD_BIT
            keys[lane] = min(keys[lane], i32(key))


@helper
def _read(state: Array, table: Array, lanes: int, side: int, player: int) -> None:
    """Set the player's `READING`, from the results of the earlier steps."""
    own, players = fields_of(player), table[at.PLAYERS]
    rows, columns, readings = state[own + at.ROW], state[own + at.COLUMN], state[own + at.READING]
    marked, mates, flags = state[own + at.MARKED], state[own + at.MATE], state[own + at.FLAG]
    ball_rows, ball_columns = state[at.BALL_ROW], state[at.BALL_COLUMN]
    holders, flights = state[at.HOLDER], state[at.FLIGHT]
    closest_to_ball, dice = state[at.BEST], state[at.DICE]
    goal_row, goal_column = i32(table[at.HEIGHT] // 2), seen_by(side, table, table[at.LENGTH])
    own_end, half = seen_by(side, table, 0), i32(table[at.LENGTH] // 2)
    first_of_side = i32(side * players)
    for lane in range(lanes):
        row, column = rows[lane], columns[lane]
        to_ball = distance(row, column, ball_rows[lane], ball_columns[lane])
        readings[lane] = _pack(
            ball=_ball_status(holders[lane], flights[lane], player, first_of_side, players),
            mate_closer=closest_to_ball[lane] != _distance_key(to_ball, player),
            opponent_near=marked[lane],
            ball_near=to_ball <= at.NEAR,
            goal_near=distance(row, column, goal_row, goal_column) <= at.GOAL_NEAR,
            ball_in_own_half=distance(0, ball_columns[lane], 0, own_end) < half,
            mate_ahead=_bit(mates[lane], _AHEAD_BIT),
            mate_free=_bit(mates[lane], _FREE_BIT),
            flag=flags[lane],
            coin=_bit(dice[lane], player & at.PLAYER_MASK),
            squad=player - first_of_side,
        )


@inlined
def _ball_status(holder: Any, flight: Any, player: int, first_of_side: Any, players: Any) -> Any:
    """The value of the sensor `ball`. `flight` is how many cells the ball has still to fly."""
    if holder == i32(at.NOBODY):
        return i32(FLYING) if flight > 0 else i32(LOOSE)
    if holder == i32(player):
        return i32(MINE)
    held_by_own_side = u32(holder - first_of_side) < u32(players)
    return i32(OURS) if held_by_own_side else i32(THEIRS)


@inlined
def _bit(bits: Any, position: Any) -> Any:
    return i32(u32(bits) >> u32(position) & u32(1))


@inlined
def _shifted(value: Any, shift: int) -> Any:
    return i32(i32(value) << shift)


@inlined
def _pack(
    ball: Any,
    mate_closer: Any,
    opponent_near: Any,
    ball_near: Any,
    goal_near: Any,
    ball_in_own_half: Any,
    mate_ahead: Any,
    mate_free: Any,
    flag: Any,
    coin: Any,
    squad: Any,
) -> Any:
    """The sensors of one player as a reading."""
    return i32(
        _shifted(ball, _SHIFT.ball)
        | _shifted(mate_closer, _SHIFT.mate_closer)
        | _shifted(opponent_near, _SHIFT.opponent_near)
        | _shifted(ball_near, _SHIFT.ball_near)
        | _shifted(goal_near, _SHIFT.goal_near)
        | _shifted(ball_in_own_half, _SHIFT.ball_in_own_half)
        | _shifted(mate_ahead, _SHIFT.mate_ahead)
        | _shifted(mate_free, _SHIFT.mate_free)
        | _shifted(flag, _SHIFT.flag)
        | _shifted(coin, _SHIFT.coin)
        | _shifted(squad, _SHIFT.squad)
    )


@helper
def _write_observations(state: Array, sensors: Array) -> None:
    """Unpack the readings of the caller's players into `sensors`, a row for each lane."""
    for lane in range(len(sensors)):
        for player in range(sensors.shape[1] // SENSORS):
            reading = state[u64(fields_of(player) + at.READING), lane]
            _unpack(reading, sensors, lane * sensors.shape[1] + player * SENSORS)


@intrinsic  # type: ignore[untyped-decorator]
def _unpack(typing_context: Any, reading: Any, out: Any, index: Any) -> Any:
    """Do `out.flat[index : index + SENSORS] = reading >> SHIFTS & MASKS` with SIMD instructions.

    It is written in LLVM's own instructions because LLVM does not vectorise the plain loop.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        reading_value, out_value, index_value = arguments
        word = ir.IntType(64)
        vector = ir.VectorType(word, SENSORS)
        # Copy the reading into every element of a vector, then shift and mask each element.
        one = builder.insert_element(vector(None), builder.zext(reading_value, word), word(0))
        copies = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), SENSORS)(None))
        values = builder.and_(builder.lshr(copies, vector(SHIFTS)), vector(MASKS))
        # Store the whole vector at `out.flat[index]`.
        data = context.make_array(out)(context, builder, out_value).data
        address = builder.bitcast(builder.gep(data, [index_value]), vector.as_pointer())
        builder.store(values, address, align=8)

    return void(reading, out, index), generate
