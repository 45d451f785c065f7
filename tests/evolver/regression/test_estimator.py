"""The fitting of trees to rows, and the estimator."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evolver import EvolverError, SymbolicRegressor
from evolver.genomes.forest import Forest
from evolver.languages.expressions.formulas import read_formula
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.fitting import Fit, losses, tune
from tests.evolver.expressions.reference import formula_values

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (600, 2))
A, B = X.T
NOISE = RNG.normal(size=600)


def small(**more):
    return SymbolicRegressor(**{"population": 200, "generations": 10} | more)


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


@pytest.mark.parametrize(
    ("target", "terms"),
    [(2.5 * A * B - 7, {"2.5*x0*x1", "7"}), (0 * A + 0.1, {"0.1"}), (1e-30 * B, {"1e-30*x1"})],
)
def test_a_law_comes_back_with_round_numbers(target, terms):
    model = small(generations=100).fit(X, target)
    assert set(str(model.formula_).split(" - ")) == terms
    assert model.n_iter_ < 100
    assert model.score(X, target) == pytest.approx(1)


@pytest.mark.parametrize("sample", [None, 100])
def test_every_printed_formula_gives_its_predictions_and_its_error(sample):
    frame = pd.DataFrame({"body mass (g)": A, "sin": B})
    target = np.exp(A) / (3 + B) + 0.1 * NOISE
    functions = "+ - * / div min sqrt log exp if_less"
    model = small(sample=sample, max_size=30, generations=25, functions=functions)
    front = model.fit(frame, target).front_
    columns = {name: frame[name].to_numpy() for name in frame}
    for each in front:
        expected = formula_values(str(each), columns)
        np.testing.assert_allclose(each.predict(X), expected, 1e-12, 1e-12)
        assert each.rmse == pytest.approx(np.sqrt(np.mean((expected - target) ** 2)))
    assert (np.diff([each.size for each in front]) > 0).all()
    assert (np.diff([each.rmse for each in front]) < 0).all()
    assert front[0].size == 1
    assert front[-1].size <= 30
    assert front[-1].rmse < 0.2
    assert model.predict(frame.iloc[:, ::-1]).tolist() == model.formula_.predict(X).tolist()


def test_noise_is_not_fitted():
    model = small().fit(X, NOISE)
    assert model.formula_.size <= 3 < 20 < model.front_[-1].size


def test_columns_that_fit_by_luck_are_not_chosen():
    wide = np.random.default_rng(1).normal(size=(60, 500))
    model = small(generations=30).fit(wide, 2 * wide[:, 7] + NOISE[:60])
    assert set(re.findall(r"x\d+", str(model.formula_))) == {"x7"}
    assert len(set(re.findall(r"x\d+", str(model.front_[-1])))) > 1


def test_it_works_with_scikit_learns_tools():
    target, model = A * B + 0.1 * NOISE, small(generations=4, functions=["add", "mul"])
    assert is_regressor(model)
    assert clone(model).get_params() == model.get_params()
    assert cross_val_score(make_pipeline(StandardScaler(), model), X, target, cv=2).min() > 0.9
    grid = GridSearchCV(model, {"max_size": np.array([5, 15])}, cv=2).fit(X, target)
    assert grid.best_params_ == {"max_size": 15}
    with pytest.raises(NotFittedError):
        model.predict(X)
    copy = pickle.loads(pickle.dumps(model.fit(X, target)))
    assert copy.score(X, target) == pytest.approx(r2_score(target, model.predict(X)))


def test_the_seed_fixes_the_front():
    fronts = [str(small(random_state=s).fit(X, A + NOISE * B).front_) for s in (1, 1, 2)]
    assert fronts[0] == fronts[1] != fronts[2]


def test_a_prediction_that_is_not_finite_comes_with_a_warning():
    model = small().fit(X, 1 / A)
    with pytest.warns(UserWarning, match="no finite value on 1 row"):
        model.predict([[0, 1], [1, 1]])


@pytest.mark.parametrize(
    ("settings", "rows", "target", "cause"),
    [
        ({}, [[1], [np.nan]], [1, 2], r"X\[1, 0\] is nan"),
        ({}, [[1], [2]], [1, np.inf], r"y\[1\] is inf"),
        ({}, [["a"], ["b"]], [1, 2], "real numbers"),
        ({}, [1, 2], [1, 2], "reshape"),
        ({}, [[1], [2]], [1e-300, 2e-300], "scale it up"),
        ({}, [[1], [2]], [1, 2, 3], "same number"),
        ({}, pd.DataFrame(X, columns=["a", "a"]), A, "two columns are named 'a'"),
        ({"functions": "tan"}, X, A, "unknown function 'tan'"),
        ({"population": 0}, X, A, "population cannot be 0"),
        ({"populaton": 9}, X, A, "did you mean 'population'"),
    ],
)
def test_bad_input_is_refused(settings, rows, target, cause):
    with pytest.raises(EvolverError, match=cause):
        SymbolicRegressor(**settings).fit(rows, target)
