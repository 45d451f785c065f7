"""Run compiled controllers, one a lane: a batched `act`."""

import numpy as np

from evolver.arrays import Ints
from evolver.controllers.table import (
    ACTION_MASK,
    ACTION_SHIFT,
    BLOCK_MASK,
    FOREVER,
    READS_SHIFT,
    SENSOR_MASK,
    SENSOR_SHIFT,
    TURN_DECISION,
    TURN_HOPS,
    TURN_NEXT,
    TURN_PERIOD,
)
from evolver.jit import kernel, part

# The rows of a machine, which has a column for each lane.
ACTION, _DECISION, _TURN, _TURN_END, _WALKER, _WALKER_AT, _SHARED = range(7)
# The columns of the shared row.
_STEP, _NEXT_TURN_END, _SENSORS, _MAX_HOPS = range(4)
_SPARE_COLUMNS = 8  # room for the shared row, and keeps rows off one another's cache sets


def start_machine(table: Ints, controllers: Ints, sensors: int) -> Ints:
    """A machine at the start of an episode, from each lane's controller address."""
    lanes = len(controllers)
    machine = np.zeros((_SHARED + 1, lanes + _SPARE_COLUMNS), np.int64)
    machine[_TURN, :lanes] = controllers
    machine[_DECISION, :lanes] = table[controllers + TURN_DECISION]
    machine[_TURN_END, :lanes] = table[controllers + TURN_PERIOD]
    machine[_SHARED, _SENSORS] = sensors
    machine[_SHARED, _MAX_HOPS] = max(sensors + 1, table[controllers + TURN_HOPS].max())
    return machine


def restart_lanes(machine: Ints, fresh: Ints, lanes: Ints) -> None:
    """Put some lanes back to where they stand in a machine that has just been started."""
    machine[:_SHARED, lanes] = fresh[:_SHARED, lanes]
    machine[_TURN_END, lanes] += machine[_SHARED, _STEP]
    machine[_SHARED, _NEXT_TURN_END] = machine[_SHARED, _STEP]


@part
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


@part
def _decide(table: Ints, decision: int, readings: Ints, lane: np.uint64) -> int:
    """The word that a decision leads to, or 0 (never a word) if the reading is out of range."""
    sensor = np.uint64(decision >> SENSOR_SHIFT & SENSOR_MASK)
    value = np.uint64(readings[lane] if readings.ndim == 1 else readings[lane, sensor])
    if value >= np.uint64(table[sensor]):
        return 0
    edge = value * np.uint64(decision >> READS_SHIFT & 1)
    return table[np.uint64(decision & BLOCK_MASK) + edge]  # type: ignore[no-any-return]


@part
def act_lanes(machine: Ints, table: Ints, readings: Ints) -> bool:
    """Fill the ACTION row. Returns False if a reading is outside its sensor's range.

    All lanes take one decision; those that have no action yet are listed, and take another.
    The list is kept without branches, which a processor could not predict. A lane that
    is still walking after the most hops is in a network's loop: it does action 0 and stays put.
    """
    lanes, shared = len(readings), machine[_SHARED]
    actions, decisions = machine[ACTION], machine[_DECISION]
    walkers, walkers_at = machine[_WALKER], machine[_WALKER_AT]
    if lanes != machine.shape[1] - _SPARE_COLUMNS or readings.size != lanes * shared[_SENSORS]:
        return False
    if shared[_STEP] == shared[_NEXT_TURN_END]:
        shared[_NEXT_TURN_END] = _change_turns(machine, table, lanes, shared[_STEP])
    shared[_STEP] += 1

    walking = np.uint64(0)
    for lane in range(np.uint64(lanes)):
        decision = decisions[lane]
        word = _decide(table, decision, readings, lane)  # type: ignore[arg-type]
        if word == 0:
            return False
        actions[lane] = word >> ACTION_SHIFT & ACTION_MASK  # 0 until a word acts
        decisions[lane] = word if word < 0 else decision
        walkers[walking], walkers_at[walking] = lane, word
        walking += np.uint64(word >= 0)

    hops = 1
    while walking and hops < shared[_MAX_HOPS]:
        listed, walking = walking, np.uint64(0)
        for index in range(listed):
            walker = np.uint64(walkers[index])
            word = _decide(table, walkers_at[index], readings, walker)
            if word == 0:
                return False
            actions[walker] = word >> ACTION_SHIFT & ACTION_MASK
            decisions[walker] ^= (decisions[walker] ^ word) & (word >> 63)  # only if it acts
            walkers[walking], walkers_at[walking] = walker, word
            walking += np.uint64(word >= 0)
        hops += 1
    return True


@kernel
def act(machine: Ints, table: Ints, readings: Ints) -> bool:
    """`act_lanes`, for Python."""
    return act_lanes(machine, table, readings)
