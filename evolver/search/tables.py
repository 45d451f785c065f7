"""Conditional probability tables (the paper's section 3.3).

There is a table for each tree position. Its columns are symbols; row 0 is the root, and each
(parent symbol, edge) has a row of its own.
"""

from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import below, uniform
from evolver.genomes.creation import NEXT_EDGE, Grammar, extend
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, arity_of, can_build, next_row, size_of, symbol_of
from gym_gridagents.jit import inlined, kernel

ROOT_ROW = 0


def first_rows(grammar: Grammar) -> Ints:
    """The row of each symbol's edge 0."""
    return 1 + np.cumsum(grammar.arities) - grammar.arities


def empty_tables(grammar: Grammar, trees: int) -> Floats:
    return np.zeros((trees, 1 + grammar.arities.sum(), len(grammar.arities)))


def update_tables(
    frequencies: Floats, forest: Forest[Any], grammar: Grammar, elite: Ints, alpha: float
) -> None:
    """Equation 1: F ← (1 − α)·F + α·counts."""
    frequencies *= 1 - alpha
    _count(frequencies, forest.store.nodes, elite, first_rows(grammar), float(alpha))


def sample_genomes(
    frequencies: Floats, forest: Forest[Any], grammar: Grammar, rng: Ints, count: int
) -> Ints:
    """New genomes drawn top-down from the tables, of shape (count, trees, 1)."""
    genomes = np.zeros((count, len(frequencies), 1), np.int64)
    symbols = np.concatenate([grammar.terminals, grammar.functions])
    room = len(frequencies) * grammar.max_size
    forest.build(_sample, genomes, room, grammar, frequencies, first_rows(grammar), symbols, rng)
    return genomes


@kernel
def _count(frequencies: Floats, nodes: Ints, elite: Ints, rows: Ints, weight: float) -> None:
    for genome in elite:
        for gene in range(len(genome)):
            root, table = genome[gene, ROOT], frequencies[gene]
            table[ROOT_ROW, symbol_of(nodes[root])] += weight
            for parent in range(root, root + size_of(nodes[root])):
                child = parent + 1
                for edge in range(arity_of(nodes[parent])):
                    table[rows[symbol_of(nodes[parent])] + edge, symbol_of(nodes[child])] += weight
                    child += size_of(nodes[child])


@inlined
def _draw(weights: Floats, symbols: Ints, rng: Ints) -> int:
    """One of `symbols` by weight, or uniformly where they have none."""
    total = 0.0
    for symbol in symbols:
        total += weights[symbol]
    mark, passed = uniform(rng) * total, 0.0
    for symbol in symbols:
        passed += weights[symbol]
        if mark < passed:
            return int(symbol)
    return int(symbols[below(rng, len(symbols))])


@kernel
def _sample(
    store: Store,
    genomes: Ints,
    grammar: Grammar,
    frequencies: Floats,
    rows: Ints,
    symbols: Ints,
    rng: Ints,
) -> None:
    while can_build(store):
        row = next_row(store, 1)
        for gene in range(len(frequencies)):
            genomes[row, gene, ROOT] = store.top[0]
            depth, size, weights = 0, 1, frequencies[gene, ROOT_ROW]
            while True:
                symbol = _draw(weights, symbols, rng) if depth < grammar.max_depth else -1
                if symbol < 0 or size + grammar.arities[symbol] > grammar.max_size:
                    symbol = _draw(weights, grammar.terminals, rng)
                size += grammar.arities[symbol]
                depth = extend(store, depth, symbol, grammar.arities[symbol])
                if depth == 0:
                    break
                parent = symbol_of(store.nodes[store.path[depth - 1]])
                weights = frequencies[gene, rows[parent] + store.path[NEXT_EDGE + depth - 1]]
