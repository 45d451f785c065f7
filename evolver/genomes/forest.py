"""The growing, self-cleaning storage that holds all the trees of one search."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from evolver.core.arrays import Arrays, Ints
from evolver.genomes.nodes import (
    MAX_HEIGHT,
    NO_VALUES,
    ROOT,
    Store,
    arity_of,
    pack,
    push_copy,
    sealed,
    size_of,
    symbol_of,
)
from evolver.genomes.tree import Tree
from evolver.genomes.vocabulary import Vocabulary
from gym_gridagents.jit import kernel

_SMALL = 1 << 14


Symbols = TypeVar("Symbols", bound=Vocabulary, covariant=True)


class Forest(Generic[Symbols]):
    """The trees of one language. Genomes point into it by the indices of their roots."""

    def __init__(self, language: Symbols) -> None:
        self.language = language
        path = np.zeros(2 * MAX_HEIGHT, np.int64)
        values = np.empty(0) if language.has_constants else NO_VALUES
        nodes, top, progress = (np.zeros(length, np.int64) for length in (0, 1, 3))
        self.store = Store(nodes, top, progress, path, values)
        self._crowded = _SMALL

    @property
    def contents(self) -> Arrays:
        """The used part of the store: its nodes and, in a language with constants, its values."""
        names = ["nodes", "values"] if self.language.has_constants else ["nodes"]
        return {name: getattr(self.store, name)[: self.store.top[0]] for name in names}

    def sizes(self, genomes: Ints) -> Ints:
        """The number of nodes in each genome."""
        sizes = np.empty(len(genomes), np.int64)
        _add_sizes(self.store.nodes, genomes, self.language.has_spare_genes, sizes)
        return sizes

    def root_symbols(self, genes: Ints) -> Ints:
        roots: Any = self.store.nodes[genes[..., ROOT]]
        symbols: Any = symbol_of(roots)
        return np.asarray(symbols)

    def reserve(self, room: int) -> None:
        """Make sure that `room` more nodes fit."""
        used = int(self.store.top[0])
        if used + room > len(self.store.nodes):
            for name, array in self.contents.items():
                make = np.zeros if name == "values" else np.empty  # which is much faster
                larger = make(used + used // 2 + room, array.dtype)
                larger[:used] = array
                self.store = self.store._replace(**{name: larger})

    def append(self, contents: Arrays) -> int:
        """Add nodes, in the form of `contents`, and return the index of the first."""
        self.reserve(count := len(contents["nodes"]))
        first = int(self.store.top[0])
        self.store.top[0] += count
        for name, array in self.contents.items():
            array[first:] = contents[name]
        return first

    def build(
        self, builder: Callable[..., None], genomes: Ints, room: int, *arguments: Any
    ) -> None:
        """Run a kernel over `genomes`, making more room whenever it stops short.

        The kernel takes (store, genomes, *arguments), and takes a `next_row` for as long as it
        `can_build`. It adds at most `room` nodes for each.
        """
        self.store.progress[:] = 0, len(genomes), room
        while self.store.progress[0] < len(genomes):
            self.reserve(room)
            builder(self.store, genomes, *arguments)

    def collect(self, living: Sequence[Ints], force: bool = False) -> None:
        """Drop the trees that no genome in `living` uses, once they are the great majority.

        The genomes are renumbered in place, so no array may be listed twice or overlap another.
        """
        if not force and self.store.top[0] < self._crowded:
            return
        roots = np.concatenate([genomes[..., ROOT].ravel() for genomes in living])
        _slide_down(self.store, roots, np.argsort(roots))
        start = 0
        for genomes in living:
            moved = genomes[..., ROOT]
            moved[...] = roots[start : start + moved.size].reshape(moved.shape)
            start += moved.size
        self._crowded = max(_SMALL, 4 * int(self.store.top[0]))

    def compacted(self, living: Sequence[Ints]) -> Arrays:
        """The `contents` that `living` needs. It renumbers those genomes, and leaves the forest."""
        twin = copy.copy(self)
        copies = {name: array.copy() for name, array in self.contents.items()}
        twin.store = self.store._replace(top=self.store.top.copy(), **copies)
        twin.collect(living, force=True)
        return twin.contents

    def plant(self, tree: Tree) -> int:
        """Store a tree and return its root."""
        nodes, values = [], []
        below: list[tuple[int, int]] = []
        for node in reversed(list(tree.walk())):
            height, size = 0, 1
            for _ in node.children:
                child_height, child_size = below.pop()
                height, size = max(height, child_height + 1), size + child_size
            below.append((height, size))
            symbol, value = self.language.encode(node)
            nodes.append(pack(symbol, len(node.children), height, size))
            values.append(value)
        return self.append({"nodes": np.array(nodes[::-1]), "values": np.array(values[::-1])})

    def tree(self, root: int) -> Tree:
        """The stored tree at a root."""
        span = slice(root, root + size_of(self.store.nodes[root]))
        nodes, decode = self.store.nodes[span].tolist(), self.language.decode
        values = self.store.values[span].tolist() if self.language.has_constants else nodes
        built: list[Tree] = []
        for node, value in zip(reversed(nodes), reversed(values), strict=True):
            children = tuple([built.pop() for _ in range(arity_of(node))])
            built.append(Tree(decode(symbol_of(node), value), children))
        return built[0]

    def restore(self, contents: Arrays, living: Sequence[Ints], max_size: int) -> None:
        """Take over stored trees. Raises ValueError unless they are all that kernels trust."""
        nodes = contents["nodes"]
        roots = np.concatenate([genomes[..., ROOT].ravel() for genomes in living])
        if not (
            _well_formed(nodes, self.language.stored_arities(living[0]))
            and ((roots >= 0) & (roots < len(nodes))).all()
            and np.all(size_of(nodes[roots]) <= max_size)
        ):
            raise ValueError("its trees are malformed")
        self.store.top[0] = 0
        self.append(contents)


@kernel
def _add_sizes(nodes: Ints, genomes: Ints, has_spare_genes: bool, sizes: Ints) -> None:
    for row in range(len(genomes)):
        sizes[row] = 0
        for gene in range(genomes.shape[1]):
            root = genomes[row, gene, ROOT]
            if not (has_spare_genes and gene and root == genomes[row, 0, ROOT]):
                sizes[row] += size_of(nodes[root])


@kernel
def _slide_down(store: Store, roots: Ints, order: Ints) -> None:
    """Close the gaps between living trees. One may be a subtree of the one before it."""
    store.top[0] = end = shift = 0
    for index in order:
        root = roots[index]
        if root >= end:
            end, shift = root + size_of(store.nodes[root]), root - store.top[0]
            push_copy(store, root, end)
        roots[index] = root - shift


@kernel
def _well_formed(nodes: Ints, arities: Ints) -> bool:
    for index in range(len(nodes) - 1, -1, -1):
        symbol, child = symbol_of(nodes[index]), index + 1
        if symbol >= len(arities) or arity_of(nodes[index]) != arities[symbol]:
            return False
        for _ in range(arities[symbol]):
            if child >= len(nodes):
                return False
            child += size_of(nodes[child])
        if nodes[index] != sealed(nodes, index):
            return False
    return True
