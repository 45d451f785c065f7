"""Small edits, for a search that moves in short steps among small programs."""

from typing import Any

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import below, uniform
from evolver.genomes.creation import Grammar, grow
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import (
    ROOT,
    Store,
    arity_of,
    can_build,
    child_of,
    graft,
    next_row,
    push,
    push_copy,
    sealed,
    size_of,
)
from evolver.genomes.variation import invert, mutate_node, point_of_kind
from evolver.languages.decisions.words import FOREVER, PERIOD
from gym_gridagents.jit import inlined, kernel

_RELABEL, _REGROW, _BORROW, _WRAP, _HOIST, _SWAP, _SPREAD = range(7)
_WEIGHTS = (50, 3, 4, 30, 20, 10, 2)
_KINDS = np.repeat(np.arange(len(_WEIGHTS)), _WEIGHTS)
_ANOTHER_EDIT, _MOST_EDITS = 0.3, 6
_OWN_DONOR = 0.3
_TRIES = 8


def edited(
    forest: Forest[Any],
    grammar: Grammar,
    rng: Ints,
    parents: Ints,
    cap: int,
    step_limit: int,
    turns: float,
) -> Ints:
    """A child of each parent, a few edits away and of at most `cap` nodes, or else the parent.

    The genomes have shape (genomes, 2, 2): a cycle of two trees, or a lone tree in the second gene.
    A share `turns` of the edits changes a period, up to `step_limit`, or one form into the other.
    """
    children = parents.copy()
    room = 4 * _MOST_EDITS * (grammar.max_size + int(grammar.arities.max()))
    forest.build(
        _edit_genomes, children, room, grammar, rng, parents, cap, step_limit, turns, _KINDS
    )
    return children


@inlined
def _wrapped(store: Store, grammar: Grammar, rng: Ints, point: int) -> int:
    """A random function over a subtree, which fills a run of its edges; leaves fill the rest."""
    symbol = grammar.functions[below(rng, len(grammar.functions))]
    arity, size = grammar.arities[symbol], size_of(store.nodes[point])
    copies = 1 + below(rng, min(arity - 1, grammar.max_size // size))
    first, leaves_differ = below(rng, arity), below(rng, 2)
    scion, leaf = push(store, symbol, arity), -1
    for edge in range(arity):
        if (edge - first) % arity < copies:
            push_copy(store, point, point + size)
        elif leaves_differ or leaf < 0:
            leaf = grow(store, grammar, rng, 0, 1, 0.0, 0.0)
        else:
            push_copy(store, leaf, leaf + 1)
    store.nodes[scion] = sealed(store.nodes, scion)
    return scion


@inlined
def _spread(store: Store, rng: Ints, point: int) -> int:
    """A node with one child copied over another."""
    nodes = store.nodes
    arity = arity_of(nodes[point])
    source = child_of(nodes, point, below(rng, arity))
    target = child_of(nodes, point, below(rng, arity))
    scion: int = store.top[0]
    push_copy(store, point, target)
    push_copy(store, source, source + size_of(nodes[source]))
    push_copy(store, target + size_of(nodes[target]), point + size_of(nodes[point]))
    nodes[scion] = sealed(nodes, scion)
    return scion


@inlined
def _edit_tree(store: Store, grammar: Grammar, rng: Ints, kind: int, root: int, donor: int) -> int:
    nodes = store.nodes
    point = root + below(rng, size_of(nodes[root]))
    if kind == _RELABEL:
        return mutate_node(store, grammar, rng, root, point)
    if kind == _REGROW:
        scion = grow(store, grammar, rng, below(rng, 3), grammar.max_size, 1.0, grammar.branching)
    elif kind == _BORROW:
        scion = point_of_kind(nodes, donor, True, rng)
    elif kind == _WRAP:
        scion = _wrapped(store, grammar, rng, point)
    else:
        point = point_of_kind(nodes, root, True, rng)
        if arity_of(nodes[point]) == 0:
            return root
        if kind == _SWAP:
            return invert(store, grammar, rng, root, point)
        if kind == _HOIST:
            scion = child_of(nodes, point, below(rng, arity_of(nodes[point])))
        else:
            scion = _spread(store, rng, point)
    return graft(store, root, point, scion, grammar.max_depth, grammar.max_size)


@inlined
def _edit_turns(genome: Ints, donor: int, step_limit: int, rng: Ints) -> None:
    """Split a lone tree into a cycle, keep one tree of a cycle, or move one of its periods."""
    gene = below(rng, 2)
    if genome[0, PERIOD] == 0:
        genome[0, ROOT] = genome[1, ROOT]
        genome[gene, ROOT] = donor
        genome[0, PERIOD] = 1 + below(rng, step_limit)
        genome[1, PERIOD] = 1 + below(rng, step_limit)
    elif below(rng, 4) == 0:
        genome[1, ROOT] = genome[gene, ROOT]
        genome[0, PERIOD], genome[1, PERIOD] = 0, FOREVER
    else:
        reach = 1 + (step_limit >> 1 + below(rng, 8))
        moved = genome[gene, PERIOD] + below(rng, 2 * reach + 1) - reach
        genome[gene, PERIOD] = min(max(moved, 1), step_limit)


@kernel
def _edit_genomes(
    store: Store,
    children: Ints,
    grammar: Grammar,
    rng: Ints,
    parents: Ints,
    cap: int,
    step_limit: int,
    turns: float,
    kinds: Ints,
) -> None:
    genes = children.shape[1]
    while can_build(store):
        row = next_row(store, 1)
        child, top = children[row], store.top[0]
        for _ in range(_TRIES):
            for _ in range(_MOST_EDITS):
                first = int(child[0, PERIOD] == 0)
                gene = first + below(rng, genes - first)
                donor = parents[below(rng, len(parents)), genes - 1, ROOT]
                if uniform(rng) < turns:
                    _edit_turns(child, donor, step_limit, rng)
                else:
                    root, kind = child[gene, ROOT], kinds[below(rng, len(kinds))]
                    donor = root if uniform(rng) < _OWN_DONOR else donor
                    child[gene, ROOT] = _edit_tree(store, grammar, rng, kind, root, donor)
                if uniform(rng) > _ANOTHER_EDIT:
                    break
            size = 0
            for gene in range(int(child[0, PERIOD] == 0), genes):
                size += size_of(store.nodes[child[gene, ROOT]])
            if size <= cap:
                break
            store.top[0] = top
            for gene in range(genes):
                child[gene, ROOT] = parents[row, gene, ROOT]
                child[gene, PERIOD] = parents[row, gene, PERIOD]
