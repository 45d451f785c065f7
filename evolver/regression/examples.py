"""The rows that a regression learns from, and those that it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.rng import seeded, uniforms
from evolver.languages.expressions.symbols import language_of
from evolver.regression.tables.inputs import chosen_inputs
from evolver.regression.tables.table import Table, listed

_LEAST_TRAINING = 2


@dataclass(frozen=True)
class Examples:
    """A table's usable rows, split for training and testing. The target is the last column."""

    table: str
    names: list[str]
    training: Floats
    held_out: Floats
    dropped: int
    notes: Sequence[str] = field(default=(), kw_only=True)
    """What was skipped or left out of the table unasked."""

    @classmethod
    def of(
        cls,
        table: Table,
        target: str,
        ignored: Sequence[str],
        drop_missing: bool,
        held_out_share: float,
        seed: int,
        kept: Sequence[str] = (),
    ) -> "Examples":
        if not 0 <= held_out_share < 1:
            raise EvolverError(f"--held-out is a share from 0 to below 1, not {held_out_share}")
        target = table.find(target, or_position=True)
        ignored, kept = ([table.find(name, True) for name in names] for names in (ignored, kept))
        ys = table.numbers([target])
        inputs, left_out = chosen_inputs(table, target, set(ignored), set(kept))
        notes = table.notes([*inputs, target])
        if left_out:
            notes.append(
                f"left out {listed([f'{n[:80]!r} ({why})' for n, why in left_out.items()])}"
            )
        if not inputs:
            raise EvolverError(
                f"{table.path} has no column besides the target to predict it from"
                + (f": {notes[-1]}; --keep COLUMN makes one an input" if left_out else "")
            )
        language_of(inputs)
        xs = table.numbers(inputs, "; correct it, or leave the column out with --ignore COLUMN")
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
        names, dropped = [*inputs, target], len(rows) - len(whole)
        return cls(table.path.name, names, training, held_out, dropped, notes=notes)
