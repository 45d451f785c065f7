"""All that the shared parts know of a language. `Task.language` chooses a task's."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from evolver.core.arrays import Ints

if TYPE_CHECKING:
    from evolver.genomes.tree import Program
    from evolver.languages.controller import BaseController
    from evolver.problems.base import Judge
    from evolver.problems.task import Task

NO_CONSTANT = -1


class Vocabulary(ABC):
    """Numbered symbols: all that storing and varying trees takes."""

    constant: ClassVar[int] = NO_CONSTANT
    """The terminal whose nodes each carry a number, and print as that number."""

    @cached_property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """How each symbol prints."""

    @cached_property
    def symbols(self) -> dict[str, int]:
        return {name: symbol for symbol, name in enumerate(self.names)}

    @cached_property
    @abstractmethod
    def arities(self) -> Ints: ...

    @property
    @abstractmethod
    def terminals(self) -> Ints:
        """The leaves that a search uses."""

    @abstractmethod
    def functions(self, progn: bool) -> Ints:
        """The inner nodes that a search uses."""


class BaseLanguage(Vocabulary):
    """A vocabulary, and the ways to read, run and score the policies made of it."""

    kind: ClassVar[str]
    """What its programs are called. A method lists the kinds that it can evolve."""
    default_method: ClassVar[str]

    @abstractmethod
    def read(self, text: str) -> "Program": ...

    @abstractmethod
    def controller(self, program: "Program") -> "BaseController": ...

    @abstractmethod
    def scorer(self, task: "Task", cache: bool) -> "Judge": ...

    def simplified(self, program: "Program") -> "Program":
        """A program that acts the same, and is no larger."""
        return program

    def text(self, program: "Program") -> str:
        """A program as it is shown and saved."""
        return program.pretty()
