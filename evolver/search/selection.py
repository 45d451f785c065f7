"""Ways to pick parents. Each takes fitnesses, of any sign, and returns indices."""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.core.rng import below, numpy_generator, uniforms
from evolver.search.settings import Selection
from gym_gridagents.jit import kernel

_OVER_SELECTED = 0.8
_FAVOURED_COUNT, _FAVOURED_SHARE = 320, 0.32


def select(how: Selection, fitness: Floats, count: int, ideal: float | None, rng: Ints) -> Ints:
    """Pick `count` parents as the settings say. `ideal` is the fitness of a solution."""
    if callable(how.selection):
        picks: Ints = np.asarray(how.selection(fitness.copy(), count, numpy_generator(rng)))
        whole = picks.shape == (count,) and picks.dtype.kind in "iu"
        if not whole or ((picks < 0) | (picks >= len(fitness))).any():
            raise EvolverError(
                f"the selection function must return {count} indices below {len(fitness)}"
            )
        return picks
    if how.selection == "tournament":
        return tournament(fitness, count, how.tournament, rng)
    scheme = proportionate if how.selection == "proportionate" else over_selection
    return scheme(fitness, count, ideal, rng)


def tournament(fitness: Floats, count: int, size: int, rng: Ints) -> Ints:
    winners = np.empty(count, np.int64)
    _hold_tournaments(fitness, size, rng, winners)
    return winners


def proportionate(fitness: Floats, count: int, ideal: float | None, rng: Ints) -> Ints:
    """Roulette on Koza's adjusted fitness, 1 / (1 + shortfall from the ideal or the best)."""
    top = fitness.max() if ideal is None else max(ideal, fitness.max())
    return roulette(1 / (1 + top - fitness), count, rng)


def roulette(weights: Floats, count: int, rng: Ints) -> Ints:
    """`count` indices, each drawn in proportion to its weight."""
    wheel = weights.cumsum()
    picks: Ints = wheel[:-1].searchsorted(uniforms(rng, count) * wheel[-1], side="right")
    return picks


def over_selection(fitness: Floats, count: int, ideal: float | None, rng: Ints) -> Ints:
    """80% of picks from the best 32% or, in a population over 1,000, the best 320."""
    favoured = min(_FAVOURED_COUNT, max(1, round(_FAVOURED_SHARE * len(fitness))))
    best, rest = np.split(fittest(fitness, len(fitness)), [favoured])
    from_best, from_rest = (
        group[proportionate(fitness[group], count, ideal, rng)]
        for group in (best, rest if len(rest) else best)
    )
    return np.where(uniforms(rng, count) < _OVER_SELECTED, from_best, from_rest)


def fittest(fitness: Floats, count: int) -> Ints:
    """The best `count`, best first; of equals the earlier."""
    if count <= 1:
        return np.array([fitness.argmax()])[:count]
    return np.argsort(-fitness, kind="stable")[:count]


@kernel
def _hold_tournaments(fitness: Floats, size: int, rng: Ints, winners: Ints) -> None:
    for index in range(len(winners)):
        winner = below(rng, len(fitness))
        for _ in range(size - 1):
            rival = below(rng, len(fitness))
            winner = rival if fitness[rival] > fitness[winner] else winner
        winners[index] = winner
