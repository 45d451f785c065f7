"""Fitting a tree to rows: least squares for the weights of its terms, Gauss-Newton for the rest.

A tree's terms are the subtrees that its topmost `+` and `-` nodes join. Each term gets the best
weight and the sum the best intercept, so evolution has only to find the shapes.
"""

from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, can_build, next_row, push_copy, size_of, symbol_of
from evolver.languages.expressions.functions import ADD, CONSTANT, SUBTRACT
from evolver.languages.expressions.interpreter import BLOCK, ZERO, interpret_block, new_stack
from gym_gridagents.jit import inlined, kernel, summing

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


def losses(forest: Forest[Any], fit: Fit, genomes: Ints, rows: int) -> Floats:
    """Each genome's mean squared error on the first `rows` rows; infinite if it fails on one."""
    errors = np.empty(len(genomes))
    _fill_losses(forest.store, fit, genomes, rows, errors)
    return errors


def formula_sizes(forest: Forest[Any], genomes: Ints) -> Ints:
    """The nodes of each genome once its weights and its intercept are written in."""
    sizes = np.empty(len(genomes), np.int64)
    _fill_sizes(forest.store.nodes, genomes, np.empty(_MOST_TERMS, np.int64), sizes)
    return sizes


def tune(forest: Forest[Any], fit: Fit, genomes: Ints, rows: int, steps: int) -> Floats:
    """Replace each genome by a copy whose constants have had up to `steps`. Returns `losses`."""
    errors, room = np.empty(len(genomes)), int(forest.sizes(genomes).max(initial=0))
    forest.build(_tune_genomes, genomes, room, fit, rows, steps, errors)
    return errors


def weighted_terms(forest: Forest[Any], fit: Fit, genome: Ints) -> tuple[Ints, Floats, float]:
    """The places of a genome's terms in its tree, their weights on all rows, and the intercept."""
    count = _fill_losses(forest.store, fit, genome[None], len(fit.target), np.empty(1))
    places = fit.terms[:count] - genome[0, ROOT]
    return places, fit.weights[:count].copy(), float(fit.weights[count])


@inlined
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


@summing
def _add_products(
    stack: Floats, start: int, end: int, count: int, shifts: Floats, sums: Floats, products: Floats
) -> None:
    """Shift each column, and add up its values and its products with the earlier columns."""
    for column in range(start, end):
        values, shift, total, square = stack[column], shifts[column], 0.0, 0.0
        for row in range(count):
            values[row] -= shift
            total += values[row]
            square += values[row] * values[row]
        sums[column] += total
        for other in range(0, column, 2):  # two at a time, to load `values` half as often
            one, another, with_one, with_another = stack[other], stack[other + 1], 0.0, 0.0
            for row in range(count):
                with_one += values[row] * one[row]
                with_another += values[row] * another[row]
            products[column, other] += with_one
            products[column, other + 1] += with_another if other + 1 < column else 0.0
        products[column, column] += square


@inlined
def _gather(store: Store, fit: Fit, start: int, terms: int, tuned: int, rows: int) -> None:
    """Sum the products of the columns: the terms, their slopes in the constants, the target."""
    stack, last = fit.stack, terms + tuned
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        for term in range(start, terms):
            interpret_block(store, fit.terms[term], fit.inputs, first, count, stack, term)
        for slope in range(tuned):
            node, term = fit.tuned[0, slope], fit.tuned[1, slope]
            value = store.values[node]
            store.values[node] = value + _STEP * value
            interpret_block(store, fit.terms[term], fit.inputs, first, count, stack, terms + slope)
            store.values[node] = value
            moved, still = stack[terms + slope], stack[term]
            shift = fit.shifts[term] if start else 0.0
            for row in range(count):
                moved[row] = moved[row] - shift - still[row]
        target, copy = fit.target[first:], stack[last]
        for row in range(count):
            copy[row] = target[row]
        # Measuring from the first row keeps a large mean from costing digits.
        for column in range(start, last + 1 if first == 0 else 0):
            fit.shifts[column], fit.sums[column] = stack[column, 0], 0.0
            for other in range(column + 1):
                fit.products[column, other] = 0.0
        _add_products(stack, start, last + 1, count, fit.shifts, fit.sums, fit.products)


