"""Crossover, mutation and inversion (the paper's section 3.2).

Each operator returns new roots and leaves its parents as they were. A child that would pass a
cap is replaced by its parent.
"""

from typing import Any, NamedTuple

from evolver.core.arrays import Ints
from evolver.core.rng import below, uniform
from evolver.genomes.creation import Grammar, draw_value, grow
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import (
    ROOT,
    Store,
    arity_of,
    can_build,
    child_of,
    descend,
    graft,
    height_of,
    next_row,
    prefetch_trees,
    push,
    push_copy,
    sealed,
    size_of,
    symbol_of,
)
from gym_gridagents.jit import inlined, kernel

UNBIASED = -1.0


class Rates(NamedTuple):
    crossover: float
    node_mutation: float
    subtree_mutation: float
    inversion: float
    exclusive: bool = False
    """Whether a child gets at most one operator, instead of each by an independent draw."""
    inner_bias: float = UNBIASED
    """The chance that a point is an inner node."""
    depth_dependent: bool = False
    aligned: bool = False
    """Whether crossover takes the trees of the same number in both parents."""


@inlined
def point_of_kind(nodes: Ints, root: int, inner: bool, rng: Ints) -> int:
    """A uniform inner node or leaf. A lone leaf is its own only point."""
    size = size_of(nodes[root])
    while True:
        point = root + below(rng, size)
        if size == 1 or (arity_of(nodes[point]) > 0) == inner:
            return point


@inlined
def any_point(nodes: Ints, root: int, inner_bias: float, rng: Ints) -> int:
    if inner_bias == UNBIASED:
        return root + below(rng, size_of(nodes[root]))
    return point_of_kind(nodes, root, uniform(rng) < inner_bias, rng)


@inlined
def depth_dependent_point(store: Store, root: int, rng: Ints) -> int:
    """A uniform depth, then a uniform node at that depth (section 3.4)."""
    nodes, ends = store.nodes, store.path
    wanted = below(rng, height_of(nodes[root]) + 1)
    # The first sweep counts the nodes at that depth; the second stops at the chosen one.
    chosen = -1
    while True:
        node, depth, seen = root, 0, 0
        while depth or node == root:
            if depth == wanted:
                if seen == chosen:
                    return node
                seen += 1
            if depth < wanted <= depth + height_of(nodes[node]):
                ends[depth] = node + size_of(nodes[node])
                depth += 1
                node += 1
            else:
                node += size_of(nodes[node])
                while depth and node == ends[depth - 1]:
                    depth -= 1
        chosen = below(rng, seen)


@inlined
def crossover(
    store: Store, grammar: Grammar, rates: Rates, rng: Ints, mother: int, father: int
) -> tuple[int, int]:
    """Exchange two subtrees (section 3.2.1)."""
    nodes = store.nodes
    if size_of(nodes[mother]) == 1 or size_of(nodes[father]) == 1:
        return mother, father
    if rates.depth_dependent:
        hers = depth_dependent_point(store, mother, rng)
        his = depth_dependent_point(store, father, rng)
    else:
        hers = any_point(nodes, mother, rates.inner_bias, rng)
        his = any_point(nodes, father, rates.inner_bias, rng)
    return (
        graft(store, mother, hers, his, grammar.max_depth, grammar.max_size),
        graft(store, father, his, hers, grammar.max_depth, grammar.max_size),
    )


@inlined
def mutate_subtree(store: Store, grammar: Grammar, rng: Ints, root: int, point: int) -> int:
    """Replace the subtree at a point with a random one (section 3.2.2)."""
    depth = descend(store, root, point)
    first = grammar.branching if depth else 1.0
    scion = grow(
        store, grammar, rng, grammar.max_depth - depth, grammar.max_size, first, grammar.branching
    )
    return graft(store, root, point, scion, grammar.max_depth, grammar.max_size)


