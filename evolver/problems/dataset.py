"""The problem of predicting a column of numbers from others."""

from collections.abc import Sequence

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.rng import seeded, uniforms
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.base import Outcome, Problem, Request
from evolver.problems.fitting import Fit, losses


class Dataset(Problem):
    """A case is a number of leading rows, and a return is minus the mean squared error on them.

    A request's pairs must be each of its genomes on one and the same case.
    """

    def __init__(self, language: Expressions, rows: Floats, seed: int) -> None:
        """`rows` has a column for each input, and then the target. The seed shuffles them."""
        shuffled = rows[np.argsort(uniforms(seeded(seed), len(rows)))].T
        self.languages, self.fit, self._rows = [language], Fit.of(shuffled[:-1], shuffled[-1]), rows

    def typical_inputs(self) -> Floats:
        return self._rows[:, :-1]

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        return [
            Outcome(-losses(forest, self.fit, genomes, int(cases[0])), np.zeros_like(rows), rows)
            for forest, genomes, rows, cases, *_ in requests
        ]
