"""Fitting a tree to rows: least squares for the weights of its terms, Gauss-Newton for the rest.

A tree's terms are the subtrees that its topmost `+` and `-` nodes join. Each term gets the best
weight and the sum the best intercept, so evolution has only to find the shapes.

A tree can be fitted as a product too. Its terms are then the logarithms of the factors that its
topmost `*` and `/` nodes join, the target is a logarithm, and the weights are exponents.
"""

from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.summing import dot
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, can_build, next_row, push_copy, size_of, symbol_of
from evolver.languages.expressions.elementary import logarithm_of_magnitude
from evolver.languages.expressions.functions import ADD, CONSTANT, EXP, MULTIPLY, joins
from evolver.languages.expressions.interpreter import BLOCK, ZERO, interpret_block, new_stack
from gym_gridagents.jit import inlined, kernel

MOST_TERMS = 512
_MOST_TUNED = 12
_COLUMNS = MOST_TERMS + _MOST_TUNED + 1
# A column is left out when the earlier ones explain all but this share of it.
_REDUNDANT = 1e-10
_ROUNDING = 1e-15
# Smaller squares have lost digits to underflow, and could pass for a perfect fit.
_TINY = 1e-280
_STEP, _LEAST_GAIN = 1e-7, 0.02
_FULL_LEVERAGE = 1 - 1e-6


class Fit(NamedTuple):
    """The rows, and room to fit one tree to them.

    A system's columns are the shared ones, the tree's terms, their slopes in the constants that
    are being tuned, and the target.
    """

    inputs: Floats
    target: Floats
    scales: Floats
    """The square root of each row's weight."""
    masses: Floats
    """The weight of the rows up to each."""
    join: int
    """`ADD` for a sum, and `MULTIPLY` for a product."""
    shared: int
    """The number of columns that every tree gets besides its own terms."""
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
    def of(cls, inputs: Floats, target: Floats, row_weights: Floats | None = None) -> "Fit":
        """For sums. `inputs` has the shape (inputs, rows)."""
        masses = np.ones(len(target)) if row_weights is None else row_weights
        return cls(
            np.ascontiguousarray(inputs),
            np.ascontiguousarray(target),
            np.sqrt(masses),
            np.cumsum(masses),
            ADD,
            0,
            new_stack(_COLUMNS),
            np.zeros(MOST_TERMS, np.int64),
            np.zeros((2, _MOST_TUNED), np.int64),
            np.zeros((3, _MOST_TUNED)),
            np.empty((_COLUMNS, _COLUMNS)),
            *np.zeros((4, _COLUMNS)),
        )

    def as_product(self, shared: Floats) -> "Fit":
        """For products, with these columns in each. It must be used on all its rows, a `BLOCK`
        at most, as the work on those columns is done once."""
        fit = self._replace(join=MULTIPLY, shared=len(shared))
        fit.stack[: len(shared), : len(fit.target)] = shared
        _prepare_shared(fit)
        return fit


def losses(forest: Forest[Any], fit: Fit, genomes: Ints, rows: int) -> Floats:
    """Each genome's mean squared error on the first `rows` rows; infinite if it fails on one."""
    errors = np.empty(len(genomes))
    _fill_losses(forest.store, fit, genomes, rows, errors)
    return errors


def formula_sizes(forest: Forest[Any], genomes: Ints, join: int = ADD) -> Ints:
    """The nodes of each genome once its weights and its intercept are written in."""
    sizes = np.empty(len(genomes), np.int64)
    _fill_sizes(forest.store.nodes, genomes, join, np.empty(MOST_TERMS, np.int64), sizes)
    return sizes


def tune(forest: Forest[Any], fit: Fit, genomes: Ints, rows: int, steps: int) -> Floats:
    """Replace each genome by a copy whose constants have had up to `steps`. Returns `losses`."""
    errors, room = np.empty(len(genomes)), int(forest.sizes(genomes).max(initial=0))
    forest.build(_tune_genomes, genomes, room, fit, rows, steps, errors)
    return errors


def weighted_terms(forest: Forest[Any], fit: Fit, genome: Ints) -> tuple[Ints, Floats, float]:
    """The roots of a genome's terms; the weights, on all rows, of the shared columns and then of
    those terms; and the intercept."""
    end = _fill_losses(forest.store, fit, genome[None], len(fit.target), np.empty(1))
    return fit.terms[fit.shared : end].copy(), fit.weights[:end].copy(), float(fit.weights[end])


def left_out_losses(forest: Forest[Any], fit: Fit, genomes: Ints, rows: int) -> tuple[Floats, Ints]:
    """Each sum's leave-one-out error on the first `rows` rows, and its count of fitted numbers.

    Each row is predicted with the weights and constants that the other rows give (PRESS). That is
    exact for the weights, and right to first order for the constants.
    """
    errors, fitted = np.empty(len(genomes)), np.empty(len(genomes), np.int64)
    _fill_left_out(forest.store, fit, genomes, rows, errors, fitted)
    return np.where(errors < np.inf, errors, np.inf), fitted


