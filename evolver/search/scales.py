"""Where each input of a formula lies and how far it ranges, from its bounds and from real play."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Flags, Floats
from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import number_leaf
from evolver.spaces.inputs import Inputs, numeric_parts

# Bounds further apart than this stand for "no bound", and say nothing of an input's size.
_WIDEST = 1e6
# Random play explores little, so bounds are believed unless they are this much wider than it.
_LOOSEST = 30
_LARGEST = 1e100  # so that sums of squares stay finite


class Scales(NamedTuple):
    """Each entry's middle and half-width."""

    middle: Floats
    reach: Floats

    def widened(self, columns: Sequence[int], width: int) -> "Scales":
        """These as some columns among more, of which the others lie about 0 and reach 1."""
        wide = Scales(np.zeros(width), np.ones(width))
        wide.middle[columns], wide.reach[columns] = self
        return wide


def in_range(readings: Floats) -> Flags:
    """Which are small enough for statistics. A sensor may give infinity for "nothing there"."""
    return np.abs(readings) <= _LARGEST


def stated_scales(space: spaces.Space[Any]) -> Scales:
    """From the bounds of the flattened numbers, or about 0 and 1 where they have none."""
    parts = numeric_parts(space) or Inputs(space, reads_text=True).parts
    box = spaces.flatten_space(spaces.Tuple([part.space for part in parts]))
    assert isinstance(box, spaces.Box)
    low, high = (np.clip(b.astype(np.float64), -1e30, 1e30) for b in (box.low, box.high))
    known = (high > low) & (high - low < _WIDEST)
    middle = np.where(known, (low + high) / 2, np.clip(0, low, high))
    return Scales(middle, np.where(known, (high - low) / 2, 1.0))


def observed_scales(space: spaces.Space[Any], seen: Floats) -> Scales:
    """The stated scales where they suit `seen`, of shape (examples, inputs), and else its own."""
    stated, finite = stated_scales(space), np.ma.masked_where(~in_range(seen), seen)
    low, high = finite.min(axis=0).filled(0), finite.max(axis=0).filled(0)
    middle, reach = (low + high) / 2, (high - low) / 2
    inside = np.abs(middle - stated.middle) + reach <= stated.reach * (1 + 1e-6)
    suits = inside & ((reach == 0) | (stated.reach <= _LOOSEST * reach))
    reach = np.where(reach > 0, reach, stated.reach)
    return Scales(np.where(suits, stated.middle, middle), np.where(suits, stated.reach, reach))


class Centring:
    """Rewrites trees so that an input far from zero is edited as its distance from its middle.

    Otherwise a useful term would need a constant that cancels it almost exactly.
    """

    def __init__(self, names: Sequence[str], scales: Scales) -> None:
        self._middles = {
            name: number_leaf(round(middle, 1 - int(np.floor(np.log10(reach)))))
            for name, middle, reach in zip(names, *map(np.ndarray.tolist, scales), strict=True)
            if abs(middle) > 1.5 * reach
        }

    def __bool__(self) -> bool:
        return bool(self._middles)

    def centred(self, tree: Tree) -> Tree:
        """The same function, with each input standing for its distance from its middle."""
        if tree.name in self._middles:
            return Tree("+", (tree, self._middles[tree.name]))
        if tree.name == "-" and self._middles.get(tree.children[0].name) == tree.children[1]:
            return tree.children[0]
        return Tree(tree.name, tuple(map(self.centred, tree.children)))

    def plain(self, tree: Tree) -> Tree:
        """The inverse of `centred`."""
        if tree.name in self._middles:
            return Tree("-", (tree, self._middles[tree.name]))
        return Tree(tree.name, tuple(map(self.plain, tree.children)))
