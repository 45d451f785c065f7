"""The Python calls that start and continue runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from evolver.core.errors import EvolverError, check_progress
from evolver.core.settings import flattened
from evolver.methods.catalogue import find_method
from evolver.methods.memory import check_memory
from evolver.problems.evaluation import checked_seeds
from evolver.problems.task import EnvSource, Task
from evolver.runs.evolution import Job
from evolver.runs.folder import Location, checked_path, start_folders, undone_on_error
from evolver.runs.loop import Listener, drive
from evolver.runs.record import Record
from evolver.runs.result import Run
from evolver.runs.resuming import continue_ppo_runs, holds_ppo_runs, reopened_jobs
from evolver.search.base import Search

MAX_RUNS = 100_000
MAX_WORKERS = 1024


def evolve(
    env: EnvSource,
    method: str | None = None,
    seed: int = 0,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run:
    """Evolve a controller for an id, or for a function that makes an environment.

    `settings` are the method's. With `out`, the run is kept in that folder, which must be new
    or empty.
    """
    jobs = plan_jobs(Task.of(env, env_kwargs), method, [seed], settings)
    return start(jobs, out, False, 1, progress)[0]


def evolve_many(
    env: EnvSource,
    seeds: Iterable[int],
    method: str | None = None,
    *,
    workers: int = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> list[Run]:
    """A run for each seed, equal to `evolve`'s but faster together. Folders are `out/seed-N`."""
    check_workers(workers)
    jobs = plan_jobs(Task.of(env, env_kwargs), method, seeds, settings)
    return start(jobs, out, True, workers, progress)


def resume(
    folder: Location,
    env: "EnvSource | None" = None,
    *,
    workers: int = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> Run | list[Run]:
    """Go on with a run, or with each run in a folder of them, as if it had never stopped.

    `settings` may move the point where it stops. An unregistered environment, and any operator
    functions, have to be given again.
    """
    check_workers(workers)
    path = checked_path(folder)
    if holds_ppo_runs(path):
        runs = continue_ppo_runs(path, env, env_kwargs, settings, progress)
    else:
        runs = finish(reopened_jobs(path, env, env_kwargs, settings), workers, progress)
    return runs[0] if runs[0].folder == path else runs


def make_search(
    env: EnvSource,
    method: str | None = None,
    seed: int = 0,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Search:
    """A search to drive yourself, with `ask` and `tell`."""
    (job,) = plan_jobs(Task.of(env, env_kwargs), method, [seed], settings)
    return job.new_search()


def plan_jobs(
    task: Task, method: str | None, seeds: Iterable[int], given: Mapping[str, Any]
) -> list[Job]:
    """Check a request whole, before anything is made."""
    name = task.language.default_method if method is None else method
    chosen = find_method(name)
    settings = chosen.settings_for(task, flattened(given))
    check_memory(settings, task.language, 1)
    listed = checked_seeds(seeds, MAX_RUNS).tolist()
    if len(set(listed)) < len(listed):
        raise EvolverError("each run needs a seed of its own")
    record = Record.of(task, name, settings.model_dump(), 0)
    return [Job(task, chosen, settings, record.model_copy(update={"seed": s})) for s in listed]


def start(
    jobs: list[Job], out: Location | None, nested: bool, workers: int, listener: Listener | None
) -> list[Run]:
    """Finish new jobs, kept in `out` if that is given. A failure with no result leaves nothing."""
    if out is None:
        return finish(jobs, workers, listener)
    with undone_on_error(path := checked_path(out)):
        folders = start_folders(path, [job.record for job in jobs], nested)
        jobs = [replace(job, folder=folder) for job, folder in zip(jobs, folders, strict=True)]
        return finish(jobs, workers, listener)


def check_workers(workers: int) -> None:
    if not isinstance(workers, Integral) or not 1 <= workers <= MAX_WORKERS:
        raise EvolverError(f"workers must be from 1 to {MAX_WORKERS}, not {workers!r}")


def finish(jobs: Sequence[Job], workers: int, listener: Listener | None) -> list[Run]:
    check_progress(listener)
    count = min(int(workers), len(jobs))
    check_memory(jobs[0].settings, jobs[0].task.language, count)
    if count == 1:
        return drive(jobs, listener)
    from evolver.runs.sharing import drive_in_workers

    return drive_in_workers(jobs, count, listener)
