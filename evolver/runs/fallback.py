"""Falling back on a run's start, unless the champion does at least as well on fresh seeds."""

import numpy as np

from evolver.languages.controller import Controller
from evolver.problems.base import Request
from evolver.search.base import Asking, Search
from evolver.search.climbers import rounding
from evolver.search.validation import Validation

_CHAMPION, _START = range(2)


class Fallback:
    """A champion can have won by luck, or by fitting its own seeds, so it races the start.

    If the race is cut short, its whole rounds decide. With none, the champion stays.

    Attributes:
        training: The start's returns on the training cases.
    """

    def __init__(self, champion: Controller, start: Controller) -> None:
        self._start, self._race = start, Validation([champion, start], [0, 0])
        self._start_is_smaller = start.simplified().size < champion.simplified().size
        self.training = np.zeros(0)

    def play(self, search: Search, cases: int) -> Asking[None]:
        start = self._start
        outcome = yield Request.every(start.forest, start.genome[None], np.arange(cases))
        self.training = outcome.returns
        is_certain = search.problem.seed_matters_is_certain
        yield from self._race.play(search.seed_matters, is_certain, until_one_is_left=True)

    @property
    def has_verdict(self) -> bool:
        return all(len(returns) for returns in self._race.returns.values())

    @property
    def validation_mean(self) -> float:
        """The start's mean return in the race, if it has won."""
        return float(self._race.returns[_START].mean())

    @property
    def start_wins(self) -> bool:
        """In a tie, the smaller program wins."""
        returns = self._race.returns
        if not self.has_verdict or len(returns) < 2:
            return self.has_verdict and _START in returns
        champions, starts = returns[_CHAMPION].sum(), returns[_START].sum()
        if abs(starts - champions) <= rounding(champions):
            return self._start_is_smaller
        return bool(starts > champions)
