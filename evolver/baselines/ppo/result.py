"""A PPO run's results. Only its policies need torch."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from evolver.baselines.ppo.recipes import METHODS
from evolver.baselines.ppo.settings import PPOSettings
from evolver.core.errors import EvolverError, missing_extra, unknown
from evolver.core.files import read_arrays, read_text
from evolver.core.settings import resolve
from evolver.problems.policies import Player
from evolver.problems.task import EnvSource, Task
from evolver.runs.folder import HISTORY
from evolver.runs.record import Record
from evolver.runs.result import Run

KIND = "ppo"
BEST_WEIGHTS, FINAL_WEIGHTS = "best.npz", "final.npz"

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, repr=False)
class PPORun(Run):
    """Its scores are means over episodes, its generations are rounds, and its `text` is empty."""

    weights: dict[str, Arrays] = field(default_factory=dict, repr=False, compare=False)
    """The contents of each weights file, unless they are to be read from `folder`."""

    @cached_property
    def best(self) -> Player:  # type: ignore[override]
        """The policy that did best on the validation seeds."""
        return self.policy(BEST_WEIGHTS, self.task)

    @cached_property
    def final(self) -> Player:
        """The policy after the last round."""
        return self.policy(FINAL_WEIGHTS, self.task)

    def policy(self, file: str, task: Task) -> Player:
        require_rl()
        from evolver.baselines.ppo.policy import NeuralPolicy

        weights = self.weights.get(file) or read_arrays((self.folder or Path()) / file)
        return NeuralPolicy(task, self.record.method, stored_settings(self.record), weights)


def require_rl() -> None:
    if not all(map(find_spec, ("torch", "stable_baselines3", "sb3_contrib"))):
        raise missing_extra("PPO", "rl")


def stored_settings(record: Record) -> PPOSettings:
    if record.method not in METHODS:
        raise EvolverError(unknown("PPO method", record.method, METHODS))
    return resolve(PPOSettings, {}, {}, record.settings)


def load_ppo_run(folder: Path, record: Record, env: "EnvSource | None" = None) -> PPORun:
    assert record.summary
    return PPORun(record, record.summary, "", read_text(folder / HISTORY), folder, env)
