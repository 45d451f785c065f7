"""Opening what users call a POLICY: a run folder, a program file or a baseline's name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evolver.baselines.scripted import scripted
from evolver.controllers.controller import Controller
from evolver.errors import EvolverError
from evolver.evaluation import parse
from evolver.files import read_text
from evolver.runs.folder import BEST, RECORD, Location, read_record
from evolver.task import EnvSource, Task


def load(
    source: Location, env: "EnvSource | None" = None, env_kwargs: Mapping[str, Any] | None = None
) -> Controller:
    """The policy in a run folder, or in a program file that is written in `env`'s names."""
    return open_policy(source, env, env_kwargs)[0]


def open_policy(
    source: Location, env: "EnvSource | None" = None, env_kwargs: Mapping[str, Any] | None = None
) -> tuple[Controller, Task]:
    """A policy and the task to play it on: `env`, or else the one that it was made for."""
    path = Path(source)
    if path.is_dir():
        record = read_record(path)
        if record.summary is None:
            raise EvolverError(f"{path} has no result yet; `evolver resume` goes on with it")
        return _read(path / BEST, record.task(env, env_kwargs))
    if not path.exists() and source != "scripted":
        raise EvolverError(f"there is no run folder or program file at {path}")
    if path.name == BEST and (path.parent / RECORD).exists():
        return open_policy(path.parent, env, env_kwargs)
    if env is None:
        raise EvolverError(f"name the environment of {path} with --env, or env= in Python")
    task = Task.of(env, env_kwargs)
    return _read(path, task) if path.exists() else (scripted(task), task)


def _read(path: Path, task: Task) -> tuple[Controller, Task]:
    text = read_text(path)
    try:
        return parse(text, task), task
    except EvolverError as error:
        raise EvolverError(f"{path}: {error}") from error
