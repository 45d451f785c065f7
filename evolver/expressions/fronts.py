"""Ranking by two aims at once: a low loss and a small size."""

import numpy as np

from evolver.arrays import Floats, Ints
from evolver.jit import kernel


def front_numbers(losses: Floats, sizes: Ints) -> Ints:
    """0 for the programs that none beats on both counts, 1 for those that only they beat, ..."""
    numbers = np.empty(len(losses), np.int64)
    _peel(losses, np.lexsort((losses, sizes)), np.full(len(losses), np.inf), numbers)
    return numbers


@kernel
def _peel(losses: Floats, order: Ints, lowest: Floats, numbers: Ints) -> None:
    """From small to large, each joins the first front whose lowest loss so far it improves on."""
    for program in order:
        front = min(np.searchsorted(lowest, losses[program], side="right"), len(lowest) - 1)
        numbers[program], lowest[front] = front, losses[program]
