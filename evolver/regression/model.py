"""A regression's result, as its folder keeps it."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.validation import Stored, read_stored
from evolver.languages.expressions.formulas import read_formula, spelled
from evolver.languages.expressions.symbols import Expressions
from evolver.regression import MODEL
from evolver.regression.formula import Formula


class Entry(Stored):
    """One formula of the front."""

    size: int
    formula: str
    training_rmse: float
    held_out_rmse: float | None
    """None with no held-out rows, or where the formula has no finite value on one of them."""
    held_out_r2: float | None


class Model(Stored):
    format: Literal[1] = 1
    table: str
    target: str
    inputs: list[str]
    training_rows: int
    held_out_rows: int
    dropped_rows: int
    settings: dict[str, Any]
    generations: int
    front: list[Entry] = Field(min_length=1)
    chosen: int
    """The size of the formula that predicts, unless another is asked for."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / MODEL).is_file():
            raise EvolverError(f"{folder} is not a folder of `evolver regress`: it has no {MODEL}")
        return read_stored(cls, path, newest=1)

    def entry(self, size: int | None = None) -> Entry:
        entries = {entry.size: entry for entry in self.front}
        wanted = self.chosen if size is None else size
        if wanted not in entries:
            sizes = ", ".join(map(str, entries))
            raise EvolverError(f"no formula has the size {wanted}; the front has {sizes}")
        return entries[wanted]

    def columns_used(self, size: int | None = None) -> list[str]:
        leaves = {node.name for node in self.formula(size).tree.walk()}
        return [name for name in self.inputs if spelled(name) in leaves]

    def predict(self, rows: Floats, size: int | None = None) -> Floats:
        """`rows` has the `columns_used`. A row with a gap, or no finite value, gives NaN."""
        used = self.columns_used(size)
        values = self.formula(size, used).predict(rows)
        return np.where(np.isfinite(values) & ~np.isnan(rows).any(axis=1), values, np.nan)

    def formula(self, size: int | None = None, columns: list[str] | None = None) -> Formula:
        """A formula over some columns, or by default all the inputs."""
        names = tuple(map(spelled, self.inputs if columns is None else columns))
        entry = self.entry(size)
        return Formula(read_formula(entry.formula, names), Expressions(names), entry.training_rmse)
