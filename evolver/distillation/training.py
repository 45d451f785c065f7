"""A distillation as a run: rounds of PPO if it needs a teacher, and then its search."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from evolver.core.arrays import Arrays, under
from evolver.core.clock import CutShort
from evolver.core.signals import deferred_interrupt
from evolver.distillation.lessons import Lessons
from evolver.distillation.search import Distillation
from evolver.distillation.settings import DistillSettings
from evolver.distillation.teacher import Teacher
from evolver.problems.base import Outcome, Request
from evolver.problems.policies import AnyPolicy
from evolver.problems.task import unseen_seeds
from evolver.runs.evolution import Evolution
from evolver.runs.trainer import Counts, Job
from evolver.search.base import Asking

if TYPE_CHECKING:
    from evolver.distillation.schooling import Schooling

_PPO = "ppo."
_TEACHERS_SHARE = 0.5


class Distilling(Evolution):
    """A step is a round of the teacher's training, or a generation of the search.

    The search's first generation comes before those rounds, so that there is always a program.
    """

    settings: DistillSettings
    search: Distillation

    def __init__(self, job: Job, problem: Lessons, policy: AnyPolicy | None) -> None:
        self._problem, task = problem, job.task
        self._schooling: Schooling | None = None
        self._teacher = None if policy is None else Teacher(policy, task)
        if self._teacher:
            has_memory = self._teacher.has_memory
        else:
            from evolver.distillation import schooling  # which loads torch

            self._schooling = schooling.Schooling(task, job.settings.ppo, job.record.seed)
            has_memory = job.settings.ppo.observed(task).observation_space != task.observation_space

        def search(_: object, settings: DistillSettings, seed: int) -> Distillation:
            return Distillation(problem, settings, seed, has_memory)

        super().__init__(job, problem, search)

    def step(self) -> Asking[None]:
        if self._schooling and self._is_schooling(self._schooling):
            self._train_teacher(self._schooling)
            return
        if self.counts.generations:
            self._problem.teacher = self._ready_teacher()
        yield from super().step()

    def test(self) -> Asking[dict[str, Any]]:
        fields = yield from super().test()
        if self.search.room.has_begun and "unseen_episodes" not in fields:
            with suppress(CutShort):
                self._problem.make_room()
                seeds = np.array(unseen_seeds(self.settings.test_cases))
                copies = self.settings.max_copies
                fields["teacher_unseen"] = self._ready_teacher().mean_return(seeds, copies)
        return fields

    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        fields, files = super().results(final)
        return fields | {"teacher_steps": self._schooling.steps if self._schooling else 0}, files

    def state(self) -> Arrays:
        own = self._schooling.state() if self._schooling else {}
        return super().state() | {_PPO + name: array for name, array in own.items()}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        if self._schooling:
            self._schooling.restore(under(_PPO, state))

    def close(self) -> None:
        for each in self._schooling, self._teacher:
            if each:
                each.close()
        super().close()

    def _is_schooling(self, schooling: "Schooling") -> bool:
        if not self.counts.generations or self.search.room.has_begun or schooling.is_over:
            return False
        spent = max((share for _, share in self._spent(self.counts)), default=0)
        return not schooling.steps or spent < _TEACHERS_SHARE

    def _train_teacher(self, schooling: "Schooling") -> None:
        """In the history, such a round's `mean` is the teacher's, and its `best` the program's."""

        def count(episodes: int, steps: int) -> None:
            self.unfinished = Counts(0, episodes, steps, episodes)

        self._problem.make_room()
        self.deadline, returns = _TEACHERS_SHARE * self.time_limit, []
        with suppress(CutShort):  # it keeps what it has learnt, and the search gets the rest
            returns = schooling.learn(count)
        with deferred_interrupt:
            _, episodes, steps, *_ = self.unfinished
            schooling.keep(returns, steps)
            mean = np.mean(returns) * self.settings.cases if returns else np.nan
            columns = f"{float(self.score)!r},{mean:.6g},{self.search.best.size},1"
            self.commit(columns, episodes, steps, episodes)

    def _ready_teacher(self) -> Teacher:
        if not self._teacher:
            assert self._schooling
            self._schooling.close()
            self._teacher = Teacher(self._schooling.policy(), self.job.task)
        return self._teacher

    def _answer(self, request: Request) -> Asking[Outcome]:
        """A generation can be long, so it ends at a request that the steps may not suffice for."""
        _, episodes, steps, *_ = self._with_unfinished()
        length = min(2 * steps / max(episodes, 1), self.job.task.step_limit)
        limit, is_first = self.settings.steps, not self.counts.generations
        if limit and steps + length * len(request.cases) > limit and not is_first:
            self.cut_by = "steps"
            raise CutShort
        return (yield from super()._answer(request))
