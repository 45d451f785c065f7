"""Training PPO to be a teacher, for no longer than it gains. This loads torch.

It is judged by the returns of its training episodes, so no step goes to validating it.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from evolver.baselines.ppo.learner import Learner, Round
from evolver.baselines.ppo.policy import NeuralPolicy, isolated
from evolver.baselines.ppo.settings import Learning
from evolver.core.arrays import Arrays, Floats, under
from evolver.problems.rollout import Rollouts
from evolver.problems.task import Task

_METHOD = "ppo"
_GROUPS = ("best", "final", "optimizer")
_STEPS, _MEAN, _SPREAD = range(3)
_NEAR_GOAL, _PROGRESS = 0.002, 0.02  # of the gain since the first round
_RELIABLE_SPREAD = 0.35  # of that gain: where an episode wins or loses, nine in ten win
_SHORT_PLATEAU, _LONG_PLATEAU = 0.2, 0.5  # of the rounds so far
_LEAST_SHARE = 0.4  # of the steps, before an unreliable policy is given up on


class Schooling:
    """It holds copies of the environment from its first round until `close`.

    Attributes:
        rounds: A row for each: the steps so far, and the mean and the deviation of its returns.
    """

    def __init__(self, task: Task, settings: Learning, seed: int) -> None:
        self._task, self._settings, self._seed = settings.observed(task), settings, seed
        self._arrays: dict[str, Arrays] = {group: {} for group in _GROUPS}
        self.rounds: Floats = np.zeros((0, 3))
        self._opened, self._learner = ExitStack(), list[Learner]()

    @property
    def steps(self) -> int:
        return int(self.rounds[-1, _STEPS]) if len(self.rounds) else 0

    @property
    def is_over(self) -> bool:
        """Whether it has spent its steps, reached its goal or stopped gaining."""
        settings, means = self._settings, self.rounds[:, _MEAN]
        if self.steps >= settings.steps or not len(means):
            return bool(len(means))
        gain, goal = means.max() - means[0], settings.goal
        if settings.stop_at_goal and goal is not None and means[-1] >= goal - _NEAR_GOAL * gain:
            return True
        is_reliable = self.rounds[-1, _SPREAD] < _RELIABLE_SPREAD * gain
        if not is_reliable and self.steps < _LEAST_SHARE * settings.steps:
            return False
        span = max(2, int(len(means) * (_SHORT_PLATEAU if is_reliable else _LONG_PLATEAU)))
        if len(means) <= span or not gain:
            return False
        return bool(means[-span:].max() - means[:-span].max() <= _PROGRESS * gain)

    def learn(self, on_step: Callable[[int, int], None]) -> list[float]:
        """Train for a round, and return its episodes' returns. `keep` makes it count."""
        learner, plan = self._opened_learner(), self._round(len(self.rounds) + 1)
        with isolated(plan.seed):
            return learner.learn(plan, on_step)

    def keep(self, returns: list[float], steps: int) -> None:
        """Note the weights, with the returns and the steps of the round that led to them."""
        (learner,), earlier = self._learner, self.rounds[:, _MEAN]
        mean, spread = (np.mean(returns), np.std(returns)) if returns else (earlier[-1:].sum(), 0)
        final = learner.weights() | {"greedy": np.array(False)}
        best = final if mean >= earlier.max(initial=-np.inf) else self._arrays["best"]
        self._arrays = {"best": best, "final": final, "optimizer": learner.optimizer_state()}
        self.rounds = np.vstack([self.rounds, [self.steps + steps, mean, spread]])

    def policy(self) -> NeuralPolicy:
        return NeuralPolicy(self._task, _METHOD, self._settings, self._arrays["best"])

    def state(self) -> Arrays:
        groups = {f"{g}/{name}": array for g in _GROUPS for name, array in self._arrays[g].items()}
        return groups | {"rounds": self.rounds}

    def restore(self, state: Arrays) -> None:
        self._arrays = {group: under(f"{group}/", state) for group in _GROUPS}
        self.rounds = state["rounds"].astype(np.float64).reshape(-1, 3)
        if len(self.rounds):
            self.policy()  # which checks its weights

    def close(self) -> None:
        self._learner = []
        self._opened.close()

    def _round(self, number: int) -> Round:
        return Round.of(self._settings, self._task.step_limit, self._seed, number, self.steps)

    def _opened_learner(self) -> Learner:
        if not self._learner:
            with isolated(self._round(0).seed):
                rollouts = self._opened.enter_context(closing(Rollouts(self._task)))
                learner = Learner(rollouts, _METHOD, self._settings)
                self._learner = [self._opened.enter_context(closing(learner))]
            if len(self.rounds):
                learner.restore(self._arrays["final"], self._arrays["optimizer"])
        return self._learner[0]
