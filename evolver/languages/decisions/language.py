"""The base of the languages that compile to decision tables."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

from evolver.genomes.tree import Tree
from evolver.languages.base import Language
from evolver.languages.decisions.export import Writer
from evolver.languages.decisions.policy import DecisionPolicy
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
        writer = Writer(replace(self, derived=()).covering(program))  # without a search's pool
        definitions, players = self.python(writer, program), self.interface.players
        if players and not definitions[-1].startswith("PROGRAMS"):
            definitions.append(f"PROGRAMS = [program] * {players}\n")
        return writer.module(definitions)

    @abstractmethod
    def python(self, writer: Writer, program: Program) -> list[str]:
        """Definitions that end in the generator `program(sensors)`, which yields action names.

        If players differ, they end in `PROGRAMS` instead, a list with a generator for each.
        """


class LinkedLanguage(DecisionLanguage):
    """Every leaf is a link to a gene, named by a letter and that gene's number."""

    has_links = True
    link_letter: ClassVar[str]

    def encode(self, node: Tree) -> tuple[int, float]:
        return self.symbols[node.name] if node.children else len(self.names) + int(node.name[1:]), 0

    def decode(self, symbol: int, number: float) -> str:
        gene = symbol - len(self.names)
        return self.names[symbol] if gene < 0 else f"{self.link_letter}{gene}"
