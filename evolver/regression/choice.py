"""Which formula will predict best: the simplest that no other beats by more than luck would.

A formula's error is measured on rows that its numbers were not fitted to. But its form was chosen
on those rows, from very many, and the more forms there are of its kind, the further the luckiest
gets. So the logarithm of their number is taken off its evidence, as in minimum description length.
"""

import math

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, arity_of, child_of, size_of, symbol_of
from evolver.languages.expressions.elementary import exponential, logarithm_of_magnitude
from evolver.languages.expressions.functions import (
    ABS,
    ADD,
    CONSTANT,
    DIVIDE,
    EXP,
    FIRST_INPUT,
    LOG,
    MULTIPLY,
    SQRT,
)
from evolver.languages.expressions.interpreter import BLOCK, ZERO, interpret_block, logarithms
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.dataset import Dataset
from evolver.problems.fitting import Fit, find_terms, left_out_losses
from evolver.regression.settings import EXACT
from gym_gridagents.jit import inlined, kernel

# What the parts of a formula cost, in nats. A term that is a plain input costs only its choice.
_TERM, _FURTHER_INPUT, _CONSTANT, _QUOTIENT, _FUNCTION = 2.0, 1.5, 1.0, 1.0, 4.0
# A pole among the rows or just beyond them can fit one by luck, and ruins the fresh rows near it.
_POLE = 10.0
# On a table of n rows it also costs this over n, as few rows give a poor measure of the noise.
_PLAIN_TERM = 20.0
# With more rows than this, no one row has much pull, and leaving each out is not worth the time.
_MOST_LEFT_OUT = 2048


def merits(forest: Forest[Expressions], dataset: Dataset, genomes: Ints, losses: Floats) -> Floats:
    """The evidence for each genome less its cost, in nats. `losses` are those on all the rows."""
    fit, rows, variance = dataset.fit, dataset.observations, dataset.variance or 1.0
    distinct = len(fit.target)
    left_out, fitted = left_out_losses(forest, fit, genomes, min(distinct, _MOST_LEFT_OUT))
    spare = np.maximum(rows - fitted, 1e-9)
    # Generalised cross-validation gives all rows the same pull, which steadies the estimate.
    log_errors = logarithms(np.maximum(losses / variance, EXACT) * np.square(rows / spare))
    if rows == distinct <= _MOST_LEFT_OUT:
        by_rows = logarithms(np.maximum(left_out / variance, EXACT))
        log_errors = np.where(losses > EXACT * variance, (log_errors + by_rows) / 2, log_errors)
    evidence = np.where(rows > fitted, -spare / 2 * log_errors, -1e300)
    return evidence - _costs(forest, dataset, genomes, fitted)


def _costs(forest: Forest[Expressions], dataset: Dataset, genomes: Ints, fitted: Ints) -> Floats:
    inputs, counts = len(forest.language.inputs), np.zeros((len(genomes), 6))
    _count_parts(forest.store, dataset.fit, genomes, counts)
    plain, terms, leaves, quotients, functions, poles = counts.T
    # There are few ways to pick nearly all the inputs, but that must not make it cheaper.
    subsets = [math.log(math.comb(inputs, min(int(count), inputs // 2))) for count in plain]
    costs: Floats = (
        np.add(subsets, plain * _PLAIN_TERM / dataset.observations)
        + terms * _TERM
        + leaves * math.log(inputs)
        + (leaves - terms).clip(0) * _FURTHER_INPUT
        + (fitted - 1 - plain - terms).clip(0) * _CONSTANT
        + quotients * _QUOTIENT
        + functions * _FUNCTION
        + poles * _POLE
    )
    return costs


@inlined
def _chance_of_zero(store: Store, fit: Fit, root: int) -> float:
    """The chance that a factor of a tree reaches zero, going by the first block of rows.

    It is 1 if the factor has both signs. Or else it is the chance that so many uniform values
    would leave as wide a gap between their range and zero.
    """
    node, count, values, chance = root, min(BLOCK, len(fit.target)), fit.stack[0], 0.0
    while node < root + size_of(store.nodes[root]):
        symbol = symbol_of(store.nodes[node])
        if symbol in (MULTIPLY, DIVIDE, SQRT, ABS):
            node += 1
            continue
        interpret_block(store, node, fit.inputs, ZERO, count, fit.stack, ZERO)
        low = high = values[0]
        for row in range(count):
            low, high = min(low, values[row]), max(high, values[row])
        if low < 0 < high:
            return 1.0
        if low < high and symbol != EXP:
            share = (high - low) / max(high, -low)
            chance = max(chance, exponential((count - 1) * logarithm_of_magnitude(share)))
        node += size_of(store.nodes[node])
    return chance


@kernel
def _count_parts(store: Store, fit: Fit, genomes: Ints, counts: Floats) -> None:
    """Count the terms that are plain inputs, and the others; and in those the inputs, the
    quotients, the functions beyond arithmetic, and the poles."""
    nodes, terms = store.nodes, fit.terms
    for row in range(len(genomes)):
        for term in terms[: find_terms(nodes, genomes[row, 0, ROOT], ADD, terms, 0)]:
            is_plain = arity_of(nodes[term]) == 0
            counts[row, 0] += is_plain
            counts[row, 1] += not is_plain
            for node in range(term, term if is_plain else term + size_of(nodes[term])):
                symbol = symbol_of(nodes[node])
                counts[row, 2] += symbol >= FIRST_INPUT
                counts[row, 3] += symbol == DIVIDE
                counts[row, 4] += DIVIDE < symbol < CONSTANT
                if symbol in (DIVIDE, LOG):
                    last = child_of(nodes, node, arity_of(nodes[node]) - 1)
                    chance = _chance_of_zero(store, fit, last)
                    counts[row, 5] += chance if symbol == DIVIDE else chance / 2
