"""Subtrees that a search must leave as they are, where they are."""

from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, size_of, symbol_of
from evolver.genomes.tree import Tree
from evolver.genomes.vocabulary import Vocabulary
from gym_gridagents.jit import kernel

MARK = "fixed"
_FREE = -1


class Fixed(Tree):
    """A subtree that was read from `(fixed TREE)`. It acts, prints and compares as any other."""

    __slots__ = ()


def has_fixed(trees: Sequence[Tree]) -> bool:
    return any(isinstance(node, Fixed) for tree in trees for node in tree.walk())


class Template:
    """The fixed subtrees of a program, and the nodes above them. It is false if there are none.

    A genome with more genes than the program has trees repeats them.
    """

    def __init__(self, language: Vocabulary, trees: Sequence[Tree] = ()) -> None:
        self._patterns = [_pattern(language, tree) for tree in trees] if has_fixed(trees) else []

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def fits(self, forest: Forest[Any], genomes: Ints) -> Flags:
        """Which genomes have all those nodes in their places."""
        fits, contents = np.ones(len(genomes), bool), forest.contents
        for gene in range(genomes.shape[1] if self else 0):
            roots = np.ascontiguousarray(genomes[:, gene, ROOT])
            pattern = self._patterns[gene % len(self._patterns)]
            _match(contents["nodes"], contents.get("values", np.zeros(0)), roots, *pattern, fits)
        return fits

    def enforced(self, forest: Forest[Any], children: Ints, others: Ints) -> Ints:
        """The children, with its row of `others` in place of each that does not fit."""
        if not self:
            return children
        return np.where(self.fits(forest, children)[:, None, None], children, others)


def _pattern(language: Vocabulary, tree: Tree) -> tuple[Ints, Floats]:
    """In prefix order, each node's symbol and number (or NaN); one `_FREE` for a free subtree."""
    pattern, waiting = [], [(tree, False)]
    while waiting:
        node, is_inside = waiting.pop()
        if not (is_inside or has_fixed([node])):
            pattern.append((_FREE, nan))
            continue
        symbol, number = language.encode(node)
        is_constant = language.decode(symbol, nan) != node.name
        pattern.append((symbol, number if is_constant else nan))
        waiting += ((child, is_inside or isinstance(node, Fixed)) for child in node.children[::-1])
    symbols, numbers = zip(*pattern, strict=True)
    return np.array(symbols, np.int64), np.array(numbers)


@kernel
def _match(
    nodes: Ints, values: Floats, roots: Ints, symbols: Ints, numbers: Floats, fits: Flags
) -> None:
    for row in range(len(roots)):
        node = roots[row]
        for place in range(len(symbols)):
            if symbols[place] == _FREE:
                node += size_of(nodes[node])
            elif symbol_of(nodes[node]) == symbols[place] and (
                np.isnan(numbers[place]) or values[node] == numbers[place]
            ):
                node += 1
            else:
                fits[row] = False
                break
