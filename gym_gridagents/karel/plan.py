"""What all episodes of a task share, and how that is packed into a batch's table."""

from typing import NamedTuple

import numpy as np

from gym_gridagents.jit import Array
from gym_gridagents.karel import world
from gym_gridagents.lanes import GAME_ENTRIES, forward


class Plan(NamedTuple):
    """A task's fixed layout, and the storage that it needs. Masks have shape (height, width)."""

    #: A mask of the walls when an episode starts.
    walls: Array
    #: The progress at which the task is done, unless its `start` sets that.
    target: int
    #: The cells where a marker can lie in a running episode. None means all inside the outer wall.
    keepers: Array | None = None
    #: The bits of a stored count: 1 will do where a second marker on a cell ends the episode.
    count_bits: int = 4
    #: A mask of the cells that hold a marker at the start of every episode.
    marked: Array | None = None
    #: Whether each lane has walls of its own, which its flags hold.
    walls_change: bool = False
    #: Fields for the task's own use. A task that has any also gets flags, clear at the start.
    own_fields: int = 0
    #: Entries of the table for the task's own use.
    scratch: int = 0


def room(size: int) -> Array:
    """The walls of an empty square room."""
    return np.pad(np.zeros((size - 2, size - 2), bool), 1, constant_values=True)


def pack(task: int, plan: Plan) -> tuple[Array, int]:
    """The game's part of the table, and the number of fields of a lane."""
    walls = plan.walls
    keepers = np.flatnonzero(~room(len(walls))) if plan.keepers is None else plan.keepers
    # All other cells share a last count, which only the action that ends an episode can change.
    addresses = np.full(walls.size, len(keepers) * plan.count_bits)
    addresses[keepers] = np.arange(len(keepers)) * plan.count_bits
    sites = addresses << world.ADDRESS_SHIFT | walls.ravel() * world.IS_WALL
    sites[keepers] |= world.KEEPS_MARKERS
    for heading in range(4):
        down, across = forward(heading)
        sites |= np.roll(~walls, (-down, -across), (0, 1)).ravel() << heading

    marker_bits = np.zeros((len(keepers) + 1) * plan.count_bits, bool)
    if plan.marked is not None:
        marker_bits[addresses[plan.marked.ravel()]] = True
    markers = _words(marker_bits)
    has_flags = plan.walls_change or plan.own_fields
    flags = _words(walls.ravel() & plan.walls_change if has_flags else np.zeros(0, bool))

    header = np.zeros(world.SITES, np.int32)
    header[world.TASK], header[world.FIRST_TARGET] = task, plan.target
    header[world.HEIGHT], header[world.WIDTH] = walls.shape
    header[world.COUNT_MASK] = 2**plan.count_bits - 1
    header[world.FLAGS_ARE_WALLS] = plan.walls_change
    header[world.FLAGS] = world.MARKERS + len(markers)
    header[world.OWN_FIELDS] = header[world.FLAGS] + len(flags)
    header[world.BLANK] = world.SITES + len(sites)
    header[world.SCRATCH] = header[world.BLANK] + len(markers) + len(flags)
    parts = [header[GAME_ENTRIES:], sites, markers, flags, np.zeros(plan.scratch, np.int32)]
    return np.concatenate(parts, dtype=np.int32), header.item(world.OWN_FIELDS) + plan.own_fields


def _words(bits: Array) -> Array:
    """Booleans packed into int32s, lowest bit first."""
    padded = np.pad(bits, (0, -len(bits) % world.WORD_BITS))
    return np.packbits(padded, bitorder="little").view("<i4")
