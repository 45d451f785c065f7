"""From a table to a folder with its formulas and a plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evolver import chance
from evolver.arrays import Floats
from evolver.errors import EvolverError
from evolver.files import explained, write_atomically
from evolver.regression.estimator import language_of, r_squared
from evolver.regression.front import Formula, finished_front, preferred, rmse
from evolver.regression.model import MODEL, PLOT, Entry, Model
from evolver.regression.plot import fit_plot
from evolver.regression.search import RegressionSearch
from evolver.regression.settings import RegressionSettings
from evolver.regression.table import Table
from evolver.runs.folder import held, refuse_if_used, undone_on_error
from evolver.stopping import stoppable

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
        table: Table,
        target: str,
        ignored: Sequence[str],
        drop_missing: bool,
        held_out_share: float,
        seed: int,
    ) -> "Examples":
        if not 0 <= held_out_share < 1:
            raise EvolverError(f"--held-out is a share from 0 to below 1, not {held_out_share}")
        table.require([target, *(name for name in ignored if name not in table.names)])
        inputs = [name for name in table.names if name not in (target, *ignored)]
        if not inputs:
            raise EvolverError(f"{table.path} has no column besides the target to predict it from")
        language_of(inputs)
        if nameless := next((name for name in table.unnamed if name in inputs), None):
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
        order = np.argsort(chance.uniforms(chance.seeded(seed), len(whole)))
        held_out, training = np.split(whole[order], [int(np.ceil(held_out_share * len(whole)))])
        if len(training) < _LEAST_TRAINING:
            raise EvolverError(
                f"{table.path} leaves {len(training)} row(s) to train on, of the "
                f"{_LEAST_TRAINING} needed; add rows, or lower --held-out"
            )
        return cls(table.path.name, [*inputs, target], training, held_out, len(rows) - len(whole))


def regress(
    examples: Examples,
    settings: RegressionSettings,
    out: Path,
    listener: Callable[[float], None] | None = None,
) -> tuple[Model, bool]:
    """Fit, and keep the result in `out`. Also returns whether Ctrl-C cut the search short."""
    *inputs, target = examples.names
    training, language = examples.training, language_of(inputs)
    with undone_on_error(out):
        with explained("create", out):
            out.mkdir(parents=True, exist_ok=True)
        with held(out):
            refuse_if_used(out)
            search = RegressionSearch(language, training[:, :-1].T, training[:, -1], settings)
            interrupted = _search(search, listener)
            front = finished_front(search, language)
            chosen = preferred(front, len(training))
            model = Model(
                table=examples.table,
                target=target,
                inputs=inputs,
                training_rows=len(training),
                held_out_rows=len(examples.held_out),
                dropped_rows=examples.dropped,
                settings=settings.model_dump(),
                generations=search.generation,
                front=[_entry(formula, examples.held_out) for formula in front],
                chosen=chosen.size,
            )
            write_atomically(out / MODEL, model.model_dump_json(indent=2) + "\n")
            write_atomically(out / PLOT, fit_plot(model, chosen, training, examples.held_out))
    return model, interrupted


def _search(search: RegressionSearch, listener: Callable[[float], None] | None) -> bool:
    done = 0.0
    with stoppable() as shield:
        try:
            while done < 1:
                with shield:
                    done = search.step()
                shield.check()
                if listener:
                    listener(done)
        except KeyboardInterrupt:
            return True
    return False


def _entry(formula: Formula, held_out: Floats) -> Entry:
    error = rmse(formula.predict(held_out[:, :-1]), held_out[:, -1]) if len(held_out) else np.inf
    scored = error < np.inf
    return Entry(
        size=formula.size,
        formula=str(formula),
        training_rmse=formula.rmse,
        held_out_rmse=error if scored else None,
        held_out_r2=max(r_squared(error, held_out[:, -1]), -1e300) if scored else None,
    )
