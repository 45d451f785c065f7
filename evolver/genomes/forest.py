"""The growing, self-cleaning storage that holds all the trees of one search."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError, unknown
from evolver.genomes.nodes import (
    MAX_HEIGHT,
    NO_VALUES,
    PERIOD,
    ROOT,
    Store,
    arity_of,
    pack,
    push_copy,
    sealed,
    size_of,
    symbol_of,
)
from evolver.genomes.tree import (
    NUMBER,
    Combine,
    Program,
    Tree,
    link_name,
    link_target,
    number_leaf,
)
from evolver.languages.base import NO_CONSTANT, Vocabulary
from gym_gridagents.jit import kernel

_SMALL = 1 << 14


class Forest:
    """Trees of one language, whose genomes all combine their trees in one way."""

    def __init__(self, language: Vocabulary, combine: Combine) -> None:
        self.language = language
        self.combine = combine
        path = np.zeros(2 * MAX_HEIGHT, np.int64)
        self._has_constants = language.constant != NO_CONSTANT
        values = np.empty(0) if self._has_constants else NO_VALUES
        self.store = Store(np.empty(0, np.int64), np.zeros(1, np.int64), path, values)
        self._crowded = _SMALL

    @property
    def nodes(self) -> Ints:
        return self.store.nodes[: self.store.top[0]]

    @property
    def values(self) -> Floats:
        return self.store.values[: self.store.top[0]]

    def state(self) -> dict[str, np.ndarray]:
        return {"nodes": self.nodes} | ({"values": self.values} if self._has_constants else {})

    def sizes(self, genomes: Ints) -> Ints:
        """The number of nodes in each genome."""
        sizes = np.empty(len(genomes), np.int64)
        _add_sizes(self.store.nodes, genomes, sizes)
        return sizes

    def root_symbols(self, genes: Ints) -> Ints:
        symbols: Ints = symbol_of(self.store.nodes[genes[..., ROOT]])
        return symbols

    def reserve(self, room: int) -> None:
        used = int(self.store.top[0])
        if used + room > len(self.store.nodes):
            nodes = np.empty(used + used // 2 + room, np.int64)
            nodes[:used] = self.nodes
            values = NO_VALUES
            if self._has_constants:
                values = np.zeros(len(nodes))
                values[:used] = self.values
            self.store = self.store._replace(nodes=nodes, values=values)

    def build(self, builder: Callable[..., int], genomes: Ints, room: int, *arguments: Any) -> None:
        """Run a kernel over `genomes`, making more room whenever it stops short.

        The kernel takes (store, genomes, first row, last usable top, *arguments), adds at most
        `room` nodes between looks at the top, and returns the first row that it has not done.
        """
        row = 0
        while row < len(genomes):
            self.reserve(room)
            row = builder(self.store, genomes, row, len(self.store.nodes) - room, *arguments)

    def collect(self, living: Sequence[Ints], force: bool = False) -> None:
        """Drop the trees that no genome in `living` uses, once they are the great majority."""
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

    def plant(self, program: Program) -> Ints:
        """Store a program and return its genome."""
        roots = [self.plant_tree(tree) for tree in program.trees]
        return np.stack([roots, program.periods], axis=1)

    def plant_tree(self, tree: Tree) -> int:
        """Store a tree and return its root."""
        packed = []
        below: list[tuple[int, int]] = []
        for node in reversed(list(tree.walk())):
            height, size = 0, 1
            for _ in node.children:
                child_height, child_size = below.pop()
                height, size = max(height, child_height + 1), size + child_size
            below.append((height, size))
            packed.append(pack(self._symbol(node), len(node.children), height, size))
        root = self._append(packed[::-1])
        for index, node in enumerate(tree.walk() if self._has_constants else (), root):
            if symbol_of(self.store.nodes[index]) == self.language.constant:
                self.store.values[index] = float(node.name)
        return root

    def _append(self, nodes: Sequence[int] | Ints) -> int:
        self.reserve(len(nodes))
        root = int(self.store.top[0])
        self.store.nodes[root : root + len(nodes)] = nodes
        self.store.top[0] += len(nodes)
        return root

    def _symbol(self, node: Tree) -> int:
        names = self.language.symbols
        if self.combine == "network":
            return names[node.name] if node.children else len(names) + link_target(node)
        if self._has_constants and not node.children and NUMBER.fullmatch(node.name):
            return self.language.constant
        if node.name not in names:
            raise EvolverError(unknown("name", node.name, names))
        if len(node.children) != (arity := self.language.arities[names[node.name]]):
            raise EvolverError(f"{node.name} takes {arity} children, not {len(node.children)}")
        return names[node.name]

    def program(self, genome: Ints) -> Program:
        if self.combine == "cycle" and genome[-1, PERIOD] == 0:
            return Program.of(self.tree(genome[-1, ROOT]))
        trees = tuple(self.tree(root) for root in genome[:, ROOT])
        return Program(self.combine, trees, tuple(genome[:, PERIOD].tolist()))

    def tree(self, root: int) -> Tree:
        names = self.language.names
        nodes = self.store.nodes[root : root + size_of(self.store.nodes[root])][::-1]
        built: list[Tree] = []
        indices = reversed(range(root, root + len(nodes)))
        fields = symbol_of(nodes).tolist(), arity_of(nodes).tolist()
        for index, symbol, arity in zip(indices, *fields, strict=True):
            name = names[symbol] if symbol < len(names) else link_name(symbol - len(names))
            if symbol == self.language.constant:
                name = number_leaf(self.store.values[index]).name
            built.append(Tree(name, tuple([built.pop() for _ in range(arity)])))
        return built[0]

    def restore(
        self, nodes: Ints, living: Sequence[Ints], max_size: int, values: Floats | None = None
    ) -> None:
        """Take over stored trees, after checking all that the kernels take on trust."""
        arities = self.language.arities
        if self.combine == "network":
            links = int((living[0][0, :, PERIOD] == 0).sum())
            arities = np.concatenate([np.maximum(arities, 1), np.zeros(links, np.int64)])
        roots = np.concatenate([genomes[..., ROOT].ravel() for genomes in living])
        if not (
            _well_formed(nodes, arities)
            and ((roots >= 0) & (roots < len(nodes))).all()
            and (size_of(nodes[roots]) <= max_size).all()
        ):
            raise ValueError("its trees are malformed")
        self.store.top[0] = 0
        self._append(nodes)
        if self._has_constants:
            self.values[:] = values


@kernel
def _add_sizes(nodes: Ints, genomes: Ints, sizes: Ints) -> None:
    for row in range(len(genomes)):
        sizes[row] = 0
        for gene in range(genomes.shape[1]):
            sizes[row] += size_of(nodes[genomes[row, gene, ROOT]])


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
