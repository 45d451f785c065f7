"""Intervals, tests and Koza's effort, on plain arrays."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import stats

from evolver.core.arrays import Floats, Ints

CONFIDENCE = 0.95
ALPHA = 0.05
_MOST_SPLITS = 1000
_RESAMPLES = 4000


class Interval(NamedTuple):
    middle: Floats
    low: Floats
    high: Floats


def mean_interval(samples: Floats) -> Interval:
    """The mean along the first axis, with a bootstrap interval: NaN for a single sample.

    Its ends are means of resampled runs, so they are returns that could be. Plain percentiles
    are too close together for few runs, so these are Hesterberg's expanded ones.
    """
    mean, runs = samples.mean(axis=0), len(samples)
    if runs == 1:
        return Interval(mean, mean * np.nan, mean * np.nan)
    width = stats.t.ppf((1 + CONFIDENCE) / 2, runs - 1) * np.sqrt(runs / (runs - 1))
    ordered = np.sort(samples, axis=0)  # so that the order of the runs changes nothing
    ends = np.quantile(_resamples(runs) @ ordered, stats.norm.cdf([-width, width]), axis=0)
    return Interval(mean, *ends.clip(ordered[0], ordered[-1]))  # against rounding


@lru_cache(4)
def _resamples(runs: int) -> Floats:
    """Each run's share of each resample, in shape (resamples, runs). They are always the same."""
    return np.random.default_rng(0).multinomial(runs, np.full(runs, 1 / runs), _RESAMPLES) / runs


def rate_interval(successes: int, runs: int) -> tuple[float, float, float]:
    """A rate with Wilson's interval."""
    low, high = stats.binomtest(successes, runs).proportion_ci(CONFIDENCE, "wilson")
    return successes / runs, float(low), float(high)


def rank_test(first: Floats, second: Floats) -> tuple[float, float]:
    """Vargha and Delaney's A, and the two-sided Mann-Whitney p.

    A is the chance that a run of `first` beats one of `second`, a tie counting half.
    """
    pooled, count = np.concatenate([first, second]), len(first)
    if np.ptp(pooled) == 0:
        return 0.5, 1.0
    ranks = stats.rankdata(pooled)
    own = ranks[:count].sum()
    effect = float(own - count * (count + 1) / 2) / (count * len(second))
    if comb(len(pooled), count) > _MOST_SPLITS:
        return effect, float(stats.mannwhitneyu(first, second).pvalue)
    # Scores often tie, and with ties and few runs only counting every split gives the right p.
    sums = ranks[_splits(len(pooled), count)].sum(axis=1)
    return effect, min(1.0, 2 * float(min((sums <= own).mean(), (sums >= own).mean())))


@cache
def _splits(runs: int, chosen: int) -> Ints:
    return np.array(list(combinations(range(runs), chosen)))


def smallest_p(first: int, second: int) -> float:
    """What `rank_test` gives when samples of these sizes do not overlap at all."""
    return 2 / comb(first + second, first)


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's adjusted p-values, which hold the chance of any false finding to ALPHA."""
    p = np.asarray(p_values, float)
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def koza_effort(costs: Floats, certainty: float = 0.99) -> float | None:
    """The least work that solves with this certainty, by independent runs of the best length.

    `costs` has what each run spent until it solved, and infinity for those that did not.
    """
    budgets = np.unique(costs[np.isfinite(costs)])
    if not len(budgets):
        return None
    chance = np.searchsorted(np.sort(costs), budgets, side="right") / len(costs)
    with np.errstate(divide="ignore"):
        runs = np.ceil(np.round(np.log1p(-certainty) / np.log1p(-chance), 9))
    return float((budgets * runs.clip(min=1)).min())


def carried_forward(x: Floats, y: Floats, grid: Floats) -> Floats:
    """At each point of the grid, the latest `y` by then; NaN before the first."""
    return np.append(np.nan, y)[np.searchsorted(x, grid, side="right")]
