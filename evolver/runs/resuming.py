"""Opening stopped runs again, with the few changes that leave their past true."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evolver.baselines.ppo.api import continue_ppo
from evolver.baselines.ppo.result import KIND
from evolver.core.errors import EvolverError
from evolver.core.settings import flattened
from evolver.core.signals import Interrupted
from evolver.methods.catalogue import find_method
from evolver.problems.task import EnvSource
from evolver.runs.evolution import Job
from evolver.runs.folder import read_record, run_folders
from evolver.runs.loop import Listener
from evolver.runs.record import storable
from evolver.runs.result import Run

_CHANGEABLE = ("generations", "max_episodes", "max_seconds", "stop_at_goal", "test_cases", "cache")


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
        raise EvolverError(
            f"{folder} holds a run of the kind {other.kind!r}; "
            "resume takes evolved runs, or PPO runs, but no other kind and no mixture"
        )
    if any((r.env, r.env_kwargs) != (first.env, first.env_kwargs) for r in records):
        raise EvolverError(f"the runs in {folder} differ in environment; resume each by itself")
    task, given = first.own_task(env, env_kwargs), flattened(given)
    jobs = []
    for each, record in zip(folders, records, strict=True):
        stored = flattened(record.settings)
        functions = [key.removesuffix(".function") for key in stored if key.endswith(".function")]
        for name in functions:
            del stored[f"{name}.function"]
            if not callable(given.get(name)):
                raise EvolverError(f"{each} used a function as {name}; pass it to evolver.resume")
        method = find_method(record.method)
        settings = method.settings_for(task, stored | given)
        resolved = flattened(settings.model_dump())
        for name in sorted(given.keys() - {*_CHANGEABLE, *functions}):
            if _under(name, resolved) != _under(name, stored):
                raise EvolverError(f"a run cannot change {name}, only {', '.join(_CHANGEABLE)}")
        done = record.summary.generations if record.summary else 0
        if "generations" in given and settings.generations < done:
            raise EvolverError(f"{each} has had {done:,} generations; give the total to reach")
        revised = record.model_copy(update={"settings": storable(settings.model_dump())})
        jobs.append(Job(task, method, settings, revised, each, revised != record))
    return jobs


def _under(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """A setting's value, or those of a whole group."""
    return {key: value for key, value in values.items() if f"{key}.".startswith(f"{name}.")}


def holds_ppo_runs(folder: Path) -> bool:
    return all(read_record(each).kind == KIND for each in run_folders(folder))


def continue_ppo_runs(
    folder: Path,
    env: "EnvSource | None",
    env_kwargs: Mapping[str, Any] | None,
    given: Mapping[str, Any],
    listener: Listener | None,
) -> list[Run]:
    """One after another."""
    runs: list[Run] = []
    try:
        for each in run_folders(folder):
            runs.append(continue_ppo(each, env, env_kwargs, given, listener))
    except KeyboardInterrupt as stop:
        raise Interrupted(runs + getattr(stop, "runs", [])) from None
    return runs
