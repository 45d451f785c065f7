"""The Python calls that start and continue runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolver.baselines.ppo.api import continue_ppo, is_ppo_folder
from evolver.errors import EvolverError
from evolver.evaluation import checked_seeds
from evolver.methods.catalogue import find_method
from evolver.methods.resolve import flattened
from evolver.runs.folder import Location, read_record, run_folders, start_folders, undone_on_error
from evolver.runs.live import Job
from evolver.runs.loop import Listener, drive, drive_in_workers
from evolver.runs.memory import check_memory
from evolver.runs.record import Record, storable
from evolver.runs.result import Run
from evolver.search.base import Search
from evolver.task import EnvSource, Task

MAX_RUNS = 100_000
MAX_WORKERS = 1024
_CHANGEABLE = ("generations", "max_episodes", "max_seconds", "stop_at_goal", "test_cases", "cache")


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
    if is_ppo_folder(Path(folder)):
        return continue_ppo(Path(folder), env, env_kwargs, settings, progress)
    jobs = reopened_jobs(Path(folder), env, env_kwargs, settings)
    runs = finish(jobs, workers, progress)
    return runs[0] if jobs[0].folder == Path(folder) else runs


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
    return find_method(job.record.method).search(job.task, job.settings, job.record.seed)


def plan_jobs(
    task: Task, method: str | None, seeds: Iterable[int], given: Mapping[str, Any]
) -> list[Job]:
    """Check a request whole, before anything is made."""
    name = task.language.default_method if method is None else method
    settings = find_method(name).settings_for(task, flattened(given))
    check_memory(settings, task.language, 1)
    listed = checked_seeds(seeds, MAX_RUNS).tolist()
    if len(set(listed)) < len(listed):
        raise EvolverError("each run needs a seed of its own")
    record = Record.of(task, name, settings.model_dump(), 0)
    return [Job(task, settings, record.model_copy(update={"seed": seed})) for seed in listed]


def start(
    jobs: list[Job], out: Location | None, nested: bool, workers: int, listener: Listener | None
) -> list[Run]:
    """Finish new jobs, kept in `out` if that is given. A failure with no result leaves nothing."""
    if out is None:
        return finish(jobs, workers, listener)
    with undone_on_error(Path(out)):
        folders = start_folders(Path(out), [job.record for job in jobs], nested)
        jobs = [replace(job, folder=folder) for job, folder in zip(jobs, folders, strict=True)]
        return finish(jobs, workers, listener)


def reopened_jobs(
    folder: Path,
    env: "EnvSource | None",
    env_kwargs: Mapping[str, Any] | None,
    given: Mapping[str, Any],
) -> list[Job]:
    folders = run_folders(folder)
    records = [read_record(each) for each in folders]
    first = records[0]
    if other := next((record for record in records if record.kind != "evolved"), None):
        raise EvolverError(f"{folder} holds a {other.kind} run; resume each such run by itself")
    if any((r.env, r.env_kwargs) != (first.env, first.env_kwargs) for r in records):
        raise EvolverError(f"the runs in {folder} differ in environment; resume each by itself")
    task, given = first.task(env, env_kwargs), flattened(given)
    again = storable(Record.of(task, first.method, {}, 0).env_kwargs)
    made_anew = callable(env) and first.env_is_registered  # its arguments cannot be seen
    if task.name != first.env or not (made_anew or again == first.env_kwargs):
        raise EvolverError(f"a run cannot change its environment, {first.env}, or its arguments")
    jobs = []
    for each, record in zip(folders, records, strict=True):
        stored = flattened(record.settings)
        functions = [key.removesuffix(".function") for key in stored if key.endswith(".function")]
        for name in functions:
            del stored[f"{name}.function"]
            if not callable(given.get(name)):
                raise EvolverError(f"{each} used a function as {name}; pass it to evolver.resume")
        settings = find_method(record.method).settings_for(task, stored | given)
        resolved = flattened(settings.model_dump())
        for name in sorted(given.keys() - {*_CHANGEABLE, *functions}):
            if _under(name, resolved) != _under(name, stored):
                raise EvolverError(f"a run cannot change {name}, only {', '.join(_CHANGEABLE)}")
        done = record.summary.generations if record.summary else 0
        if "generations" in given and settings.generations < done:
            raise EvolverError(f"{each} has had {done:,} generations; give the total to reach")
        revised = record.model_copy(update={"settings": storable(settings.model_dump())})
        jobs.append(Job(task, settings, revised, each, revised != record))
    return jobs


def _under(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """A setting's value, or those of a whole group."""
    return {key: value for key, value in values.items() if f"{key}.".startswith(f"{name}.")}


def check_workers(workers: int) -> None:
    if not isinstance(workers, int) or not 1 <= workers <= MAX_WORKERS:
        raise EvolverError(f"workers must be from 1 to {MAX_WORKERS}, not {workers!r}")


def finish(jobs: Sequence[Job], workers: int, listener: Listener | None) -> list[Run]:
    count = min(workers, len(jobs))
    check_memory(jobs[0].settings, jobs[0].task.language, count)
    return drive(jobs, listener) if count == 1 else drive_in_workers(jobs, count, listener)
