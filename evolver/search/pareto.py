"""Ranking by two aims at once: a low loss and a small size."""

import numpy as np

from evolver.core.arrays import Floats, Ints
from gym_gridagents.jit import kernel


def front_numbers(losses: Floats, sizes: Ints) -> Ints:
    """0 for the programs that none beats on both counts, 1 for those that only they beat, ..."""
    return fronts_in_order(losses, np.lexsort((losses, sizes)))


def fronts_in_order(costs: Floats, order: Ints) -> Ints:
    """`front_numbers` of the programs in `order`, which is by the other aim and then by cost."""
    numbers = np.empty(len(costs), np.int64)
    _peel(costs, order, np.empty(len(order)), numbers)
    return numbers


@kernel
def _peel(costs: Floats, order: Ints, lowest: Floats, numbers: Ints) -> None:
    """Each program joins the first front whose lowest cost so far it improves on."""
    fronts = 0
    for program in order:
        front = np.searchsorted(lowest[:fronts], costs[program], side="right")
        numbers[program], lowest[front] = front, costs[program]
        fronts += front == fronts
