"""A study's design as cells, each of them checked before any work starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evolver.api.opening import open_policy
from evolver.api.starting import with_start
from evolver.api.teachers import with_teacher
from evolver.api.training import MAX_RUNS
from evolver.baselines import untrained
from evolver.baselines.ppo.planning import plan_ppo
from evolver.baselines.ppo.recipes import METHODS as PPO_METHODS
from evolver.core.errors import EvolverError, unknown
from evolver.core.files import checked_path
from evolver.core.settings import Values, as_spelt_in, flattened
from evolver.distillation.planning import plan_distillation
from evolver.distillation.settings import METHOD as DISTILL
from evolver.methods.catalogue import DEFAULT, METHODS, is_self_play
from evolver.problems.evaluation import ready_for
from evolver.problems.task import Task
from evolver.runs.evolution import plan_evolution
from evolver.runs.planning import Planner
from evolver.runs.result import Run
from evolver.runs.trainer import Job
from evolver.studies.design import Design, EnvironmentEntry, MethodEntry, Quick, Variation
from evolver.studies.manifest import Listing

# These take none of the settings that a study gives to every evolving method.
_BASELINES: dict[str, Planner] = {
    **dict.fromkeys(PPO_METHODS, plan_ppo),
    DISTILL: plan_distillation,
    **dict.fromkeys(untrained.UNTRAINED, untrained.plan_untrained),
}


def plan_job(task: Task, method: str, given: Values) -> Job:
    """It takes only a method's name and opens no file, so the name may come from a folder."""
    return _BASELINES.get(method, plan_evolution)(task, method, given)


@dataclass(frozen=True, eq=False)
class Cell:
    """One method on one environment."""

    listing: Listing
    job: Job
    """Each run's job, but for its seed and its folder."""
    given: Values
    """The settings that the study names."""
    is_default: bool
    """Whether the study names the method "default", which `job` has resolved."""

    def __str__(self) -> str:
        return f"{self.listing.method} on {self.listing.environment}"


class _Tasks:
    """Makes each task once, since a new one has to be probed by playing it."""

    def __init__(self, settings: Values) -> None:
        self._settings = settings
        self._made: dict[tuple[str, str], Task] = {}

    def of(self, environment: EnvironmentEntry, args: dict[str, object]) -> Task:
        """The environment, with a method's further arguments."""
        if (key := (environment.name, repr(args))) not in self._made:
            one_copy = flattened({**self._settings, **environment.settings}).get("max_copies") == 1
            self._made[key] = (
                Task.of(self.of(environment, {}), args)
                if args
                else Task.of(environment.id, _keywords(environment.args), one_copy)
            )
        return self._made[key]


def plan_cells(design: Design, quick: bool) -> list[Cell]:
    """The cells of the full form or of the quick one. Both forms are checked."""
    design = design.model_copy(update={"methods": list(map(_respelt, design.methods))})
    tasks = _Tasks(design.settings)
    full = _cells(design, False, tasks)
    _check_claims(design)
    if design.quick is None and not any(entry.quick for entry in design.methods):
        if quick:
            raise EvolverError("this study has no quick form; a [quick] table gives it one")
        return full
    with _blamed_on("in the quick form"):
        short = _cells(design, True, tasks)
    return short if quick else full


def _respelt(entry: MethodEntry) -> MethodEntry:
    """With "GP" as the method gp, under that label, unless a file has that name."""
    method = as_spelt_in([DEFAULT, *METHODS, *_BASELINES], entry.method)
    if method is entry.method or os.path.exists(entry.method):  # noqa: PTH110  (Path's can raise)
        return entry
    return entry.model_copy(update={"method": method, "label": entry.name})


def _check_claims(design: Design) -> None:
    self_play = {
        entry.name
        for entry in design.methods
        if isinstance(entry.method, str) and is_self_play(entry.method)
    }
    for claim in design.claims:
        if claim.measure == "training" and (named := self_play & {*claim.better, *claim.worse}):
            raise EvolverError(
                f"the training scores of {min(named)} are from self-play and do not compare; "
                'give its claims measure = "unseen"'
            )


def _cells(design: Design, quick: bool, tasks: _Tasks) -> list[Cell]:
    cells = []
    for environment in design.environments:
        with _blamed_on(f"the environment {environment.name!r}"):
            tasks.of(environment, {})
        for method in design.methods:
            with _blamed_on(f"{method.name} on {environment.name}"):
                cells.append(_cell(design, quick, environment, tasks, method))
    if sum(len(cell.listing.seeds) for cell in cells) > MAX_RUNS:
        raise EvolverError(f"a study can have at most {MAX_RUNS:,} runs")
    return cells


@contextmanager
def _blamed_on(part: str) -> Iterator[None]:
    try:
        yield
    except EvolverError as error:
        raise EvolverError(f"{part}: {error}") from error


def _keywords(args: dict[str, object]) -> dict[str, object]:
    return {key.replace("-", "_"): value for key, value in args.items()}


def _cell(
    design: Design, quick: bool, environment: EnvironmentEntry, tasks: _Tasks, entry: MethodEntry
) -> Cell:
    here = entry.on.get(environment.name, Variation())
    is_own = _is_own_policy(entry.method)
    if here.method is not None and not (is_own and _is_own_policy(here.method)):
        raise EvolverError("`on` can only put one policy of your own in place of another")
    shortcut = (quick and design.quick) or Quick()
    layers = [entry.settings, here.settings]
    if not is_own and entry.method not in _BASELINES:
        layers = [design.settings, environment.settings, *layers, shortcut.settings]
    if quick:
        layers.append(entry.quick)
    settings = {name: value for layer in layers for name, value in flattened(layer).items()}
    args = _keywords(entry.args) | _keywords(here.args)
    task = tasks.of(environment, args)
    settings = dict(with_teacher(task, settings)) if entry.method == DISTILL else settings
    if is_own:
        job = _plan_own(task, entry.method if here.method is None else here.method, settings)
    else:
        settings = dict(with_start(task, settings))
        job = plan_job(task, entry.method, settings)
    seeds = shortcut.seeds or entry.seeds or design.seeds
    listing = Listing(
        environment=environment.name,
        method=entry.name,
        seeds=seeds[:1] if job.record.kind == untrained.KIND else seeds,
        sees_more=entry.sees_more,
    )
    return Cell(listing, job, settings, entry.method == DEFAULT)


def _is_own_policy(method: object) -> bool:
    """A method's name wins over a file's. Raises EvolverError for a word that is neither."""
    if not isinstance(method, str):
        return True
    if method in (known := [DEFAULT, *METHODS, *_BASELINES]):
        return False
    path = checked_path(method)
    if not (path.suffix or path.parent != Path() or os.path.exists(method)):  # noqa: PTH110  (Path's can raise)
        raise EvolverError(unknown("method", method, known))
    return True


def _plan_own(task: Task, source: Any, given: Values) -> Job:
    if isinstance(source, str):
        source, _ = open_policy(source, task)
    policy = ready_for(source.best if isinstance(source, Run) else source, task)
    return untrained.plan_untrained(task, untrained.OWN, given, policy)
