"""A PPO run's results. Only its policies need torch."""

from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from evolver.baselines.ppo.recipes import METHODS
from evolver.baselines.ppo.settings import PPOSettings
from evolver.core.errors import EvolverError, missing_extra, unknown
from evolver.core.files import read_bytes, unpack_arrays
from evolver.core.settings import resolve
from evolver.problems.policies import Player
from evolver.problems.task import Task
from evolver.runs.result import Run

KIND = "ppo"
BEST_WEIGHTS, FINAL_WEIGHTS = "best.npz", "final.npz"


@dataclass(frozen=True, repr=False)
class PPORun(Run):
    """Its scores are means over episodes, its generations are rounds, and its `text` is empty."""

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
        from evolver.baselines.ppo.policy import NeuralPolicy  # which loads torch

        if self.method not in METHODS:
            raise EvolverError(unknown("PPO method", self.method, METHODS))
        path = (self.folder or Path()) / file
        weights = unpack_arrays(self.files.get(file) or read_bytes(path), path)
        return NeuralPolicy(task, self.method, resolve(PPOSettings, {}, {}, self.settings), weights)


def require_rl(use: str = "PPO") -> None:
    if not all(map(find_spec, ("torch", "stable_baselines3", "sb3_contrib"))):
        raise missing_extra(use, "rl")
