"""The estimator."""

import pickle
import random
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from evolver import EvolverError, SymbolicRegressor
from evolver.languages.expressions.formulas import read_formula
from evolver.languages.expressions.symbols import language_of
from evolver.regression.formula import Formula
from tests.evolver.expressions.reference import formula_values, random_tree

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (600, 2))
A, B = X.T
NOISE = RNG.normal(size=600)


def small(**more):
    return SymbolicRegressor(**{"population": 200, "generations": 10} | more)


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
    model = small(generations=30).fit(X, NOISE)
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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    results = check_estimator(small(population=50, generations=6))
    passed = {each["check_name"] for each in results if each["status"] == "passed"}
    assert "check_sample_weight_equivalence_on_dense_data" in passed


def test_weights_give_the_weighted_fit_at_any_scale():
    weights, target = np.exp(2 * B), 3 * A + B
    slope, intercept = np.polyfit(A, target, 1, w=np.sqrt(weights))
    for scale in (1e-6, 1e6):
        model = small(max_size=5).fit(X[:, :1], target, scale * weights)
        np.testing.assert_allclose(model.predict(X[:, :1]), slope * A + intercept, atol=0.02)
        misses = model.predict(X[:, :1]) - target
        assert model.formula_.rmse**2 == pytest.approx(np.average(misses**2, weights=weights))


@pytest.mark.parametrize(
    "weights", [-np.ones(600), np.zeros(600), np.ones(5), np.full(600, np.nan)]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(EvolverError, match="weight"):
        small().fit(X, A, weights)


def test_each_formula_matches_a_data_frames_columns_by_name():
    frame = pd.DataFrame({"idle": NOISE, "body mass": A, "b": B})
    formula = small().fit(frame, 2 * A - B).front_[-1]
    for other in (frame[["b", "idle", "body mass"]], frame[["b", "body mass"]].assign(note="text")):
        np.testing.assert_allclose(formula.predict(other), 2 * A - B, atol=1e-12)
    with pytest.raises(EvolverError, match="lacks the column b"):
        formula.predict(frame.rename(columns={"b": "c"}))
    with pytest.raises(EvolverError, match="twice"):
        formula.predict(pd.concat([frame, frame], axis=1))
    nameless = small().fit(X, 2 * A - B).formula_
    np.testing.assert_allclose(nameless.predict(frame.iloc[:, 1:]), 2 * A - B, atol=1e-12)


def test_sympy_gives_the_predictions_whatever_the_columns_are_named():
    names, rng = ["E", "I", "N", "S", "pi", "lambda", "a b"], random.Random(0)
    rows, language = RNG.normal(size=(20, len(names))), language_of(names)
    symbols, compared = sympy.symbols([f"v{n}" for n in range(len(names))]), 0
    for _ in range(40):
        formula = Formula(random_tree(rng, language.inputs, 2), language, 0)
        if np.isfinite(expected := formula.predict(rows)).all():
            named = {sympy.Symbol(n, real=True): v for n, v in zip(names, symbols, strict=True)}
            function = sympy.lambdify(symbols, formula.sympy().xreplace(named), "math")
            np.testing.assert_allclose([function(*row) for row in rows], expected, 1e-9, 1e-12)
            compared += 1
    assert compared > 30


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("E", "E"),
        ("x0", "x_{0}"),
        ("theta", r"\theta"),
        ("body_mass", r"\mathrm{body\_mass}"),
        ("cost ($) 5%", r"\mathrm{cost\ (\$)\ 5\%}"),
        (r"\input{a}", r"\mathrm{\backslash{}input\{a\}}"),
    ],
)
def test_a_columns_name_stays_a_name_in_latex(name, latex):
    language = language_of([name])
    tree = read_formula(f"1/exp({language.inputs[0]})", language.inputs)
    assert Formula(tree, language, 0).latex() == f"e^{{- {latex}}}"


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
        ({}, [[1], [np.nan]], [1, 2], "X contains NaN"),
        ({}, [[1], [2]], [1, np.inf], "y contains infinity"),
        ({}, [["a"], ["b"]], [1, 2], "strings"),
        ({}, [1, 2], [1, 2], "Reshape"),
        ({}, [[1], [2]], [1e-300, 2e-300], "scale it up"),
        ({}, [[1], [2]], [1, 2, 3], "inconsistent numbers of samples"),
        ({}, pd.DataFrame(X, columns=["a", "a"]), A, "'a'"),
        ({"functions": "tan"}, X, A, "unknown function 'tan'"),
        ({"population": 0}, X, A, "population cannot be 0"),
        ({}, [[1], [1e200]], [1, 2], "scale them down"),
    ],
)
def test_bad_input_is_refused(settings, rows, target, cause):
    with pytest.raises(EvolverError, match=cause):
        SymbolicRegressor(**settings).fit(rows, target)
