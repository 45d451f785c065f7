"""Trees as runs of packed nodes in prefix order, and the compiled steps that build them.

A tree is never changed once built, so genomes share trees freely. A genome is an array of shape
(genes, fields). A gene's first field, `ROOT`, is the index of a tree's root; a language may add
fields of its own. A population is an array of shape (genomes, genes, fields).
"""

from typing import NamedTuple, cast

import numpy as np

from evolver.core.arrays import Floats, Ints
from gym_gridagents.jit import inlined, prefetch

ROOT = 0

_ARITY_SHIFT, _HEIGHT_SHIFT, _SIZE_SHIFT = 16, 32, 42
_FIELD_MASK, _HEIGHT_MASK = 0xFFFF, 0x3FF
MAX_HEIGHT = _HEIGHT_MASK
_NODES_A_CACHE_LINE = 8
# For a language with no constants. numba then compiles kernels without the code for values.
NO_VALUES = cast(Floats, None)


class Store(NamedTuple):
    """A forest as kernels see it."""

    nodes: Ints
    top: Ints
    """One element: the first free index of `nodes`."""
    progress: Ints
    """For `next_row`: the next row to build, the number of rows, and the room that one needs."""
    path: Ints
    """Scratch: the nodes from a root down to the place being worked on."""
    values: Floats
    """Beside each node, the number that it carries if it is a constant. Or else `NO_VALUES`."""


@inlined
def can_build(store: Store) -> bool:
    """Whether a row of genomes is left to build, and the store has room for it."""
    row, rows, room = store.progress[0], store.progress[1], store.progress[2]
    return bool(row < rows and store.top[0] + room <= len(store.nodes))


@inlined
def next_row(store: Store, stride: int) -> int:
    store.progress[0] += stride
    return int(store.progress[0] - stride)


@inlined
def pack(symbol: int, arity: int, height: int, size: int) -> int:
    return symbol | arity << _ARITY_SHIFT | height << _HEIGHT_SHIFT | size << _SIZE_SHIFT


@inlined
def symbol_of(node: int) -> int:
    return node & _FIELD_MASK


@inlined
def arity_of(node: int) -> int:
    return node >> _ARITY_SHIFT & _FIELD_MASK


@inlined
def height_of(node: int) -> int:
    return node >> _HEIGHT_SHIFT & _HEIGHT_MASK


@inlined
def size_of(node: int) -> int:
    return node >> _SIZE_SHIFT


@inlined
def child_of(nodes: Ints, parent: int, edge: int) -> int:
    child = parent + 1
    for _ in range(edge):
        child += size_of(nodes[child])
    return child


@inlined
def prefetch_trees(nodes: Ints, genomes: Ints, row: int) -> None:
    """Start loading a genome that is needed next, if there is one. Many runs outgrow the caches."""
    for gene in range(genomes.shape[1] if row < len(genomes) else 0):
        node = genomes[row, gene, ROOT]
        end = node + size_of(nodes[node])
        while node < end:
            node += _NODES_A_CACHE_LINE
            prefetch(nodes, node)


@inlined
def sealed(nodes: Ints, parent: int) -> int:
    """A node with its size and height worked out from its children."""
    arity, height, end = arity_of(nodes[parent]), 0, parent + 1
    for _ in range(arity):
        height = max(height, height_of(nodes[end]) + 1)
        end += size_of(nodes[end])
    return pack(symbol_of(nodes[parent]), arity, height, end - parent)


@inlined
def push(store: Store, symbol: int, arity: int) -> int:
    """Append a node and return its index. An inner node has no size until it is sealed."""
    index: int = store.top[0]
    store.nodes[index] = pack(symbol, arity, 0, int(arity == 0))
    store.top[0] += 1
    return index


@inlined
def _copy_values(values: Floats | None, start: int, end: int, top: int) -> None:
    if values is not None:
        for offset in range(end - start):
            values[np.uint64(top + offset)] = values[np.uint64(start + offset)]


@inlined
def push_copy(store: Store, start: int, end: int) -> None:
    """Append a run of nodes."""
    nodes, top = store.nodes, store.top[0]
    for offset in range(end - start):
        nodes[np.uint64(top + offset)] = nodes[np.uint64(start + offset)]  # unsigned: vectorises
    _copy_values(store.values, start, end, top)
    store.top[0] += end - start


@inlined
def descend(store: Store, root: int, point: int) -> int:
    """Fill `store.path` with the ancestors of `point`, and return its depth."""
    depth, node = 0, root
    while node != point:
        store.path[depth] = node
        depth += 1
        node += 1
        while node + size_of(store.nodes[node]) <= point:
            node += size_of(store.nodes[node])
    return depth


@inlined
def graft(store: Store, root: int, point: int, scion: int, max_depth: int, max_size: int) -> int:
    """A copy of a tree with `scion` in place of the subtree at `point`.

    Returns `root` itself where the copy would pass a cap.
    """
    nodes = store.nodes
    size, cut, added = size_of(nodes[root]), size_of(nodes[point]), size_of(nodes[scion])
    depth = descend(store, root, point)
    if depth + height_of(nodes[scion]) > max_depth or size - cut + added > max_size:
        return root
    if depth == 0:
        return scion
    copy: int = store.top[0]
    push_copy(store, root, point)
    push_copy(store, scion, scion + added)
    push_copy(store, point + cut, root + size)
    for level in range(depth - 1, -1, -1):
        ancestor = store.path[level] - root + copy
        nodes[ancestor] = sealed(nodes, ancestor)
    return copy
