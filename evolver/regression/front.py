"""A search's best genomes as finished formulas: weights written in, and numbers made short."""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, size_of, symbol_of
from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import formula, number_leaf, value_of
from evolver.languages.expressions.functions import CONSTANT
from evolver.languages.expressions.interpreter import (
    BLOCK,
    ZERO,
    interpret_block,
    new_stack,
    outputs,
)
from evolver.languages.expressions.simplify import simplified
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.fitting import weighted_terms
from evolver.regression.search import EXACT, RegressionSearch
from evolver.search.pareto import front_numbers
from gym_gridagents.jit import inlined, kernel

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

    @cached_property
    def size(self) -> int:
        return self.tree.size

    def __str__(self) -> str:
        return formula(self.tree)

    def __repr__(self) -> str:
        return f"<Formula {self}>"

    def predict(self, rows: Floats) -> Floats:
        """Its value on each row of a matrix that has a column for each input."""
        inputs, forest = np.asarray(rows, np.float64).T, Forest(self.language)
        if inputs.ndim != 2 or len(inputs) != len(self.language.inputs):
            raise EvolverError(f"give a matrix of {len(self.language.inputs)} column(s)")
        return _values(forest, forest.plant(self.tree), inputs)


def finished_front(search: RegressionSearch) -> list[Formula]:
    """The formulas that no other beats in both error and size, smallest first."""
    forest, inputs, target = search.forest, search.fit.inputs, search.fit.target
    variance, formulas = target.var(), []
    for genome, loss in zip(*search.polished_front(), strict=True):
        whole = _written_out(search, genome)
        slack = _SLACK * loss * (loss > EXACT * variance) + _LEAST_SLACK * variance
        tree, root = _shortened(forest, whole, inputs, slack)
        miss = rmse(_values(forest, root, inputs), target)
        if not miss * miss <= 1.01 * loss + slack:  # a row that shortening did not look at suffers
            tree, miss = whole, rmse(_values(forest, forest.plant(whole), inputs), target)
        formulas.append(Formula(tree, forest.language, miss))
    errors = np.maximum([each.rmse * each.rmse for each in formulas], EXACT * variance)
    sizes = np.array([each.size for each in formulas])
    best = np.flatnonzero((front_numbers(errors, sizes) == 0) & np.isfinite(errors))
    return [formulas[index] for index in best[np.argsort(sizes[best])]]


def preferred(front: list[Formula], rows: int) -> Formula:
    """The formula with the lowest extended Bayesian information criterion."""
    floor, inputs = EXACT * front[0].rmse ** 2 + 1e-300, set(front[0].language.inputs)
    # Among many columns some fit by luck, so picking one has a price.
    input_cost = max(0.0, np.log(len(inputs) ** 2 / rows))

    def criterion(each: Formula) -> float:
        fit = rows * np.log(max(each.rmse**2, floor))
        used = inputs.intersection(node.name for node in each.tree.walk()) if input_cost else ()
        return float(fit + _NODE_COST * each.size * np.log(rows) + input_cost * len(used))

    return min(front, key=criterion)


def rmse(predictions: Floats, target: Floats) -> float:
    """Infinite if any prediction is not finite."""
    with np.errstate(all="ignore"):
        error = float(np.sqrt(np.square(predictions - target).sum() / len(target)))
    return error if error < np.inf else np.inf


def r_squared(error: float, target: Floats) -> float:
    """R² from a root mean squared error. A constant target is explained wholly or not at all."""
    variance = float(target.var()) if np.ptp(target) else 0.0
    return 1 - error * error / variance if variance else float(error <= 1e-12 * abs(target[0]))


def _values(forest: Forest[Any], root: int, inputs: Floats) -> Floats:
    values: Floats = outputs(forest, np.array([root]), inputs)[0]
    return values


def _written_out(search: RegressionSearch, genome: Ints) -> Tree:
    places, weights, intercept = weighted_terms(search.forest, search.fit, genome)
    nodes = list(search.forest.tree(genome[0, ROOT]).walk())
    terms = [
        Tree("*", (number_leaf(weight), nodes[place]))
        for place, weight in zip(places, weights, strict=True)
        if weight
    ]
    return simplified(reduce(lambda *two: Tree("+", two), [*terms, number_leaf(intercept)]))


def _shortened(forest: Forest[Any], tree: Tree, inputs: Floats, slack: float) -> tuple[Tree, int]:
    """A tidy tree with shorter numbers, and its root in the forest."""
    root = forest.plant(tree)
    _shorten(forest.store, root, inputs, new_stack(2), slack)
    tree = forest.tree(root)
    numbers = [abs(value) for node in tree.walk() if (value := value_of(node)) is not None]
    if len({0, 1, *numbers}) == 2 + len(numbers):  # no term can vanish, lose its weight or merge
        return tree, root
    tree = simplified(tree, _MOST_DIGITS)
    return tree, forest.plant(tree)


@inlined
def _rounded(value: float, digits: int) -> float:
    if not 1e-250 < abs(value) < 1e250:
        return value
    shift = digits - 1 - np.floor(np.log10(abs(value)))
    unit = 10.0 ** abs(shift)
    return float(np.rint(value * unit) / unit if shift > 0 else np.rint(value / unit) * unit)


@kernel
def _shorten(store: Store, root: int, inputs: Floats, stack: Floats, slack: float) -> None:
    """Give each constant the fewest digits that keep the values on the first rows in `slack`."""
    count = min(BLOCK, inputs.shape[1])
    used, allowed = 0.0, slack * count
    interpret_block(store, root, inputs, ZERO, count, stack, ZERO)
    size = size_of(store.nodes[root])
    for node in range(root, root + size):
        value = store.values[node]
        for digits in range(_MOST_DIGITS + 1 if symbol_of(store.nodes[node]) == CONSTANT else 0):
            store.values[node] = _rounded(value, digits) if digits else 0.0
            interpret_block(store, root, inputs, ZERO, count, stack, ZERO + 1)
            moved = 0.0
            for row in range(count):
                moved += (stack[1, row] - stack[0, row]) ** 2
            if moved <= used + (allowed - used) / 3:  # the later constants get their share
                used = moved
                break
            store.values[node] = value
