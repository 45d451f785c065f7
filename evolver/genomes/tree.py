"""Programs as plain Python values, and their text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

Combine: TypeAlias = str
"""A "tree", "cycle" or "network", or another language's word that heads a list of trees."""

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
"""The name of a leaf that is a constant."""


class Tree(NamedTuple):
    """A node as it prints: the children of `if-SENSOR` are THEN, ELSE."""

    name: str
    children: tuple["Tree", ...] = ()

    def walk(self) -> Iterator["Tree"]:
        """Every node, parents before their children."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.children))

    @property
    def size(self) -> int:
        return sum(1 for _ in self.walk())

    @property
    def depth(self) -> int:
        depth, level = 0, self.children
        while level:
            depth, level = depth + 1, tuple(c for node in level for c in node.children)
        return depth

    def __str__(self) -> str:
        words: list[str] = []
        waiting: list[Tree | None] = [self]
        while waiting:
            node = waiting.pop()
            if node is None:
                words.append(")")
            elif node.children:
                words.append(f" ({node.name}")
                waiting.extend((None, *reversed(node.children)))
            else:
                words.append(f" {node.name}")
        return "".join(words)[1:]

    def pretty(self, width: int = 80) -> str:
        """The text over several lines, breaking only what does not fit in `width`."""
        lengths: dict[int, int] = {}
        for node in reversed(list(self.walk())):
            inside = sum(lengths[id(child)] + 1 for child in node.children)
            lengths[id(node)] = len(node.name) + inside + 2 * bool(node.children)
        lines: list[str] = []
        waiting = [(self, 0, 0)]
        while waiting:
            node, indent, closers = waiting.pop()
            if indent + lengths[id(node)] + closers <= width or not node.children:
                lines.append(" " * indent + str(node) + ")" * closers)
                continue
            lines.append(" " * indent + f"({node.name}")
            waiting.append((node.children[-1], indent + 2, closers + 1))
            waiting.extend((child, indent + 2, 0) for child in reversed(node.children[:-1]))
        return "\n".join(lines)


@dataclass(frozen=True)
class Program:
    """A list of trees and the way to combine them.

    In a cycle each tree runs for its period. A network lists its nodes with period 0, each a
    tree whose leaves are the links `n0`, `n1`, ..., and then its control nodes: one link each.
    """

    combine: Combine
    trees: tuple[Tree, ...]
    periods: tuple[int, ...]

    @classmethod
    def of(cls, tree: Tree) -> "Program":
        return cls("tree", (tree,), (0,))

    @property
    def size(self) -> int:
        """The number of nodes. A network's links count, as edges are what it evolves."""
        return sum(tree.size for tree in self.trees)

    def __deepcopy__(self, _: object) -> "Program":
        return self  # it never changes, and may be deeper than Python can recurse

    def __str__(self) -> str:
        return str(self._as_tree())

    def pretty(self, width: int = 80) -> str:
        return self._as_tree().pretty(width)

    def _as_tree(self) -> Tree:
        if self.combine == "tree":
            return self.trees[0]
        if self.combine not in ("cycle", "network"):
            return Tree(self.combine, self.trees)
        genes = list(enumerate(zip(self.trees, self.periods, strict=True)))
        turns = [Tree(f"for {period}", (tree,)) for _, (tree, period) in genes if period]
        nodes = [Tree(link_name(index), (tree,)) for index, (tree, period) in genes if not period]
        return Tree(self.combine, (*turns, *nodes))


def number_leaf(value: float) -> Tree:
    return Tree(repr(float(value)).removesuffix(".0"))


def link_name(node: int) -> str:
    return f"n{node}"


def link_target(link: Tree) -> int:
    return int(link.name[1:])
