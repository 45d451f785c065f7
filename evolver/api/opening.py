"""Opening stored runs, and what users call a POLICY: a run, a program, a model or a baseline."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from evolver import regression
from evolver.baselines import untrained
from evolver.baselines.models.opening import SUFFIX, ModelFiles, open_model
from evolver.baselines.ppo.result import BEST_WEIGHTS, FINAL_WEIGHTS, KIND, PPORun
from evolver.baselines.untrained import UNTRAINED
from evolver.core.errors import EvolverError
from evolver.core.files import Location, checked_path, read_text, read_user_text, refuse_archive
from evolver.languages.controller import Controller
from evolver.problems.evaluation import parse
from evolver.problems.policies import Player
from evolver.problems.task import EnvSource, Task
from evolver.runs.folder import read_record
from evolver.runs.front import Front
from evolver.runs.record import BEST, HISTORY, RECORD, Record
from evolver.runs.reopening import named_task, task_to_play
from evolver.runs.result import Run
from evolver.runs.trainer import Trainer


def load_run(folder: Location, env: "EnvSource | None" = None) -> Run:
    """Open a stored run, evolved or PPO. Nothing in the folder is run or imported.

    Args:
        folder: The run's folder.
        env: The environment again, unless it is a registered id. Only `best` needs it.

    Returns:
        The run, as far as it has got.

    Raises:
        EvolverError: The folder is no run's, is damaged, or has no result yet.

    Example:
        >>> _ = evolver.evolve("SantaFe-v0", "gp", generations=2, out="runs/stored")
        >>> evolver.load_run("runs/stored").method
        'gp'
    """
    record = _finished_record(path := checked_path(folder))
    assert record.summary
    kind = PPORun if record.kind == KIND else Run
    text = "" if kind is PPORun or _is_only_scores(record) else read_text(path / BEST)
    history = (
        Trainer.HEADER.decode() if record.kind == untrained.KIND else read_text(path / HISTORY)
    )
    return kind(record, record.summary, text, history, path, env)


def load(
    source: Location,
    env: "EnvSource | None" = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    final: bool = False,
    size: int | None = None,
) -> Controller | Player:
    """Open a policy.

    Args:
        source: A run folder, a program file, the baseline "scripted" or "random", or a
            Stable-Baselines3 .zip, which holds pickles and so can run any code. Its `VecNormalize`
            statistics are found beside it, or named as in "model.zip+statistics.pkl".
        env: The environment. A run on a registered id knows its own.
        env_kwargs: Arguments for it, over any that the run has stored.
        final: Give a PPO run's last policy, in place of its best.
        size: Give the best program of at most so many nodes on a run's front.

    Returns:
        A controller or another policy, with `reset`, `act` and `predict`.

    Raises:
        EvolverError: There is no such policy, or it does not fit the environment, or `env` has the
            name of the run's environment but not its wrappers.

    Example:
        >>> evolver.load("scripted", "GarbageCollection-v0").size
        38
    """
    return open_policy(source, env, env_kwargs, final=final, size=size)[0]


def open_policy(
    source: Location,
    env: "EnvSource | None" = None,
    env_kwargs: Mapping[str, Any] | None = None,
    *,
    final: bool = False,
    size: int | None = None,
) -> tuple[Controller | Player, Task]:
    """A policy and the task to play it on: `env`, or else the one that it was made for.

    For a PPO policy, the task has the observations that it was trained on.
    """
    if size is not None and not final:
        front, task = open_front(source, env, env_kwargs)
        return front.at_most(size).policy, task
    path = checked_path(source)
    is_own_file = (
        path.name in (BEST, BEST_WEIGHTS, FINAL_WEIGHTS) and (path.parent / RECORD).exists()
    )
    if is_own_file:
        path, final = path.parent, final or path.name == FINAL_WEIGHTS
    record = _finished_record(path) if path.is_dir() else None
    if final and (size is not None or not (record and record.kind == KIND)):
        raise EvolverError(f"only a PPO run has a final policy beside its best, and {path} is none")
    if record and record.summary:
        is_free = is_own_file and env is not None  # a file plays wherever the user says
        task = (
            named_task(record, env, env_kwargs)
            if is_free
            else task_to_play(path, record, env, env_kwargs)
        )
        if _is_only_scores(record):
            raise EvolverError(f"{path} holds only a policy's scores; name the policy itself")
        if record.kind != KIND:
            return _read(path / BEST, task)
        run = PPORun(record, record.summary, "", "", path)
        policy = run.policy(FINAL_WEIGHTS if final else BEST_WEIGHTS, task)
        return policy, policy.task
    if not (model := ModelFiles.named_by(path)):
        if not path.exists() and source not in UNTRAINED:
            hint = "; an environment goes after --env" if source in gym.registry else ""
            hint = f"; did you mean {path}{SUFFIX}?" if Path(f"{path}{SUFFIX}").exists() else hint
            raise EvolverError(f"there is no run folder or program file at {path}{hint}")
        refuse_archive(path)
    if env is None:
        raise EvolverError(f"name the environment of {path} with --env, or env= in Python")
    task = Task.of(env, env_kwargs)
    if model:
        return open_model(model, task), task
    return _read(path, task) if path.exists() else (UNTRAINED[str(source)](task), task)


def has_front(source: object) -> bool:
    """Whether it is a run that has evolved a program, or the folder of one."""
    if isinstance(source, str | os.PathLike):
        return all(Path(source, name).exists() for name in (RECORD, BEST))
    return isinstance(source, Run) and bool(source.text)


def open_front(
    folder: Location, env: "EnvSource | None" = None, env_kwargs: Mapping[str, Any] | None = None
) -> tuple[Front, Task]:
    """A stored run's front, and the task that it is scored on."""
    if not (path := checked_path(folder)).exists() and folder not in UNTRAINED:
        raise EvolverError(f"there is no run folder at {path}")
    if path.is_dir():
        _finished_record(path)  # whose errors say what else the folder is
    if not has_front(path):
        raise EvolverError(f"only the folder of an evolved run has a front, and {path} is none")
    run = load_run(path)
    task = task_to_play(path, run.record, env, env_kwargs)
    return run.front_on(task), task


def _finished_record(folder: Path) -> Record:
    record = read_record(folder)
    if record.kind == regression.KIND:
        raise EvolverError(
            f"{folder} is a regression; `evolver predict` and `evolver resume` take it"
        )
    if record.summary is None:
        raise EvolverError(f"{folder} has no result yet; `evolver resume` goes on with it")
    return record


def _is_only_scores(record: Record) -> bool:
    """A study keeps no copy of a policy that is no program."""
    return record.kind == untrained.KIND and not (record.summary and record.summary.size)


def _read(path: Path, task: Task) -> tuple[Controller, Task]:
    text = read_user_text(path)
    try:
        return parse(text, task), task
    except EvolverError as error:
        raise EvolverError(f"{path}: {error}") from error
