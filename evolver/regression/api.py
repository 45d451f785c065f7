"""Running a regression in a folder, and going on with one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_arrays, write_arrays, write_atomically
from evolver.core.settings import resolve
from evolver.core.signals import stoppable
from evolver.languages.expressions.language import language_of
from evolver.regression import MODEL, PLOT
from evolver.regression.examples import Examples
from evolver.regression.front import Formula, finished_front, preferred, r_squared, rmse
from evolver.regression.model import Entry, Model
from evolver.regression.plot import fit_plot
from evolver.regression.search import RegressionSearch
from evolver.regression.settings import LARGEST, RegressionSettings
from evolver.runs.folder import CHECKPOINT, held, refuse_if_used, undone_on_error
from evolver.runs.pacing import Pacer

Listener = Callable[[float], None]
"""Takes the share of the search that is done."""

_CHANGEABLE = ("generations", "max_seconds", "stop_when_exact")


class Fitted(NamedTuple):
    model: Model
    ended_by: str
    """As `RegressionSearch.ended_by`; empty if a signal stopped the search."""
    new_generations: int


def regress(
    examples: Examples, settings: RegressionSettings, out: Path, listener: Listener | None = None
) -> Fitted:
    """Fit, and keep the result in `out`, which must be new or empty."""
    with undone_on_error(out):
        with explained("create", out):
            out.mkdir(parents=True, exist_ok=True)
        with held(out):
            refuse_if_used(out)
            return _finish(_new_search(examples, settings), examples, out, listener)


def resume(folder: Path, given: Mapping[str, Any], listener: Listener | None = None) -> Fitted:
    """Go on as if the search had never stopped. `given` may move the point where it ends."""
    with held(folder):
        model = Model.read(folder)
        before = resolve(RegressionSettings, {}, {}, model.settings)
        settings = resolve(RegressionSettings, {}, {}, {**model.settings, **given})
        for name, value in settings:
            if name not in _CHANGEABLE and value != getattr(before, name):
                raise EvolverError(f"a run cannot change {name}, only {', '.join(_CHANGEABLE)}")
        if settings.generations < model.generations:
            raise EvolverError(
                f"{folder} has had {model.generations:,} generations; give the total to reach"
            )
        state = read_arrays(path := folder / CHECKPOINT)
        try:
            examples = _stored_examples(model, state["training"], state["held_out"])
            search = _new_search(examples, settings)
            search.restore(state)
        except (LookupError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise EvolverError(f"{path} is damaged: {cause}") from None
        return _finish(search, examples, folder, listener)


def _stored_examples(model: Model, training: Floats, held_out: Floats) -> Examples:
    names = [*model.inputs, model.target]
    for rows, count in (training, model.training_rows), (held_out, model.held_out_rows):
        fits = rows.dtype == np.float64 and rows.shape == (count, len(names))
        if not (fits and (np.abs(rows) <= LARGEST).all()):
            raise ValueError(f"its rows are not those of {MODEL}")
    return Examples(model.table, names, training, held_out, model.dropped_rows)


def _new_search(examples: Examples, settings: RegressionSettings) -> RegressionSearch:
    columns = examples.training.T
    return RegressionSearch(language_of(examples.names[:-1]), columns[:-1], columns[-1], settings)


def _finish(
    search: RegressionSearch, examples: Examples, folder: Path, listener: Listener | None
) -> Fitted:
    first, pacer = search.generation, Pacer(lambda: _keep(search, examples, folder))
    with stoppable() as shield:
        try:
            while not search.ended_by:
                with shield:
                    search.step()
                    pacer.keep_if_due()
                shield.check()
                if listener:
                    listener(search.done)
        except KeyboardInterrupt:
            pass
        with shield:
            model = _keep(search, examples, folder)
    write_atomically(folder / PLOT, fit_plot(model, examples.training, examples.held_out))
    return Fitted(model, search.ended_by, search.generation - first)


def _keep(search: RegressionSearch, examples: Examples, folder: Path) -> Model:
    """The checkpoint has the rows too, so the table may change or go."""
    front = finished_front(search)
    model = Model(
        table=examples.table,
        target=examples.names[-1],
        inputs=examples.names[:-1],
        training_rows=len(examples.training),
        held_out_rows=len(examples.held_out),
        dropped_rows=examples.dropped,
        settings=search.settings.model_dump(),
        generations=search.generation,
        front=[_entry(formula, examples.held_out) for formula in front],
        chosen=preferred(front, len(examples.training)).size,
    )
    rows = {"training": examples.training, "held_out": examples.held_out}
    write_arrays(folder / CHECKPOINT, search.state() | rows)
    write_atomically(folder / MODEL, model.model_dump_json(indent=2) + "\n")
    return model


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
