"""Fitting trees to rows, and picking columns, against NumPy's least squares."""

import numpy as np
import pytest

from evolver.genomes.forest import Forest
from evolver.languages.expressions.formulas import read_formula
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.fitting import Fit, left_out_losses, losses, tune, weighted_terms
from evolver.problems.stepwise import stepwise
from tests.evolver.expressions.reference import formula_values

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (600, 2))
A, B = X.T
NOISE = RNG.normal(size=600)


def planted(text):
    forest = Forest(Expressions(("a", "b")))
    return forest, np.array([[[forest.plant(read_formula(text, ("a", "b")))]]])


@pytest.mark.parametrize(
    "terms", [["a"], ["a", "sin(b)", "a*b"], ["a", "2*a", "3", "b/b", "exp(a*b)"], ["1*(a + 1e6)"]]
)
def test_the_loss_is_that_of_least_squares_on_the_terms(terms):
    forest, genomes = planted(" - ".join(terms))
    target = 1e4 + A * A + B + NOISE
    columns = np.array([formula_values(term, {"a": A, "b": B}) for term in terms]).T
    columns = columns - columns.mean(axis=0)
    misses = columns @ np.linalg.lstsq(columns, target - target.mean())[0] + target.mean() - target
    assert losses(forest, Fit.of(X.T, target), genomes, 600) == pytest.approx(np.mean(misses**2))


@pytest.mark.parametrize("text", ["exp(1000*a)", "a + 1/(b - b)", "log(0*a)", "1e200*a"])
def test_overflow_is_the_worst_loss(text):
    forest, genomes = planted(text)
    fit = Fit.of(X.T, A)
    assert tune(forest, fit, genomes, 600, 5) == np.inf
    assert losses(forest, fit, genomes, 600) == np.inf


@pytest.mark.parametrize("rows", [200, 600])
def test_tuning_finds_inner_constants_and_leaves_the_parent(rows):
    forest, parent = planted("sin(1.5*a + 0.1) + exp(0.3*b)")
    before, child = forest.tree(parent[0, 0, 0]), parent.copy()
    fit = Fit.of(X.T, 3 * np.sin(1.7 * A + 0.4) - np.exp(0.8 * B) + 5)
    error = tune(forest, fit, child, rows, 20)
    assert error == losses(forest, fit, child, rows)
    leaves = [node.name for node in forest.tree(child[0, 0, 0]).walk() if not node.children]
    assert [float(n) for n in leaves if n not in "ab"] == pytest.approx([1.7, 0.4, 0.8], abs=1e-5)
    assert forest.tree(parent[0, 0, 0]) == before


def test_a_term_whose_squares_underflow_is_not_a_perfect_fit():
    forest, genomes = planted("a")
    target = A + NOISE
    for scale in np.geomspace(1e-163, 1e-158, 30):
        assert losses(forest, Fit.of(scale * X.T, target), genomes, 600) > 0.9


@pytest.mark.parametrize("rows", [1, 15, 16, 17, 100, 256, 257])
def test_sums_are_right_for_any_number_of_weighted_rows(rows):
    forest, genomes = planted("1")
    mean = np.average(A[:rows], weights=B[:rows] ** 2)
    expected = np.average((A[:rows] - mean) ** 2, weights=B[:rows] ** 2)
    assert losses(forest, Fit.of(X.T, A, B**2), genomes, rows) == pytest.approx(expected)


@pytest.mark.parametrize("rows", [20, 300])
def test_the_left_out_loss_is_that_of_fitting_without_each_row(rows):
    forest, genomes = planted("a + sin(b) + 2*a")
    target, weights = (A * B + NOISE)[:rows], np.exp(B[:rows])
    columns, misses = np.column_stack([np.ones(600), A, np.sin(B)])[:rows], []
    for row in range(rows):
        scales = np.sqrt(weights) * (np.arange(rows) != row)
        fitted = np.linalg.lstsq(columns * scales[:, None], target * scales)[0]
        misses.append(columns[row] @ fitted - target[row])
    error, count = left_out_losses(forest, Fit.of(X[:rows].T, target, weights), genomes, rows)
    assert error == pytest.approx(np.average(np.square(misses), weights=weights))
    assert count == 3


def test_a_product_gets_its_exponents():
    forest, genomes = planted("(3 + a)/exp(b*b)")
    a, b = X[:100].T
    target = 5 * np.abs(a) ** 1.5 * (3 + a) ** -2 * np.exp(0.3 * b * b)
    fit = Fit.of(X[:100].T, np.log(target)).as_product(np.log(np.abs(X[:100].T)))
    _, exponents, intercept = weighted_terms(forest, fit, genomes[0])
    assert [*exponents, np.exp(intercept)] == pytest.approx([1.5, 0, -2, 0.3, 5], abs=1e-9)


def test_each_subset_on_a_stepwise_path_has_the_error_and_weights_of_least_squares():
    columns = RNG.normal(size=(60, 200)) + RNG.normal(size=200)
    columns[5], columns[6], columns[7] = np.nan, np.inf, columns[0]
    target = [4, -2, 1] @ columns[[30, 20, 40]] + 0.1 * NOISE[:200]
    path = stepwise(columns, target, 8, 12, np.ones(60))
    assert path.picks[:3].tolist() == [30, 20, 40]
    assert {*path.picks} & {0, 5, 6, 7} == {0}
    for count in range(1, len(path.picks) + 1):
        weights, left, *_ = np.linalg.lstsq(columns[path.picks[:count]].T, target)
        assert path.weights[count, :count] == pytest.approx(weights)
        assert path.errors[count] == pytest.approx(left[0] / (target @ target))
