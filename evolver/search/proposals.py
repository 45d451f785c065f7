"""The base of the searches that work out whole programs, and then let real episodes judge them."""

from functools import partial
from typing import ClassVar

import numpy as np

from evolver.core.arrays import Floats
from evolver.genomes.fixed import has_fixed
from evolver.languages.base import Language
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.languages.registry import read_controller
from evolver.problems.base import Outcome, Problem, Request, has_failed
from evolver.search.base import Asking, Search, cannot_start
from evolver.search.racing import (
    MOST_SEEDS,
    confirm_goal,
    fresh_seeds,
    score_of_one_episode,
    standard_error,
)
from evolver.search.settings import Settings

_FIRST_SEEDS, _CLEAR_ERRORS = 4, 2.5


class ProposingSearch(Search):
    """Each proposal is a text, and may have tests or earlier inputs that no other has.

    Attributes:
        text: The champion's, as bytes.
        validation_seed: The first of the seeds in a row on which proposals meet the champion.
        champion_returns: On as many of those as it has played.
        validated: The episodes that the last challenge took.
    """

    GENOMES = ()
    STATE: ClassVar[tuple[str, ...]] = (
        *Search.STATE,
        *("text", "validation_seed", "champion_returns", "validated"),
    )

    def __init__(
        self, problem: Problem, language: Language, settings: Settings, seed: int, first: str
    ) -> None:
        """`first` is the program that stands until another is proposed."""
        super().__init__(problem, language, seed, settings.goal)
        self.settings, self.validated, self.champion_returns = settings, 0, np.zeros(0)
        self.validation_seed = int(fresh_seeds(self, 1)[0]) & -MOST_SEEDS
        self._hold(self.read(first))

    @property
    def best(self) -> Controller:
        self.check_scored()
        return self.read(self.settled["text"].tobytes().decode())

    def check(self) -> None:
        if self.validation_seed < 0:
            raise ValueError("its seeds are negative")
        self._hold(self.read(self.text.tobytes().decode()))

    def go_on_from(self, start: Controller) -> None:
        if start.language.kind != self.language.kind:  # type: ignore[attr-defined]
            raise cannot_start(start, "it proposes other programs")
        if has_fixed(start.program.trees):
            raise cannot_start(start, "it proposes whole programs, and so keeps no part fixed")
        self.start = start
        self._hold(start)

    def score_start(self) -> Asking[None]:
        """The first generation begins with this, so that every proposal has to beat the start."""
        if self.start and not self.generation:
            yield from self.challenge(self.start, 0, 0)

    def read(self, text: str) -> Controller:
        return read_controller(text, self.problem.languages)  # type: ignore[arg-type]

    def challenge(
        self, program: Controller, most: int, price: float, trusted: bool = False
    ) -> Asking[bool]:
        """Crown a program if it beats the champion, on as few seeds as show that.

        Args:
            program: The proposal.
            most: The seeds after which the better mean wins, even if that may be luck.
            price: The return that is worth giving up for a program of half the size.
            trusted: Whether the proposal wins where the seeds cannot tell the two apart.
        """
        self.validated = 0
        if self.score > -np.inf and program.text == self.text.tobytes().decode():
            return False
        if self.settings.start:  # the user's program may give way only to a better one
            price, trusted = 0, False
        most = min(max(most, _FIRST_SEEDS), MOST_SEEDS) if self.seed_matters else 1
        returns, length, is_ahead = yield from self._duel(program, most, price, trusted)
        if not (is_ahead or self._may_solve(returns)):
            return False
        solves = not self.seed_matters and self.reaches_goal(returns[0])
        if self.seed_matters and (self.generation or self.start):  # a first try is not worth it
            play = partial(self._play, program)
            returns, solves = yield from confirm_goal(self, play, returns, length)
        can_fail = isinstance(self.language, Formulas) and program is not self._champion
        is_broken = can_fail and has_failed(returns.mean())
        if is_broken or not (solves or (is_ahead and not self.solved)):
            return False
        yield from self._crown(program, returns, solves)
        return True

    def _duel(
        self, program: Controller, most: int, price: float, trusted: bool
    ) -> Asking[tuple[Floats, float, bool]]:
        """Double the seeds until one is clearly ahead.

        Returns:
            The program's returns, its mean length, and whether it is ahead.
        """
        returns, size = np.zeros(0), self.sizes(self.champion)[0]
        while True:
            count = min(most, max(_FIRST_SEEDS, 2 * len(returns)))
            outcome = yield from self._play(program, len(returns), count)
            returns, length = np.append(returns, outcome.returns), outcome.lengths.mean()
            if not (self.generation or (self.start and program is not self.start)):
                return returns, length, True
            if (played := len(self.champion_returns)) < count:
                more = yield from self._play(self._champion, played, count)
                self.champion_returns = np.append(self.champion_returns, more.returns)
            gains = returns - self.champion_returns[:count] - price * np.log2(program.size / size)
            # A few seeds understate their own spread.
            doubt = _CLEAR_ERRORS * standard_error(gains) * (1 + _FIRST_SEEDS / count)
            if gains.mean() < -doubt and np.ptp(gains) and not self._may_solve(returns):
                return returns, length, False
            # A champion that has stood on many seeds does not fall on a few.
            if count == most or (gains.mean() > doubt > 0 and count >= played / 2):
                if trusted:
                    return returns, length, (gains.mean(), size) >= (-doubt, program.size)
                return returns, length, (gains.mean(), size) > (0, program.size)

    def _may_solve(self, returns: Floats) -> bool:
        return self.reaches_goal(returns.mean()) and not self.solved

    def _hold(self, program: Controller) -> None:
        self._champion, self.forest, self.champion = program, program.forest, program.genome[None]
        self.text = np.frombuffer(program.text.encode(), np.uint8)

    def _play(self, program: Controller, start: int, end: int) -> Asking[Outcome]:
        seeds = np.arange(start, end) + self.validation_seed * self.seed_matters
        self.validated += len(seeds)
        return (yield Request.every(program.forest, program.genome[None], seeds))

    def _crown(self, program: Controller, returns: Floats, solves: bool) -> Asking[None]:
        self._hold(program)
        self.offered.append(program)
        cases, self.champion_returns, self.solved = self.settings.cases, returns, solves
        if self.seed_matters:
            self.score = float((yield from self.returns(self.champion, np.arange(cases))).sum())
            return
        self.score = yield from score_of_one_episode(self, self.champion, returns[0], cases)
        if self.seed_matters:  # as it has just turned out
            self.champion_returns, self.solved = returns[:0], False
