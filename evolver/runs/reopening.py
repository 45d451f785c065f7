"""Making a stored run's environment again: exactly, or not at all."""

import shlex
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec, registry

from evolver.core.errors import EvolverError
from evolver.core.files import read_text
from evolver.problems.environments import find_source
from evolver.problems.evaluation import evaluate, parse
from evolver.problems.task import EnvSource, Task, checked_kwargs
from evolver.runs.arguments import decoded, encoded, is_missing
from evolver.runs.migrations import format_1_arguments
from evolver.runs.record import BEST, Record, checksum, versions


def named_task(
    record: Record, env: "EnvSource | None", env_kwargs: Mapping[str, Any] | None
) -> Task:
    """`env`, or else the run's id, with the stored arguments under the given ones.

    An argument of None takes a stored one back to its default. A record never causes an import.
    """
    if isinstance(env, Task):  # its arguments are settled
        return Task.of(env, env_kwargs)
    if env is None and not (record.env_is_registered and record.env in registry):
        raise EvolverError(
            f"this run's environment, {record.env[:80]!r}, cannot be made from its folder alone; "
            f"name it again {_how_to_name(record)}"
        )
    source, given = find_source(record.env if env is None else env), checked_kwargs(env_kwargs)
    # A function does not take the arguments that were given to `gym.make`.
    is_same = (
        source.id == record.env if isinstance(source, EnvSpec) else not record.env_is_registered
    )
    stored = record.env_kwargs if is_same else {}
    if missing := [key for key in stored if key not in given and is_missing(stored[key])]:
        raise EvolverError(
            f"the environment argument {missing[0][:80]} is an object that a folder cannot hold; "
            "give it again with env_kwargs= in Python"
        )
    kept = {key: decoded(stored[key]) for key in stored if key not in given}
    kept |= {k: v for k, v in given.items() if v is not None or stored.get(k) is None}
    task = Task.of(source, kept, one_copy=record.settings.get("max_copies") == 1)
    has_begun = record.summary and record.summary.generations
    return replace(task, probe_steps=record.probe_steps) if has_begun else task


def task_to_play(
    folder: Path, record: Record, env: "EnvSource | None", env_kwargs: Mapping[str, Any] | None
) -> Task:
    """`named_task`, which must not pass for the run's own environment without being it."""
    task = named_task(record, env, env_kwargs)
    if task.name != record.env or isinstance(env, Task):  # plainly another, or the caller's choice
        return task
    if cause := _difference(folder, record, task, not env_kwargs, not record.env_is_registered):
        said = f"this is not the environment that the run was made on: {cause}"
        if isinstance(task.source, EnvSpec):
            raise EvolverError(
                f"{said}. Name that one {_how_to_name(record)}; to play on this one, name the "
                "policy's own file in the folder"
            )
        warnings.warn(said, stacklevel=2)
    return task


def task_to_resume(
    folder: Path, record: Record, env: "EnvSource | None", env_kwargs: Mapping[str, Any] | None
) -> Task:
    """`named_task`, which has to be the one that the run began on."""
    task = named_task(record, env, env_kwargs)
    again = {key: encoded(value) for key, value in task.kwargs.items()}
    again = format_1_arguments(task.kwargs) if record.format == 1 else again
    hides_arguments = record.env_is_registered and not isinstance(task.source, EnvSpec)
    cause = _difference(folder, record, task, True, True) if task.name == record.env else None
    if task.name != record.env or not (hides_arguments or again == record.env_kwargs):
        cause = f"it was made on {record.env}, and keeps its arguments"
    if cause:
        raise EvolverError(
            f"a run cannot change its environment: {cause}. Name it {_how_to_name(record)}"
        )
    return task


def _how_to_name(record: Record) -> str:
    function = shlex.quote(record.env_function or "MODULE:FUNCTION")[:200]
    return f"with --env {'MODULE:ID' if record.env_is_registered else function}, or env= in Python"


def _difference(
    folder: Path, record: Record, task: Task, same_arguments: bool, by_playing: bool
) -> str | None:
    """How a task differs from the run's environment of the same name, if that can be seen."""
    if record.wrappers is None:
        return _difference_in_format_1(folder, record, task) if same_arguments else None
    if record.wrappers != list(task.wrappers):
        return f"its wrappers were {record.wrappers!s:.200}, not {list(task.wrappers)}"
    if not (same_arguments and by_playing):
        return None
    if record.step_limit != task.step_limit:
        return f"it had a step limit of {record.step_limit}"
    is_now_an_id = isinstance(task.source, EnvSpec) and not record.env_is_registered
    if is_now_an_id and record.made_with != checksum(task.made_with):
        return "its function gave gym.make other arguments"
    # Other versions of these may draw other random actions.
    comparable = all(record.versions.get(key) == versions()[key] for key in ("gymnasium", "numpy"))
    sums = record.sample, record.sample and task.sample
    if comparable and sums[0] and sums[1] and not np.allclose(sums[0], sums[1], rtol=1e-3):
        return "the same seed and actions gave other observations or rewards"
    return None


def _difference_in_format_1(folder: Path, record: Record, task: Task) -> str | None:
    """Format 1 names no wrappers and stores tuples as lists, but its score can be replayed."""
    is_lossy = any(isinstance(value, list | dict) for value in record.env_kwargs.values())
    if record.env_is_registered and not is_lossy:
        return None
    is_replayable = record.kind == "evolved" and "final_cases" not in record.settings
    if not (record.summary and is_replayable and task.repeats):
        is_bare_id = isinstance(task.source, EnvSpec) and not record.env_is_registered
        return "it was not made from an id alone" if is_bare_id and not task.kwargs else None
    best, cases = parse(read_text(folder / BEST), task), range(record.settings["cases"])
    if np.isclose(score := evaluate(best, task, cases).returns.sum(), record.summary.score, 1e-3):
        return None
    return (
        f"its program scored {record.summary.score:g} there and scores {score:g} here (0.1.0 did "
        "not store wrappers, tuples or arrays; give such arguments again with env_kwargs=)"
    )