@inlined
def _solve(fit: Fit, start: int, last: int, rows: int) -> float:
    """Find the weights by Cholesky's method, and return the mean squared error.

    The diagonal keeps the pivots' reciprocals, and 0 for a column that is left out.
    """
    lower, weights, left_over = fit.products, fit.weights, 0.0
    for column in range(start, last + 1):
        fit.squares[column], mean = lower[column, column], fit.sums[column] / rows
        if not fit.squares[column] < 1e300:
            return np.inf
        for other in range(column + 1):
            left_over = lower[column, other] - mean * fit.sums[other]
            for earlier in range(other):
                left_over -= lower[column, earlier] * lower[other, earlier]
            if other < column:
                lower[column, other] = left_over * lower[other, other]
        noise = _REDUNDANT * fit.squares[column] + rows * (1e-13 * fit.shifts[column]) ** 2
        lower[column, column] = 1 / np.sqrt(left_over) if left_over > noise else 0.0
    intercept, cancelled = fit.shifts[last] + fit.sums[last] / rows, 0.0
    for column in range(last - 1, -1, -1):
        weight = lower[last, column]
        for later in range(column + 1, last):
            weight -= lower[later, column] * weights[later]
        weights[column] = weight * lower[column, column]
        intercept -= weights[column] * (fit.shifts[column] + fit.sums[column] / rows)
        cancelled += abs(weights[column]) * np.sqrt(fit.squares[column])
    weights[last] = intercept
    # Huge weights that cancel leave rounding errors, which must not pass for a good fit.
    error = (max(left_over, 0.0) + _ROUNDING * cancelled**2) / rows
    return error if error < np.inf else np.inf


@kernel
def _loss(store: Store, fit: Fit, terms: int, tuned: int, rows: int) -> float:
    """A call with slopes must follow one without, as it keeps that one's work where it can."""
    start = terms if tuned and rows <= BLOCK else 0
    _gather(store, fit, start, terms, tuned, rows)
    return _solve(fit, start, terms + tuned, rows)


@inlined
def _find_constants(store: Store, fit: Fit, terms: int) -> int:
    count = 0
    for term in range(terms):
        root = fit.terms[term]
        for node in range(root, root + size_of(store.nodes[root])):
            if symbol_of(store.nodes[node]) == CONSTANT and count < _MOST_TUNED:
                fit.tuned[0, count], fit.tuned[1, count] = node, term
                count += 1
    return count


@inlined
def _tune(store: Store, fit: Fit, root: int, rows: int, steps: int) -> float:
    """Move a tree's constants in place, for as long as each step pays. Returns its loss."""
    terms = _find_terms(store.nodes, root, fit.terms)
    tuned = _find_constants(store, fit, terms)
    starts, moves, weights = fit.before[0], fit.before[1], fit.before[2]
    error = _loss(store, fit, terms, ZERO, rows)
    for _ in range(steps if tuned and error < np.inf else 0):
        for slope in range(tuned):
            weights[slope] = fit.weights[fit.tuned[1, slope]]
        if not _loss(store, fit, terms, tuned, rows) < error * (1 - _LEAST_GAIN / steps):
            break
        for slope in range(tuned):
            starts[slope] = store.values[fit.tuned[0, slope]]
            move = _STEP * starts[slope] * fit.weights[terms + slope] / weights[slope]
            moves[slope] = move if np.isfinite(move) else 0.0
        for share in (1.0, 0.3, 0.06, 0.0):
            for slope in range(tuned):
                store.values[fit.tuned[0, slope]] = starts[slope] + share * moves[slope]
            if share == 0:
                return error
            tried = _loss(store, fit, terms, ZERO, rows)
            if tried < error:
                error = tried
                break
    return error


@kernel
def _tune_genomes(
    store: Store, genomes: Ints, fit: Fit, rows: int, steps: int, errors: Floats
) -> None:
    while can_build(store):
        row = next_row(store, 1)
        root, copy = genomes[row, 0, ROOT], store.top[0]
        push_copy(store, root, root + size_of(store.nodes[root]))
        genomes[row, 0, ROOT], errors[row] = copy, _tune(store, fit, copy, rows, steps)


@kernel
def _fill_losses(store: Store, fit: Fit, genomes: Ints, rows: int, errors: Floats) -> int:
    """Returns the number of terms in the last genome."""
    terms = 0
    for row in range(len(genomes)):
        terms = _find_terms(store.nodes, genomes[row, 0, ROOT], fit.terms)
        errors[row] = _loss(store, fit, terms, ZERO, rows)
    return terms


@kernel
def _fill_sizes(nodes: Ints, genomes: Ints, terms: Ints, sizes: Ints) -> None:
    for row in range(len(genomes)):
        root = genomes[row, 0, ROOT]
        sizes[row] = size_of(nodes[root]) + 2 * _find_terms(nodes, root, terms)
        sizes[row] += 2 * (symbol_of(nodes[root]) != CONSTANT)