@inlined
def mutate_node(store: Store, grammar: Grammar, rng: Ints, root: int, point: int) -> int:
    """Give a node another symbol of its kind, dropping or growing children (section 3.2.2)."""
    nodes = store.nodes
    old_arity = arity_of(nodes[point])
    kind = grammar.functions if old_arity else grammar.terminals
    symbol = symbol_of(nodes[point])
    while len(kind) > 1 and symbol == symbol_of(nodes[point]):
        symbol = kind[below(rng, len(kind))]
    arity = grammar.arities[symbol]
    room_below = grammar.max_depth - descend(store, root, point) - 1
    draw_value(store, rng)
    scion = push(store, symbol, arity)
    push_copy(store, point + 1, child_of(nodes, point, min(arity, old_arity)))
    for _ in range(old_arity, arity):
        if store.top[0] - scion > grammar.max_size:
            store.top[0] = scion
            return root
        grow(
            store, grammar, rng, room_below, grammar.max_size, grammar.branching, grammar.branching
        )
    nodes[scion] = sealed(nodes, scion)
    return graft(store, root, point, scion, grammar.max_depth, grammar.max_size)


@inlined
def invert(store: Store, grammar: Grammar, rng: Ints, root: int, point: int) -> int:
    """Swap two children of one node (section 3.2.3)."""
    nodes = store.nodes
    arity = arity_of(nodes[point])
    if arity < 2:
        return root
    one = below(rng, arity)
    other = (one + 1 + below(rng, arity - 1)) % arity
    left, right = child_of(nodes, point, min(one, other)), child_of(nodes, point, max(one, other))
    left_end, right_end = left + size_of(nodes[left]), right + size_of(nodes[right])
    copy: int = store.top[0]
    push_copy(store, root, left)
    push_copy(store, right, right_end)
    push_copy(store, left_end, right)
    push_copy(store, left, left_end)
    push_copy(store, right_end, root + size_of(nodes[root]))
    return copy


def vary(forest: Forest[Any], grammar: Grammar, rates: Rates, rng: Ints, genomes: Ints) -> None:
    """Turn an even number of parents into their children, mating neighbours."""
    most_added_by_a_pair = 16 * (grammar.max_size + 1)
    forest.build(_vary, genomes, most_added_by_a_pair, grammar, rates, rng)


@kernel
def _vary(store: Store, genomes: Ints, grammar: Grammar, rates: Rates, rng: Ints) -> None:
    roots, genes = genomes[:, :, ROOT], genomes.shape[1]
    mutation_rates = (rates.node_mutation, rates.subtree_mutation, rates.inversion)
    while can_build(store):
        row = next_row(store, 2)
        for coming in range(row + 2, row + 4):
            prefetch_trees(store.nodes, genomes, coming)
        crossed = uniform(rng) < rates.crossover
        if crossed:
            hers, his = below(rng, genes), below(rng, genes)
            his = hers if rates.aligned else his
            roots[row, hers], roots[row + 1, his] = crossover(
                store, grammar, rates, rng, roots[row, hers], roots[row + 1, his]
            )
        for child in range(row, row + 2):
            # Exclusive operators share the part of one draw that crossover leaves.
            draw = -1.0 if crossed else uniform(rng) * (1 - rates.crossover)
            for operator, rate in enumerate(mutation_rates):
                if not rates.exclusive:
                    draw = uniform(rng)
                if 0 <= draw < rate:
                    gene = below(rng, genes)
                    root = roots[child, gene]
                    bias = 1.0 if operator == 2 else rates.inner_bias
                    point = any_point(store.nodes, root, bias, rng)
                    if operator == 0:
                        roots[child, gene] = mutate_node(store, grammar, rng, root, point)
                    elif operator == 1:
                        roots[child, gene] = mutate_subtree(store, grammar, rng, root, point)
                    else:
                        roots[child, gene] = invert(store, grammar, rng, root, point)
                draw -= rate
