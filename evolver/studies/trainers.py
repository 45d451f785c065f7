"""The kinds of method that a study can run, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

from evolver.api.opening import UNTRAINED
from evolver.api.training import plan_jobs
from evolver.baselines.ppo.api import plan_ppo
from evolver.baselines.ppo.recipes import METHODS as PPO_METHODS
from evolver.baselines.ppo.recipes import training_bytes
from evolver.baselines.ppo.result import stored_settings
from evolver.core.errors import EvolverError
from evolver.core.files import read_text, write_atomically
from evolver.languages.controller import BaseController
from evolver.methods.memory import least_bytes
from evolver.problems.evaluation import TEST_EPISODES, evaluate, is_greedy
from evolver.problems.task import Task
from evolver.runs.evolution import Job, Progress
from evolver.runs.folder import BEST, CHECKPOINT, HISTORY, write_record
from evolver.runs.loop import RUNS_TOGETHER, drive
from evolver.runs.record import Record, Summary

_EVEN_ROWS = 200
_COST_OF_A_PPO_STEP = 10_000
_warm: set[tuple[str, str]] = set()


class Trainer(ABC):
    """One method on one task. Making one checks the settings; it then travels to the workers."""

    together = 1
    """How many runs share a job."""
    seed_matters = True
    """Whether runs with different seeds can differ."""
    cost = 0.0
    """A guess at one run's work, in steps of evolution. It only orders the jobs."""
    memory = 0.0
    """About the bytes that one run needs."""

    task: Task
    record: Record
    """Each run's record, but for the seed."""

    @abstractmethod
    def __init__(self, task: Task, method: str, settings: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def train(self, folders: Mapping[int, Path], deadline: float) -> None:
        """Start or go on with each seed's run. It may pause once `monotonic()` is past `deadline`,
        if that changes no result."""

    def slim(self, folder: Path) -> None:
        """Drop what a finished run's report does not need."""
        (folder / CHECKPOINT).unlink(missing_ok=True)

    def record_for(self, seed: int) -> Record:
        return self.record.model_copy(update={"seed": seed})

    def plan(self) -> dict[str, Any]:
        """Everything but the seed that decides a run's result."""
        return self.record.model_dump(include={"env", "env_kwargs", "method", "settings"})


class _TurnOver(Exception):
    pass


class Evolution(Trainer):
    together = RUNS_TOGETHER

    def __init__(self, task: Task, method: str, settings: Mapping[str, Any]) -> None:
        (self._job,) = plan_jobs(task, method, [0], settings)
        self.task, self.record, chosen = task, self._job.record, self._job.settings
        episodes = chosen.generations * getattr(chosen, "population", 1) * chosen.cases
        self.cost = min(episodes, chosen.max_episodes or episodes) * task.step_limit
        self.memory = least_bytes(chosen, task.language)

    def train(self, folders: Mapping[int, Path], deadline: float) -> None:
        def watch_the_clock(news: Progress) -> None:
            if news.done < 1 and monotonic() > deadline:
                raise _TurnOver

        jobs = [
            replace(self._job, record=self.record_for(seed), folder=folder)
            for seed, folder in folders.items()
        ]
        _warm_up(jobs[0])
        with suppress(_TurnOver):
            drive(jobs, watch_the_clock)

    def slim(self, folder: Path) -> None:
        """Also thins the history to evenly spaced rows, and all at which `best` changes."""
        super().slim(folder)
        header, *rows = read_text(folder / HISTORY).splitlines(keepends=True)
        column, stride = header.split(",").index("best"), max(1, len(rows) // _EVEN_ROWS)
        best = [row.split(",")[column] for row in rows]
        kept = [
            row
            for index, row in enumerate(rows)
            if index % stride == 0 or index == len(rows) - 1 or best[index] != best[index - 1]
        ]
        write_atomically(folder / HISTORY, "".join([header, *kept]))


def _warm_up(job: Job) -> None:
    """Load the kernels, or their seconds would count against whichever method came first."""
    if (job.task.name, job.record.method) not in _warm:
        _warm.add((job.task.name, job.record.method))
        short = job.settings.model_copy(update={"generations": 3, "test_cases": 1})
        drive([replace(job, settings=short, folder=None)])


class PPO(Trainer):
    def __init__(self, task: Task, method: str, settings: Mapping[str, Any]) -> None:
        self.task, self.record = task, plan_ppo(task, method, 0, settings)
        self.cost = self.record.settings["steps"] * _COST_OF_A_PPO_STEP
        self.memory = training_bytes(task, method, stored_settings(self.record))

    def train(self, folders: Mapping[int, Path], deadline: float) -> None:
        from evolver.baselines.ppo.training import Training

        rounds: list[int] = []

        def watch_the_clock(news: Progress) -> None:
            # A round that is cut short is played again, so pause when one has just begun.
            if rounds and rounds[-1] < news.generation and news.done < 1 and monotonic() > deadline:
                raise _TurnOver
            rounds[:] = [news.generation]

        ((seed, folder),) = folders.items()
        with suppress(_TurnOver):
            Training(self.task, self.record_for(seed), folder, watch_the_clock).finish()


class Untrained(Trainer):
    """A policy that is only scored. The episodes' seeds fix its draws, so one run says it all."""

    seed_matters = False

    def __init__(self, task: Task, method: str, settings: Mapping[str, Any]) -> None:
        if settings:
            raise EvolverError(f"{method} has no settings, but is given {', '.join(settings)}")
        greedy = is_greedy(UNTRAINED[method](task))
        cases = task.default_cases if greedy else TEST_EPISODES
        self.task, self.record = task, Record.of(task, method, {"cases": cases}, 0, "untrained")

    def train(self, folders: Mapping[int, Path], deadline: float) -> None:
        ((seed, folder),) = folders.items()
        task, policy = self.task, UNTRAINED[self.record.method](self.task)
        if isinstance(policy, BaseController):
            write_atomically(folder / BEST, policy.program.pretty() + "\n")
        training = evaluate(policy, task, range(self.record.settings["cases"]))
        tested = task.seed_matters or not is_greedy(policy)
        summary = Summary(
            score=float(training.returns.sum()),
            unseen=evaluate(policy, task).mean if tested else None,
            solved=task.goal is not None and training.mean >= task.goal,
            generations=0,
            candidates=0,
            episodes=0,
            steps=0,
            simulated=0,
            seconds=0.0,
            stopped="episodes",
        )
        write_record(folder, self.record_for(seed).model_copy(update={"summary": summary}))


BASELINES: Mapping[str, type[Trainer]] = {
    **dict.fromkeys(PPO_METHODS, PPO),
    **dict.fromkeys(UNTRAINED, Untrained),
}
