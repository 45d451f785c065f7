"""Fitting a tree to rows: least squares for the weights of its terms, Gauss-Newton for the rest.

A tree's terms are the subtrees that its topmost `+` and `-` nodes join. Each term gets the best
weight and the sum the best intercept, so evolution has only to find the shapes.
"""

from typing import NamedTuple

import numpy as np

from evolver.arrays import Floats, Ints
from evolver.expressions.functions import ADD, CONSTANT, SUBTRACT
from evolver.expressions.interpreter import BLOCK, interpret, new_stack
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, push_copy, size_of, symbol_of
from evolver.jit import kernel, part, summing_part

_MOST_TERMS, _MOST_TUNED = 24, 12
_COLUMNS = _MOST_TERMS + _MOST_TUNED + 1
# A column is left out when the earlier ones explain all but this share of it.
_REDUNDANT = 1e-10
_ROUNDING = 1e-15
_STEP, _LEAST_GAIN = 1e-7, 0.02


class Fit(NamedTuple):
    """The rows, and room to fit one tree to them. The target is the last column of a system."""

    inputs: Floats
    target: Floats
    stack: Floats
    terms: Ints
    tuned: Ints
    """The constants being tuned: their nodes, and the terms that they are in."""
    before: Floats
    """Their values before a step, their moves, and the weights of their terms."""
    products: Floats
    shifts: Floats
    sums: Floats
    squares: Floats
    weights: Floats
    """A weight for each column, and then the intercept."""

    @classmethod
    def of(cls, inputs: Floats, target: Floats) -> "Fit":
        return cls(
            np.ascontiguousarray(inputs),
            np.ascontiguousarray(target),
            new_stack(_COLUMNS),
            np.zeros(_MOST_TERMS, np.int64),
            np.zeros((2, _MOST_TUNED), np.int64),
            np.zeros((3, _MOST_TUNED)),
            np.zeros((_COLUMNS, _COLUMNS)),
            *np.zeros((4, _COLUMNS)),
        )


def losses(forest: Forest, fit: Fit, genomes: Ints, rows: int) -> Floats:
    """Each genome's mean squared error on the first `rows` rows; infinite if it fails on one."""
    errors = np.empty(len(genomes))
    _fill_losses(forest.store, fit, genomes, rows, errors)
    return errors


def formula_sizes(forest: Forest, fit: Fit, genomes: Ints) -> Ints:
    """The nodes of each genome once its weights and its intercept are written in."""
    sizes = np.empty(len(genomes), np.int64)
    _fill_sizes(forest.store, fit, genomes, sizes)
    return sizes


def tune(forest: Forest, fit: Fit, genomes: Ints, rows: int, steps: Ints) -> None:
    """Replace each genome by a copy whose constants have had up to its number of `steps`."""
    forest.build(_tune_genomes, genomes, int(forest.sizes(genomes).max()), fit, rows, steps)


def weighted_terms(forest: Forest, fit: Fit, genome: Ints) -> tuple[Ints, Floats, float]:
    """The roots of a genome's terms, their weights on all the rows, and the intercept."""
    count = _fill_losses(forest.store, fit, genome[None], len(fit.target), np.empty(1))
    return fit.terms[:count].copy(), fit.weights[:count].copy(), float(fit.weights[count])


@part
def _find_terms(nodes: Ints, root: int, terms: Ints) -> int:
    """List the terms that are not plain numbers, and return how many there are."""
    index, count, splits = root, 0, 0
    while index < root + size_of(nodes[root]):
        symbol = symbol_of(nodes[index])
        if symbol in (ADD, SUBTRACT) and splits < _MOST_TERMS - 1:
            index, splits = index + 1, splits + 1
        else:
            terms[count] = index
            count += symbol != CONSTANT
            index += size_of(nodes[index])
    return count


@summing_part
def _dot(left: Floats, right: Floats, count: int) -> float:
    total = 0.0
    for row in range(count):
        total += left[row] * right[row]
    return total


@summing_part
def _total(values: Floats, count: int) -> float:
    total = 0.0
    for row in range(count):
        total += values[row]
    return total


@part
def _gather(store: Store, fit: Fit, terms: int, tuned: int, rows: int) -> None:
    """Sum the products of the columns: the terms, their slopes in the constants, the target."""
    stack, last = fit.stack, terms + tuned
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        for term in range(terms):
            interpret(store, fit.terms[term], fit.inputs, first, count, stack, term)
        for slope in range(tuned):
            node, term = fit.tuned[0, slope], fit.tuned[1, slope]
            value = store.values[node]
            store.values[node] = value + _STEP * value
            interpret(store, fit.terms[term], fit.inputs, first, count, stack, terms + slope)
            store.values[node] = value
            moved, still = stack[terms + slope], stack[term]
            for row in range(count):
                moved[row] -= still[row]
        target, copy = fit.target[first:], stack[last]
        for row in range(count):
            copy[row] = target[row]
        for column in range(last + 1):
            values = stack[column]
            if first == 0:  # measuring from the first row keeps a large mean from costing digits
                fit.shifts[column], fit.sums[column] = values[0], 0.0
                for other in range(column + 1):
                    fit.products[column, other] = 0.0
            shift = fit.shifts[column]
            for row in range(count):
                values[row] -= shift
            fit.sums[column] += _total(values, count)
            for other in range(column + 1):
                fit.products[column, other] += _dot(values, stack[other], count)


