"""One PPO run: rounds of training, each followed by validation, and its checkpoints.

A round starts new episodes and seeds everything from the run's seed and its own number. So a
checkpoint needs no environment's state, and a round that was cut short is simply played again.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from evolver.baselines.ppo.learner import FIRST_VALIDATION_SEED, Learner, Round
from evolver.baselines.ppo.policy import NeuralPolicy, isolated
from evolver.baselines.ppo.result import BEST_WEIGHTS, FINAL_WEIGHTS, PPORun
from evolver.baselines.ppo.settings import PPOSettings
from evolver.core.arrays import Arrays, Floats, Ints, under
from evolver.core.clock import CutShort
from evolver.core.files import pack_arrays
from evolver.core.signals import deferred_interrupt
from evolver.problems.evaluation import play_by_predict
from evolver.problems.rollout import Rollouts
from evolver.problems.task import unseen_seeds
from evolver.runs.returns import TrainingReturns
from evolver.runs.trainer import Counts, Job, Trainer
from evolver.search.base import Asking

Play = Callable[[Arrays, Ints, bool], Floats]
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
        self._returns = TrainingReturns(self.settings.rollout, self.settings.n_envs)
        with ExitStack() as opened, isolated(self._round(0).seed):
            self._rollouts = opened.enter_context(closing(Rollouts(self._task)))
            learner = Learner(self._rollouts, job.record.method, self.settings)
            self._learner = opened.enter_context(closing(learner))
            self._opened = opened.pop_all()

    @property
    def solved(self) -> bool:  # type: ignore[override]
        return self.settings.goal is not None and self.score >= self.settings.goal

    def step(self) -> Asking[None]:
        yield from ()
        plan = self._round(self.counts.generations + 1)
        if not (self.counts.generations or self.interim):
            self._note(self._weights(), np.nan, 0)
        self._returns.start_round(self.counts.steps)
        with isolated(plan.seed):
            try:
                returns = self._learner.learn(plan, self._count)
                final = self._weights()
                greedy, sampled = (float(way.mean()) for way in self._validation(final))
            except CutShort:
                self._validate_unfinished()
                raise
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
            simulated = len(returns) + sum(self._validation_cases)
            self.commit(columns, len(returns), plan.steps, simulated)

    def test(self) -> Asking[dict[str, Any]]:
        yield from ()
        best = self._best()
        chosen, seeds = bool(best["greedy"]), np.array(unseen_seeds(self.settings.test_cases))
        with isolated(0):
            played = {way: self._until_cut(best, seeds, way) for way in (chosen, not chosen)}
        means = {way: float(each.mean()) if len(each) else None for way, each in played.items()}
        fields = {
            "unseen": means[chosen],
            "unseen_greedy": means[True],
            "unseen_sampled": means[False],
        }
        if (count := len(played[chosen])) < len(seeds):
            return fields | {"unseen_episodes": count}
        if len(played[not chosen]) < len(seeds):  # a mean of fewer would pass for one of all
            fields["unseen_sampled" if chosen else "unseen_greedy"] = None
        return fields

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        best = self._best()
        last = self._arrays["final"] or best
        details = {
            "greedy": bool(best["greedy"]),
            "sees_more": bool(self._task.metadata.get("sees_more")),
        }
        files = {BEST_WEIGHTS: pack_arrays(best), FINAL_WEIGHTS: pack_arrays(last)}
        return details, files | self._returns.files()

    def state(self) -> Arrays:
        groups = {f"{g}/{name}": array for g in _GROUPS for name, array in self._arrays[g].items()}
        return groups | {"score": np.asarray(self.score)} | self._returns.state()

    def restore(self, state: Arrays) -> None:
        self._arrays = {group: under(f"{group}/", state) for group in _GROUPS}
        self.score = float(state["score"])
        self._returns.restore(state)
        self._learner.restore(self._arrays["final"], self._arrays["optimizer"])
        self._policy(self._arrays["best"])  # which checks its weights

    def close(self) -> None:
        self._opened.close()

    def _round(self, number: int) -> Round:
        limit, seed = self._task.step_limit, self.job.record.seed
        return Round.of(self.settings, limit, seed, number, self.counts.steps)

    def _policy(self, weights: Arrays) -> NeuralPolicy:
        return NeuralPolicy(self._task, self.job.record.method, self.settings, weights)

    def _weights(self) -> Arrays:
        return self._learner.weights() | {"greedy": np.array(True)}

    def _best(self) -> Arrays:
        return under("best/", self.interim) or self._arrays["best"]

    def _count(self, episodes: int, steps: int) -> None:
        self.unfinished = Counts(0, episodes, steps, episodes)
        self._returns.note(steps, self._learner.returns)

    @property
    def _validation_cases(self) -> tuple[int, int]:
        """The number of seeds for greedy play, and for sampling."""
        cases, task = self.settings.validation_cases, self._task
        return cases if not task.has_native_lanes or task.seed_matters else 1, cases

    def _validation(self, weights: Arrays, play: Play | None = None) -> list[Floats]:
        """The greedy and the sampled returns."""
        return [
            (play or self._play)(weights, FIRST_VALIDATION_SEED + np.arange(cases), greedy)
            for cases, greedy in zip(self._validation_cases, (True, False), strict=True)
        ]

    def _validate_unfinished(self) -> None:
        """A round can be most of a run, so what an unfinished one has learnt gets its chance."""
        has_best = bool(self.counts.generations)
        if has_best and self.unfinished.steps < self.settings.rollout:  # nothing was learnt
            return
        self.allow_overtime(0.5)
        weights = self._weights()
        ways = self._validation(weights, self._until_cut)
        # To replace a policy that was validated on every seed, it must be too.
        least = self._validation_cases if has_best else (1, 1)
        means = [w.mean() if len(w) >= n else -np.inf for w, n in zip(ways, least, strict=True)]
        if max(means) > self.score:
            greedy = means[0] >= means[1]
            self._note(weights | {"greedy": np.array(greedy)}, max(means), len(ways[not greedy]))
        elif not has_best:
            self._note(weights, np.nan, 0)

    def _note(self, weights: Arrays, score: float, episodes: int) -> None:
        best = {f"best/{name}": array for name, array in weights.items()}
        self.interim = best | {"score": np.asarray(score), "episodes": np.asarray(episodes)}

    def _play(self, weights: Arrays, seeds: Ints, greedy: bool) -> Floats:
        policy, copies = self._policy(weights), self.settings.max_copies
        return play_by_predict(policy, self._rollouts, seeds, greedy, copies)[0]

    def _until_cut(self, weights: Arrays, seeds: Ints, greedy: bool) -> Floats:
        """The returns of as many of the first seeds as there is time for."""
        try:
            return self._play(weights, seeds, greedy)
        except CutShort:
            return self._rollouts.finished
