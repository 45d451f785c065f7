"""A cache of episodes, by the key of the programs' behaviour and the seed."""

from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import combine
from gym_gridagents.jit import kernel, prefetch

SLOTS = 1 << 19

# A slot holds an episode (a length of 0 if none), and the last pair that was not found in it.
_KEY, _RETURN_BITS, _LENGTH, _LAST_MISS, _SLOT_WORDS = range(5)
_FOUND = -1


class Lookup(NamedTuple):
    """Arrays with an entry for each pair of a batch."""

    keys: Ints
    return_bits: Ints
    lengths: Ints
    sources: Ints
    """`_FOUND`, or the first pair with the same key, whose episode has to be played."""

    @property
    def returns(self) -> Floats:
        return self.return_bits.view(np.float64)


class EpisodeCache:
    """Each key has one slot, where a newer episode replaces an older. With no slots it is off."""

    def __init__(self, slots: int) -> None:
        self._slots = np.zeros((slots, _SLOT_WORDS), np.int64)

    def look_up(self, keys: Ints, programs: Ints, seeds: Ints) -> tuple[Lookup, Ints]:
        """Fill in what is known, and list the pairs to play.

        Args:
            keys: Each program's key.
            programs: Shape (pairs, sides), with indices into `keys`.
            seeds: Shape (pairs,).
        """
        lookup, missing = Lookup(*np.empty((4, len(seeds)), np.int64)), np.empty_like(seeds)
        count = _look_up(self._slots, keys, programs, seeds, *lookup, missing)
        return lookup, missing[:count]

    def complete(self, lookup: Lookup) -> None:
        """Once the missing pairs are filled in, keep them, and copy them to their equals."""
        _complete(self._slots, *lookup)


@kernel
def _look_up(
    slots: Ints,
    program_keys: Ints,
    programs: Ints,
    seeds: Ints,
    keys: Ints,
    return_bits: Ints,
    lengths: Ints,
    sources: Ints,
    missing: Ints,
) -> int:
    for pair in range(len(seeds)):
        key = seeds[pair]
        for side in range(programs.shape[1]):
            key = combine(key, program_keys[programs[pair, side]])
        keys[pair] = key
        prefetch(slots, (key & len(slots) - 1) * _SLOT_WORDS)
    count = 0
    for pair in range(len(seeds)):
        key, source = keys[pair], pair
        if len(slots):
            slot = slots[key & len(slots) - 1]
            if slot[_KEY] == key and slot[_LENGTH]:
                return_bits[pair], lengths[pair], source = slot[_RETURN_BITS], slot[_LENGTH], _FOUND
            elif slot[_LAST_MISS] < pair and keys[slot[_LAST_MISS]] == key:
                source = sources[slot[_LAST_MISS]]
            else:
                slot[_LAST_MISS] = pair
        sources[pair], missing[count] = source, pair
        count += source == pair
    return count


@kernel
def _complete(slots: Ints, keys: Ints, return_bits: Ints, lengths: Ints, sources: Ints) -> None:
    for pair in range(len(keys) if len(slots) else 0):
        source = sources[pair]
        if source != _FOUND:
            return_bits[pair], lengths[pair] = return_bits[source], lengths[source]
            slot = slots[keys[pair] & len(slots) - 1]
            slot[_KEY], slot[_RETURN_BITS], slot[_LENGTH] = (
                keys[pair],
                return_bits[pair],
                lengths[pair],
            )
