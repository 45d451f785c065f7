"""All that the shared code knows of a language."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from evolver.core.arrays import Ints
from evolver.genomes.forest import Forest
from evolver.genomes.tree import Tree
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.batched import BatchedPolicy
from evolver.languages.brackets import Brackets, Form
from evolver.languages.program import Labels, Program
from evolver.spaces.interface import Interface


@dataclass(frozen=True)
class Language(Vocabulary):
    """One kind of program, written in one environment's names.

    It reads, stores, compiles and exports its programs. They print, simplify and outline
    themselves: see `Program`.
    """

    kind: ClassVar[str]
    """Its family, as messages name it. A method runs where a language of its `kind` suits."""
    default_method: ClassVar[str]
    heads: ClassVar[tuple[str, ...]]
    """The words that its programs start with."""
    reads_the_rest: ClassVar[bool] = False
    """Whether it gets the texts that start with no language's word."""

    interface: Interface

    @classmethod
    @abstractmethod
    def suits(cls, interface: Interface) -> bool:
        """Whether its programs can play an environment with these spaces."""

    @classmethod
    def is_preferred(cls, interface: Interface) -> bool:
        """False if it suits these spaces, but the other languages that do should come first."""
        return True

    @classmethod
    @abstractmethod
    def of(cls, interface: Interface) -> Self:
        """The language for an environment that it suits. Raises EvolverError past a limit."""

    @abstractmethod
    def read(self, text: Brackets, root: Form) -> Program:
        """Parse a program from its outermost bracket. Errors give the line and the column."""

    def covering(self, program: Program) -> Self:
        """This language, with a symbol for each test and earlier input that a program uses."""
        return self

    def printed(self, program: Program) -> Tree:
        """A program's whole text as one tree, with what only the language can add to it."""
        return program.as_tree()

    def genome(self, forest: Forest[Any], program: Program) -> Ints:
        """Store a program's trees in a forest, and return its genome."""
        return np.array([[forest.plant(tree)] for tree in program.trees])

    @abstractmethod
    def program(self, forest: Forest[Any], genome: Ints) -> Program:
        """The program that a genome stands for."""

    @abstractmethod
    def batched_policy(self) -> BatchedPolicy:
        """A new, empty compiler and interpreter for its programs."""

    def labelling_policy(self) -> BatchedPolicy | None:
        """A policy whose action is 1 + the acting node's number, if there is such a node."""
        return None

    @abstractmethod
    def export(self, program: Program) -> str:
        """The source of a Python module that acts as the program does."""

    @abstractmethod
    def export_c(self, program: Program, name: str, text: str) -> str:
        """The same in C99. Its names start with `name`, and its header quotes `text`."""

    @property
    @abstractmethod
    def labels(self) -> Labels: ...

    def members(self, program: Program) -> list[tuple[Program, "Language"]]:
        """Each player's own program and language."""
        return [(program, self)]

    def formulas(self, program: Program) -> dict[str, str]:
        """Each output's name and its infix formula, in a language that has formulas."""
        return {}
