"""Variation for expressions: the shared operators, and edits that know about sums and numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import below, uniform
from evolver.genomes.creation import Grammar, draw_value, extend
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
    symbol_of,
)
from evolver.genomes.variation import mutate_node
from evolver.languages.expressions.elementary import exponential, logarithm_of_magnitude, sine_of
from evolver.languages.expressions.functions import (
    ADD,
    CONSTANT,
    DIVIDE,
    FIRST_INPUT,
    MULTIPLY,
    SUBTRACT,
    joins,
)
from gym_gridagents.jit import helper, inlined, kernel

CROSS, RELABEL, REGROW, WRAP, HOIST, ADD_TERM, BORROW_TERM, BUILD_ON_TERM = range(8)
ADD_BINOMIAL, SCALE, NUDGE = range(8, 11)
_DEEPEST = 30
_MOST_EDITS, _MOST_FACTORS = 8, 4
_SQUARES = 0.15
_LOG_10 = 2.302585092994046


class Style(NamedTuple):
    """How a search edits."""

    kinds: Ints
    """Each kind of edit, as many times as its weight."""
    another: float
    """The chance of one more edit, after each."""
    weighted: float
    """The chance that a new input comes with a factor."""
    factors: Floats
    """For each input, a factor that makes it matter."""
    join: int = ADD
    """What joins a tree's terms. With `MULTIPLY` they are factors."""


def kinds_of(weights: Mapping[int, int]) -> Ints:
    return np.repeat(list(weights), list(weights.values()))


def expression_grammar(forest: Forest[Any], functions: Ints, max_size: int) -> Grammar:
    """Products are drawn three times as often as any other function: most formulas need several."""
    if len(functions) > 1 and MULTIPLY in functions:
        functions = np.append(functions, [MULTIPLY, MULTIPLY])
    return Grammar.of(forest.language, False, _DEEPEST, max_size)._replace(functions=functions)


def edited(
    forest: Forest[Any], grammar: Grammar, style: Style, rng: Ints, parents: Ints, mates: Ints
) -> Ints:
    """A child of each parent, a few edits away. An edit that would pass a cap does nothing."""
    children = parents.copy()
    room = _MOST_EDITS * (6 * grammar.max_size + 400)
    forest.build(_edit_genomes, children, room, grammar, style, rng, mates)
    return children


@inlined
def _normal(rng: Ints) -> float:
    radius = np.sqrt(-2 * logarithm_of_magnitude(1 - uniform(rng)))
    return float(radius * sine_of(2 * np.pi * uniform(rng), 0.5))


@inlined
def _sprout(store: Store, grammar: Grammar, style: Style, rng: Ints, levels: int) -> int:
    """Append a small random tree, and return its root."""
    root: int = store.top[0]
    depth, may_weigh = 0, MULTIPLY in grammar.functions
    while True:
        if depth < levels and uniform(rng) < 0.5:
            symbol = grammar.functions[below(rng, len(grammar.functions))]
        else:
            symbol = grammar.terminals[below(rng, len(grammar.terminals))]
        if symbol >= FIRST_INPUT and may_weigh and uniform(rng) < style.weighted:
            depth = extend(store, depth, MULTIPLY, 2)
            factor = style.factors[symbol - FIRST_INPUT] * exponential(1.5 * _normal(rng))
            store.values[store.top[0]] = factor if below(rng, 2) else -factor
            depth = extend(store, depth, CONSTANT, 0)
        draw_value(store, rng)
        depth = extend(store, depth, symbol, grammar.arities[symbol])
        if depth == 0:
            return root


@inlined
def _wrapped(
    store: Store, grammar: Grammar, style: Style, rng: Ints, symbol: int, inner: int, levels: int
) -> int:
    """Append a function that has a copy of `inner` as one argument, and new trees as the rest."""
    arity = grammar.arities[symbol]
    scion, kept = push(store, symbol, arity), 0 if symbol == style.join else below(rng, arity)
    squares = symbol == MULTIPLY and uniform(rng) < _SQUARES
    for edge in range(arity):
        if edge == kept or squares:
            push_copy(store, inner, inner + size_of(store.nodes[inner]))
        else:
            _sprout(store, grammar, style, rng, levels)
    store.nodes[scion] = sealed(store.nodes, scion)
    return scion


@helper
def _joined(store: Store, symbol: int, left: int, right: int) -> int:
    """Append a function of copies of two trees."""
    root = push(store, symbol, 2)
    for tree in (left, right):
        push_copy(store, tree, tree + size_of(store.nodes[tree]))
    store.nodes[root] = sealed(store.nodes, root)
    return root


@inlined
def _number(store: Store, value: float) -> int:
    store.values[store.top[0]] = value
    return push(store, CONSTANT, 0)


@helper
def _power(store: Store, style: Style, rng: Ints) -> int:
    """Append an input, or its square."""
    leaf = push(store, FIRST_INPUT + below(rng, len(style.factors)), 0)
    return _joined(store, MULTIPLY, leaf, leaf) if uniform(rng) < _SQUARES else leaf


