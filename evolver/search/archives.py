"""An archive of ladders: for each level of score, the smallest program that reaches it."""

import numpy as np

from evolver.core.arrays import Floats, Ints

_RUNGS = 48
_RANK_POWER = 2.5


def climb(niches: Ints, measures: Floats, sizes: Ints) -> tuple[Ints, Floats]:
    """Which programs stay, and how often each should be a parent.

    Each niche has a ladder for each row of `measures`, and all ladders weigh the same. Of equal
    programs the last stays, so that a ladder drifts across plateaus.
    """
    count = len(sizes)
    ladders = np.concatenate([niches * len(measures) + row for row in range(len(measures))])
    _, ladders = np.unique(ladders, return_inverse=True)
    values, programs = measures.ravel(), np.tile(np.arange(count), len(measures))
    low, high = np.full((2, ladders.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, ladders, values)
    np.maximum.at(high, ladders, values)
    span = np.where(high > low, high - low, 1)
    # Only a ladder's very best reaches its top rung, so that is never lost.
    rungs = ladders * (_RUNGS + 1) + ((values - low[ladders]) / span[ladders] * _RUNGS).astype(int)

    order = np.lexsort((-programs, -values, sizes[programs], rungs))
    kept = order[np.diff(rungs[order], prepend=-1) != 0]
    ladders, programs = ladders[kept], programs[kept]
    ranks = np.arange(len(kept)) - np.searchsorted(ladders, ladders) + 1
    weights = ranks**_RANK_POWER / sizes[programs]
    shares = np.zeros(count)
    np.add.at(shares, programs, weights / np.bincount(ladders, weights)[ladders])
    return np.flatnonzero(shares), shares[shares > 0]
