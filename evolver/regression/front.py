"""A search's best genomes as finished formulas: weights written in, and numbers made short."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from evolver.arrays import Floats, Ints
from evolver.errors import EvolverError
from evolver.expressions.formulas import formula
from evolver.expressions.fronts import front_numbers
from evolver.expressions.functions import CONSTANT
from evolver.expressions.interpreter import BLOCK, interpret, new_stack, outputs
from evolver.expressions.language import Expressions
from evolver.expressions.simplify import simplified
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import Store, size_of, symbol_of
from evolver.genomes.program import Tree, number_leaf
from evolver.jit import kernel, part
from evolver.regression.fitting import weighted_terms
from evolver.regression.search import EXACT, RegressionSearch

# Shortening numbers may move the predictions, in mean square, by this share of the error and
# this share of the target's variance.
_SLACK, _LEAST_SLACK = 1e-4, 3e-14
_MOST_DIGITS = 15
# What a node costs in the information criterion, counted in fitted parameters.
_NODE_COST = 0.3


@dataclass(frozen=True)
class Formula:
    """`str()` gives the infix text."""

    tree: Tree = field(repr=False)
    language: Expressions = field(repr=False)
    rmse: float
    """The root mean squared error on the rows that it was fitted to."""

    @property
    def size(self) -> int:
        return self.tree.size

    def __str__(self) -> str:
        return formula(self.tree)

    def __repr__(self) -> str:
        return f"<Formula {self}>"

    def predict(self, rows: Floats) -> Floats:
        """Its value on each row of a matrix that has a column for each input."""
        return _values(self.tree, self.language, np.asarray(rows, np.float64).T)


def finished_front(search: RegressionSearch, language: Expressions) -> list[Formula]:
    """The formulas that no other beats in both error and size, smallest first."""
    search.polish()
    inputs, target = search.fit.inputs, search.fit.target
    formulas = []
    for genome, loss in zip(search.front, search.front_losses, strict=True):
        tree = _written_out(search, genome)
        error = 0.0 if loss <= EXACT * target.var() else loss
        slack = _SLACK * error + _LEAST_SLACK * target.var()
        for candidate in (_shortened(tree, language, inputs, slack), tree):
            miss = rmse(_values(candidate, language, inputs), target)
            if miss**2 <= 1.01 * loss + slack:  # else a row that shortening did not look at suffers
                break
        formulas.append(Formula(candidate, language, miss))
    errors = np.maximum([each.rmse**2 for each in formulas], EXACT * target.var())
    best = front_numbers(errors, np.array([each.size for each in formulas])) == 0
    kept = [formulas[index] for index in np.flatnonzero(best & np.isfinite(errors))]
    return sorted(kept, key=lambda each: each.size)


def preferred(front: list[Formula], rows: int) -> Formula:
    """The formula with the lowest Bayesian information criterion."""
    floor = EXACT * front[0].rmse ** 2 + 1e-300

    def criterion(each: Formula) -> float:
        fit = rows * np.log(max(each.rmse**2, floor))
        return float(fit + _NODE_COST * each.size * np.log(rows))

    return min(front, key=criterion)


def rmse(predictions: Floats, target: Floats) -> float:
    """Infinite if any prediction is not finite."""
    with np.errstate(all="ignore"):
        error = float(np.sqrt(np.mean((predictions - target) ** 2)))
    return error if error < np.inf else np.inf


def _values(tree: Tree, language: Expressions, inputs: Floats) -> Floats:
    if inputs.ndim != 2 or len(inputs) != len(language.inputs):
        raise EvolverError(f"the formula needs a matrix of {len(language.inputs)} column(s)")
    forest = Forest(language, "tree")
    values: Floats = outputs(forest, np.array([forest.plant_tree(tree)]), inputs)[0]
    return values


def _written_out(search: RegressionSearch, genome: Ints) -> Tree:
    roots, weights, intercept = weighted_terms(search.forest, search.fit, genome)
    terms = [
        Tree("*", (number_leaf(weight), search.forest.tree(root)))
        for root, weight in zip(roots, weights, strict=True)
        if weight
    ]
    return simplified(reduce(lambda *two: Tree("+", two), [*terms, number_leaf(intercept)]))


def _shortened(tree: Tree, language: Expressions, inputs: Floats, slack: float) -> Tree:
    forest = Forest(language, "tree")
    root = forest.plant_tree(tree)
    _shorten(forest.store, root, inputs, new_stack(2), slack)
    return simplified(forest.tree(root), _MOST_DIGITS)


@part
def _rounded(value: float, digits: int) -> float:
    if not 1e-250 < abs(value) < 1e250:
        return value
    shift = digits - 1 - np.floor(np.log10(abs(value)))
    unit = 10.0 ** abs(shift)
    return float(np.rint(value * unit) / unit if shift > 0 else np.rint(value / unit) * unit)


@kernel
def _shorten(store: Store, root: int, inputs: Floats, stack: Floats, slack: float) -> None:
    """Give each constant the fewest digits that keep the values on the first rows in `slack`."""
    count, used = min(BLOCK, inputs.shape[1]), 0.0
    interpret(store, root, inputs, 0, count, stack, 0)
    size = size_of(store.nodes[root])
    for node in range(root, root + size):
        value = store.values[node]
        for digits in range(_MOST_DIGITS + 1 if symbol_of(store.nodes[node]) == CONSTANT else 0):
            store.values[node] = _rounded(value, digits) if digits else 0.0
            interpret(store, root, inputs, 0, count, stack, 1)
            moved = 0.0
            for row in range(count):
                moved += (stack[1, row] - stack[0, row]) ** 2 / count
            if moved <= used + (slack - used) / 3:  # the later constants get their share
                used = moved
                break
            store.values[node] = value
