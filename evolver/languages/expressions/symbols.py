"""The symbols of expressions over some named inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.genomes.tree import Tree
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.expressions.formulas import number_leaf, spelled, value_of
from evolver.languages.expressions.functions import ARITIES, CONSTANT, FIRST_INPUT, MAX_INPUTS


@dataclass(frozen=True)
class Expressions(Vocabulary):
    """The functions, then the constant, then the inputs, each spelled as in a formula."""

    has_constants = True

    inputs: tuple[str, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*ARITIES, "0", *self.inputs)

    @cached_property
    def arities(self) -> Ints:
        return np.array([*ARITIES.values(), *[0] * (1 + len(self.inputs))])

    @property
    def terminals(self) -> Ints:
        """The constant is listed once for every three inputs, to stay common among many."""
        constants = np.full(1 + len(self.inputs) // 3, CONSTANT)
        return np.concatenate([constants, FIRST_INPUT + np.arange(len(self.inputs))])

    def functions(self, progn: bool) -> Ints:
        return np.arange(len(ARITIES))

    def encode(self, node: Tree) -> tuple[int, float]:
        number = value_of(node)
        return super().encode(node) if number is None else (CONSTANT, number)

    def decode(self, symbol: int, number: float) -> str:
        return number_leaf(number).name if symbol == CONSTANT else self.names[symbol]


def language_of(columns: Sequence[str]) -> Expressions:
    if not 0 < len(columns) <= MAX_INPUTS:
        raise EvolverError(f"give 1 to {MAX_INPUTS:,} input columns, not {len(columns):,}")
    if len(set(columns)) < len(columns):
        twice = next(name for name in columns if columns.count(name) > 1)
        raise EvolverError(f"two columns are named {twice[:80]!r}")
    return Expressions(tuple(map(spelled, columns)))
