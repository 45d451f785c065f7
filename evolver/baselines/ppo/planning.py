"""Checking a request for a PPO run, without loading torch."""

from importlib.metadata import version

from evolver.baselines.ppo.recipes import settings_for, training_bytes
from evolver.baselines.ppo.result import KIND, require_rl
from evolver.core.settings import Values
from evolver.problems.task import Task
from evolver.runs.record import Record
from evolver.runs.trainer import Job, Trainer
from evolver.spaces.actions import FlatActions

_PACKAGES = ("stable-baselines3", "sb3-contrib", "torch")
_COST_OF_A_STEP = 10_000


def plan_ppo(task: Task, method: str, given: Values) -> Job:
    require_rl()
    FlatActions(task.action_space)
    _ = task.sample  # playing names a broken environment first
    settings = settings_for(task, method, given)
    record = Record.of(task, KIND, method, settings.model_dump())
    versions = record.versions | torch_versions()
    record, memory = (
        record.model_copy(update={"versions": versions}),
        training_bytes(task, method, settings),
    )
    return Job(_trainer, task, settings, record, None, memory, settings.steps * _COST_OF_A_STEP)


def torch_versions() -> dict[str, str]:
    """Those of the packages on which a network's training depends."""
    return {package: version(package) for package in _PACKAGES}


def _trainer(job: Job, problem: None) -> Trainer:
    from evolver.baselines.ppo.training import Training  # which loads torch

    return Training(job, problem)
