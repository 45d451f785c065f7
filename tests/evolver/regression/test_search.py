"""What the search finds and chooses, and that the processor has no say in it."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from evolver import SymbolicRegressor
from evolver.genomes.forest import Forest
from evolver.languages.expressions.formulas import formula, read_formula
from evolver.languages.expressions.symbols import language_of
from evolver.problems.dataset import Dataset
from evolver.problems.fitting import losses
from evolver.regression.choice import merits
from evolver.regression.rewriting import rewritten, with_plain_signs
from evolver.regression.terms import terms_of
from tests.evolver.expressions.reference import formula_values

NAMES = ("a", "b", "c", "d")
X, FRESH = np.random.default_rng(0).uniform(1, 3, (2, 200, 4))


def values(text, rows):
    return formula_values(text, dict(zip(NAMES, rows.T, strict=True)))


@pytest.mark.parametrize(
    "law",
    [
        "0.37*a**3*sqrt(b)/(c*c*d)",
        "2*a**1.37/b**0.2",
        "a*b/(c + 2*d)**2",
        "1/(a*b + 3*c/d + 2*d*d)",
        "-sqrt(a*a*b + 5*c*d)",
        "a*exp(-0.4*b*c/d)",
        "a*b*b - 2*c*d/a + 7*b/d + 0.1*c**3",
    ],
)
def test_a_law_is_found(law):
    model = SymbolicRegressor(generations=90).fit(X, values(law, X))
    np.testing.assert_allclose(model.predict(FRESH), values(law, FRESH), 1e-5)


@pytest.mark.parametrize("functions", ["+ *", "* /", "+ - sin", "exp"])
def test_every_turn_keeps_to_the_functions(functions):
    model = SymbolicRegressor(functions=functions, population=100, generations=30)
    model.fit(X, values("sqrt(a)/(b + c**1.3)", X))
    used = {node.name for each in model.front_ for node in each.tree.walk() if node.children}
    assert used <= {*functions.split(), "+", "-", "*"}  # the last are those of any weighted sum


@pytest.mark.parametrize("rows", [12, 30, 100])
def test_a_noisy_line_comes_back_as_a_line(rows):
    for seed in range(4):
        rng = np.random.default_rng([rows, seed])
        x = rng.uniform(-3, 3, rows)
        y = 3 * x + 2 + rng.normal(size=rows)
        model = SymbolicRegressor(population=300, generations=20).fit(x[:, None], y)
        assert model.formula_.size == 5 < model.front_[-1].size
        np.testing.assert_allclose(
            model.predict(x[:, None]), np.polyval(np.polyfit(x, y, 1), x), atol=0.05
        )


def test_copies_of_rows_are_no_more_evidence_but_repeated_trials_are():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 20))
    model = SymbolicRegressor(population=200, generations=10)
    assert model.fit(np.tile(x, 50)[:, None], np.tile(y, 50)).formula_.size == 1
    dose = rng.integers(2, size=1000)
    recovered = rng.random(1000) < 0.3 + 0.3 * dose
    assert model.fit(dose[:, None], recovered).predict([[0], [1]]) == pytest.approx([0.3, 0.6], 0.2)


@pytest.mark.parametrize("columns", [40, 130])
def test_a_wide_linear_table_gets_all_its_terms(columns):
    rng = np.random.default_rng(columns)
    rows = rng.normal(size=(1500, columns))
    target = rows @ rng.uniform(1, 2, columns) + rng.normal(size=1500)
    training, fresh = (rows[:700], target[:700]), (rows[700:], target[700:])
    model = SymbolicRegressor(population=50, generations=4).fit(*training)
    assert model.score(*fresh) > LinearRegression().fit(*training).score(*fresh) - 0.002
    assert len(terms_of(model.formula_.tree)) == columns
    assert read_formula(str(model.formula_), model.formula_.language.inputs) == model.formula_.tree


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("sqrt(a)*sqrt(a)*b*c/c", "a*b"),
        ("(a*b/c + a)*c", "a*(b + c)"),
        ("(a - b)/(b*c - a*c)", "1/c"),
        ("1/(1/(a*b) + 1/(a*c))", "a*b*c/(b + c)"),
    ],
)
def test_rewriting_finds_a_smaller_form(text, form):
    smallest = min(rewritten(read_formula(text, NAMES)), key=lambda tree: tree.size)
    assert smallest.size <= read_formula(form, NAMES).size
    np.testing.assert_allclose(np.abs(values(formula(smallest), X)), np.abs(values(text, X)))


@pytest.mark.parametrize(
    ("weight", "term", "plain"),
    [
        (-1, "c/(a - b)", "c/(b - a)"),
        (-2, "sin(-3*a)", "2*sin(3*a)"),
        (-2, "cos(a*-3)", "-2*cos(3*a)"),
    ],
)
def test_minus_signs_are_tidied(weight, term, plain):
    assert formula(with_plain_signs(weight, read_formula(term, NAMES))) == plain


_SUMS = """
import numba, numpy as np
from evolver.core.summing import dot
compiled = numba.njit(lambda left, right, count: dot(left, right, count))
left, right = np.random.default_rng(0).random((2, 256)) - 0.5
print([compiled(left, right, count).hex() for count in range(257)])
"""


def test_sums_round_alike_on_a_processor_with_no_wide_registers(capsys):
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    other = subprocess.run(
        [sys.executable, "-c", _SUMS], env=plain, capture_output=True, check=True
    )
    exec(_SUMS, {})
    assert other.stdout.decode() == capsys.readouterr().out


def test_of_equal_fits_the_one_with_a_pole_nearest_to_the_rows_has_least_merit():
    signal, noise = np.random.default_rng(0).normal(size=(2, 20))
    below = np.linspace(0, 1, 20) + np.array([[5], [0.05], [-0.5]])
    rows = np.vstack([below, below * signal, signal + noise]).T
    language = language_of(["far", "near", "among", "a", "b", "c"])
    dataset, forest = Dataset(language, rows, 0), Forest(language)
    trees = (read_formula(text, language.inputs) for text in ("a/far", "b/near", "c/among"))
    genomes = np.array([[[forest.plant(tree)]] for tree in trees])
    far, near, among = merits(forest, dataset, genomes, losses(forest, dataset.fit, genomes, 20))
    assert far - 2 > near > among + 2


def test_a_plain_sum_is_chosen_over_formulas_that_fit_better_by_luck():
    rows, target = load_diabetes(return_X_y=True, scaled=False)
    model = SymbolicRegressor(generations=60).fit(rows[:330], target[:330])
    least_squares = LinearRegression().fit(rows[:330], target[:330]).score(rows[330:], target[330:])
    assert model.score(rows[330:], target[330:]) > least_squares - 0.02
    assert re.fullmatch(r"([\d.]+\*x\d [-+] ){4,}[\d.]+", str(model.formula_))
