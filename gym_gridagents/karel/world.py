"""How Karel's world is stored in a batch, and the helpers that read and change it.

A *cell* is `row * width + column`. The table has a *site* for each cell: an integer that says which
of its neighbours are clear, whether it is a wall, and at which bit of a lane's markers its count is
kept. A lane stores counts only for the cells where a marker can lie in a running episode, so that
starting an episode has little to clear. The count under the robot is always in the field `HERE`.

Three tasks change their walls and one has a snake's body. These give each lane a *flag* for each
cell as well.
"""

from typing import Any

from gym_gridagents.jit import Array, helper, i32, inlined, u32
from gym_gridagents.lanes import EAST, GAME_ENTRIES, GAME_FIELDS, draw, forward

MOVE, TURN_LEFT, TURN_RIGHT, PICK_MARKER, PUT_MARKER = range(5)
MOST_MARKERS = 10
COUNT_SYMBOLS = ".123456789*"  # How a cell prints, by its number of markers.

# The fields of a lane.
CELL = GAME_FIELDS  # Where the robot is.
HEADING = CELL + 1
HERE = CELL + 2  # How many markers are under the robot.
SITE = CELL + 3  # The site of the robot's cell, as last sensed.
PREVIOUS = CELL + 4  # The robot's cell before the last action, or `NOWHERE`.
CHANGE = CELL + 5  # What the last action added to `HERE`: -1, 0 or 1.
PROGRESS = CELL + 6  # The return so far is PROGRESS / TARGET, and the task is done at 1.
TARGET = CELL + 7
REWARDED = CELL + 8  # The progress before the last action.
GOAL = CELL + 9  # The cell to reach, in the tasks that have one.
MARKERS = CELL + 10  # The first field of packed counts. Flags and the task's own fields follow.

# The entries of the table.
TASK = GAME_ENTRIES
HEIGHT = TASK + 1
WIDTH = TASK + 2
FIRST_TARGET = TASK + 3  # What `TARGET` starts as.
COUNT_MASK = TASK + 4  # A stored count has one bit or four.
FLAGS_ARE_WALLS = TASK + 5
FLAGS = TASK + 6  # The first field of flags.
OWN_FIELDS = TASK + 7  # The first field after the flags.
BLANK = TASK + 8  # The entry from which the first values of the counts and flags are listed.
SCRATCH = TASK + 9  # The first entry of scratch space.
SITES = TASK + 10

# The bits of a site. Below these is one for each heading, set if the neighbour that way is clear.
EXITS = 0b1111
IS_WALL = 1 << 4
KEEPS_MARKERS = 1 << 5
ADDRESS_SHIFT = 6

NOWHERE = -1
WORD_BITS = 32


@helper
def stride(heading: Any, width: Any) -> Any:
    """What to add to a cell to get its neighbour in the direction `heading`."""
    down, across = forward(heading)
    return i32(down * width + across)


@helper
def locate(first_field: Any, bit: Any) -> tuple[Any, Any]:
    """The field that holds the given bit of a run of fields, and the bit's place in that field."""
    return u32(first_field + (i32(bit) >> 5)), i32(bit & (WORD_BITS - 1))


@inlined
def address_of(table: Array, cell: Any) -> Any:
    """The bit of a lane's markers at which the count of `cell` begins."""
    return table[u32(SITES + cell)] >> ADDRESS_SHIFT


@inlined
def stored_count(state: Array, table: Array, lane: Any, address: Any) -> Any:
    """The count of markers at an address."""
    field, shift = locate(MARKERS, address)
    return state[field, u32(lane)] >> shift & table[COUNT_MASK]


@inlined
def add_marker(state: Array, lane: Any, address: Any, change: Any) -> None:
    """Add `change` to the count at an address. The sum must fit in the count's bits."""
    field, shift = locate(MARKERS, address)
    state[field, u32(lane)] += change << shift


@inlined
def is_flagged(state: Array, table: Array, lane: Any, cell: Any) -> Any:
    """1 if the lane's flag for `cell` is set, or else 0."""
    field, shift = locate(table[FLAGS], cell)
    return state[field, u32(lane)] >> shift & 1


@inlined
def flip_flag(state: Array, table: Array, lane: Any, cell: Any, flip: Any) -> None:
    """Reverse the lane's flag for `cell` if `flip` is 1."""
    field, shift = locate(table[FLAGS], cell)
    state[field, u32(lane)] ^= flip << shift


@inlined
def draw_between(state: Array, lane: Any, least: Any, most: Any) -> Any:
    """A uniform integer from `least` to `most`, both included."""
    return least + draw(state, lane, most - least + 1)


@inlined
def draw_cell(state: Array, table: Array, lane: Any, first_column: Any, last_column: Any) -> Any:
    """A uniform cell in the given columns, of any row inside the outer wall."""
    row = draw_between(state, lane, 1, table[HEIGHT] - 2)
    return row * table[WIDTH] + draw_between(state, lane, first_column, last_column)


@inlined
def place_robot(state: Array, lane: Any, cell: Any, heading: int = EAST) -> None:
    """Put the robot on its first cell."""
    state[CELL, u32(lane)], state[HEADING, u32(lane)] = cell, heading


@inlined
def place_goal(state: Array, table: Array, lane: Any, cell: Any) -> None:
    """Make `cell` the one to reach, and put a marker on it."""
    state[GOAL, u32(lane)] = cell
    add_marker(state, lane, address_of(table, cell), 1)
