"""Opening what users call a POLICY: a run folder, a program file or a baseline's name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from evolver.baselines.ppo.result import BEST_WEIGHTS, FINAL_WEIGHTS, KIND, load_ppo_run
from evolver.baselines.scripted import scripted
from evolver.core.errors import EvolverError
from evolver.core.files import read_text
from evolver.languages.controller import BaseController
from evolver.problems.evaluation import parse
from evolver.problems.policies import Player, RandomPolicy
from evolver.problems.task import EnvSource, Task
from evolver.runs.folder import BEST, RECORD, Location, checked_path, read_record

UNTRAINED: Mapping[str, Callable[[Task], BaseController | Player]] = {
    "scripted": scripted,
    "random": RandomPolicy,
}


def load(
    source: Location,
    env: "EnvSource | None" = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    final: bool = False,
) -> BaseController | Player:
    """The policy in a run folder or a program file, or the baseline "scripted" or "random".

    Only a run folder knows its own `env`. A PPO run gives its best policy, or else its `final` one.
    """
    return open_policy(source, env, env_kwargs, final=final)[0]


def open_policy(
    source: Location,
    env: "EnvSource | None" = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    final: bool = False,
) -> tuple[BaseController | Player, Task]:
    """A policy and the task to play it on: `env`, or else the one that it was made for.

    For a PPO policy, the task has the observations that it was trained on.
    """
    path = checked_path(source)
    if path.name in (BEST, BEST_WEIGHTS, FINAL_WEIGHTS) and (path.parent / RECORD).exists():
        path, final = path.parent, final or path.name == FINAL_WEIGHTS
    record = read_record(path) if path.is_dir() else None
    if final and not (record and record.kind == KIND):
        raise EvolverError(f"only a PPO run has a final policy beside its best, and {path} is none")
    if record:
        if record.summary is None:
            raise EvolverError(f"{path} has no result yet; `evolver resume` goes on with it")
        task = record.task(env, env_kwargs)
        if record.kind != KIND:
            return _read(path / BEST, task)
        policy = load_ppo_run(path, record).policy(FINAL_WEIGHTS if final else BEST_WEIGHTS, task)
        return policy, policy.task
    if not path.exists() and source not in UNTRAINED:
        raise EvolverError(f"there is no run folder or program file at {path}")
    if env is None:
        raise EvolverError(f"name the environment of {path} with --env, or env= in Python")
    task = Task.of(env, env_kwargs)
    return _read(path, task) if path.exists() else (UNTRAINED[str(source)](task), task)


def open_program(
    source: Location, env: "EnvSource | None" = None, env_kwargs: Mapping[str, Any] | None = None
) -> tuple[BaseController, Task]:
    """`open_policy`, for uses that need a program."""
    policy, task = open_policy(source, env, env_kwargs)
    if not isinstance(policy, BaseController):
        raise EvolverError(f"{source} is a baseline with no program; `eval` and `watch` take it")
    return policy, task


def _read(path: Path, task: Task) -> tuple[BaseController, Task]:
    text = read_text(path)
    try:
        return parse(text, task), task
    except EvolverError as error:
        raise EvolverError(f"{path}: {error}") from error
