"""One PPO run: rounds of training, each followed by validation, and its checkpoints.

A round starts new episodes and seeds everything from the run's seed and its own number. So a
checkpoint needs no environment's state, and a round that was cut short is simply played again.
"""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from evolver.baselines.ppo.learner import Learner
from evolver.baselines.ppo.policy import NeuralPolicy, isolated, under
from evolver.baselines.ppo.recipes import sees_more
from evolver.baselines.ppo.result import (
    BEST_WEIGHTS,
    FINAL_WEIGHTS,
    Arrays,
    PPORun,
    stored_settings,
)
from evolver.baselines.ppo.settings import MAX_CASES
from evolver.core.clock import working_seconds
from evolver.core.errors import EvolverError, check_progress
from evolver.core.files import read_arrays, write_arrays, write_atomically
from evolver.core.signals import Interrupted, stoppable
from evolver.problems.evaluation import evaluate
from evolver.problems.task import FIRST_UNSEEN_SEED, Task
from evolver.runs.evolution import Progress
from evolver.runs.folder import CHECKPOINT, HISTORY, held, write_record
from evolver.runs.pacing import Pacer
from evolver.runs.record import Record, Summary

# Training resets with seeds below these, and testing with those above.
FIRST_VALIDATION_SEED = FIRST_UNSEEN_SEED - MAX_CASES
_PROGRESS_SECONDS = 0.1
_HEADER = "generation,best,mean,greedy,sampled,episodes,steps,seconds\n"
_GROUPS = ("best", "final", "optimizer")


@dataclass(frozen=True)
class _Standing:
    """A run between two rounds."""

    rounds: int = 0
    episodes: int = 0
    validated: int = 0
    steps: int = 0
    seconds: float = 0.0
    score: float = -np.inf
    history: str = _HEADER
    best: Arrays = field(default_factory=dict)
    final: Arrays = field(default_factory=dict)
    optimizer: Arrays = field(default_factory=dict)

    def arrays(self) -> Arrays:
        values = asdict(self)
        groups = {f"{g}/{name}": array for g in _GROUPS for name, array in values.pop(g).items()}
        return groups | {name: np.asarray(value) for name, value in values.items()}

    @classmethod
    def of(cls, arrays: Arrays) -> "_Standing":
        values: dict[str, Any] = {
            name: under(f"{name}/", arrays) if name in _GROUPS else type(blank)(arrays[name])
            for name, blank in asdict(cls()).items()
        }
        return cls(**values)