@part
def _solve(fit: Fit, last: int, rows: int) -> float:
    """Find the weights by Cholesky's method, and return the mean squared error."""
    lower, weights, left_over = fit.products, fit.weights, 0.0
    for column in range(last + 1):
        fit.squares[column] = lower[column, column]
        if not fit.squares[column] < 1e300:
            return np.inf
        for other in range(column + 1):
            left_over = lower[column, other] - fit.sums[column] * fit.sums[other] / rows
            for earlier in range(other):
                left_over -= lower[column, earlier] * lower[other, earlier]
            if other < column:
                lower[column, other] = left_over / lower[other, other]
        # An infinite pivot gives a column the weight 0.
        noise = _REDUNDANT * fit.squares[column] + rows * (1e-13 * fit.shifts[column]) ** 2
        lower[column, column] = np.sqrt(left_over) if left_over > noise else np.inf
    intercept, cancelled = fit.shifts[last] + fit.sums[last] / rows, 0.0
    for column in range(last - 1, -1, -1):
        weight = lower[last, column]
        for later in range(column + 1, last):
            weight -= lower[later, column] * weights[later]
        weights[column] = weight / lower[column, column]
        intercept -= weights[column] * (fit.shifts[column] + fit.sums[column] / rows)
        cancelled += abs(weights[column]) * np.sqrt(fit.squares[column])
    weights[last] = intercept
    # Huge weights that cancel leave rounding errors, which must not pass for a good fit.
    error = (max(left_over, 0.0) + _ROUNDING * cancelled**2) / rows
    return error if error < np.inf else np.inf


@part
def _loss(store: Store, fit: Fit, terms: int, tuned: int, rows: int) -> float:
    _gather(store, fit, terms, tuned, rows)
    return _solve(fit, terms + tuned, rows)


@part
def _find_constants(store: Store, fit: Fit, terms: int) -> int:
    count = 0
    for term in range(terms):
        root = fit.terms[term]
        for node in range(root, root + size_of(store.nodes[root])):
            if symbol_of(store.nodes[node]) == CONSTANT and count < _MOST_TUNED:
                fit.tuned[0, count], fit.tuned[1, count] = node, term
                count += 1
    return count


@part
def _tune(store: Store, fit: Fit, root: int, rows: int, steps: int) -> None:
    """Move a tree's constants in place, for as long as each step pays."""
    terms = _find_terms(store.nodes, root, fit.terms)
    tuned = _find_constants(store, fit, terms)
    starts, moves, weights = fit.before[0], fit.before[1], fit.before[2]
    error = _loss(store, fit, terms, 0, rows) if tuned else np.inf
    for _ in range(steps if error < np.inf else 0):
        for slope in range(tuned):
            weights[slope] = fit.weights[fit.tuned[1, slope]]
        if not _loss(store, fit, terms, tuned, rows) < error * (1 - _LEAST_GAIN / steps):
            return
        for slope in range(tuned):
            starts[slope] = store.values[fit.tuned[0, slope]]
            move = _STEP * starts[slope] * fit.weights[terms + slope] / weights[slope]
            moves[slope] = move if np.isfinite(move) else 0.0
        for share in (1.0, 0.3, 0.06, 0.0):
            for slope in range(tuned):
                store.values[fit.tuned[0, slope]] = starts[slope] + share * moves[slope]
            if share == 0:
                return
            tried = _loss(store, fit, terms, 0, rows)
            if tried < error:
                error = tried
                break


@kernel
def _tune_genomes(
    store: Store, genomes: Ints, row: int, last_top: int, fit: Fit, rows: int, steps: Ints
) -> int:
    while row < len(genomes) and store.top[0] <= last_top:
        if steps[row]:
            root, copy = genomes[row, 0, ROOT], store.top[0]
            push_copy(store, root, root + size_of(store.nodes[root]))
            _tune(store, fit, copy, rows, steps[row])
            genomes[row, 0, ROOT] = copy
        row += 1
    return row


@kernel
def _fill_losses(store: Store, fit: Fit, genomes: Ints, rows: int, errors: Floats) -> int:
    """Returns the number of terms in the last genome."""
    terms = 0
    for row in range(len(genomes)):
        terms = _find_terms(store.nodes, genomes[row, 0, ROOT], fit.terms)
        errors[row] = _loss(store, fit, terms, 0, rows)
    return terms


@kernel
def _fill_sizes(store: Store, fit: Fit, genomes: Ints, sizes: Ints) -> None:
    for row in range(len(genomes)):
        root = genomes[row, 0, ROOT]
        sizes[row] = size_of(store.nodes[root]) + 2 * (_find_terms(store.nodes, root, fit.terms))
        sizes[row] += 2 * (symbol_of(store.nodes[root]) != CONSTANT)
