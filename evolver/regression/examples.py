"""The rows that a regression learns from, and those that it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.rng import seeded, uniforms
from evolver.languages.expressions.symbols import language_of

if TYPE_CHECKING:  # the estimator needs no table, and so no pandas
    from evolver.regression.table import Table

_LEAST_TRAINING = 2


@dataclass(frozen=True)
class Examples:
    """A table's usable rows, split for training and testing. The target is the last column."""

    table: str
    names: list[str]
    training: Floats
    held_out: Floats
    dropped: int

    @classmethod
    def of(
        cls,
        table: "Table",
        target: str,
        ignored: Sequence[str],
        drop_missing: bool,
        held_out_share: float,
        seed: int,
    ) -> "Examples":
        if not 0 <= held_out_share < 1:
            raise EvolverError(f"--held-out is a share from 0 to below 1, not {held_out_share}")
        table.require([target, *(name for name in ignored if name not in table.names)])
        left_out = {target, *ignored}
        inputs = [name for name in table.names if name not in left_out]
        if not inputs:
            raise EvolverError(f"{table.path} has no column besides the target to predict it from")
        language_of(inputs)
        if nameless := next((name for name in table.unnamed if name not in left_out), None):
            raise EvolverError(
                f"{table.path}: {nameless} has no name in the header; give it one or, if it only "
                f"numbers the rows, leave it out with --ignore '{nameless}'"
            )
        xs = table.numbers(inputs, "; correct it, or leave the column out with --ignore COLUMN")
        ys = table.numbers([target])
        rows = np.hstack([xs.values, ys.values])
        whole = rows[~np.isnan(rows).any(axis=1)]
        if len(whole) < len(rows) and not drop_missing:
            raise EvolverError(
                f"{xs.first_gap or ys.first_gap}: the value is missing; fill it in, or give "
                f"--drop-missing to leave out the {len(rows) - len(whole):,} row(s) with gaps"
            )
        order = np.argsort(uniforms(seeded(seed), len(whole)))
        held_out, training = np.split(whole[order], [int(np.ceil(held_out_share * len(whole)))])
        if len(training) < _LEAST_TRAINING:
            raise EvolverError(
                f"{table.path} leaves {len(training)} row(s) to train on, of the "
                f"{_LEAST_TRAINING} needed; add rows, or lower --held-out"
            )
        return cls(table.path.name, [*inputs, target], training, held_out, len(rows) - len(whole))