class Training:
    def __init__(
        self,
        task: Task,
        record: Record,
        folder: Path | None,
        listener: Callable[[Progress], None] | None,
    ) -> None:
        check_progress(listener)
        self._task, self._record, self._folder, self._listener = task, record, folder, listener
        self._settings = stored_settings(record)
        self._observed = self._settings.observed(task)
        self._standing = _Standing()
        self._next_report = 0.0

    def finish(self) -> PPORun:
        """Train to the end. However that goes, the folder has every round that was completed."""
        with stoppable() as shield, held(self._folder) if self._folder else nullcontext():
            unseen, run = None, None
            try:
                with closing(self._start()) as learner:
                    try:
                        pacer = Pacer(self._keep)
                        while not self._stopped:
                            self._standing = self._round(learner)
                            if self._folder:
                                with shield:
                                    pacer.keep_if_due()
                        with isolated(0):
                            best, cases = self._standing.best, self._settings.test_cases
                            unseen = self._scores(best, FIRST_UNSEEN_SEED, cases)
                    finally:
                        with shield:
                            run = self._keep(unseen)
            except KeyboardInterrupt:
                raise Interrupted([run] if run else []) from None
        assert run
        if self._listener:
            self._listener(Progress(run.seed, run.generations, 1.0, run.score))
        return run

    def _start(self) -> Learner:
        with isolated(self._seeds(0)[0]):
            learner = Learner(self._observed, self._record.method, self._settings)
        if self._folder and (self._record.summary or (self._folder / CHECKPOINT).exists()):
            path = self._folder / CHECKPOINT
            arrays = read_arrays(path)
            try:
                if arrays["seed"] != self._record.seed:
                    raise ValueError(f"it has the seed {arrays['seed']}")
                self._standing = _Standing.of(arrays)
                learner.restore(self._standing.final, self._standing.optimizer)
                self._policy(self._standing.best)
            except (LookupError, TypeError, ValueError, RuntimeError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise EvolverError(f"{path} is damaged or another run's: {cause!s:.200}") from None
        return learner

    def _seeds(self, round_number: int) -> tuple[int, int]:
        """A seed for the learner's generators, and the first lane's."""
        ours, lanes = np.random.SeedSequence([self._record.seed, round_number]).generate_state(2)
        return int(ours), int(lanes) % (FIRST_VALIDATION_SEED - self._settings.n_envs)

    def _round(self, learner: Learner) -> _Standing:
        settings, before, start = self._settings, self._standing, working_seconds()
        full = settings.round_episodes * self._task.step_limit * settings.n_envs
        steps = -(-min(full, settings.steps - before.steps) // settings.rollout) * settings.rollout
        strength = 1 - before.steps / settings.steps if settings.anneal else 1.0
        seed, lane_seed = self._seeds(before.rounds + 1)
        with isolated(seed):
            returns = learner.learn(steps, lane_seed, strength, self._report)
            final = learner.weights() | {"greedy": np.array(True)}
            cases = settings.validation_cases
            greedy, sampled = self._scores(final, FIRST_VALIDATION_SEED, cases)
        final["greedy"], score = np.array(greedy >= sampled), max(greedy, sampled)
        after = _Standing(
            rounds=before.rounds + 1,
            episodes=before.episodes + len(returns),
            validated=before.validated + cases + (cases if self._task.seed_matters else 1),
            steps=before.steps + steps,
            seconds=before.seconds + working_seconds() - start,
            score=max(score, before.score),
            best=final if score >= before.score else before.best,
            final=final,
            optimizer=learner.optimizer_state(),
        )
        mean = np.mean(returns) if returns else np.nan
        row = f"{before.rounds},{after.score!r},{mean:.6g},{greedy!r},{sampled!r},"
        row += f"{after.episodes},{after.steps},{after.seconds:.4f}\n"
        return replace(after, history=before.history + row)

    def _policy(self, weights: Arrays) -> NeuralPolicy:
        return NeuralPolicy(self._observed, self._record.method, self._settings, weights)

    def _scores(self, weights: Arrays, first_seed: int, cases: int) -> tuple[float, float]:
        """The greedy and the sampled mean return."""
        policy, task = self._policy(weights), self._observed
        seeds = range(first_seed, first_seed + cases)
        greedy = evaluate(policy, task, seeds if task.seed_matters else seeds[:1], None, True)
        return greedy.mean, evaluate(policy, task, seeds, None, False).mean

    def _report(self, steps_in_round: int) -> None:
        if self._listener and working_seconds() >= self._next_report:
            self._next_report = working_seconds() + _PROGRESS_SECONDS
            now, settings = self._standing, self._settings
            spent = max(
                (now.steps + steps_in_round) / settings.steps,
                now.seconds / (settings.max_seconds or np.inf),
            )
            self._listener(Progress(self._record.seed, now.rounds, min(spent, 0.999), now.score))

    @property
    def _solved(self) -> bool:
        return self._settings.goal is not None and self._standing.score >= self._settings.goal

    @property
    def _stopped(self) -> Literal["goal", "steps", "time"] | None:
        settings, now = self._settings, self._standing
        if settings.stop_at_goal and self._solved:
            return "goal"
        if now.steps >= settings.steps:
            return "steps"
        return "time" if settings.max_seconds and now.seconds >= settings.max_seconds else None

    def _keep(self, unseen: tuple[float, float] | None = None) -> PPORun | None:
        """The results so far, if there are any, written to the run's folder if it has one."""
        now, folder = self._standing, self._folder
        if not now.rounds:
            return None
        is_greedy = bool(now.best["greedy"])
        greedy, sampled = unseen or (None, None)
        summary = Summary(
            score=now.score,
            unseen=greedy if is_greedy else sampled,
            solved=self._solved,
            generations=now.rounds,
            candidates=now.rounds,
            episodes=now.episodes,
            steps=now.steps,
            simulated=now.episodes + now.validated,
            seconds=now.seconds,
            stopped=self._stopped if unseen else None,
            greedy=is_greedy,
            unseen_greedy=greedy,
            unseen_sampled=sampled,
            sees_more=sees_more(self._observed),
        )
        record = self._record.model_copy(update={"summary": summary})
        weights = {BEST_WEIGHTS: now.best, FINAL_WEIGHTS: now.final}
        if folder:
            # The checkpoint comes first and stands alone: resuming writes the rest anew from it.
            write_arrays(folder / CHECKPOINT, now.arrays() | {"seed": np.asarray(record.seed)})
            for name, arrays in weights.items():
                write_arrays(folder / name, arrays)
            write_atomically(folder / HISTORY, now.history)
            write_record(folder, record)
        return PPORun(record, summary, "", now.history, folder, self._task, weights)
