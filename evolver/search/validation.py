"""Comparing finished programs, of any languages, on seeds that no search has trained on."""

from collections.abc import Sequence

import numpy as np

from evolver.core.arrays import Floats
from evolver.languages.controller import Controller
from evolver.problems.base import Request, has_failed
from evolver.problems.task import FIRST_FRESH_SEED
from evolver.search.base import Asking
from evolver.search.racing import standard_error

_FIRST_SEEDS, _LEAST_SEEDS, _MOST_SEEDS = 4, 64, 1 << 14
_STEPS = 30_000  # for each program, so that short and noisy episodes get many seeds
_CLEAR_ERRORS = 3


class Validation:
    """A race in which a program drops out once it is clearly behind one that is no larger.

    Args:
        programs: The entrants.
        sizes: The size that each counts as.

    Attributes:
        returns: For each program that is still in, by its number, its returns in the whole rounds.
    """

    def __init__(self, programs: Sequence[Controller], sizes: Sequence[int]) -> None:
        self._programs, self._sizes = programs, sizes
        self.returns: dict[int, Floats] = dict.fromkeys(range(len(programs)), np.zeros(0))

    def play(
        self, seed_matters: bool, is_certain: bool, until_one_is_left: bool = False
    ) -> Asking[None]:
        """If it is only a guess that seeds change nothing, the first round checks that."""
        played, count, steps = 0, 1 if is_certain and not seed_matters else _FIRST_SEEDS, 0
        while len(self.returns) > until_one_is_left:
            seeds, returns, longest = FIRST_FRESH_SEED + np.arange(played, count), {}, 0
            for number, so_far in self.returns.items():
                program = self._programs[number]
                outcome = yield Request.every(program.forest, program.genome[None], seeds)
                returns[number] = np.append(so_far, outcome.returns)
                longest = max(longest, int(outcome.lengths.sum()))
            self.returns = {n: each for n, each in returns.items() if self._stays(n, returns)}
            seed_matters = seed_matters or any(np.ptp(each) for each in returns.values())
            played, count, steps = count, 2 * count, steps + longest
            is_enough = played >= _MOST_SEEDS or (played >= _LEAST_SEEDS and steps >= _STEPS)
            if is_enough or not seed_matters:
                return

    def _stays(self, number: int, returns: dict[int, Floats]) -> bool:
        own = returns[number]
        # A few seeds understate their own spread.
        errors = _CLEAR_ERRORS * (1 + _FIRST_SEEDS / len(own))
        leads = (
            theirs - own for n, theirs in returns.items() if self._sizes[n] <= self._sizes[number]
        )
        is_behind = any(lead.mean() > errors * standard_error(lead) for lead in leads)
        return not (is_behind or has_failed(own.mean()))
