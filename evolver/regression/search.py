"""Evolve formulas for a low error and a small size at once."""

import numpy as np

from evolver.core.arrays import Arrays, Flags, Floats, Ints
from evolver.core.rng import uniforms
from evolver.genomes.creation import random_genomes
from evolver.languages.expressions import edits
from evolver.languages.expressions.formulas import number_leaf
from evolver.languages.expressions.functions import function_symbols
from evolver.languages.expressions.interpreter import BLOCK, genome_keys
from evolver.problems.dataset import Dataset
from evolver.problems.fitting import formula_sizes, losses, tune
from evolver.regression.settings import RegressionSettings
from evolver.search.base import Asking, Generation, Search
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
_TOURNAMENT_SIZE = 2
_STEPS, _LAST_STEPS = 6, 40
_GENERATIONS_AFTER_EXACT = 10
# A place among parents and children, a size and an error's leading bits fit in one integer.
_PLACE_BITS, _SIZE_BITS, _BITS_OF_NOISE = 18, 9, 28


class RegressionSearch(Search):
    """It asks for errors, and also tunes constants on the dataset's rows by itself."""

    GENOMES = (*Search.GENOMES, "population", "front")
    STATE = (*Search.STATE, "errors", "front_losses", "front_changed")

    def __init__(self, dataset: Dataset, settings: RegressionSettings, seed: int) -> None:
        super().__init__(dataset, dataset.languages[0], seed, None)
        self.settings, self.max_size, self.fit = settings, settings.max_size, dataset.fit
        self._rows = len(self.fit.target)
        self._sampled = min(settings.sample or self._rows, self._rows)
        self._floor = EXACT * float(self.fit.target.var())
        uniforms(self.rng, self._rows)  # the seed's first numbers have shuffled the rows
        self.forest.reserve(settings.population * settings.max_size)
        functions = function_symbols(settings.functions)
        self._grammar = edits.expression_grammar(self.forest, functions, settings.max_size)
        spread = dataset.typical_inputs().std(axis=0)
        factors = 1 / np.where(spread > 1e-100, spread, 1)
        self._style = edits.Style(_EDITS, _ANOTHER_EDIT, _WEIGHTED, factors)
        self.front = np.full((1, 1, 1), self.forest.plant(number_leaf(0)))
        """The best genome for each size at which there is a gain, smallest first."""
        self.population, self.champion = self.front.copy(), self.front.copy()
        self.errors, self.front_losses = np.zeros((2, 0))
        """The population's on the sample, and the front's on all rows; empty until measured."""
        self.front_changed = 0

    def run_generation(self) -> Asking[Generation]:
        if not len(self.errors):
            self.front_losses = yield from self._losses(self.front, self._rows)
            self.errors = yield from self._losses(self.population, self._sampled)
        genomes, sizes = self._with_novel(self._children())
        errors = yield from self._score(genomes[len(self.population) :])
        self.candidates += self.settings.population
        entrants, errors = self._select(genomes, np.concatenate([self.errors, errors]), sizes)
        if self._rows > self._sampled:
            errors = yield from self._losses(entrants, self._rows)
        self._extend_front(entrants, errors)
        self.champion, self.score = self.front[-1:].copy(), -float(self.front_losses[-1])
        is_settled = self.generation + 1 - self.front_changed >= _GENERATIONS_AFTER_EXACT
        self.solved = is_settled and -self.score <= self._floor
        return Generation(
            self.score, -self.errors.sum() / len(self.errors), sizes.sum() / len(sizes)
        )

    def sizes(self, genomes: Ints) -> Ints:
        return formula_sizes(self.forest, genomes)

    def polished_front(self) -> tuple[Ints, Floats]:
        """The last whole generation's front with its constants tuned for longer, and its losses."""
        front = self.settled["front"]
        genomes = front.copy()
        tune(self.forest, self.fit, genomes, self._sampled, _LAST_STEPS)
        before, errors = (
            np.maximum(losses(self.forest, self.fit, each, self._rows), self._floor)
            for each in (front, genomes)
        )
        genomes[errors > before] = front[errors > before]
        return genomes, np.minimum(errors, before)

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        if not len(self.front_losses):  # format 1 stored none
            self.score = -max(
                losses(self.forest, self.fit, self.champion, self._rows)[0], self._floor
            )
            self.settle()

    def check(self) -> None:
        counts = len(self.errors), len(self.front_losses)
        if not (
            0 < len(self.population) <= self.settings.population
            and counts in ((0, 0), (len(self.population), len(self.front)))
            and self.sizes(self.population).max() <= self.settings.max_size
            and np.isfinite(losses(self.forest, self.fit, self.front, self._rows)).all()
        ):
            raise ValueError("its formulas do not fit its rows or its settings")

    def _children(self) -> Ints:
        forest, rng, count = self.forest, self.rng, self.settings.population
        if not self.generation:
            return random_genomes(forest, self._grammar, rng, count, 1, "ramped", range(4))
        fitness = -np.arange(len(self.population), dtype=np.float64)
        parents, mates = (
            self.population[tournament(fitness, count, _TOURNAMENT_SIZE, rng)] for _ in range(2)
        )
        return edits.edited(forest, self._grammar, self._style, rng, parents, mates)

    def _with_novel(self, children: Ints) -> tuple[Ints, Ints]:
        """The population, then the children that are new and small enough; and all their sizes."""
        genomes = np.concatenate([self.population, children])
        keys, sizes = genome_keys(self.forest, genomes) >> _PLACE_BITS, self.sizes(genomes)
        order, kept = _ranking(keys), np.empty(len(genomes), bool)
        kept[order] = _is_first(keys[order])
        kept[: len(self.population)] = True
        kept &= sizes <= self.settings.max_size
        return genomes[kept], sizes[kept]

    def _score(self, children: Ints) -> Asking[Floats]:
        """The children's errors on the sample, after some have been tuned in place."""
        lucky = uniforms(self.rng, len(children)) < self.settings.tuning
        tuned, errors = children[lucky], np.empty(len(children))
        errors[lucky] = tune(self.forest, self.fit, tuned, min(self._sampled, BLOCK), _STEPS)
        children[lucky] = tuned
        unscored = ~lucky | (self._sampled > BLOCK)
        errors[unscored] = yield from self._losses(children[unscored], self._sampled)
        return np.maximum(errors, self._floor)

    def _select(self, genomes: Ints, errors: Floats, sizes: Ints) -> tuple[Ints, Floats]:
        """Keep the best fronts. Returns the children on the first one, and their errors."""
        # Formulas with the same error are nearly always one function: the smallest stands for it.
        rough = errors.view(np.int64) >> _BITS_OF_NOISE
        order = _ranking(rough << _SIZE_BITS | sizes)
        distinct = _is_first(rough[order]) | (errors[order] <= self._floor)
        order = order[distinct & np.isfinite(errors[order])]
        fronts = fronts_in_order(sizes.astype(np.float64), order)[order]
        kept = order[_ranking(fronts)[: self.settings.population]]
        entrants = order[(fronts == 0) & (order >= len(self.population))]
        self.population, self.errors = genomes[kept], errors[kept]
        return genomes[entrants], errors[entrants]

    def _extend_front(self, entrants: Ints, errors: Floats) -> None:
        known = len(self.front)
        genomes = np.concatenate([self.front, entrants])
        errors = np.concatenate([self.front_losses, errors])
        best = np.flatnonzero(front_numbers(errors, self.sizes(genomes)) == 0)
        best = best[np.isfinite(errors[best])]
        best = best[np.argsort(-errors[best])]
        if best[-1] >= known:
            self.front_changed = self.generation
        self.front, self.front_losses = genomes[best], errors[best]

    def _losses(self, genomes: Ints, rows: int) -> Asking[Floats]:
        if not len(genomes):
            return np.zeros(0)
        returns = yield from self.returns(genomes, np.array([rows]))
        return np.maximum(-returns[:, 0], self._floor)


def _ranking(keys: Ints) -> Ints:
    """A stable `argsort` of short keys. NumPy sorts values many times faster than it ranks them."""
    order: Ints = np.sort(keys << _PLACE_BITS | np.arange(len(keys))) & (1 << _PLACE_BITS) - 1
    return order


def _is_first(ranked: Ints) -> Flags:
    return np.concatenate([[True], ranked[1:] != ranked[:-1]])
