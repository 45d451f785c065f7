"""Evolve formulas for a low error and a small size at once."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from evolver.core import rng as chance
from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.clock import working_seconds
from evolver.core.errors import EvolverError
from evolver.genomes.creation import random_genomes
from evolver.genomes.forest import Forest
from evolver.genomes.tree import Program, number_leaf
from evolver.languages.expressions import edits
from evolver.languages.expressions.functions import function_symbols
from evolver.languages.expressions.interpreter import BLOCK, genome_keys
from evolver.languages.expressions.language import Expressions
from evolver.problems.fitting import Fit, formula_sizes, losses, tune
from evolver.regression.settings import LARGEST, RegressionSettings
from evolver.search.pareto import front_numbers, fronts_in_order
from evolver.search.selection import tournament

EXACT = 1e-13
"""Errors below this share of the target's variance count as equal."""

_EDITS = edits.kinds_of(
    {
        edits.CROSS: 4,
        edits.ADD_TERM: 3,
        edits.BORROW_TERM: 3,
        edits.BUILD_ON_TERM: 4,
        edits.ADD_BUMP: 2,
        edits.WRAP: 4,
        edits.RELABEL: 2,
        edits.REGROW: 2,
        edits.HOIST: 3,
        edits.NUDGE: 1,
    }
)
_ANOTHER_EDIT, _WEIGHTED = 0.4, 0.15
_ENTRANTS = 2
_STEPS, _LAST_STEPS = 6, 40
_GENERATIONS_AFTER_EXACT = 10
# A place among parents and children, a size and an error's leading bits fit in one integer.
_PLACE_BITS, _SIZE_BITS, _BITS_OF_NOISE = 18, 9, 28