@inlined
def find_terms(nodes: Ints, root: int, join: int, terms: Ints, count: int) -> int:
    """List the terms that are not plain numbers from `terms[count]` on, and return their end."""
    index, splits = root, count
    while index < root + size_of(nodes[root]):
        symbol = symbol_of(nodes[index])
        if joins(join, symbol) and splits < MOST_TERMS - 1:
            index, splits = index + 1, splits + 1
        else:
            terms[count] = index
            count += symbol != CONSTANT
            index += size_of(nodes[index])
    return count


@kernel
def _evaluate(store: Store, fit: Fit, term: int, first: int, count: int, column: int) -> None:
    """Put a term's values on a block of rows in a column."""
    root = fit.terms[term]
    cancels = fit.join == MULTIPLY and symbol_of(store.nodes[root]) == EXP
    interpret_block(store, root + cancels, fit.inputs, first, count, fit.stack, column)
    values = fit.stack[column]
    for row in range(count if fit.join == MULTIPLY and not cancels else 0):
        values[row] = logarithm_of_magnitude(values[row])


@inlined
def _shift_and_scale(fit: Fit, column: int, first: int, count: int, shift: float) -> None:
    values, scales = fit.stack[column], fit.scales[first:]
    for row in range(count):
        values[row] = (values[row] - shift) * scales[row]


@inlined
def _measure_from_first_row(fit: Fit, column: int, first: int, count: int) -> None:
    """That keeps a large mean from costing digits."""
    if first == 0:
        fit.shifts[column] = fit.stack[column, 0]
    _shift_and_scale(fit, column, first, count, fit.shifts[column])


@kernel
def _fill_block(
    store: Store, fit: Fit, start: int, terms: int, tuned: int, first: int, count: int
) -> None:
    """Work out the columns from `start` on, for a block of rows."""
    for term in range(start, terms):
        _evaluate(store, fit, term, first, count, term)
        _measure_from_first_row(fit, term, first, count)
    for column in range(terms, terms + tuned):
        node, term = fit.tuned[0, column - terms], fit.tuned[1, column - terms]
        value = store.values[node]
        store.values[node] = value + _STEP * value
        _evaluate(store, fit, term, first, count, column)
        store.values[node] = value
        _shift_and_scale(fit, column, first, count, fit.shifts[term])
        moved, still, fit.shifts[column] = fit.stack[column], fit.stack[term], 0.0
        for row in range(count):
            moved[row] -= still[row]
    target, copy = fit.target[first:], fit.stack[terms + tuned]
    for row in range(count):
        copy[row] = target[row]
    _measure_from_first_row(fit, terms + tuned, first, count)


@inlined
def _add_products(fit: Fit, start: int, end: int, first: int, count: int) -> None:
    """Add up each column's values, and its products with the earlier columns."""
    for column in range(start, end):
        values = fit.stack[column]
        total = dot(values, fit.scales[first:], count)
        fit.sums[column] = total + fit.sums[column] if first else total
        for other in range(column + 1):
            total = dot(values, fit.stack[other], count)
            fit.products[column, other] = total + fit.products[column, other] if first else total


@inlined
def _factorise(fit: Fit, start: int, end: int, mass: float) -> float:
    """Cholesky's method. Returns what the earlier columns leave of the last one's squares.

    The diagonal keeps the pivots' reciprocals, and 0 for a column that is left out.
    """
    lower, left_over = fit.products, 0.0
    for column in range(start, end):
        fit.squares[column], mean = lower[column, column], fit.sums[column] / mass
        if not fit.squares[column] < 1e300:
            return np.inf
        for other in range(column + 1):
            left_over = lower[column, other] - mean * fit.sums[other]
            for earlier in range(other):
                left_over -= lower[column, earlier] * lower[other, earlier]
            if other < column:
                lower[column, other] = left_over * lower[other, other]
        noise = _REDUNDANT * fit.squares[column] + mass * (1e-13 * fit.shifts[column]) ** 2
        lower[column, column] = 1 / np.sqrt(left_over) if left_over > noise + _TINY else 0.0
    return max(left_over, 0.0)


@inlined
def _solve(fit: Fit, start: int, last: int, mass: float) -> float:
    """Find the weights, and return the mean squared error."""
    lower, weights, left_over = fit.products, fit.weights, _factorise(fit, start, last + 1, mass)
    if not left_over < np.inf:
        return np.inf
    intercept, cancelled = fit.shifts[last] + fit.sums[last] / mass, 0.0
    for column in range(last - 1, -1, -1):
        weight = lower[last, column]
        for later in range(column + 1, last):
            weight -= lower[later, column] * weights[later]
        weights[column] = weight * lower[column, column]
        intercept -= weights[column] * (fit.shifts[column] + fit.sums[column] / mass)
        cancelled += abs(weights[column]) * np.sqrt(fit.squares[column])
    weights[last] = intercept
    # Huge weights that cancel leave rounding errors, which must not pass for a good fit.
    error = (left_over + _ROUNDING * cancelled**2) / mass
    return error if error < np.inf else np.inf


