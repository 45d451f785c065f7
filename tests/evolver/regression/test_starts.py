"""Going on from a user's formula."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evolver import EvolverError, SymbolicRegressor

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(1, 3, (80, 3)), columns=["m", "E", "body mass"])
M, E, BODY = FRAME.to_numpy().T
HARD = "cos(7.3*m*E + exp(col('body mass')))"
LAW = np.cos(7.3 * M * E + np.exp(BODY))
NOISE = 0.05 * RNG.normal(size=80)


def fitted(start, target, **more):
    settings = {"population": 150, "generations": 9} | more
    return SymbolicRegressor(start=start, **settings).fit(FRAME, target)


def test_the_search_tunes_and_extends_a_start_that_it_would_not_find():
    target = 2 * LAW + M
    assert fitted(None, target).score(FRAME, target) < 0.9
    assert fitted("y = " + HARD.replace("7.3", "7.25"), target).formula_.rmse < 1e-6


@pytest.mark.parametrize(
    ("start", "own"),
    [("9", 9), ("(+ m (sin e))", M + np.sin(E)), (f"{HARD} + 0.001*m**3", LAW + 0.001 * M**3)],
)
@pytest.mark.parametrize("target", [NOISE, LAW + NOISE])
def test_the_result_fits_no_worse_than_the_start(start, own, target):
    misses = fitted(start, target).predict(FRAME) - target
    assert np.mean(misses**2) <= np.mean((own - target) ** 2)


def test_a_start_that_has_fitted_noise_still_bounds_the_error():
    overfitted = fitted(None, NOISE, generations=30).front_[-1]
    assert overfitted.size > 20
    assert fitted(overfitted, NOISE, generations=2).formula_.rmse <= overfitted.rmse * (1 + 1e-12)


@pytest.mark.parametrize(
    ("start", "kept"),
    [
        ("fixed(9.81*m) + E", "9.81*m"),
        ("fixed(9.81)*m", "9.81*m"),
        ("(* (fixed 9.81) m)", "9.81*m"),
        ("m*fixed(sin(2.123456789*E))", "sin(2.123456789*E)"),
        ("exp(fixed(0.3*m) + E)", "0.3*m"),
    ],
)
def test_every_formula_keeps_a_fixed_part_and_the_rest_evolves(start, kept):
    target = 9 * M + BODY * np.sin(2 * E) + NOISE
    model = fitted(start, target, generations=18)
    for each in model.front_:
        assert kept in str(each)
        assert each.rmse == pytest.approx(np.sqrt(np.mean((each.predict(FRAME) - target) ** 2)))
    assert model.score(FRAME, target) > 0.99


def test_a_fixed_term_that_is_the_whole_law_is_the_result():
    assert str(fitted("-fixed(0.1*m/3)", -M / 30).formula_) == "-1*(0.1*m/3)"


@pytest.mark.parametrize(
    ("start", "more", "cause"),
    [
        ("2*mm", {}, "start: unknown input 'mm'; did you mean 'm'"),
        ("(+ m)", {}, "start: line 1, column 2"),
        ("runs/lost", {}, "no file or folder"),
        ("1/(m - m)", {}, "divides by zero on 80"),
        ("m*E*m*E", {"max_size": 5}, "has 7 nodes"),
        (3, {}, "takes a formula"),
        ("", {}, "start: cannot read"),
    ],
)
def test_a_bad_start_is_refused(start, more, cause):
    with pytest.raises(EvolverError, match=cause):
        fitted(start, M, **more)


def test_the_command_goes_on_from_a_folder_and_resumes_without_it(evolver_cli, monkeypatch):
    monkeypatch.setattr("evolver.regression.plot.fit_plot", lambda *_: b"")
    FRAME.assign(y=LAW + M * E + NOISE).to_csv("t.csv", index=False)

    def regress(start, generations, out):
        words = ("--start", start, "--generations", generations, "--out", out, "--json")
        return json.loads(evolver_cli("regress", "t.csv", "--target", "y", *words).out)

    first = regress(f"fixed({HARD})", 1, "first")
    whole, _ = regress("first", 6, "whole"), regress("first", 2, "part")
    Path("first/regression.json").unlink()
    assert json.loads(evolver_cli("resume", "part", "--generations", 6, "--json").out) == whole
    before, after = (
        next(each for each in model["front"] if each["size"] == model["chosen"])
        for model in (first, whole)
    )
    assert whole["settings"]["start"] == before["formula"]
    assert after["training_rmse"] <= before["training_rmse"]
    assert after["held_out_r2"] > 0.99
