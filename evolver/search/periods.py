"""The search for each tree's P (the paper's section 3.5)."""

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import integers, uniforms
from evolver.languages.decisions.words import PERIOD
from evolver.search.settings import Periods


def gamma(how: Periods, generation: int) -> int:
    """The largest move of a P when breeding from a generation (the first is 0)."""
    return max(1, how.gamma - generation // how.gamma_every)


def mutate_periods(genomes: Ints, how: Periods, generation: int, limit: int, rng: Ints) -> None:
    periods, reach = genomes[..., PERIOD], gamma(how, generation)
    moving = uniforms(rng, *periods.shape) < how.mutation
    moves = integers(rng, 2 * reach + 1, int(np.count_nonzero(moving))) - reach
    periods[moving] = np.minimum(np.maximum(periods[moving] + moves, 1), limit)