@kernel
def _prepare_shared(fit: Fit) -> None:
    for column in range(fit.shared):
        _measure_from_first_row(fit, column, ZERO, len(fit.target))
    _add_products(fit, ZERO, fit.shared, ZERO, len(fit.target))
    _factorise(fit, ZERO, fit.shared, fit.masses[-1])


@kernel
def _loss(store: Store, fit: Fit, terms: int, tuned: int, rows: int) -> float:
    """A call with slopes must follow one without, as it keeps that one's work where it can."""
    start = terms if tuned and rows <= BLOCK else fit.shared
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        _fill_block(store, fit, start, terms, tuned, first, count)
        _add_products(fit, start, terms + tuned + 1, first, count)
    return _solve(fit, start, terms + tuned, fit.masses[rows - 1])


@inlined
def _find_constants(store: Store, fit: Fit, terms: int) -> int:
    count = 0
    for term in range(fit.shared, terms):
        root = fit.terms[term]
        for node in range(root, root + size_of(store.nodes[root])):
            if symbol_of(store.nodes[node]) == CONSTANT and count < _MOST_TUNED:
                fit.tuned[0, count], fit.tuned[1, count] = node, term
                count += 1
    return count


@inlined
def _tune(store: Store, fit: Fit, root: int, rows: int, steps: int) -> float:
    """Move a tree's constants in place, for as long as each step pays. Returns its loss."""
    terms = find_terms(store.nodes, root, fit.join, fit.terms, fit.shared)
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
    """Returns the end of the last genome's terms."""
    terms = 0
    for row in range(len(genomes)):
        terms = find_terms(store.nodes, genomes[row, 0, ROOT], fit.join, fit.terms, fit.shared)
        errors[row] = _loss(store, fit, terms, ZERO, rows)
    return terms


@kernel
def _fill_sizes(nodes: Ints, genomes: Ints, join: int, terms: Ints, sizes: Ints) -> None:
    for row in range(len(genomes)):
        root = genomes[row, 0, ROOT]
        sizes[row] = size_of(nodes[root]) + 2 * find_terms(nodes, root, join, terms, 0)
        sizes[row] += 2 * (symbol_of(nodes[root]) != CONSTANT)


@inlined
def _orthonormalise(fit: Fit, last: int, first: int, count: int, mass: float) -> None:
    """By the factors in `products`, make a block's columns orthonormal, and its target residual."""
    scales = fit.scales[first:]
    for column in range(last + 1):
        values, mean = fit.stack[column], fit.sums[column] / mass
        for row in range(count):
            values[row] -= mean * scales[row]
        for earlier in range(column):
            share, other = fit.products[column, earlier], fit.stack[earlier]
            for row in range(count):
                values[row] -= share * other[row]
        reciprocal = fit.products[column, column]
        for row in range(count if column < last else 0):
            values[row] *= reciprocal


@inlined
def _left_out_loss(store: Store, fit: Fit, root: int, rows: int) -> tuple[float, int]:
    terms = find_terms(store.nodes, root, fit.join, fit.terms, 0)
    tuned = _find_constants(store, fit, terms)
    last, mass, total, fitted = terms + tuned, fit.masses[rows - 1], 0.0, 1
    if not _loss(store, fit, terms, ZERO, rows) + _loss(store, fit, terms, tuned, rows) < np.inf:
        return np.inf, last + 1
    for column in range(last):
        fitted += fit.products[column, column] > 0
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        _fill_block(store, fit, ZERO, terms, tuned, first, count)
        _orthonormalise(fit, last, first, count, mass)
        for row in range(count):
            leverage = fit.scales[first + row] ** 2 / mass
            for column in range(last):
                leverage += fit.stack[column, row] ** 2
            if leverage < _FULL_LEVERAGE:
                total += (fit.stack[last, row] / (1 - leverage)) ** 2
            else:  # the other rows say nothing of this one, which leaves their mean
                miss = fit.target[first + row] - fit.shifts[last] - fit.sums[last] / mass
                total += (miss * fit.scales[first + row]) ** 2
    return total / mass, fitted


@kernel
def _fill_left_out(
    store: Store, fit: Fit, genomes: Ints, rows: int, errors: Floats, fitted: Ints
) -> None:
    for row in range(len(genomes)):
        errors[row], fitted[row] = _left_out_loss(store, fit, genomes[row, 0, ROOT], rows)
