"""The island model (the paper's section 3.4)."""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.search.selection import fittest


def migrate(fitness: Floats, migrants: int) -> tuple[Ints, Ints]:
    """Each island's members once its worst have made way for copies of the other's best.

    The first half of the population is the performance island, the rest the diversity island.
    """
    half = len(fitness) // 2
    performance = fittest(fitness[:half], half)
    diversity = half + fittest(fitness[half:], len(fitness) - half)
    return (
        np.concatenate([performance[: len(performance) - migrants], diversity[:migrants]]),
        np.concatenate([diversity[: len(diversity) - migrants], performance[:migrants]]),
    )
