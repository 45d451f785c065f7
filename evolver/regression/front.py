"""A search's best genomes as finished formulas: weights written in, and numbers made short."""

import math
from itertools import compress
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import Store, size_of, symbol_of
from evolver.genomes.tree import Tree
from evolver.languages.expressions.elementary import logarithm_of_magnitude
from evolver.languages.expressions.formulas import number_leaf, value_of
from evolver.languages.expressions.functions import CONSTANT
from evolver.languages.expressions.interpreter import (
    BLOCK,
    ZERO,
    interpret_block,
    outputs,
)
from evolver.languages.expressions.simplify import simplified
from evolver.problems.fitting import Fit, weighted_terms
from evolver.regression.breeding import Scored
from evolver.regression.choice import merits
from evolver.regression.formula import Formula
from evolver.regression.rewriting import with_plain_signs
from evolver.regression.search import RegressionSearch
from evolver.regression.settings import EXACT
from evolver.regression.terms import sum_of
from evolver.search.pareto import front_numbers
from gym_gridagents.jit import inlined, kernel

# Shortening numbers may move the predictions, in mean square, by this share of the error and
# this share of the target's variance.
_SLACK, _LEAST_SLACK = 1e-4, 3e-14
_MOST_DIGITS = 15
_LOG_10 = 2.302585092994046
_POWERS_OF_TEN = np.array([float(10**power) for power in range(270)])


def finished_front(search: RegressionSearch) -> tuple[list[Formula], Formula]:
    """The formulas that no other beats in both error and size, smallest first; and the chosen one.

    That is among them even if another beats it on the training rows.
    """
    front = search.polished_front()
    finished = [_finished(search, *each) for each in zip(*front, strict=True)]
    chosen = _chosen(search, front, finished)
    formulas = [each for each in finished if each and each.size != chosen.size] + [chosen]
    errors = np.maximum([each.rmse**2 for each in formulas], EXACT * search.dataset.variance)
    is_kept = front_numbers(errors, np.array([each.size for each in formulas])) == 0
    is_kept[-1] = True
    return sorted(compress(formulas, is_kept), key=lambda each: each.size), chosen


def _chosen(search: RegressionSearch, front: Scored, finished: list[Formula | None]) -> Formula:
    """The formula with the most merit, of those that fit no worse than any start."""
    start, dataset = search.start_formula, search.dataset
    genomes, losses = front.joined(search.runners_up())
    worst = max(start.loss(dataset), EXACT * dataset.variance) if start else np.inf
    for index in np.argsort(-merits(search.forest, dataset, genomes, losses), kind="stable"):
        if losses[index] <= worst * (1 + _SLACK):
            is_finished = index < len(finished)
            found = (
                finished[index] if is_finished else _finished(search, genomes[index], losses[index])
            )
            if found and found.rmse**2 <= worst:
                return found
            if start and found:  # it is no better, so the user's own numbers stay
                break
    assert start
    return Formula(start.tree, start.language, math.sqrt(start.loss(dataset)))


def _finished(search: RegressionSearch, genome: Ints, loss: float) -> Formula | None:
    """None if it fails on a row, or loses a fixed part or grows too large as those are put in."""
    forest, fit, variance = search.forest, search.fit, search.dataset.variance

    def error(root: int) -> float:
        predictions = outputs(forest, np.array([root]), fit.inputs)[0]
        return search.dataset.mean_square(predictions - fit.target)

    whole = _written_out(search, genome)
    slack = _SLACK * loss * (loss > EXACT * variance) + _LEAST_SLACK * variance
    tree, root = _shortened(forest, whole, fit, slack)
    if not (miss := error(root)) <= 1.01 * loss + slack:  # on a row that shortening did not see
        tree, miss = whole, error(forest.plant(whole))
    if not miss < np.inf:
        return None
    if not (start := search.start_formula):
        return Formula(tree, forest.language, math.sqrt(miss))
    formula = Formula(start.completed(tree), start.language, math.sqrt(miss))
    fits = formula.size <= (search.settings.max_size or formula.size)
    return formula if fits and start.is_kept_in(tree) else None


def _written_out(search: RegressionSearch, genome: Ints) -> Tree:
    roots, weights, intercept = weighted_terms(search.forest, search.fit, genome)
    terms = [
        with_plain_signs(weight, search.forest.tree(root))
        for root, weight in zip(roots.tolist(), weights.tolist(), strict=True)
        if weight
    ]
    return simplified(sum_of([*terms, number_leaf(intercept)]))


def _shortened(forest: Forest[Any], tree: Tree, fit: Fit, slack: float) -> tuple[Tree, int]:
    """A tidy tree with shorter numbers, and its root in the forest."""
    root = forest.plant(tree)
    _shorten(forest.store, root, fit.inputs, fit.stack, slack)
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
    shift = digits - 1 - int(np.floor(logarithm_of_magnitude(value) / _LOG_10))
    unit = _POWERS_OF_TEN[abs(shift)]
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
