"""Evolve formulas for a low error and a small size at once."""

from time import perf_counter

import numpy as np

from evolver import chance
from evolver.arrays import Floats, Ints
from evolver.expressions import edits
from evolver.expressions.fronts import front_numbers
from evolver.expressions.functions import function_symbols
from evolver.expressions.interpreter import BLOCK, genome_keys
from evolver.expressions.language import Expressions
from evolver.genomes.creation import random_genomes
from evolver.genomes.forest import Forest
from evolver.genomes.program import Program, number_leaf
from evolver.regression.fitting import Fit, formula_sizes, losses, tune
from evolver.regression.settings import RegressionSettings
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


class RegressionSearch:
    """`inputs` has a row for each of the language's inputs, and a column for each example."""

    def __init__(
        self, language: Expressions, inputs: Floats, target: Floats, settings: RegressionSettings
    ) -> None:
        self.settings = settings
        self.forest = Forest(language, "tree")
        self.generation = 0
        self._rng = chance.seeded(settings.seed)
        order = np.argsort(chance.uniforms(self._rng, len(target)))
        self.fit = Fit.of(inputs[:, order], target[order])
        self._sampled = min(settings.sample or len(target), len(target))
        self._floor = EXACT * float(target.var())
        functions = function_symbols(settings.functions)
        self._grammar = edits.expression_grammar(self.forest, functions, settings.max_size)
        spread = inputs.std(axis=1)
        factors = 1 / np.where(spread > 1e-100, spread, 1)
        self._style = edits.Style(_EDITS, _ANOTHER_EDIT, _WEIGHTED, factors)
        self.front = self.forest.plant(Program.of(number_leaf(0)))[None]
        """The best genome for each size at which there is a gain, smallest first."""
        self.front_losses = self._losses(self.front, len(target))
        self._population, self._errors = self.front.copy(), self._losses(self.front, self._sampled)
        self._front_changed, self._seconds = 0, 0.0

    def step(self) -> float:
        """One generation. Returns the share of the search that is done: 1 when it should end."""
        start = perf_counter()
        forest, rng, settings = self.forest, self._rng, self.settings
        children = self._novel(self._children())
        if len(children):
            steps = _STEPS * (chance.uniforms(rng, len(children)) < settings.tuning)
            tune(forest, self.fit, children, min(self._sampled, BLOCK), steps)
            self._admit(children)
        self.generation += 1
        forest.collect([self._population, self.front])
        self._seconds += perf_counter() - start
        settled = self.generation - self._front_changed >= _GENERATIONS_AFTER_EXACT
        if settings.stop_when_exact and settled and self.front_losses[-1] <= self._floor:
            return 1.0
        time_spent = self._seconds / (settings.max_seconds or np.inf)
        return min(1.0, max(self.generation / settings.generations, time_spent))

    def polish(self) -> None:
        """Tune the front's constants for longer, and on more rows."""
        genomes = self.front.copy()
        tune(self.forest, self.fit, genomes, self._sampled, np.full(len(genomes), _LAST_STEPS))
        errors = self._losses(genomes, len(self.fit.target))
        better = errors <= self.front_losses
        self.front[better], self.front_losses[better] = genomes[better], errors[better]

    def _children(self) -> Ints:
        forest, rng, count = self.forest, self._rng, self.settings.population
        if not self.generation:
            return random_genomes(forest, self._grammar, rng, count, 1, "ramped", range(4))
        fitness = -np.arange(len(self._population), dtype=np.float64)
        parents, mates = (
            self._population[tournament(fitness, count, _ENTRANTS, rng)] for _ in range(2)
        )
        return edits.edited(forest, self._grammar, self._style, rng, parents, mates)

    def _novel(self, children: Ints) -> Ints:
        """Those that are small enough, and neither in the population nor twins."""
        known = len(self._population)
        keys = genome_keys(self.forest, np.concatenate([self._population, children]))
        firsts = np.unique(keys, return_index=True)[1] - known
        children = children[firsts[firsts >= 0]]
        return children[self._sizes(children) <= self.settings.max_size]

    def _admit(self, children: Ints) -> None:
        known = len(self._population)
        genomes = np.concatenate([self._population, children])
        errors = np.concatenate([self._errors, self._losses(children, self._sampled)])
        sizes = self._sizes(genomes)
        # Formulas with the same error are nearly always one function: the smallest stands for it.
        order = np.lexsort((sizes, rough := errors.view(np.int64) >> 28))
        distinct = (np.diff(rough[order], prepend=-1) != 0) | (errors[order] <= self._floor)
        order = order[distinct & np.isfinite(errors[order])]
        fronts = front_numbers(errors[order], sizes[order])
        kept = order[np.argsort(fronts, kind="stable")[: self.settings.population]]
        self._population, self._errors = genomes[kept], errors[kept]
        entrants = order[(fronts == 0) & (order >= known)]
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
        return formula_sizes(self.forest, self.fit, genomes)
