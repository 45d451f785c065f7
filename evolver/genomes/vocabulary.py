"""All that storing and varying trees needs to know of a language."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError, unknown
from evolver.genomes.tree import Tree


class Vocabulary(ABC):
    """Numbered symbols, each with a name and a number of children."""

    has_constants: ClassVar[bool] = False
    """Whether nodes carry a number beside their symbol."""
    has_spare_genes: ClassVar[bool] = False
    """Whether a later gene with the first one's root is padding, and no part of the program."""

    @cached_property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """How each symbol prints."""

    @cached_property
    @abstractmethod
    def arities(self) -> Ints:
        """Each symbol's number of children."""

    @property
    @abstractmethod
    def terminals(self) -> Ints:
        """The leaves that a search uses."""

    @abstractmethod
    def functions(self, progn: bool) -> Ints:
        """The inner nodes that a search uses."""

    @property
    def numbered_names(self) -> tuple[str, ...]:
        """How each symbol would print if the inputs and actions had no names."""
        return self.names

    @cached_property
    def symbols(self) -> dict[str, int]:
        return {name: symbol for symbol, name in enumerate(self.names)}

    def for_search(self, examples: Callable[[], Floats]) -> Self:
        """With any further symbols that a search needs, chosen by some real observations."""
        return self

    def as_stored(self, stored: Sequence[str]) -> Self:
        """In place of `for_search`: with the further symbols that a checkpoint lists."""
        return self

    def was_named(self, stored: Sequence[str]) -> bool:
        """Whether a checkpoint that lists these symbols is of this vocabulary."""
        names = zip(stored, self.names, self.numbered_names, strict=False)
        return len(stored) == len(self.names) and all(name in either for name, *either in names)

    def encode(self, node: Tree) -> tuple[int, float]:
        """A node's symbol and its number. Raises EvolverError if it is not of this vocabulary."""
        if node.name not in self.symbols:
            raise EvolverError(unknown("name", node.name, self.symbols))
        if len(node.children) != (arity := self.arities[self.symbols[node.name]]):
            raise EvolverError(f"{node.name} takes {arity} children, not {len(node.children)}")
        return self.symbols[node.name], 0.0

    def decode(self, symbol: int, number: float) -> str:
        """A stored node's name."""
        return self.names[symbol]

    def stored_arities(self, genomes: Ints) -> Ints:
        """The arity of each symbol that genomes like these may hold, for checking a checkpoint."""
        return self.arities
