"""The language of lone decision trees, and of cycles in which trees take turns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from evolver.core.arrays import Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Tree
from evolver.languages.brackets import Brackets, Form
from evolver.languages.decisions.export import Flow
from evolver.languages.decisions.language import DecisionLanguage
from evolver.languages.decisions.outline import decision_box, turn_title
from evolver.languages.decisions.reader import Reader
from evolver.languages.decisions.simplify import simplified_trees
from evolver.languages.decisions.words import FOREVER, PERIOD
from evolver.languages.program import Item, Labels, Program


@dataclass(frozen=True, eq=False, repr=False)
class LoneTree(Program):
    """One tree, which starts again at its root whenever it finishes."""

    combine = "tree"

    def as_tree(self) -> Tree:
        return self.trees[0]

    def simplified(self) -> Self:
        return replace(self, trees=simplified_trees(self.trees))

    def outline(self, labels: Labels) -> list[Item]:
        return self.outline_trees(partial(decision_box, labels))


@dataclass(frozen=True, eq=False, repr=False)
class Cycle(Program):
    """Trees that take turns, each for exactly its number of actions."""

    combine = "cycle"
    turns: tuple[int, ...]

    @property
    def periods(self) -> tuple[int, ...]:
        return self.turns

    def as_tree(self) -> Tree:
        turns = zip(self.trees, self.turns, strict=True)
        return Tree("cycle", tuple(Tree(f"for {period}", (tree,)) for tree, period in turns))

    def simplified(self) -> Self:
        return replace(self, trees=simplified_trees(self.trees))

    def outline(self, labels: Labels) -> list[Item]:
        titles = [turn_title("tree", *turn) for turn in enumerate(self.turns, 1)]
        return self.outline_trees(partial(decision_box, labels), titles)


class Trees(DecisionLanguage):
    """A lone tree's genome is one root. A cycle's genes also have a `PERIOD`.

    So that one population can hold both, a cycle whose last turn lasts `FOREVER`, and whose other
    genes take no turn, is a lone tree too.
    """

    heads = ("cycle",)
    reads_the_rest = True

    def read(self, text: Brackets, root: Form) -> Program:
        reader = Reader(text, self)
        if root.word != "cycle":
            return LoneTree((reader.tree(root),))
        if not root.items:
            raise text.error(root.token, "a cycle needs at least one (for P TREE)")
        periods = tuple(reader.period(turn) for turn in root.items)
        return Cycle(tuple(reader.tree(turn.items[1]) for turn in root.items), periods)

    def genome(self, forest: Forest[Any], program: Program) -> Ints:
        roots = super().genome(forest, program)
        return np.column_stack([roots, program.periods]) if any(program.periods) else roots

    def program(self, forest: Forest[Any], genome: Ints) -> Program:
        if genome.shape[1] <= PERIOD or genome[-1, PERIOD] == FOREVER:
            return LoneTree((forest.tree(genome[-1, ROOT]),))
        return Cycle(tuple(map(forest.tree, genome[:, ROOT])), tuple(genome[:, PERIOD].tolist()))

    def flow(self, program: Program) -> Flow:
        if not any(program.periods):
            return Flow({"tree": program.trees[0]})
        trees = {f"tree_{number}": tree for number, tree in enumerate(program.trees, 1)}
        return Flow(trees, list(zip(trees, program.periods, strict=True)))


def with_periods(genomes: Ints, periods: Any) -> Ints:
    """Genomes of roots alone as cycles, with periods that broadcast to (genomes, genes)."""
    return np.dstack([genomes[..., ROOT], np.broadcast_to(periods, genomes.shape[:2])])
