"""The search for formulas: evolution, and two ways of fitting that propose formulas to it."""

import numpy as np

from evolver.core.arrays import Arrays, Floats, Ints
from evolver.languages.expressions import edits
from evolver.languages.expressions.functions import function_symbols
from evolver.problems.dataset import Dataset
from evolver.problems.fitting import formula_sizes, losses, tune
from evolver.regression.breeding import Breeding, Scored
from evolver.regression.settings import EXACT, MOST_BRED, MOST_NODES, RegressionSettings
from evolver.regression.starting import Start
from evolver.regression.terms import ZERO
from evolver.regression.turns import Turns
from evolver.search.base import Asking, Generation, Search
from evolver.search.pareto import front_numbers

_EDITS = edits.kinds_of(
    {
        edits.CROSS: 4,
        edits.ADD_TERM: 3,
        edits.BORROW_TERM: 3,
        edits.BUILD_ON_TERM: 4,
        edits.ADD_BINOMIAL: 4,
        edits.SCALE: 4,
        edits.WRAP: 4,
        edits.RELABEL: 2,
        edits.REGROW: 2,
        edits.HOIST: 3,
        edits.NUDGE: 1,
    }
)
_ANOTHER_EDIT, _WEIGHTED = 0.4, 0.15
_BRED_SIZE, _SIZE_AN_INPUT, _ROOM_TO_GROW = 50, 5, 30
_RUNNERS_UP, _SMALL = 120, 17
_LAST_STEPS = 40
_GENERATIONS_AFTER_EXACT = 10