class RegressionSearch:
    """`inputs` has a row for each of the language's inputs, and a column for each example."""

    def __init__(
        self, language: Expressions, inputs: Floats, target: Floats, settings: RegressionSettings
    ) -> None:
        if 0 < np.ptp(target) < 1 / LARGEST:  # its squares would underflow, and look like a fit
            raise EvolverError(f"the target varies by less than {1 / LARGEST:g}; scale it up")
        self.settings, self.language = settings, language
        self.forest = Forest(language, "tree")
        self.forest.reserve(settings.population * settings.max_size)
        self.generation = 0
        self._rng = chance.seeded(settings.seed)
        order = np.argsort(chance.uniforms(self._rng, len(target)))
        self.fit = Fit.of(inputs.take(order, axis=1), target[order])
        self._sampled = min(settings.sample or len(target), len(target))
        self._floor = EXACT * float(target.var())
        functions = function_symbols(settings.functions)
        self._grammar = edits.expression_grammar(self.forest, functions, settings.max_size)
        spread = inputs.std(axis=1)
        factors = 1 / np.where(spread > 1e-100, spread, 1)
        self._style = edits.Style(_EDITS, _ANOTHER_EDIT, _WEIGHTED, factors)
        self.front = self.forest.plant(Program.of(number_leaf(0)))[None]
        """The best genome for each size at which there is a gain, smallest first."""
        self._population = self.front.copy()
        self._front_changed, self._seconds = 0, 0.0
        self._measure()

    @property
    def done(self) -> float:
        """The share of the budget that is spent."""
        time_spent = self._seconds / (self.settings.max_seconds or np.inf)
        return min(1.0, max(self.generation / self.settings.generations, time_spent))

    @property
    def ended_by(self) -> Literal["exact", "generations", "time", ""]:
        settled = self.generation - self._front_changed >= _GENERATIONS_AFTER_EXACT
        if self.settings.stop_when_exact and settled and self.front_losses[-1] <= self._floor:
            return "exact"
        if self.generation >= self.settings.generations:
            return "generations"
        return "time" if self.done == 1 else ""

    def step(self) -> None:
        """One generation."""
        start = working_seconds()
        genomes, sizes = self._with_novel(self._children())
        errors = np.concatenate([self._errors, self._score(genomes[len(self._population) :])])
        self._select(genomes, errors, sizes)
        self.generation += 1
        self.forest.collect([self._population, self.front])
        self._seconds += working_seconds() - start

    def polished_front(self) -> tuple[Ints, Floats]:
        """The front with its constants tuned for longer and on more rows, and its losses."""
        genomes = self.front.copy()
        tune(self.forest, self.fit, genomes, self._sampled, _LAST_STEPS)
        errors = self._losses(genomes, len(self.fit.target))
        worse = errors > self.front_losses
        genomes[worse], errors[worse] = self.front[worse], self.front_losses[worse]
        return genomes, errors

    def state(self) -> dict[str, np.ndarray]:
        self.forest.collect([self._population, self.front], force=True)
        return self.forest.state() | {
            "population": self._population,
            "front": self.front,
            "counters": np.array([self._rng[0], self.generation, self._front_changed]),
            "seconds": np.array(self._seconds),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from `state`. Raises KeyError or ValueError where it does not fit."""
        for name, fresh in self.state().items():
            stored = state[name]
            same_kind = (stored.dtype, stored.ndim) == (fresh.dtype, fresh.ndim)
            if not (same_kind and stored.size and stored.shape[1:] == fresh.shape[1:]):
                raise ValueError(f"its {name} has the wrong type or shape")
        self._population, self.front = living = state["population"], state["front"]
        self.forest.restore(state["nodes"], living, self.settings.max_size, state["values"])
        self._rng[0], self.generation, self._front_changed = state["counters"].tolist()
        self._seconds = float(state["seconds"])
        self._measure()
        finite = np.isfinite([*self._errors, *self.front_losses, self._seconds]).all()
        small = self._sizes(self._population).max() <= self.settings.max_size
        if not (finite and small and len(self._population) <= self.settings.population):
            raise ValueError("its formulas do not fit its rows or its settings")

    def _measure(self) -> None:
        self.front_losses = self._losses(self.front, len(self.fit.target))
        self._errors = self._losses(self._population, self._sampled)

    def _children(self) -> Ints:
        forest, rng, count = self.forest, self._rng, self.settings.population
        if not self.generation:
            return random_genomes(forest, self._grammar, rng, count, 1, "ramped", range(4))
        fitness = -np.arange(len(self._population), dtype=np.float64)
        parents, mates = (
            self._population[tournament(fitness, count, _ENTRANTS, rng)] for _ in range(2)
        )
        return edits.edited(forest, self._grammar, self._style, rng, parents, mates)

    def _with_novel(self, children: Ints) -> tuple[Ints, Ints]:
        """The population, then the children that are new and small enough; and all their sizes."""
        genomes = np.concatenate([self._population, children])
        keys, sizes = genome_keys(self.forest, genomes) >> _PLACE_BITS, self._sizes(genomes)
        order, kept = _ranking(keys), np.empty(len(genomes), bool)
        kept[order] = _is_first(keys[order])
        kept[: len(self._population)] = True
        kept &= sizes <= self.settings.max_size
        return genomes[kept], sizes[kept]

    def _score(self, children: Ints) -> Floats:
        """The children's errors on the sample, after some have been tuned in place."""
        lucky = chance.uniforms(self._rng, len(children)) < self.settings.tuning
        tuned, errors = children[lucky], np.empty(len(children))
        errors[lucky] = tune(self.forest, self.fit, tuned, min(self._sampled, BLOCK), _STEPS)
        children[lucky] = tuned
        unscored = ~lucky | (self._sampled > BLOCK)
        errors[unscored] = losses(self.forest, self.fit, children[unscored], self._sampled)
        return np.maximum(errors, self._floor)

    def _select(self, genomes: Ints, errors: Floats, sizes: Ints) -> None:
        # Formulas with the same error are nearly always one function: the smallest stands for it.
        rough = errors.view(np.int64) >> _BITS_OF_NOISE
        order = _ranking(rough << _SIZE_BITS | sizes)
        distinct = _is_first(rough[order]) | (errors[order] <= self._floor)
        order = order[distinct & np.isfinite(errors[order])]
        fronts = fronts_in_order(sizes.astype(np.float64), order)[order]
        kept = order[_ranking(fronts)[: self.settings.population]]
        entrants = order[(fronts == 0) & (order >= len(self._population))]
        self._population, self._errors = genomes[kept], errors[kept]
        rows = len(self.fit.target)
        on_all = self._losses(genomes[entrants], rows) if rows > self._sampled else errors[entrants]
        self._extend_front(genomes[entrants], on_all)

    def _extend_front(self, entrants: Ints, errors: Floats) -> None:
        known = len(self.front)
        genomes = np.concatenate([self.front, entrants])
        errors = np.concatenate([self.front_losses, errors])
        best = np.flatnonzero(front_numbers(errors, self._sizes(genomes)) == 0)
        best = best[np.isfinite(errors[best])]
        best = best[np.argsort(-errors[best])]
        if best[-1] >= known:
            self._front_changed = self.generation
        self.front, self.front_losses = genomes[best], errors[best]

    def _losses(self, genomes: Ints, rows: int) -> Floats:
        return np.maximum(losses(self.forest, self.fit, genomes, rows), self._floor)

    def _sizes(self, genomes: Ints) -> Ints:
        return formula_sizes(self.forest, genomes)


def _ranking(keys: Ints) -> Ints:
    """A stable `argsort` of short keys. NumPy sorts values many times faster than it ranks them."""
    order: Ints = np.sort(keys << _PLACE_BITS | np.arange(len(keys))) & (1 << _PLACE_BITS) - 1
    return order


def _is_first(ranked: Ints) -> Flags:
    return np.concatenate([[True], ranked[1:] != ranked[:-1]])
