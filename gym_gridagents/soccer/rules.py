"""The rules of grid soccer, compiled over a batch.

What every player does on every step is a branch-free pass over the lanes. What is rare (a kick,
a tackle, a catch, a goal) is plain code over a list of the lanes that need it. When several
players could get the ball, the lowest roll wins: the code keeps the least `roll << bits | player`.
"""

from typing import Any

import numpy as np

from gym_gridagents.jit import Array, helper, i32, inlined, u32, u64
from gym_gridagents.lanes import build_kernels, draw, lowest_bit
from gym_gridagents.soccer import layout as at
from gym_gridagents.soccer.layout import distance, fields_of, roll, seen_by, sign
from gym_gridagents.soccer.senses import closest_mate, sense


@helper
def home(table: Array, number: int) -> tuple[Any, Any]:
    """A player's home cell, its column counted from its own goal. Homes lie along a zigzag."""
    aside = 0 if number == 0 else (1 - 2 * (number % 2)) * (table[at.HEIGHT] // 4)
    column = (2 * number + 1) * table[at.LENGTH] // (2 * table[at.PLAYERS])
    return i32(table[at.HEIGHT] // 2 + aside), i32(column)


@helper
def start(state: Array, table: Array, lane: int) -> None:
    for field in range(at.BALL_ROW, len(state)):
        state[field, lane] = 0
    _kick_off(state, table, lane, draw(state, lane, 2))
    state[at.DICE, lane] = draw(state, lane, at.NO_KEY)


@helper
def _kick_off(state: Array, table: Array, lane: int, kicking_side: int) -> None:
    """Line both sides up in their own halves, and give the ball to one side's last player."""
    players, height = table[at.PLAYERS], table[at.HEIGHT]
    for player in range(2 * players):
        own, column = fields_of(player), home(table, player % players)[1] // 2
        state[own + at.ROW, lane] = draw(state, lane, height) if player % players else height // 2
        state[own + at.COLUMN, lane] = seen_by(player >= players, table, column)
        state[own + at.DOWN, lane] = 0
    _give_ball(state, lane, (kicking_side + 1) * players - 1)


@inlined
def _give_ball(state: Array, lane: int, player: int) -> None:
    own = fields_of(player)
    state[at.HOLDER, lane], state[at.FLIGHT, lane] = player, -1
    state[at.BALL_ROW, lane] = state[own + at.ROW, lane]
    state[at.BALL_COLUMN, lane] = state[own + at.COLUMN, lane]


@helper
def advance(state: Array, table: Array, actions: Array, rewards: Array, terminated: Array) -> None:
    """Everyone moves; then come the kick, the tackles and the ball's flight."""
    lanes, everyone = len(actions), 2 * table[at.PLAYERS]
    for lane in range(lanes):
        state[at.EVENTS, lane] = state[at.EVENTS + 1, lane] = state[at.EAGER, lane] = 0
    for player in range(everyone):
        _choose(state, table, actions, player)
        _move(state, table, lanes, player)
    _carry(state, table, lanes)
    _find_within_reach(state, table, lanes)
    _kick_or_tackle(state, table, lanes)
    for cell in range(at.BALL_SPEED):
        if not _any_loose_ball(state, lanes):
            break
        _fly(state, lanes)
        _find_within_reach(state, table, lanes)
        _settle(state, table, lanes, at.FLIGHT_ROLLS + cell)
    _reward(state, table, rewards, terminated)


@helper
def _choose(state: Array, table: Array, actions: Array, player: int) -> None:
    """Store a player's action: the caller's if it controls the player, or else the script's."""
    own = fields_of(player)
    chosen, readings = state[own + at.ACTION], state[own + at.READING]
    if player < actions.shape[1]:
        for lane in range(len(actions)):
            chosen[lane] = actions[lane, player]
        return
    if table[at.SCRIPT] == at.ANY_ACTION:
        for lane in range(len(actions)):
            rolled = roll(state[at.DICE, lane], at.SCRIPT_ROLL, player)
            chosen[lane] = i32(rolled * (at.LOWER_FLAG + 1)) >> at.ROLL_BITS
        return
    for lane in range(len(actions)):
        chosen[lane] = table[u32(at.SCRIPT + readings[lane])]


@helper
def _move(state: Array, table: Array, lanes: int, player: int) -> None:
    """Let a player get up, raise or lower its flag, or step toward its action's target."""
    own, side = fields_of(player), player >= table[at.PLAYERS]
    chosen, down, flags = state[own + at.ACTION], state[own + at.DOWN], state[own + at.FLAG]
    eager, bit = state[at.EAGER], i32(1 << player)
    for lane in range(lanes):
        action = i32(chosen[lane] | i32(-down[lane]) >> 31)  # -1, no action, when down.
        chosen[lane], down[lane] = action, max(i32(down[lane] - 1), i32(0))
        flags[lane] = (flags[lane] | (action == at.RAISE_FLAG)) & (action != at.LOWER_FLAG)
        eager[lane] |= i32(action == at.TO_BALL) * bit

    rows, columns, ran = state[own + at.ROW], state[own + at.COLUMN], state[own + at.RAN]
    ball_rows, ball_columns = state[at.BALL_ROW], state[at.BALL_COLUMN]
    holders, dice = state[at.HOLDER], state[at.DICE]
    home_row, home_column = home(table, player % table[at.PLAYERS])
    middle, last = i32(table[at.HEIGHT] // 2), i32(table[at.LENGTH] - 1)
    own_end, forward = seen_by(side, table, 0), i32(1 - 2 * side)
    for lane in range(lanes):
        action, row, ball_row = chosen[lane], rows[lane], ball_rows[lane]
        column = i32((columns[lane] - own_end) * forward)
        ball_column = i32((ball_columns[lane] - own_end) * forward)
        to_row = _pick(action == at.TO_BALL, ball_row, middle)
        to_row = _pick(action == at.TO_HOME, home_row, to_row)
        to_row = _pick(action == at.BLOCK, i32(ball_row + middle) >> 1, to_row)
        to_column = _pick(action == at.TO_BALL, ball_column, 0)
        to_column = _pick(action == at.TO_HOME, home_column, to_column)
        to_column = _pick(action == at.BLOCK, ball_column >> 1, to_column)
        to_column = _pick(action == at.TO_GOAL, last, to_column)
        fumbles = dice[lane] & at.FUMBLE_BIT != 0
        moves = (u32(action) <= u32(at.BLOCK)) & ~((holders[lane] == i32(player)) & fumbles)
        south = _pick(moves, sign(to_row - row), 0)
        east = _pick(moves, sign(to_column - column) * forward, 0)
        rows[lane], columns[lane], ran[lane] = row + south, columns[lane] + east, south | east


@helper
def _pick(condition: Any, then: Any, otherwise: Any) -> Any:
    return i32(then) if condition else i32(otherwise)


@helper
def _carry(state: Array, table: Array, lanes: int) -> None:
    """Move the ball with its holder. In EAGER, keep a bit for each player who kicks or tackles."""
    players = table[at.PLAYERS]
    for lane in range(lanes):
        holder = state[at.HOLDER, lane]
        held, own = holder >= 0, fields_of(max(holder, 0))
        for axis in range(2):
            source = u32(_pick(held, own + at.ROW + axis, at.BALL_ROW + axis))
            state[at.BALL_ROW + axis, lane] = state[source, lane]
        action = state[u32(own + at.ACTION), lane]
        kicks = ((action == at.PASS) | (action == at.SHOOT)) << (holder & at.PLAYER_MASK)
        opponents = (1 << players) - 1 << players * (holder < players)
        state[at.EAGER, lane] = (state[at.EAGER, lane] & opponents | kicks) * held


@helper
def _find_within_reach(state: Array, table: Array, lanes: int) -> None:
    """Set a bit of REACH for each standing player beside the ball, or on it if it is at rest."""
    holders, flights = state[at.HOLDER], state[at.FLIGHT]
    ball_rows, ball_columns, reach = state[at.BALL_ROW], state[at.BALL_COLUMN], state[at.REACH]
    reach[:lanes] = 0
    for player in range(2 * table[at.PLAYERS]):
        own, bit = fields_of(player), i32(1 << player)
        rows, columns, down = state[own + at.ROW], state[own + at.COLUMN], state[own + at.DOWN]
        for lane in range(lanes):
            gap = distance(rows[lane], columns[lane], ball_rows[lane], ball_columns[lane])
            radius = i32((holders[lane] & flights[lane]) >= 0)  # 0 if both are negative.
            reach[lane] |= _pick((gap <= radius) & (down[lane] == 0), bit, 0)


@helper
def _list_busy(state: Array, lanes: int) -> int:
    """Replace the BUSY row with a list of its nonzero lanes, and return their number."""
    busy, count = state[at.BUSY], u64(0)
    for lane in range(lanes):
        listed = u64(busy[lane] != 0)
        busy[count] = lane
        count += listed
    return int(count)


@helper
def _kick_or_tackle(state: Array, table: Array, lanes: int) -> None:
    """Let the holder kick the ball or, if it does not, let opponents within reach tackle."""
    busy, eager, reach = state[at.BUSY], state[at.EAGER], state[at.REACH]
    for index in range(lanes):
        busy[index] = eager[index] & reach[index]
    for index in range(_list_busy(state, lanes)):
        lane = u32(busy[index])
        holder = state[at.HOLDER, lane]
        if not _kick(state, table, lane, holder):
            _tackle(state, lane, holder, eager[lane] & reach[lane] & ~(1 << holder))


@inlined
def _kick(state: Array, table: Array, lane: int, holder: int) -> bool:
    """Send the ball toward the goal or the closest teammate, if its holder wants that and can."""
    own, row, column = fields_of(holder), state[at.BALL_ROW, lane], state[at.BALL_COLUMN, lane]
    action = state[own + at.ACTION, lane]
    if action == at.SHOOT:
        goal = seen_by(holder >= table[at.PLAYERS], table, table[at.LENGTH])
        down, across = table[at.HEIGHT] // 2 - row, goal - column
        cells, aim = at.SHOT_CELLS, at.SHOT_AIM
    elif action == at.PASS and table[at.PLAYERS] > 1:
        mate = fields_of(closest_mate(state[own + at.MATE, lane]))
        down, across = state[mate + at.ROW, lane] - row, state[mate + at.COLUMN, lane] - column
        cells, aim = distance(down, across, 0, 0) + at.PASS_OVERRUN, at.PASS_AIM
    else:
        return False
    if down == 0 and across == 0:
        return False
    swerves = roll(state[at.DICE, lane], at.SWERVE_ROLL, holder) * (2 * at.MOST_SWERVE + 1)
    swerve = (swerves >> at.ROLL_BITS) - at.MOST_SWERVE
    down, across = aim * down + swerve * across, aim * across - swerve * down
    state[at.AIM_ROW, lane], state[at.AIM_COLUMN, lane] = down, across
    state[at.DRIFT_ROW, lane] = state[at.DRIFT_COLUMN, lane] = distance(down, across, 0, 0)
    state[at.HOLDER, lane], state[at.KICKER, lane] = at.NOBODY, holder
    state[at.FLIGHT, lane], state[at.PASSING, lane] = cells, action == at.PASS
    return True


@inlined
def _tackle(state: Array, lane: int, holder: int, tacklers: int) -> None:
    """Each player with a bit in `tacklers` may win the ball, or else goes down."""
    best = at.NO_KEY
    while tacklers:
        player = lowest_bit(tacklers)
        tacklers &= tacklers - 1
        rolled = roll(state[at.DICE, lane], at.TACKLE_ROLL, player)
        wins = rolled < at.TACKLE_CHANCE
        best = min(best, _pick(wins, rolled << at.PLAYER_BITS | player, at.NO_KEY))
        state[fields_of(player) + at.DOWN, lane] = _pick(wins, 0, at.DOWN_STEPS)
    if best != at.NO_KEY:
        state[fields_of(holder) + at.DOWN, lane] = at.DOWN_STEPS
        _give_ball(state, lane, best & at.PLAYER_MASK)


@helper
def _any_loose_ball(state: Array, lanes: int) -> bool:
    lane = 0
    while lane < lanes and state[at.HOLDER, lane] != at.NOBODY:
        lane += 1
    return lane < lanes


@helper
def _fly(state: Array, lanes: int) -> None:
    """Move a ball that is in flight by one cell."""
    flights = state[at.FLIGHT]
    for lane in range(lanes):
        flights[lane] = max(i32(flights[lane] - 1), i32(-1))
    for axis in range(2):
        places, drifts = state[at.BALL_ROW + axis], state[at.DRIFT_ROW + axis]
        aims, other_aims = state[at.AIM_ROW + axis], state[at.AIM_COLUMN - axis]
        for lane in range(lanes):
            aim, flies = aims[lane], flights[lane] >= 0
            whole = i32(2 * distance(aim, other_aims[lane], 0, 0))
            drift = i32(drifts[lane] + 2 * distance(aim, 0, 0, 0))
            crosses = drift >= whole
            drifts[lane] = drift - _pick(crosses, whole, 0)
            places[lane] += _pick(crosses & flies, sign(aim), 0)


@helper
def _settle(state: Array, table: Array, lanes: int, purpose: int) -> None:
    """Let players reach for a loose ball and, if none gets it, see if it has left the pitch."""
    rows, columns = state[at.BALL_ROW], state[at.BALL_COLUMN]
    reach, holders = state[at.REACH], state[at.HOLDER]
    height, length = u32(table[at.HEIGHT]), u32(table[at.LENGTH])
    busy, kickers, flights = state[at.BUSY], state[at.KICKER], state[at.FLIGHT]
    passing = state[at.PASSING]
    for index in range(lanes):
        outside = (u32(rows[index]) >= height) | (u32(columns[index]) >= length)
        # The kicker cannot take a ball in flight, and nobody can until a pass comes down.
        barred = i32(i32(flights[index] >= 0) << u32(kickers[index] & at.PLAYER_MASK))
        barred |= -(passing[index] & i32(flights[index] > at.PASS_LANDING + at.PASS_OVERRUN))
        reach[index] &= i32(~barred) & holders[index] >> 31  # NOBODY has all bits set.
        busy[index] = reach[index] | outside
    for index in range(_list_busy(state, lanes)):
        lane = u32(busy[index])
        _take_loose_ball(state, table, lane, purpose)
        if (u32(rows[lane]) >= height) | (u32(columns[lane]) >= length):
            _goal_or_out(state, table, lane)


@inlined
def _take_loose_ball(state: Array, table: Array, lane: int, purpose: int) -> None:
    """Roll for each player within reach of a loose ball, and give it to the winner, if any."""
    players, kicker, best = table[at.PLAYERS], state[at.KICKER, lane], at.NO_KEY
    reach, passing = state[at.REACH, lane], state[at.PASSING, lane]
    while reach:
        player = lowest_bit(reach)
        reach &= reach - 1
        rolled = roll(state[at.DICE, lane], purpose, player)
        ran = state[fields_of(player) + at.RAN, lane] != 0
        receives = passing * at.CATCH_CHANCE
        stops = _pick(ran, at.RUNNING_CHANCE, at.STANDING_CHANCE)
        chance = _pick((player >= players) == (kicker >= players), receives, stops)
        takes = (rolled < chance) | (state[at.FLIGHT, lane] < 0)
        best = min(best, _pick(takes, rolled << at.PLAYER_BITS | player, at.NO_KEY))
    if best == at.NO_KEY:
        return
    taker = best & at.PLAYER_MASK
    side = i32(taker >= players)
    passed = passing & (taker != kicker) & (side == (kicker >= players))
    state[at.EVENTS + side, lane] |= at.PASSED * passed
    _give_ball(state, lane, taker)


@helper
def _goal_or_out(state: Array, table: Array, lane: int) -> None:
    """The ball has left the pitch: score a goal, or give it to the other side's nearest player."""
    row, column = state[at.BALL_ROW, lane], state[at.BALL_COLUMN, lane]
    height, players = table[at.HEIGHT], table[at.PLAYERS]
    if abs(row - height // 2) <= goal_reach(height):
        scorer = i32(column < 0)
        state[at.GOALS + scorer, lane] += 1
        state[at.EVENTS + scorer, lane] |= at.SCORED
        state[at.EVENTS + 1 - scorer, lane] |= at.CONCEDED
        _kick_off(state, table, lane, 1 - scorer)
        return
    side = i32(state[at.KICKER, lane] >= players)
    state[at.EVENTS + side, lane] |= at.KICKED_OUT
    taker, least = 0, at.NO_KEY
    for player in range((1 - side) * players, (2 - side) * players):
        own = fields_of(player)
        gap = distance(state[own + at.ROW, lane], state[own + at.COLUMN, lane], row, column)
        if gap <= least:
            taker, least = player, gap
    _give_ball(state, lane, taker)


@helper
def goal_reach(height: int) -> int:
    """The rows of a goal on each side of the middle one."""
    return height // 6


@helper
def _reward(state: Array, table: Array, rewards: Array, terminated: Array) -> None:
    """Record who holds the ball, reward the first side, and draw the next step's DICE."""
    holders, players, first_to = state[at.HOLDER], table[at.PLAYERS], table[at.FIRST_TO]
    for side in range(2):
        events = state[at.EVENTS + side]
        for lane in range(len(rewards)):
            events[lane] |= _pick(u32(holders[lane] - side * players) < u32(players), at.HOLDING, 0)
    for lane in range(len(rewards)):
        entry = u32(at.REWARDS + 2 * state[at.EVENTS, lane])
        bits = u64(u32(table[entry])) | u64(u32(table[entry + u32(1)])) << u64(32)
        rewards[lane] = np.uint64(bits).view(np.float64)
        terminated[lane] = max(state[at.GOALS, lane], state[at.GOALS + 1, lane]) >= first_to
        state[at.DICE, lane] = draw(state, lane, at.NO_KEY)


KERNELS = build_kernels(start, advance, sense)
