"""A search as a trainer, and the planning of its runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evolver.core.arrays import Arrays
from evolver.core.errors import EvolverError
from evolver.core.memory import check_memory
from evolver.core.settings import Values, flattened
from evolver.core.signals import deferred_interrupt
from evolver.languages.controller import Controller
from evolver.methods.catalogue import find_method, method_name
from evolver.methods.memory import least_bytes
from evolver.problems.base import Problem
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task, unseen_seeds
from evolver.runs.record import BEST, Record
from evolver.runs.trainer import Job, Trainer
from evolver.search.base import Asking, Search

KIND = "evolved"
RUNS_TOGETHER = 32
_BATCH_BYTES = 1 << 29


def plan_evolution(task: Task, name: str | None, given: Values) -> Job:
    """Check a request whole, before anything is made. No name means the default method."""
    name = method_name(task, name)
    method = find_method(name)
    settings = method.settings_for(task, flattened(given))
    task = task.named(settings.sensor_names, settings.action_names)
    memory = least_bytes(settings, task.languages[0])
    check_memory(memory, "lower population, cases or the programs' size")
    episodes = settings.generations * getattr(settings, "population", 1) * settings.cases
    return Job(
        # The search itself, since a worker does not know the names that a user has registered.
        partial(Evolution, search=method.search),
        task,
        settings,
        Record.of(task, KIND, name, settings.model_dump()),
        partial(Episodes, task, settings.cache),
        memory,
        cost=min(episodes, settings.max_episodes or episodes) * task.step_limit,
        together=max(1, min(RUNS_TOGETHER, int(_BATCH_BYTES / memory))),
        shares_episodes=True,
    )


class SearchTrainer(Trainer):
    """A step is one generation of a search."""

    def __init__(
        self, job: Job, problem: Problem, search: Callable[[Problem, Any, int], Search]
    ) -> None:
        super().__init__(job, problem)
        self.search = search(problem, job.settings, job.record.seed)
        self._take_note()

    @property
    def stops_at_goal(self) -> bool:
        return super().stops_at_goal and not self._is_polishing

    def step(self) -> Asking[None]:
        episodes = steps = simulated = 0
        while True:
            outcome = yield self.search.ask()
            episodes, steps = episodes + len(outcome.returns), steps + int(outcome.lengths.sum())
            simulated += outcome.simulated
            with deferred_interrupt:
                if summary := self.search.tell(outcome):
                    keys = np.sort(outcome.keys)
                    diversity = (1 + np.count_nonzero(keys[1:] != keys[:-1])) / len(keys)
                    best, mean, size = map(float, summary)
                    self.commit(
                        f"{best!r},{mean:.6g},{size:.6g},{diversity:.4g}",
                        episodes,
                        steps,
                        simulated,
                    )
                    self._take_note()
                    return

    def state(self) -> Arrays:
        return self.search.state()

    def restore(self, state: Arrays) -> None:
        self.search.restore(state)
        self._take_note()

    def close(self) -> None:
        self._work.close()
        self.search.close()

    def _take_note(self) -> None:
        """In mid-generation, the search's own attributes run ahead of its checkpoint."""
        search = self.search
        self.score, self.solved, self.candidates = search.score, search.solved, search.candidates
        self._is_polishing = search.is_polishing


class Evolution(SearchTrainer):
    """Evolves programs for an environment."""

    def test(self) -> Asking[dict[str, Any]]:
        search, task = self.search, self.job.task
        seeds = np.array(unseen_seeds(self.settings.test_cases))
        (returns,) = yield from search.returns(search.champion, seeds)
        if task.confirms_no_chance(returns) and np.isclose(
            returns[0] * self.settings.cases, self.score
        ):
            return {}
        if self.solved and not (search.seed_matters or search.reaches_goal(returns.mean())):
            if self.stopped != "goal":
                return {"unseen": float(returns.mean()), "solved": False}
            with deferred_interrupt:  # its one training episode was luck, so the search goes on
                search.learn_that_seed_matters()
                self._take_note()
        return {"unseen": float(returns.mean())}

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        best = self.search.best
        best = Controller(best.program.simplified(), best.language, trusted=True)
        return {"candidates": self.candidates, "size": best.size}, {BEST: f"{best.text}\n".encode()}

    def state(self) -> Arrays:
        names, limit = self.search.language.names, self.job.task.step_limit
        return super().state() | {"language": np.array(names), "step_limit": np.asarray(limit)}

    def restore(self, state: Arrays) -> None:
        if not self.search.language.was_named(state["language"].tolist()):
            raise EvolverError("it was made with other sensors or actions")
        if state["step_limit"] != self.job.task.step_limit:
            raise EvolverError(f"it was made with a step limit of {state['step_limit']}")
        super().restore(state)
