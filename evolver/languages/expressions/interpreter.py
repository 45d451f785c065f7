"""The compiled interpreter: one tree on a block of rows, a whole node at a time."""

from typing import Any, cast

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import mix
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, arity_of, size_of, symbol_of
from evolver.languages.expressions.elementary import exponential, logarithm_of_magnitude, sine
from evolver.languages.expressions.functions import (
    ABS,
    ADD,
    CONSTANT,
    COS,
    DIVIDE,
    EXP,
    FIRST_INPUT,
    IF_LESS,
    MIN,
    MULTIPLY,
    PROTECTED_DIVIDE,
    SIN,
    SQRT,
    SUBTRACT,
)
from gym_gridagents.jit import inlined, kernel

# A few rows of this width stay in a core's first cache.
BLOCK = 256
# A tree holds at most three rows a level, and one a node. Text caps the levels, settings the nodes.
_STACK_ROWS = 1000
# For a kernel to pass to a kernel: numba would compile the callee anew for a plain 0.
ZERO = cast(int, np.int64(0))
_HASH_BASE = 0x2545F4914F6CDD1D


def new_stack(results: int = 1) -> Floats:
    """Room for some results and, above them, for working out the deepest tree."""
    size = (results + _STACK_ROWS) * BLOCK
    room = np.empty(size + 8)
    first = -room.ctypes.data % 64 // 8  # vector instructions are slow across cache lines
    return room[first : first + size].reshape(-1, BLOCK)


def outputs(forest: Forest[Any], roots: Ints, inputs: Floats) -> Floats:
    """Each tree's value on each column of `inputs`, which has a row for each input."""
    results = np.empty((len(roots), inputs.shape[1]))
    columns = np.ascontiguousarray(inputs, np.float64)
    _fill_outputs(forest.store, np.ascontiguousarray(roots), columns, new_stack(), results)
    return results


def logarithms(values: Floats) -> Floats:
    """Of the magnitudes. Unlike NumPy's, they round alike on every processor."""
    results = np.array(values, np.float64, order="C")
    _take_logarithms(results.reshape(-1))
    return results


def genome_keys(forest: Forest[Any], genomes: Ints) -> Ints:
    """A hash of each genome's trees, constants included."""
    keys = np.zeros(len(genomes), np.int64)
    _hash(forest.store.nodes, forest.store.values.view(np.int64), genomes, keys)
    return keys


@inlined
def interpret(
    store: Store, root: int, inputs: Floats, first: int, count: int, stack: Floats, place: int
) -> None:
    """Leave in `stack[place]` a tree's values on `count` columns of `inputs`, from `first` on.

    Nodes run from last to first, so a function finds its first argument on top of the stack.
    """
    top = place - 1
    for index in range(root + size_of(store.nodes[root]) - 1, root - 1, -1):
        symbol, arity = symbol_of(store.nodes[index]), arity_of(store.nodes[index])
        top += 1 - arity
        result = stack[top]
        if symbol >= FIRST_INPUT:
            source = inputs[symbol - FIRST_INPUT, first:]
            for row in range(count):
                result[row] = source[row]
        elif symbol == CONSTANT:
            value = store.values[index]
            for row in range(count):
                result[row] = value
        elif symbol == IF_LESS:
            left, right, then = stack[top + 3], stack[top + 2], stack[top + 1]
            for row in range(count):
                result[row] = then[row] if left[row] < right[row] else result[row]
        elif arity == 2:
            _binary(symbol, stack[top + 1], result, count)
        else:
            _unary(symbol, result, count)


@inlined
def _binary(symbol: int, left: Floats, right: Floats, count: int) -> None:
    """The result takes the place of `right`."""
    if symbol == ADD:
        for row in range(count):
            right[row] = left[row] + right[row]
    elif symbol == SUBTRACT:
        for row in range(count):
            right[row] = left[row] - right[row]
    elif symbol == MULTIPLY:
        for row in range(count):
            right[row] = left[row] * right[row]
    elif symbol == DIVIDE:
        for row in range(count):
            right[row] = left[row] / right[row]
    elif symbol == PROTECTED_DIVIDE:
        for row in range(count):
            right[row] = left[row] / right[row] if right[row] != 0 else 1.0
    elif symbol == MIN:
        for row in range(count):
            right[row] = np.minimum(left[row], right[row])
    else:
        for row in range(count):
            right[row] = np.maximum(left[row], right[row])


@inlined
def _unary(symbol: int, values: Floats, count: int) -> None:
    if symbol == ABS:
        for row in range(count):
            values[row] = abs(values[row])
    elif symbol == SQRT:
        for row in range(count):
            values[row] = np.sqrt(abs(values[row]))
    elif symbol in (SIN, COS):
        sine(values, count, symbol == COS)
    elif symbol == EXP:
        for row in range(count):
            values[row] = exponential(values[row])
    else:
        for row in range(count):
            values[row] = logarithm_of_magnitude(values[row])


@kernel
def interpret_block(
    store: Store, root: int, inputs: Floats, first: int, count: int, stack: Floats, place: int
) -> None:
    """`interpret` as a call. An inlined copy is slow to compile, and pays only on a single row."""
    interpret(store, root, inputs, first, count, stack, place)


@kernel
def _fill_outputs(
    store: Store, roots: Ints, inputs: Floats, stack: Floats, results: Floats
) -> None:
    for first in range(0, inputs.shape[1], BLOCK):
        count = min(BLOCK, inputs.shape[1] - first)
        for tree in range(len(roots)):
            interpret_block(store, roots[tree], inputs, first, count, stack, ZERO)
            for row in range(count):
                results[tree, first + row] = stack[0, row]


@kernel
def _take_logarithms(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = logarithm_of_magnitude(values[index])


@kernel
def _hash(nodes: Ints, value_bits: Ints, genomes: Ints, keys: Ints) -> None:
    for row in range(len(genomes)):
        key = 0
        for gene in range(genomes.shape[1]):
            root = genomes[row, gene, ROOT]
            for index in range(root, root + size_of(nodes[root])):
                symbol = symbol_of(nodes[index])
                # Mixing each node by itself, not the running key, lets the mixes overlap.
                node = mix(mix(value_bits[index]) if symbol == CONSTANT else symbol)
                key = key * _HASH_BASE + node
        keys[row] = key
