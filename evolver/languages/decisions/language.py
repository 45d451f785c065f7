"""The base of the languages that compile to decision tables."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

from evolver.genomes.tree import Tree
from evolver.languages.base import Language
from evolver.languages.decisions.c_export import CWriter
from evolver.languages.decisions.export import Flow
from evolver.languages.decisions.policy import DecisionPolicy
from evolver.languages.decisions.python_export import PythonWriter
from evolver.languages.decisions.symbols import DecisionSymbols
from evolver.languages.program import Program


class DecisionLanguage(DecisionSymbols):
    """In a team's environment, every player runs such a program on its own sensors."""

    kind = "decision trees"
    default_method = "frontier"

    def batched_policy(self) -> DecisionPolicy:
        return DecisionPolicy(self)

    def labelling_policy(self) -> DecisionPolicy:
        return DecisionPolicy(self, label_leaves=True)

    def members(self, program: Program) -> list[tuple[Program, Language]]:
        alone = replace(self, interface=replace(self.interface, players=None))
        return [(program, alone)] * (self.interface.players or 1)

    def export(self, program: Program) -> str:
        own = replace(self, derived=()).covering(program)  # without a search's pool
        return PythonWriter(own, self.flow(program)).source()

    def export_c(self, program: Program, name: str, text: str) -> str:
        return CWriter(self, self.flow(program), name).source(text)

    @abstractmethod
    def flow(self, program: Program) -> Flow:
        """What the exports need to know of a program."""


class LinkedLanguage(DecisionLanguage):
    """Every leaf is a link to a gene, named by a letter and that gene's number."""

    has_links = True
    link_letter: ClassVar[str]

    def encode(self, node: Tree) -> tuple[int, float]:
        return self.symbols[node.name] if node.children else len(self.names) + int(node.name[1:]), 0

    def decode(self, symbol: int, number: float) -> str:
        gene = symbol - len(self.names)
        return self.names[symbol] if gene < 0 else f"{self.link_letter}{gene}"