class RegressionSearch(Search):
    """It asks for errors, and also tunes and fits on the dataset's rows by itself.

    What `Turns` proposes by other means than breeding joins the population like any child.
    """

    GENOMES = (*Search.GENOMES, "population", "front", "linear")
    STATE = (*Search.STATE, "errors", "front_losses", "front_changed")

    def __init__(
        self, dataset: Dataset, settings: RegressionSettings, seed: int, start: Start | None = None
    ) -> None:
        super().__init__(dataset, dataset.languages[0], seed, None)
        self.settings, self.dataset, self.fit = settings, dataset, dataset.fit
        inputs, self._rows = self.fit.inputs.shape
        self._sampled = min(settings.sample or self._rows, self._rows)
        self.start_formula, self._floor = start, EXACT * dataset.variance
        self.front = np.full((1, 1, 1), self.forest.plant(start.genome if start else ZERO))
        """The best genome for each size at which there is a gain, smallest first."""
        first_size = int(self.sizes(self.front)[0])
        self.max_size, bred_size = _size_limits(settings, inputs, first_size)
        self._breeding = self._new_breeding(bred_size)
        self._turns = Turns(self._breeding, start)
        self.parts.append(self._turns.products)
        if start and settings.tuning:
            tune(self.forest, self.fit, self.front, self._rows, _LAST_STEPS)
        self.population, self.champion = self.front.copy(), self.front.copy()
        if first_size > bred_size:
            self.population[:] = self.forest.plant(ZERO)
        self.errors, self.front_losses = np.zeros((2, 0))
        """The population's on the sample, and the front's on all rows; empty until measured."""
        self.front_changed = 0
        self.linear = self.front[:0].copy()
        """Sums of plain inputs, which stay in the choice however others beat them."""

    def run_generation(self) -> Asking[Generation]:
        if not len(self.errors):
            self.front_losses = yield from self._losses(self.front, self._rows)
            self.errors = yield from self._losses(self.population, self._sampled)
        breeding, (children, tuning) = self._breeding, self._children()
        sizes = self.sizes(children)
        large = children[(breeding.grammar.max_size < sizes) & (sizes <= self.max_size)]
        children = breeding.novel(self.population, children)
        errors = breeding.tune_some(children, tuning, self.rng)
        unknown = np.isnan(errors)
        asked = np.concatenate([self.population[:1], children[unknown]])  # never none at all
        errors[unknown] = (yield from self._losses(asked, self._sampled))[1:]
        self.candidates += self.settings.population
        (self.population, self.errors), (entrants, errors) = breeding.select(
            Scored(self.population, self.errors), Scored(children, errors)
        )
        if self._rows > self._sampled:
            errors = yield from self._losses(entrants, self._rows)
        self._extend_front(entrants, errors)
        if len(large):  # too large to breed, but not for the front
            self._extend_front(large, (yield from self._losses(large, self._rows)))
        self.champion, self.score = self.front[-1:].copy(), -float(self.front_losses[-1])
        patience = max(_GENERATIONS_AFTER_EXACT, self.sizes(self.champion)[0])
        is_settled = bool(self.generation + 1 - self.front_changed >= patience)
        self.solved = is_settled and self._is_exact
        mean_error = self.errors.sum() / len(self.errors)
        return Generation(self.score, -mean_error, self.sizes(self.population).mean())

    def sizes(self, genomes: Ints) -> Ints:
        return formula_sizes(self.forest, genomes)

    def polished_front(self) -> Scored:
        """The last whole generation's front with its constants tuned for longer, and its losses."""
        front = self.settled["front"]
        genomes = front.copy()
        tune(self.forest, self.fit, genomes, self._sampled, _LAST_STEPS)
        before, errors = (
            np.maximum(losses(self.forest, self.fit, each, self._rows), self._floor)
            for each in (front, genomes)
        )
        genomes[errors > before] = front[errors > before]
        return Scored(genomes, np.minimum(errors, before))

    def runners_up(self) -> Scored:
        """Simple formulas that the front may lack, as those that beat them may only be lucky."""
        genomes, errors, linear = (self.settled[n] for n in ("population", "errors", "linear"))
        if self._rows > self._sampled or not len(errors):  # many rows leave little to luck
            return Scored(genomes[:0], errors[:0])
        small = np.flatnonzero(self.sizes(genomes) <= _SMALL)[:_RUNNERS_UP]
        errors = np.append(errors[small], losses(self.forest, self.fit, linear, self._rows))
        genomes = np.concatenate([genomes[small], linear])
        is_open = errors > self._floor  # of exact formulas, the front has the smallest
        return Scored(genomes[is_open], errors[is_open])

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
            and self.sizes(self.population).max() <= self._breeding.grammar.max_size
            and np.isfinite(losses(self.forest, self.fit, self.front, self._rows)).all()
        ):
            raise ValueError("its formulas do not fit its rows or its settings")

    def _new_breeding(self, max_size: int) -> Breeding:
        forest, settings = self.forest, self.settings
        forest.reserve(settings.population * min(max_size, _BRED_SIZE))
        grammar = edits.expression_grammar(forest, function_symbols(settings.functions), max_size)
        spread = self.fit.inputs[:, : self._sampled].std(axis=1)
        factors = 1 / np.where(spread > 1e-100, spread, 1)
        style = edits.Style(_EDITS, _ANOTHER_EDIT, _WEIGHTED, factors)
        return Breeding(forest, self.fit, self._sampled, self._floor, grammar, style, settings)

    def _children(self) -> tuple[Ints, float]:
        """This generation's new formulas, and the chance that one of them is tuned."""
        if self.generation:
            unexplained = 0 if self._is_exact else -self.score / (self.dataset.variance or 1)
            children, are_bred = self._turns.children(
                self.generation, self.population, self.front, unexplained, self.rng
            )
        else:
            linear = self._keeping_fixed(self._turns.linear())
            self.linear = linear[self.sizes(linear) <= self.max_size]
            random = self._turns.first_children(self.population, self.rng)
            children, are_bred = np.concatenate([self.linear, random]), True
        tuning = self.settings.tuning
        return self._keeping_fixed(children), tuning if are_bred else float(tuning > 0)

    def _keeping_fixed(self, genomes: Ints) -> Ints:
        start = self.start_formula
        return genomes[start.fits(self.forest, genomes)] if start else genomes

    @property
    def _is_exact(self) -> bool:
        return -self.score <= self._floor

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


def _size_limits(settings: RegressionSettings, inputs: int, first: int) -> tuple[int, int]:
    """The most nodes in any formula, and in one that breeds, given those of the first."""
    if settings.max_size:
        most = max(settings.max_size, first)
        return most, min(most, MOST_BRED)
    bred = max(_BRED_SIZE, first + _ROOM_TO_GROW)
    most = max(bred, min(_BRED_SIZE + _SIZE_AN_INPUT * inputs, MOST_NODES))
    return most, bred if bred <= MOST_BRED else _BRED_SIZE
