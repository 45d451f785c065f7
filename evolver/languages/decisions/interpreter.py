"""Running compiled programs, one in each lane."""

import numpy as np

from evolver.core.arrays import Ints
from evolver.languages.decisions.words import (
    ACTION_MASK,
    ACTION_SHIFT,
    BLOCK_MASK,
    DECISION_MASK,
    FOREVER,
    HEAD_END,
    HEAD_FIRST,
    HEAD_GENES,
    HEAD_LONGEST_WALK,
    HEAD_WORDS,
    LINK,
    READS_SHIFT,
    SENSOR_MASK,
    SENSOR_SHIFT,
    TURN_DECISION,
    TURN_NEXT,
    TURN_PERIOD,
    TURN_WORDS,
    UNLINKED_NETWORK,
)
from gym_gridagents.jit import inlined

# The rows of a state, which has a column for each lane. Any further rows hold earlier inputs.
ACTION, _DECISION, _TURN, _TURN_END, _WALKERS, _WALK_START, _SHARED = range(7)
# The columns of the shared row.
_STEP, _NEXT_TURN_END, _SENSORS, _MOST_LINKS = range(4)
_SPARE_COLUMNS = 8  # room for the shared row, and keeps rows off one another's cache sets


def blank_state(lanes: int, sensors: int, memory_size: int = 0) -> Ints:
    """A state for `start_lanes` to fill."""
    state = np.zeros((_SHARED + 1 + memory_size, lanes + _SPARE_COLUMNS), np.int64)
    state[_SHARED, _SENSORS] = sensors
    return state


def count_lanes(state: Ints) -> int:
    return int(state.shape[1]) - _SPARE_COLUMNS


def memory_of(state: Ints) -> Ints:
    """The part of a state that holds earlier inputs, with a row for each lane."""
    return state[_SHARED + 1 :, : count_lanes(state)].T


def restart_lanes(state: Ints, fresh: Ints, lanes: Ints) -> None:
    """Put some lanes back to where they stand in a state that has just been started."""
    state[:_SHARED, lanes] = fresh[:_SHARED, lanes]
    memory_of(state)[lanes] = 0
    state[_TURN_END, lanes] += state[_SHARED, _STEP]
    state[_SHARED, _NEXT_TURN_END] = state[_SHARED, _STEP]


@inlined
def steps_taken(state: Ints) -> int:
    return int(state[_SHARED, _STEP])


@inlined
def _shorten_walks(table: Ints, start: int) -> int:
    """Put each action node's word in the links to it. Returns the most links left in a walk."""
    turns, links = start + HEAD_WORDS, 1
    for address in range(turns + TURN_WORDS * table[start + HEAD_GENES], table[start + HEAD_END]):
        word = table[address]
        if 0 <= word <= BLOCK_MASK and table[word] < 0:
            table[address] = table[word]
    for gene in range(table[start + HEAD_FIRST]):
        decision = table[turns + TURN_WORDS * gene + TURN_DECISION]
        links += decision > BLOCK_MASK or table[decision] >= 0
    return links


@inlined
def _link(table: Ints, start: int) -> None:
    """Replace the genes' numbers in a program's words by their decisions.

    This waits until the program is played, as the cache answers for most.
    """
    turns = start + HEAD_WORDS
    own_turn = table[start + HEAD_FIRST]
    for address in range(turns + TURN_WORDS * table[start + HEAD_GENES], table[start + HEAD_END]):
        word = table[address]
        gene = word & BLOCK_MASK if word & LINK else own_turn  # no branch: it would be mispredicted
        linked = word & ~DECISION_MASK | table[turns + TURN_WORDS * gene + TURN_DECISION]
        table[address] = linked if word & LINK else word
    is_network = table[start + HEAD_LONGEST_WALK] == UNLINKED_NETWORK
    table[start + HEAD_LONGEST_WALK] = _shorten_walks(table, start) if is_network else 0


@inlined
def start_lanes(state: Ints, table: Ints, starts: Ints) -> None:
    """Start an episode in each lane, with the program whose header is at `starts[lane]`."""
    shared = state[_SHARED]
    shared[_STEP] = shared[_NEXT_TURN_END] = shared[_MOST_LINKS] = 0
    for lane, start in enumerate(starts):
        if table[start + HEAD_LONGEST_WALK] < 0:
            _link(table, start)
        turn = state[_TURN, lane] = start + HEAD_WORDS + TURN_WORDS * table[start + HEAD_FIRST]
        state[_DECISION, lane] = table[turn + TURN_DECISION]
        state[_TURN_END, lane] = table[turn + TURN_PERIOD]
        shared[_MOST_LINKS] = max(shared[_MOST_LINKS], table[start + HEAD_LONGEST_WALK])


