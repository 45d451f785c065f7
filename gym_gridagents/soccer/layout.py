"""Grid soccer's constants, and the layout of its state and table.

Players are numbered through both sides, the first side first. Columns are as the pitch is drawn.
"""

from typing import Any

from gym_gridagents.jit import Array, helper, i32, u32
from gym_gridagents.lanes import GAME_ENTRIES, GAME_FIELDS

TO_BALL, TO_HOME, TO_GOAL, TO_OWN_GOAL, BLOCK, PASS, SHOOT, RAISE_FLAG, LOWER_FLAG = range(9)
ACTION_NAMES = [
    "to-ball",
    "to-home",
    "to-goal",
    "to-own-goal",
    "block",
    "pass",
    "shoot",
    "raise-flag",
    "lower-flag",
]
ANY_ACTION = -2  # A script that holds only this value plays at random.

BALL_SPEED = 3  # Cells a step.
SHOT_CELLS = 1 << 20  # A shot flies until it is stopped or leaves the pitch.
PASS_OVERRUN = 2  # Cells that a pass rolls on beyond its target.
PASS_LANDING = 2  # Until it is this many cells short of its target, a pass is out of reach.
# A kick goes up to MOST_SWERVE cells sideways for every SHOT_AIM or PASS_AIM cells forward.
MOST_SWERVE, SHOT_AIM, PASS_AIM = 3, 8, 16
DOWN_STEPS = 2
NEAR, GOAL_NEAR = 2, 5

# A roll is a uniform integer below CERTAIN, and succeeds if it is below the chance.
ROLL_BITS = 24
CERTAIN = 1 << ROLL_BITS
TACKLE_CHANCE = CERTAIN // 2
CATCH_CHANCE = CERTAIN * 3 // 4
STANDING_CHANCE, RUNNING_CHANCE = CERTAIN // 2, CERTAIN // 8  # To stop an opponent's kick.
# The purposes of a player's rolls in one step. Each cell of the ball's flight has its own roll.
SCRIPT_ROLL, SWERVE_ROLL, TACKLE_ROLL, FLIGHT_ROLLS = range(4)
# `DICE` is a step's random number. Its low bits are the players' `coin` sensors. If this bit is
# set, the player who holds the ball does not move.
FUMBLE_BIT = 1 << 24

MAX_PLAYERS = 11  # On one side.
PLAYER_BITS = 5
PLAYER_MASK = (1 << PLAYER_BITS) - 1
NOBODY = -1
NO_KEY = 2**31 - 1

# What happened to a side in a step, as bits.
SCORED, CONCEDED, HOLDING, PASSED, KICKED_OUT = (1 << bit for bit in range(5))
EVENT_SETS = 32

# The ball flies by Bresenham's line algorithm: AIM is its direction, and DRIFT the error term on
# each axis. FLIGHT is how many cells it has yet to fly, or -1 at rest. BUSY, EAGER,
# REACH and BEST carry values from one pass to the next.
(
    BALL_ROW,
    BALL_COLUMN,
    HOLDER,
    KICKER,
    PASSING,
    FLIGHT,
    AIM_ROW,
    AIM_COLUMN,
    DRIFT_ROW,
    DRIFT_COLUMN,
    DICE,
    BUSY,
    EAGER,
    REACH,
    BEST,
) = range(GAME_FIELDS, GAME_FIELDS + 15)
GOALS, EVENTS = BEST + 1, BEST + 3  # Two fields each, one for each side.
FIRST_PLAYER = EVENTS + 2
# A player's fields. MARKED (an opponent is near), MATE and READING are stored by `sense`.
ROW, COLUMN, DOWN, FLAG, ACTION, RAN, MARKED, MATE, READING, PLAYER_FIELDS = range(10)

# REWARDS has the two halves of a float64 for each set of events. SCRIPT has the second side's
# action for each reading, unless the caller plays two SIDES.
HEIGHT, LENGTH, PLAYERS, SIDES, FIRST_TO, REWARDS = range(GAME_ENTRIES, GAME_ENTRIES + 6)
SCRIPT = REWARDS + 2 * EVENT_SETS


@helper
def fields_of(player: int) -> int:
    """Where a player's fields begin."""
    return FIRST_PLAYER + PLAYER_FIELDS * player


@helper
def seen_by(side: Any, table: Array, column: Any) -> Any:
    """Convert between a column as drawn and one counted from the side's own goal."""
    return i32(table[LENGTH] - 1 - column) if side else i32(column)


@helper
def distance(row: Any, column: Any, other_row: Any, other_column: Any) -> Any:
    """The steps between two cells. A step may be diagonal."""
    return max(i32(abs(i32(row - other_row))), i32(abs(i32(column - other_column))))


@helper
def sign(value: Any) -> Any:
    return min(max(i32(value), i32(-1)), i32(1))


@helper
def roll(dice: Any, purpose: int, player: int) -> Any:
    """A random integer below `CERTAIN`, hashed from the step's `dice`, a purpose and a player.

    The hash is MurmurHash3's finaliser. Unlike `draw`, it becomes SIMD code.
    """
    bits = u32(u32(dice) + u32((purpose << PLAYER_BITS | player) * 0x9E3779B9))
    bits = u32(u32(bits ^ bits >> u32(16)) * u32(0x85EBCA6B))
    bits = u32(u32(bits ^ bits >> u32(13)) * u32(0xC2B2AE35))
    return i32(bits >> u32(32 - ROLL_BITS))
