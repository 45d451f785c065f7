"""Run compiled controllers, one a lane: a batched `act`."""

import numpy as np

from evolver.core.arrays import Ints
from evolver.languages.decisions.words import (
    ACTION_MASK,
    ACTION_SHIFT,
    BLOCK_MASK,
    FOREVER,
    READS_SHIFT,
    SENSOR_MASK,
    SENSOR_SHIFT,
    TURN_DECISION,
    TURN_LINKS,
    TURN_NEXT,
    TURN_PERIOD,
)
from gym_gridagents.jit import inlined, kernel

# The rows of a machine, which has a column for each lane.
ACTION, _DECISION, _TURN, _TURN_END, _WALKERS, _WALK_START, _SHARED = range(7)
# The columns of the shared row.
_STEP, _NEXT_TURN_END, _SENSORS, _MOST_LINKS = range(4)
_SPARE_COLUMNS = 8  # room for the shared row, and keeps rows off one another's cache sets


def new_machine(lanes: int, sensors: int) -> Ints:
    machine = np.zeros((_SHARED + 1, lanes + _SPARE_COLUMNS), np.int64)
    machine[_SHARED, _SENSORS] = sensors
    return machine


def start_machine(table: Ints, controllers: Ints, sensors: int) -> Ints:
    """A machine at the start of an episode, from each lane's controller address."""
    machine = new_machine(len(controllers), sensors)
    _start(machine, table, controllers)
    return machine


@inlined
def start_lanes(machine: Ints, table: Ints, controllers: Ints) -> None:
    shared = machine[_SHARED]
    shared[_STEP] = shared[_NEXT_TURN_END] = shared[_MOST_LINKS] = 0
    for lane, turn in enumerate(controllers):
        machine[_TURN, lane] = turn
        machine[_DECISION, lane] = table[turn + TURN_DECISION]
        machine[_TURN_END, lane] = table[turn + TURN_PERIOD]
        shared[_MOST_LINKS] = max(shared[_MOST_LINKS], table[turn + TURN_LINKS])


@kernel
def _start(machine: Ints, table: Ints, controllers: Ints) -> None:
    start_lanes(machine, table, controllers)


def restart_lanes(machine: Ints, fresh: Ints, lanes: Ints) -> None:
    """Put some lanes back to where they stand in a machine that has just been started."""
    machine[:_SHARED, lanes] = fresh[:_SHARED, lanes]
    machine[_TURN_END, lanes] += machine[_SHARED, _STEP]
    machine[_SHARED, _NEXT_TURN_END] = machine[_SHARED, _STEP]


@inlined
def _change_turns(machine: Ints, table: Ints, lanes: int, step: int) -> int:
    """Move the lanes whose period is over to their next tree. Returns the next such step."""
    soonest = FOREVER
    for lane in range(lanes):
        if machine[_TURN_END, lane] == step:
            turn = machine[_TURN, lane] = table[machine[_TURN, lane] + TURN_NEXT]
            machine[_DECISION, lane] = table[turn + TURN_DECISION]
            machine[_TURN_END, lane] = step + table[turn + TURN_PERIOD]
        soonest = min(soonest, machine[_TURN_END, lane])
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
def act_lanes(machine: Ints, table: Ints, readings: Ints) -> bool:
    """Fill the ACTION row. Returns False if the readings do not fit the sensors."""
    lanes, shared = len(readings), machine[_SHARED]
    actions, decisions = machine[ACTION], machine[_DECISION]
    walkers, starts, links = machine[_WALKERS], machine[_WALK_START], shared[_MOST_LINKS]
    if lanes != machine.shape[1] - _SPARE_COLUMNS or readings.size != lanes * shared[_SENSORS]:
        return False
    if shared[_STEP] == shared[_NEXT_TURN_END]:
        shared[_NEXT_TURN_END] = _change_turns(machine, table, lanes, shared[_STEP])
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


@kernel
def act(machine: Ints, table: Ints, readings: Ints) -> bool:
    """`act_lanes`, for Python."""
    return act_lanes(machine, table, readings)
