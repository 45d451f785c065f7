"""One PPO run: rounds of training, each followed by validation, and its checkpoints.

A round starts new episodes and seeds everything from the run's seed and its own number. So a
checkpoint needs no environment's state, and a round that was cut short is simply played again.
"""

from typing import Any

import numpy as np

from evolver.baselines.ppo.learner import Learner
from evolver.baselines.ppo.policy import NeuralPolicy, isolated
from evolver.baselines.ppo.result import BEST_WEIGHTS, FINAL_WEIGHTS, PPORun
from evolver.baselines.ppo.settings import MAX_CASES, PPOSettings
from evolver.core.arrays import Arrays, under
from evolver.core.files import pack_arrays
from evolver.core.signals import deferred_interrupt
from evolver.problems.evaluation import evaluate
from evolver.problems.task import FIRST_UNSEEN_SEED
from evolver.runs.trainer import Job, Trainer
from evolver.search.base import Asking

# Training resets with seeds below these, and testing with those above.
FIRST_VALIDATION_SEED = FIRST_UNSEEN_SEED - MAX_CASES
_GROUPS = ("best", "final", "optimizer")


class Training(Trainer):
    """A step is a round. It plays its own episodes, and so makes no request."""

    HEADER = b"generation,best,mean,greedy,sampled,episodes,steps,seconds\n"
    RESULT = PPORun
    settings: PPOSettings

    def __init__(self, job: Job, problem: None) -> None:
        super().__init__(job, problem)
        self._task = self.settings.observed(job.task)
        self._arrays: dict[str, Arrays] = {group: {} for group in _GROUPS}
        with isolated(self._seeds(0)[0]):
            self._learner = Learner(self._task, job.record.method, self.settings)

    @property
    def solved(self) -> bool:  # type: ignore[override]
        return self.settings.goal is not None and self.score >= self.settings.goal

    def step(self) -> Asking[None]:
        yield from ()
        settings, before, cases = self.settings, self.counts, self.settings.validation_cases
        full = settings.round_episodes * self._task.step_limit * settings.n_envs
        steps = -(-min(full, settings.steps - before.steps) // settings.rollout) * settings.rollout
        strength = 1 - before.steps / settings.steps if settings.anneal else 1.0
        seed, lane_seed = self._seeds(before.generations + 1)
        greedy_cases = cases if self._task.seed_matters or not self._task.has_native_lanes else 1
        with isolated(seed):
            returns = self._learner.learn(steps, lane_seed, strength, self.report)
            final = self._learner.weights() | {"greedy": np.array(True)}
            greedy, sampled = self._scores(final, FIRST_VALIDATION_SEED, greedy_cases, cases)
        final["greedy"], score = np.array(greedy >= sampled), max(greedy, sampled)
        with deferred_interrupt:
            best = final if score >= self.score else self._arrays["best"]
            self._arrays = {
                "best": best,
                "final": final,
                "optimizer": self._learner.optimizer_state(),
            }
            self.score, mean = max(score, self.score), np.mean(returns) if returns else np.nan
            columns = f"{self.score!r},{mean:.6g},{greedy!r},{sampled!r}"
            self.commit(columns, len(returns), steps, len(returns) + cases + greedy_cases)

    def test(self) -> Asking[dict[str, Any]]:
        yield from ()
        best, cases = self._arrays["best"], self.settings.test_cases
        with isolated(0):
            greedy, sampled = self._scores(best, FIRST_UNSEEN_SEED, cases, cases)
        unseen = greedy if best["greedy"] else sampled
        return {"unseen": unseen, "unseen_greedy": greedy, "unseen_sampled": sampled}

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        best, last = self._arrays["best"], self._arrays["final"]
        details = {
            "greedy": bool(best["greedy"]),
            "sees_more": bool(self._task.metadata.get("sees_more")),
        }
        return details, {BEST_WEIGHTS: pack_arrays(best), FINAL_WEIGHTS: pack_arrays(last)}

    def state(self) -> Arrays:
        groups = {f"{g}/{name}": array for g in _GROUPS for name, array in self._arrays[g].items()}
        return groups | {"score": np.asarray(self.score)}

    def restore(self, state: Arrays) -> None:
        self._arrays = {group: under(f"{group}/", state) for group in _GROUPS}
        self.score = float(state["score"])
        self._learner.restore(self._arrays["final"], self._arrays["optimizer"])
        self._policy(self._arrays["best"])  # which checks its weights

    def close(self) -> None:
        self._learner.close()

    def _seeds(self, round_number: int) -> tuple[int, int]:
        """A seed for the learner's generators, and the first lane's."""
        ours, lanes = np.random.SeedSequence([self.job.record.seed, round_number]).generate_state(2)
        return int(ours), int(lanes) % (FIRST_VALIDATION_SEED - self.settings.n_envs)

    def _policy(self, weights: Arrays) -> NeuralPolicy:
        return NeuralPolicy(self._task, self.job.record.method, self.settings, weights)

    def _scores(self, weights: Arrays, first_seed: int, *cases: int) -> list[float]:
        """The greedy and the sampled mean return, each on its number of seeds."""
        policy, ways = self._policy(weights), zip(cases, (True, False), strict=True)
        return [
            evaluate(policy, self._task, range(first_seed, first_seed + count), None, greedy).mean
            for count, greedy in ways
        ]
