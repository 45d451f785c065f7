"""A regression as a run."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.arrays import Arrays, Floats
from evolver.core.errors import EvolverError
from evolver.core.files import read_bytes, unpack_arrays
from evolver.core.notebooks import image, listing
from evolver.core.settings import Values, resolve
from evolver.languages.expressions.symbols import language_of
from evolver.problems.dataset import Dataset
from evolver.regression import KIND, MODEL, PLOT
from evolver.regression.examples import Examples
from evolver.regression.formula import Formula
from evolver.regression.front import finished_front
from evolver.regression.model import Entry, Model
from evolver.regression.search import RegressionSearch
from evolver.regression.settings import LARGEST, RegressionSettings
from evolver.regression.starting import Start
from evolver.runs.evolution import SearchTrainer
from evolver.runs.record import CHECKPOINT, Record, versions
from evolver.runs.result import Run
from evolver.runs.trainer import Job
from evolver.search.base import Asking


def plan_regression(
    examples: Examples, method: str, given: Values, weights: Floats | None = None
) -> Job:
    """`weights` has one for each training row. A folder does not keep them."""
    settings = resolve(RegressionSettings, {}, {}, given)
    if 0 < np.ptp(examples.training[:, -1]) < 1 / LARGEST:  # its squares would underflow
        raise EvolverError(f"the target varies by less than {1 / LARGEST:g}; scale it up")
    about: Any = {"settings": settings.model_dump(), "seed": settings.seed, "versions": versions()}
    record = Record(kind=KIND, env=examples.table, method=method, **about)
    language, rows = language_of(examples.names[:-1]), examples.training
    start = None if settings.start is None else Start(settings.start, language)
    if start:
        start.check(rows, settings.max_size)
    trainer = partial(Regression, search=partial(RegressionSearch, start=start))
    make = start.dataset if start else partial(Dataset, language)
    dataset = partial(make, rows, settings.seed, weights)
    return Job(trainer, examples, settings, record, dataset)


def stored_examples(folder: Path) -> Examples:
    """The checkpoint has the rows too, so the table may change or go."""
    model, path = Model.read(folder), folder / CHECKPOINT
    state, names = unpack_arrays(read_bytes(path), path), [*model.inputs, model.target]
    for name, count in ("training", model.training_rows), ("held_out", model.held_out_rows):
        rows = state.get(name, np.zeros(0))
        fits = rows.dtype == np.float64 and rows.shape == (count, len(names))
        if not (fits and (np.abs(rows) <= LARGEST).all()):
            raise EvolverError(f"{path} is damaged: its rows are not those of {MODEL}")
    return Examples(model.table, names, state["training"], state["held_out"], model.dropped_rows)


@dataclass(frozen=True, repr=False)
class RegressionRun(Run):
    """Its score is minus the least mean squared error on the training rows.

    Errors below `EXACT` of the target's variance count as that much.
    """

    formulas: tuple[Formula, ...] = ()
    """The front of error against size."""

    @cached_property
    def model(self) -> Model:
        return Model.model_validate_json(self.files[MODEL])

    def _repr_html_(self) -> str | None:
        plot = self.files.get(PLOT)
        return image(plot, "png", "The fit") + listing(self.model.entry().formula) if plot else None


class Regression(SearchTrainer):
    RESULT = RegressionRun
    search: RegressionSearch

    @property
    def stops_at_goal(self) -> bool:
        return bool(self.settings.stop_when_exact)

    def test(self) -> Asking[dict[str, Any]]:
        """Each formula's error on the held-out rows is part of its result already."""
        yield from ()
        return {}

    def result(self, final: bool) -> Run | None:
        run = super().result(final)
        return replace(run, formulas=tuple(self._front)) if isinstance(run, RegressionRun) else None

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        examples, (self._front, chosen) = self.job.task, finished_front(self.search)
        if not examples.table:  # the estimator's rows, for which the front is the whole result
            return {"candidates": self.candidates, "size": chosen.size}, {}
        model = Model(
            table=examples.table,
            target=examples.names[-1],
            inputs=examples.names[:-1],
            training_rows=len(examples.training),
            held_out_rows=len(examples.held_out),
            dropped_rows=examples.dropped,
            settings=self.settings.model_dump(),
            generations=self.counts.generations,
            front=[_entry(formula, examples.held_out) for formula in self._front],
            chosen=chosen.size,
        )
        files = {MODEL: (model.model_dump_json(indent=2) + "\n").encode()}
        if final and self.job.folder:
            from evolver.regression.plot import fit_plot  # which loads matplotlib

            files[PLOT] = fit_plot(model, examples.training, examples.held_out)
        return {"candidates": self.candidates, "size": model.chosen}, files

    def state(self) -> Arrays:
        examples = self.job.task
        return super().state() | {"training": examples.training, "held_out": examples.held_out}


def _entry(formula: Formula, held_out: Floats) -> Entry:
    with np.errstate(all="ignore"):
        misses = formula.predict(held_out[:, :-1]) - held_out[:, -1]
        error = float(np.sqrt(np.square(misses).sum() / len(held_out)))
    scored = error < np.inf
    return Entry(
        size=formula.size,
        formula=str(formula),
        training_rmse=formula.rmse,
        held_out_rmse=error if scored else None,
        held_out_r2=max(_r_squared(error, held_out[:, -1]), -1e300) if scored else None,
    )


def _r_squared(error: float, target: Floats) -> float:
    """R² from a root mean squared error. A constant target is explained wholly or not at all."""
    variance = float(target.var()) if np.ptp(target) else 0.0
    return 1 - error * error / variance if variance else float(error <= 1e-12 * abs(target[0]))
