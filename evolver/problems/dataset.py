"""The problem of predicting a column of numbers from others."""

from collections.abc import Sequence

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import combine, seeded
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.base import Outcome, Problem, Request
from evolver.problems.fitting import Fit, losses
from gym_gridagents.jit import kernel

_FEW_ROWS = 12


class Dataset(Problem):
    """A case is a number of leading rows, and a return is minus the mean squared error on them.

    A request's pairs must be each of its genomes on one and the same case. Equal rows are merged
    and all are shuffled by their content, so neither their order nor the choice between repeating
    a row and weighting it changes a result.

    Args:
        language: Its inputs are the first columns of `rows`.
        rows: A column for each input, and then the target.
        seed: Fixes the shuffle.
        weights: For each row, a number from 0 up. At least one is positive.

    Attributes:
        fit: The distinct rows.
        weights: Their weights, with a mean of 1.
        variance: The target's.
        observations: The number of independent measurements that the rows stand for.
    """

    def __init__(
        self, language: Expressions, rows: Floats, seed: int, weights: Floats | None = None
    ) -> None:
        if weights is None:
            weights = np.ones(len(rows))
        else:
            rows, weights = rows[weights > 0], weights[weights > 0]
        self._rows, counts = _merged(rows + 0.0, weights, seed)  # adding 0 makes -0 equal to 0
        self.weights = counts / counts.max()
        self.weights /= self.weights.mean()
        self.languages = [language]
        self.fit = Fit.of(self._rows.T[:-1], self._rows[:, -1], self.weights)
        self.variance = self.mean_square(self.fit.target - self.mean(self.fit.target))
        self.observations = float(counts.sum() if self._are_counts(counts) else len(counts))

    def mean(self, values: Floats) -> float:
        """The weighted mean of a number for each row."""
        return float((values * self.weights).sum() / len(values))

    def mean_square(self, values: Floats) -> float:
        """Infinite if any value is not finite."""
        with np.errstate(all="ignore"):
            square = self.mean(values * values)
        return square if square < np.inf else np.inf

    def typical_inputs(self) -> Floats:
        return self._rows[:, :-1]

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        return [
            Outcome(-losses(forest, self.fit, genomes, int(cases[0])), np.zeros_like(rows), rows)
            for forest, genomes, rows, cases, *_ in requests
        ]

    def _are_counts(self, counts: Floats) -> bool:
        """Equal rows are copies of one measurement, unless the table takes so few values that they
        arise by themselves: it has few rows, or the same inputs come with different targets."""
        if not 1 < counts.max() < 2**53 or (counts % 1).any():
            return False
        settings = len(np.unique(_row_keys(self.typical_inputs(), 0)))
        return len(counts) < _FEW_ROWS or settings < len(counts)


def _merged(rows: Floats, weights: Floats, seed: int) -> tuple[Floats, Floats]:
    """The distinct rows in the order of their hashes, and the summed weight of each."""
    keys = _row_keys(rows, seed)
    order = np.argsort(keys)
    if not (is_repeat := keys[order[1:]] == keys[order[:-1]]).any():
        return rows[order], weights[order]
    order, firsts = np.lexsort((weights, keys)), np.flatnonzero(np.append(True, ~is_repeat))
    return rows[order[firsts]], np.add.reduceat(weights[order], firsts)


def _row_keys(rows: Floats, seed: int) -> Ints:
    keys = np.full(len(rows), seeded(seed)[0])
    _hash_rows(np.ascontiguousarray(rows).view(np.int64), keys)
    return keys


@kernel
def _hash_rows(bits: Ints, keys: Ints) -> None:
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            keys[row] = combine(keys[row], bits[row, column])