@helper
def _scaled(store: Store, grammar: Grammar, style: Style, rng: Ints, tree: int, more: float) -> int:
    """Append a tree times or over an input, and with the chance `more` by another, and so on."""
    for _ in range(_MOST_FACTORS):
        symbol = DIVIDE if below(rng, 2) and DIVIDE in grammar.functions else MULTIPLY
        tree = _joined(store, symbol, tree, _power(store, style, rng))
        if uniform(rng) >= more:
            break
    return tree


@helper
def _monomial(store: Store, grammar: Grammar, style: Style, rng: Ints) -> int:
    tree = _power(store, style, rng)
    return _scaled(store, grammar, style, rng, tree, 0.4) if uniform(rng) < 0.6 else tree


@helper
def _binomial(store: Store, grammar: Grammar, style: Style, rng: Ints) -> int:
    """Append the sum or difference of a monomial, or a function of one, and 1 or a monomial."""
    tree = _monomial(store, grammar, style, rng)
    function = grammar.functions[below(rng, len(grammar.functions))]
    if grammar.arities[function] == 1:
        if below(rng, 2):
            tree = _joined(store, MULTIPLY, _number(store, exponential(_normal(rng))), tree)
        tree = _wrapped(store, grammar, style, rng, function, tree, 0)
        if below(rng, 2):
            return tree
    other = _number(store, 1.0) if below(rng, 2) else _monomial(store, grammar, style, rng)
    symbol = SUBTRACT if below(rng, 2) and SUBTRACT in grammar.functions else ADD
    return _joined(store, symbol, other, tree)


@inlined
def _nudged(store: Store, rng: Ints, root: int) -> int:
    """Append a copy of a tree, with about half of its constants moved by a share of their size."""
    copy: int = store.top[0]
    push_copy(store, root, root + size_of(store.nodes[root]))
    spread = 0.1 * exponential(_LOG_10 * uniform(rng))
    for index in range(copy, store.top[0]):
        if symbol_of(store.nodes[index]) == CONSTANT and below(rng, 2):
            store.values[index] *= 1 + spread * _normal(rng)
    return copy


@inlined
def _any_term(nodes: Ints, root: int, join: int, rng: Ints) -> int:
    """One of a tree's terms, the larger the likelier."""
    point, term = root + below(rng, size_of(nodes[root])), root
    while joins(join, symbol_of(nodes[term])):
        second = child_of(nodes, term, 1)
        term = second if point >= second else term + 1
    return term


@inlined
def _edit(store: Store, grammar: Grammar, style: Style, rng: Ints, root: int, mate: int) -> int:
    nodes, kind = store.nodes, style.kinds[below(rng, len(style.kinds))]
    point = root + below(rng, size_of(nodes[root]))
    scion = mate + below(rng, size_of(nodes[mate]))
    if kind == NUDGE:
        return _nudged(store, rng, root)
    if kind == RELABEL:
        # Children that a new function lacks are leaves, not trees that fill the size cap.
        bare = Grammar(
            grammar.terminals, grammar.functions, grammar.arities,
            0.0, grammar.max_depth, grammar.max_size,
        )  # fmt: skip
        return mutate_node(store, bare, rng, root, point)
    if kind == HOIST and arity_of(nodes[point]):
        scion = child_of(nodes, point, below(rng, arity_of(nodes[point])))
    elif kind in (REGROW, HOIST):
        scion = _sprout(store, grammar, style, rng, 2)
    elif kind == SCALE and MULTIPLY in grammar.functions:
        scion = _scaled(store, grammar, style, rng, point, 0.3)
    elif kind in (WRAP, SCALE) or (kind != CROSS and style.join not in grammar.functions):
        symbol = grammar.functions[below(rng, len(grammar.functions))]
        scion = _wrapped(store, grammar, style, rng, symbol, point, below(rng, 2))
    elif kind == ADD_TERM:
        point, scion = root, _wrapped(store, grammar, style, rng, style.join, root, below(rng, 3))
    elif kind != CROSS:
        term = scion
        if kind == BUILD_ON_TERM:
            symbol = grammar.functions[below(rng, len(grammar.functions))]
            other = MULTIPLY if style.join == ADD else ADD
            symbol = other if below(rng, 2) and other in grammar.functions else symbol
            term = _any_term(nodes, root, style.join, rng)
            term = _wrapped(store, grammar, style, rng, symbol, term, 0)
        elif kind == ADD_BINOMIAL and ADD in grammar.functions and MULTIPLY in grammar.functions:
            term = _binomial(store, grammar, style, rng)
        point, scion = root, _joined(store, style.join, root, term)
    return graft(store, root, point, scion, grammar.max_depth, grammar.max_size)


@kernel
def _edit_genomes(
    store: Store, genomes: Ints, grammar: Grammar, style: Style, rng: Ints, mates: Ints
) -> None:
    while can_build(store):
        row = next_row(store, 1)
        for _ in range(_MOST_EDITS):
            gene = below(rng, genomes.shape[1])
            mate = mates[row, below(rng, genomes.shape[1]), ROOT]
            root = genomes[row, gene, ROOT]
            genomes[row, gene, ROOT] = _edit(store, grammar, style, rng, root, mate)
            if uniform(rng) >= style.another:
                break
