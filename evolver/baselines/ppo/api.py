"""The Python calls that start and continue PPO runs."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evolver.baselines.ppo.recipes import settings_for
from evolver.baselines.ppo.result import KIND, PPORun, require_rl, stored_settings
from evolver.core.errors import EvolverError
from evolver.core.settings import flattened
from evolver.problems.evaluation import checked_seeds
from evolver.problems.task import EnvSource, Task
from evolver.runs.folder import (
    CHECKPOINT,
    Location,
    checked_path,
    read_record,
    start_folders,
    undone_on_error,
)
from evolver.runs.loop import Listener
from evolver.runs.record import Record

_CHANGEABLE = ("steps", "max_seconds", "stop_at_goal", "test_cases")
_PACKAGES = ("stable-baselines3", "sb3-contrib", "torch")


def train_ppo(
    env: EnvSource,
    seed: int = 0,
    *,
    method: str = "ppo",
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> PPORun:
    """Train "ppo" or "recurrent-ppo" on an id, or on a function that makes an environment.

    `settings` are those of `PPOSettings`, over the task's recipe. With `out`, the run is kept in
    that folder, which must be new or empty.
    """
    task = Task.of(env, env_kwargs)
    return start_ppo(task, plan_ppo(task, method, seed, settings), out, progress)


def plan_ppo(task: Task, method: str, seed: int, given: Mapping[str, Any]) -> Record:
    """Check a request whole, before anything is made."""
    require_rl()
    settings = settings_for(task, method, given)
    (seed,) = checked_seeds([seed]).tolist()
    from evolver.baselines.ppo.policy import Actions

    Actions(task.action_space)
    record = Record.of(task, method, settings.model_dump(), seed, KIND)
    versions = record.versions | {package: version(package) for package in _PACKAGES}
    return record.model_copy(update={"versions": versions})


def start_ppo(
    task: Task, record: Record, out: Location | None, progress: Listener | None
) -> PPORun:
    from evolver.baselines.ppo.training import Training

    if out is None:
        return Training(task, record, None, progress).finish()
    with undone_on_error(path := checked_path(out)):
        (folder,) = start_folders(path, [record], nested=False)
        return Training(task, record, folder, progress).finish()


def continue_ppo(
    path: Path,
    env: "EnvSource | None",
    env_kwargs: Mapping[str, Any] | None,
    settings: Mapping[str, Any],
    progress: Listener | None,
) -> PPORun:
    """Go on with a run as if it had never stopped. `settings` may move where it stops."""
    record = read_record(path)
    require_rl()
    task, given = record.own_task(env, env_kwargs), flattened(settings)
    for name in sorted(given.keys() - _CHANGEABLE):
        if name not in record.settings or given[name] != record.settings[name]:
            raise EvolverError(f"a PPO run cannot change {name}, only {', '.join(_CHANGEABLE)}")
    done = min(record.summary.steps, stored_settings(record).steps) if record.summary else 0
    record = record.model_copy(update={"settings": record.settings | given})
    if stored_settings(record).steps < done:
        raise EvolverError(f"{path} has had {done:,} steps; give the total to reach")
    if record.summary and not (path / CHECKPOINT).exists():
        raise EvolverError(
            f"{path} has no {CHECKPOINT} to go on from; a study keeps them with keep_everything"
        )
    from evolver.baselines.ppo.training import Training

    return Training(task, record, path, progress).finish()
