"""The language of heterogeneous teams: `(team TREE ...)`, with a tree for each player.

A homogeneous team needs no language of its own: it is one program, which every player runs.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.languages.base import Language
from evolver.languages.brackets import Brackets, Form
from evolver.languages.decisions.export import Flow
from evolver.languages.decisions.language import DecisionLanguage
from evolver.languages.decisions.outline import decision_box
from evolver.languages.decisions.reader import Reader
from evolver.languages.decisions.simplify import simplified_trees
from evolver.languages.program import Item, Labels, Program
from evolver.languages.trees.language import LoneTree, Trees
from evolver.spaces.interface import Interface


@dataclass(frozen=True, eq=False, repr=False)
class Team(Program):
    combine = "team"

    def simplified(self) -> Self:
        return replace(self, trees=simplified_trees(self.trees))

    def outline(self, labels: Labels) -> list[Item]:
        titles = [f"player {number}" for number in range(len(self.trees))]
        return self.outline_trees(partial(decision_box, labels), titles * (len(titles) > 1))


class Teams(DecisionLanguage):
    kind = "teams"
    default_method = "team"
    heads = ("team",)

    @classmethod
    def suits(cls, interface: Interface) -> bool:
        return interface.players is not None

    def read(self, text: Brackets, root: Form) -> Team:
        # The size comes first, since a sensor's number of values may follow from it.
        if (size := len(root.items)) != self.interface.players:
            raise EvolverError(
                f"this team has {size} player{'s' * (size != 1)}, "
                f"and the environment {self.interface.players}"
            )
        return Team(tuple(map(Reader(text, self).tree, root.items)))

    def program(self, forest: Forest[Any], genome: Ints) -> Team:
        return Team(tuple(map(forest.tree, genome[:, ROOT])))

    def per_player(self, genomes: Ints) -> Ints:
        return genomes[:, :, None]

    def members(self, program: Program) -> list[tuple[Program, Language]]:
        alone = Trees.of(replace(self.interface, players=None))
        return [(LoneTree((tree,)), alone) for tree in program.trees]

    def flow(self, program: Program) -> Flow:
        trees = {f"player_{number}": tree for number, tree in enumerate(program.trees)}
        return Flow(trees, players=list(trees))
