"""A fitted formula, as users get it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.genomes.forest import Forest
from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import formula, spelled
from evolver.languages.expressions.interpreter import outputs
from evolver.languages.expressions.symbols import Expressions


def numbered_columns(count: int) -> list[str]:
    """The names of columns that have none of their own."""
    return [f"x{index}" for index in range(count)]


def column_names(table: object) -> list[str]:
    """A data frame's, if they are all text; or else none."""
    columns = list(getattr(table, "columns", ()))
    return columns if all(isinstance(name, str) for name in columns) else []


@dataclass(frozen=True)
class Formula:
    """`str()` gives the infix text, and a notebook shows the LaTeX."""

    tree: Tree = field(repr=False)
    language: Expressions = field(repr=False)
    rmse: float
    """The root mean squared error on the rows that it was fitted to."""

    @cached_property
    def size(self) -> int:
        return self.tree.size

    def __str__(self) -> str:
        return formula(self.tree)

    def __repr__(self) -> str:
        return f"<Formula {self}>"

    def predict(self, rows: ArrayLike) -> Floats:
        """Its value on each row.

        Args:
            rows: A matrix with a column for each input. Or a data frame with the columns that the
                formula uses, in any order.

        Raises:
            EvolverError: A column is lacking, or does not hold numbers.
        """
        language, rows = self._matched(rows)
        try:
            inputs = np.asarray(rows, np.float64).T
        except (TypeError, ValueError) as error:
            raise EvolverError(f"the columns must hold numbers: {error}") from None
        if inputs.ndim != 2 or len(inputs) != len(language.inputs):
            raise EvolverError(f"give a matrix of {len(language.inputs)} column(s)")
        forest = Forest(language)
        values: Floats = outputs(forest, np.array([forest.plant(self.tree)]), inputs)[0]
        return values

    def sympy(self) -> Any:
        """The formula as a sympy expression. Each column is a real `Symbol` of its own name."""
        from evolver.regression.algebra import as_sympy  # which loads sympy

        return as_sympy(self.tree)

    def latex(self) -> str:
        """The formula for LaTeX's math mode, with no `$` around it."""
        from evolver.regression.algebra import as_latex

        return as_latex(self.tree)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.latex()}$"

    def _matched(self, rows: Any) -> tuple[Expressions, Any]:
        """The columns of a data frame that the formula uses, and a language of only those."""
        inputs, given = self.language.inputs, column_names(rows)
        names = {spelled(name): name for name in given}
        has_no_names = list(inputs) == numbered_columns(len(inputs))
        if not names or (has_no_names and names.keys().isdisjoint(inputs)):
            return self.language, rows
        leaves = {node.name for node in self.tree.walk()}
        used = tuple(name for name in inputs if name in leaves)
        for name in used:
            if (count := given.count(names.get(name, ""))) != 1 or name not in names:
                fault = "has twice" if count > 1 else "lacks"
                raise EvolverError(f"the data frame {fault} the column {name[:80]}")
        return Expressions(used), rows[[names[name] for name in used]]
