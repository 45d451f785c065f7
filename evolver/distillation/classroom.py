"""What the students of one distillation share: the examples, and the teacher's standard."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.distillation.examples import Examples
from evolver.distillation.lessons import Advised, Demonstration, Lesson
from evolver.distillation.teacher import Episode
from evolver.languages.controller import Controller
from evolver.problems.base import Request
from evolver.search.base import Asking, Part, Search
from evolver.search.racing import fresh_seeds, standard_error

_FIRST_SEEDS, _MOST_SEEDS, _LEAST_STEPS, _MOST_STEPS = 8, 2048, 1500, 8000
_SHARE_OF_BUDGET = 0.1
_PRECISION = 0.01  # of the span, for the teacher's mean


class Proposal(NamedTuple):
    program: Controller
    price: float
    """The share of the span that is worth giving up for a program of half the size."""
    validation: Literal["brief", "usual", "full"] = "usual"
    """A brief one keeps the champion current. A full one goes on after a win, to find failures."""


class Student(Part, ABC):
    """Makes programs of one kind. The search lets real episodes choose among them."""

    is_done = False

    @abstractmethod
    def run_generation(self) -> Asking[Proposal | None]:
        """Do some work, which asks for scores at least once."""

    def hear(self, seeds: Ints, returns: Floats, has_won: bool) -> None:
        """Take the returns that its last proposal had against the champion."""


class Classroom(Part):
    """The teacher plays first, which gives the first examples and a scale for all returns.

    Attributes:
        teacher_returns, teacher_lengths: Those of its demonstrations.
        floor: The mean return of a program that ignores its inputs.
        ceiling: The highest mean return of the teacher or of a champion.
    """

    STATE = ("teacher_returns", "teacher_lengths", "floor", "ceiling")

    def __init__(self, search: Search, examples: Examples) -> None:
        self._search, self.examples = search, examples
        self.teacher_returns, self.teacher_lengths = np.zeros(0), np.zeros(0, np.int64)
        self.floor = self.ceiling = 0.0

    @property
    def has_begun(self) -> bool:
        return bool(len(self.teacher_returns))

    @property
    def span(self) -> float:
        """What there is to gain. Prices and losses are shares of it, so units do not matter."""
        return abs(self.ceiling - self.floor) or float(self.teacher_returns.std()) or 1.0

    @property
    def length(self) -> float:
        """The steps of the teacher's usual episode."""
        return float(np.median(self.teacher_lengths))

    @property
    def usual(self) -> float:
        """A return that the teacher reaches in most episodes."""
        return float(np.quantile(self.teacher_returns, 0.25))

    def seeds_in(self, steps: int, least: int = 1) -> int:
        """The episodes that take about so many steps; one if they are all alike."""
        return max(least, int(steps / self.length)) if self._search.seed_matters else 1

    def seeds_for(self, share: float, least: int, steps: int) -> int:
        """The seeds that measure a mean to this share of the span, as far as `steps` allow."""
        if not self._search.seed_matters:
            return 1
        wanted = (self.teacher_returns.std() / (share * self.span)) ** 2
        return int(max(least, min(wanted, steps / self.length)))

    def watch_teacher(
        self, blank: Controller, floor: float, may_sample: bool, budget: int | None
    ) -> Asking[None]:
        """The teacher plays both ways, and goes on in the better one until its mean is known."""

        def shown(seeds: Ints, is_sampled: bool) -> Asking[list[Episode]]:
            request = Demonstration.every(blank.forest, blank.genome[None], seeds)
            return (yield from _advised(request._replace(noise=is_sampled))).episodes

        most_steps = min(_MOST_STEPS, _SHARE_OF_BUDGET * (budget or np.inf))
        is_fixed = not (self._search.seed_matters or may_sample)
        seeds = fresh_seeds(self._search, 1 if is_fixed else _FIRST_SEEDS)
        episodes, is_sampled, self.floor = (yield from shown(seeds, False)), False, floor
        if may_sample:
            sampled = yield from shown(seeds, True)
            is_sampled = sum(each.total for each in sampled) > sum(each.total for each in episodes)
            episodes = sampled if is_sampled else episodes
        while True:
            self.teacher_returns = returns = np.array([episode.total for episode in episodes])
            self.teacher_lengths = np.array([len(episode.inputs) for episode in episodes])
            self.ceiling = float(returns.mean())
            is_enough = len(returns) >= _MOST_SEEDS or self.teacher_lengths.sum() >= most_steps
            is_known = standard_error(returns) <= _PRECISION * self.span
            if is_enough or (is_known and len(returns) >= self.seeds_in(_LEAST_STEPS)):
                break
            more = fresh_seeds(self._search, len(returns))
            episodes = episodes + (yield from shown(more, is_sampled))
        for episode in episodes:
            self.examples.note(episode, 0.0)

    def lesson(self, program: Controller, seeds: Ints, steps: int | None = None) -> Asking[Advised]:
        """A program plays, and the states that it reaches join the examples."""
        request = Lesson.every(program.forest, program.genome[None], seeds)
        outcome = yield from _advised(request._replace(steps=steps))
        for episode in outcome.episodes:
            loss = (self.ceiling - episode.total) / self.span
            self.examples.note(episode, float(np.clip(loss, 0, 1)))
        return outcome

    def check(self) -> None:
        if len(self.teacher_returns) != len(self.teacher_lengths):
            raise ValueError("its teacher's episodes are incomplete")


def _advised(request: Request) -> Asking[Advised]:
    outcome = yield request
    assert isinstance(outcome, Advised)
    return outcome
