from itertools import combinations

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from evolver.reports.statistics import (
    carried_forward,
    holm,
    koza_effort,
    mean_interval,
    rank_test,
    rate_interval,
    smallest_p,
)


def test_an_interval_holds_only_returns_that_could_be():
    assert mean_interval(np.array([500.0, 500, 20])) == pytest.approx((340, 20, 500))
    assert mean_interval(np.array([10.0] * 29 + [9])).high == 10
    assert mean_interval(np.full(7, 0.1))[1:] == (0.1, 0.1)
    assert np.isnan(mean_interval(np.array([1.0])).low)


@pytest.mark.parametrize("runs", [8, 30])
def test_an_interval_covers_the_true_mean_as_often_as_it_says(runs):
    _, low, high = mean_interval(np.random.default_rng(runs).normal(size=(runs, 1000)))
    assert 0.925 < np.mean((low < 0) & (high > 0)) < 0.97


def test_rate_intervals_match_the_tables():
    assert rate_interval(0, 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)
    assert rate_interval(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_holm_steps_down_and_stays_in_order():
    assert list(holm([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert list(holm([0.6, 0.7])) == [1, 1]
    assert list(holm([])) == []


def wins(first, second):
    return np.mean([(a > b) + (a == b) / 2 for a in first for b in second])


@pytest.mark.parametrize("seed", range(5))
def test_the_rank_test_equals_counting_every_split_even_with_ties(seed):
    pooled = np.random.default_rng(seed).integers(0, 4, 10) + np.repeat([1.0, 0], 5)
    splits = [list(split) for split in combinations(range(10), 5)]
    every = np.array([wins(pooled[split], np.delete(pooled, split)) for split in splits])
    p = min(1, 2 * min(np.mean(every >= every[0]), np.mean(every <= every[0])))
    assert rank_test(pooled[:5], pooled[5:]) == pytest.approx((every[0], p))


@pytest.mark.parametrize("sizes", [(2, 7), (6, 3), (9, 9), (30, 4)])
def test_the_rank_test_equals_scipys_without_ties(sizes):
    first, second = (np.random.default_rng(size + k).random(size) for k, size in enumerate(sizes))
    expected = wins(first, second), mannwhitneyu(first, second).pvalue
    assert rank_test(first, second) == pytest.approx(expected)


def test_the_rank_test_at_its_extremes():
    assert rank_test(np.full(30, 89.0), np.full(30, 89.0)) == (0.5, 1)
    assert rank_test(np.arange(5.0), np.arange(5.0) + 9) == pytest.approx((0, smallest_p(5, 5)))


@pytest.mark.parametrize(
    ("costs", "effort"),
    [
        ([np.inf] * 3, None),
        ([10, 20, 30], 30),
        ([100, np.inf], 700),  # 0.5 ** 7 is the first power under 0.01
        ([10] * 9 + [1000], 20),  # and 0.1 ** 2 is exactly that
        ([1, 500, 500, np.inf], 17),
    ],
)
def test_effort_by_hand(costs, effort):
    assert koza_effort(np.array(costs, float)) == effort


def test_a_curve_is_carried_forward_and_never_back():
    values = carried_forward(np.array([1, 4]), np.array([5.0, 7]), np.array([0, 1, 3, 4, 99]))
    np.testing.assert_array_equal(values, [np.nan, 5, 5, 7, 7])