@inlined
def _change_turns(state: Ints, table: Ints, lanes: int, step: int) -> int:
    """Move the lanes whose period is over to their next tree. Returns the next such step."""
    soonest = FOREVER
    for lane in range(lanes):
        if state[_TURN_END, lane] == step:
            turn = state[_TURN, lane] = table[state[_TURN, lane] + TURN_NEXT]
            state[_DECISION, lane] = table[turn + TURN_DECISION]
            state[_TURN_END, lane] = step + table[turn + TURN_PERIOD]
        soonest = min(soonest, state[_TURN_END, lane])
    return soonest


@inlined
def _follow(table: Ints, decision: int, value: np.uint64) -> int:
    # The bit above is always clear. With a mask of 1, LLVM would branch here, and mispredict.
    edge = value * np.uint64(decision >> READS_SHIFT & 3)
    return int(table[np.uint64(decision & BLOCK_MASK) + edge])


@inlined
def _decide_once(decisions: Ints, table: Ints, values: Ints) -> bool:
    """With one sensor and no links, every decision ends in an action."""
    outside, last = 0, table[0] - 1
    for lane in range(len(values)):
        outside |= np.int64(values[lane]) | (last - np.int64(values[lane]))
    if outside < 0:
        return False
    for lane in range(len(values)):
        decisions[lane] = _follow(table, decisions[lane], np.uint64(values[lane]))
    return True


@inlined
def _walk(decisions: Ints, walkers: Ints, table: Ints, readings: Ints, most_hops: int) -> int:
    """Take decisions level by level, listing the lanes that have no action yet.

    Returns how many are listed at the end, or -1 for a reading out of range. The list is kept
    without branches, which a processor could not predict.
    """
    walking = np.uint64(len(readings))
    for index in range(len(readings)):
        walkers[index] = index
    for _ in range(most_hops):
        listed, walking = walking, np.uint64(0)
        for index in range(listed):
            lane = np.uint64(walkers[index])
            sensor = np.uint64(decisions[lane] >> SENSOR_SHIFT & SENSOR_MASK)
            value = np.uint64(readings[lane] if readings.ndim == 1 else readings[lane, sensor])
            if value >= np.uint64(table[sensor]):
                return -1
            word = decisions[lane] = _follow(table, decisions[lane], value)
            walkers[walking] = lane
            walking += np.uint64(word >= 0)
        if walking == 0:
            break
    return np.int64(walking)  # type: ignore[return-value]


@inlined
def act_lanes(state: Ints, table: Ints, readings: Ints) -> bool:
    """Take one step's decisions, and fill the ACTION row.

    `readings` has shape (lanes, sensors), or (lanes,) for one sensor, with values counted from 0.
    Returns False if they do not fit the sensors.
    """
    lanes, shared = len(readings), state[_SHARED]
    actions, decisions = state[ACTION], state[_DECISION]
    walkers, starts, links = state[_WALKERS], state[_WALK_START], shared[_MOST_LINKS]
    if lanes != state.shape[1] - _SPARE_COLUMNS or readings.size != lanes * shared[_SENSORS]:
        return False
    if shared[_STEP] == shared[_NEXT_TURN_END]:
        shared[_NEXT_TURN_END] = _change_turns(state, table, lanes, shared[_STEP])
    shared[_STEP] += 1

    if readings.ndim == 1 and links == 0:
        looping = 0 if _decide_once(decisions, table, readings) else -1
    else:
        for lane in range(lanes if links else 0):
            starts[lane] = decisions[lane]
        looping = _walk(decisions, walkers, table, readings, max(shared[_SENSORS], links + 1))
    for lane in range(lanes):
        actions[lane] = decisions[lane] >> ACTION_SHIFT & ACTION_MASK
    # A lane in a network's loop of branch nodes has action 0, and stays where its walk began.
    for index in range(looping):
        decisions[walkers[index]] = starts[walkers[index]]
    return looping >= 0
