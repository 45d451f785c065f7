"""Harvester: pick up the marker on every cell."""

from gym_gridagents.jit import Array, helper
from gym_gridagents.karel.plan import Plan, room
from gym_gridagents.karel.tasks import four_corners
from gym_gridagents.karel.world import CHANGE, PROGRESS

start = four_corners.start


def plan(size: int) -> Plan:
    """A room full of markers."""
    return Plan(room(size), target=(size - 2) ** 2, count_bits=1, marked=~room(size))


@helper
def score(state: Array, table: Array, failed: Array) -> None:
    """Progress is the markers picked up. Putting one down fails."""
    changes, progress = state[CHANGE], state[PROGRESS]
    for lane in range(len(failed)):
        failed[lane] = changes[lane] > 0
        progress[lane] -= changes[lane]
