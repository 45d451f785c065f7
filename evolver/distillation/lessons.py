"""The problem of a distillation: episodes, some of them with a teacher's advice."""

from collections.abc import Sequence

import numpy as np

from evolver.distillation.teacher import Episode, Teacher
from evolver.problems.base import Outcome, Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task


class Lesson(Request):
    """The programs play, and the teacher advises. The answer is an `Advised`."""


class Demonstration(Lesson):
    """The teacher plays in the program's place: greedily, or by sampling if there is `noise`."""


class Advised(Outcome):
    episodes: list[Episode]


class Lessons(Episodes):
    """Every step counts as costly, even with a native vector form, so searches spend few.

    Attributes:
        teacher: That of the run in progress, once it has one.
    """

    teacher: Teacher

    def __init__(
        self, task: Task, cache: bool = True, workers: int | None = 1, max_copies: int | None = None
    ) -> None:
        super().__init__(task, cache, workers, max_copies)
        self._has_few_copies = bool(max_copies)

    @property
    def has_cheap_steps(self) -> bool:  # type: ignore[override]
        return False

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        if not any(isinstance(request, Lesson) for request in requests):
            return super().score(requests)
        self.make_room()
        try:
            return [self._advised(request) for request in requests]
        finally:
            if self._has_few_copies:
                self.teacher.close()

    def make_room(self) -> None:
        """Under `max_copies`, close this process's copy, before the teacher opens its own."""
        if self._has_few_copies:
            self._arena.close()

    def _advised(self, request: Request) -> Advised:
        teacher = self.teacher
        if isinstance(request, Demonstration):
            episodes = [teacher.demonstrate(s, not request.noise) for s in request.cases.tolist()]
        else:
            episodes = [teacher.follow(*pair, request.steps) for pair in request.pairs()]
        returns = np.array([episode.total for episode in episodes])
        steps = np.array([len(episode.inputs) for episode in episodes])
        lengths = steps * (1 + teacher.has_own_view)  # such an episode is played twice
        outcome = Advised(returns, lengths, np.arange(len(request.genomes)), len(episodes))
        outcome.episodes = episodes
        return outcome
