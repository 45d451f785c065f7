"""Random trees: full, grow and ramped half-and-half."""

from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import below, uniform
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import (
    MAX_HEIGHT,
    ROOT,
    Store,
    arity_of,
    can_build,
    next_row,
    push,
    sealed,
)
from evolver.genomes.vocabulary import Vocabulary
from gym_gridagents.jit import inlined, kernel

# While a tree is being built, `path[depth]` is an unfinished node and `path[NEXT_EDGE + depth]`
# the edge that it is filling.
NEXT_EDGE = MAX_HEIGHT
_MEAN_CHILDREN = 1.6


class Grammar(NamedTuple):
    """All that creation and variation know of a language: symbols, arities and caps."""

    terminals: Ints
    functions: Ints
    arities: Ints
    branching: float
    """The chance that a grown node below the root is a function."""
    max_depth: int
    max_size: int

    @classmethod
    def of(cls, language: Vocabulary, progn: bool, max_depth: int, max_size: int) -> "Grammar":
        functions = language.functions(progn)
        branching = min(0.5, _MEAN_CHILDREN / float(language.arities[functions].mean()))
        return cls(language.terminals, functions, language.arities, branching, max_depth, max_size)


@inlined
def _draw(values: Floats | None, index: int, rng: Ints) -> None:
    if values is not None:
        values[index] = 2 * uniform(rng) - 1


@inlined
def draw_value(store: Store, rng: Ints) -> None:
    """Give the next node a number between -1 and 1, should it turn out to be a constant."""
    _draw(store.values, store.top[0], rng)


@inlined
def extend(store: Store, depth: int, symbol: int, arity: int) -> int:
    """Add the next node of a tree being built. Returns the next one's depth, 0 when whole."""
    node = push(store, symbol, arity)
    if arity:
        store.path[depth] = node
        store.path[NEXT_EDGE + depth] = 0
        return depth + 1
    while depth:
        parent = store.path[depth - 1]
        store.path[NEXT_EDGE + depth - 1] += 1
        if store.path[NEXT_EDGE + depth - 1] < arity_of(store.nodes[parent]):
            break
        store.nodes[parent] = sealed(store.nodes, parent)
        depth -= 1
    return depth


@inlined
def grow(
    store: Store,
    grammar: Grammar,
    rng: Ints,
    max_depth: int,
    max_size: int,
    root_branching: float,
    branching: float,
) -> int:
    """Append a random tree and return its root. A branching of 1 makes a full tree."""
    root: int = store.top[0]
    depth, size = 0, 1
    while True:
        symbol = grammar.terminals[below(rng, len(grammar.terminals))]
        if depth < max_depth and uniform(rng) < (branching if depth else root_branching):
            function = grammar.functions[below(rng, len(grammar.functions))]
            if size + grammar.arities[function] <= max_size:
                symbol = function
        size += grammar.arities[symbol]
        draw_value(store, rng)
        depth = extend(store, depth, symbol, grammar.arities[symbol])
        if depth == 0:
            return root


def random_genomes(
    forest: Forest[Any],
    grammar: Grammar,
    rng: Ints,
    count: int,
    trees: int,
    how: str,
    depths: range,
) -> Ints:
    """New genomes, of shape (count, trees, 1).

    "full" and "grow" use the last of `depths`; "ramped" spreads both evenly over all of them.
    A full tree is no deeper than always fits the size cap, which would otherwise cut it short.
    """
    rows = np.arange(count)
    ramped = how == "ramped"
    limits = np.array(depths)[rows // 2 % len(depths) if ramped else np.full(count, -1)]
    full = rows % 2 == 0 if ramped else np.full(count, how == "full")
    limits = np.where(full, np.minimum(limits, _deepest_full(grammar)), limits)
    branchings = np.where(full, 1.0, grammar.branching)
    genomes = np.zeros((count, trees, 1), np.int64)
    forest.build(_grow_genomes, genomes, trees * grammar.max_size, grammar, rng, limits, branchings)
    return genomes


def _deepest_full(grammar: Grammar) -> int:
    widest = int(grammar.arities[grammar.functions].max())
    depth, size = 1, 1 + widest
    while (size := 1 + widest * size) <= grammar.max_size and depth < grammar.max_depth:
        depth += 1
    return depth


@kernel
def _grow_genomes(
    store: Store, genomes: Ints, grammar: Grammar, rng: Ints, depths: Ints, branchings: Floats
) -> None:
    while can_build(store):
        row = next_row(store, 1)
        for gene in range(genomes.shape[1]):
            genomes[row, gene, ROOT] = grow(
                store, grammar, rng, depths[row], grammar.max_size, 1.0, branchings[row]
            )
