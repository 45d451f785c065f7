"""A regression's folder: stopping, resuming, and reading one that was stored or damaged."""

import json
import shutil
import signal
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core import event

import evolver
from evolver import EvolverError
from evolver.core import clock
from evolver.regression.model import Model
from evolver.regression.search import RegressionSearch
from evolver.runs import loop
from tests.evolver.expressions.reference import formula_values
from tests.evolver.regression.stored.regenerate import FOLDER

REGRESS = ("regress", "t.csv", "--target", "y", "--set", "population=60", "--json")


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("evolver.regression.plot.fit_plot", lambda *_: b"")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "stored")


class Killed(BaseException):
    pass


def kill():
    raise Killed


@pytest.mark.parametrize("sample", [20, "none"])
@pytest.mark.parametrize("how", ["Ctrl-C", "kill", "end"])
def test_a_resumed_regression_equals_one_never_stopped(how, sample, evolver_cli, monkeypatch):
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{x * x % 11}\n" for x in range(60)))
    words, step = (
        (*REGRESS, "--set", f"sample={sample}", "--generations"),
        RegressionSearch.run_generation,
    )
    whole = json.loads(evolver_cli(*words, 9).out)

    def stopping(search):
        if search.generation == 3:
            kill() if how == "kill" else signal.raise_signal(signal.SIGINT)
        return step(search)

    with monkeypatch.context() as patch:
        patch.setattr(RegressionSearch, "run_generation", stopping)
        if how == "end":
            assert evolver_cli(*words, 2, "--out", "part").status == 0
        elif how == "kill":
            patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
            patch.setattr(loop, "_MOST_TIME_ON_CHECKPOINTS", np.inf)
            with pytest.raises(Killed):
                evolver_cli(*words, 9, "--out", "part")
        else:
            status, out, errors = evolver_cli(*words, 9, "--out", "part")
            assert (status, json.loads(out)["generations"]) == (130, 3)
            assert errors[-1].endswith("resume part")
    assert evolver_cli("predict", "part", "t.csv").status == 0
    Path("t.csv").unlink()
    more = ("--generations", 9) if how == "end" else ()
    assert json.loads(evolver_cli("resume", "part", "--json", *more).out) == whole
    again = evolver_cli("resume", "part", "--json")
    assert json.loads(again.out) == whole
    assert "already ended. To go further, add a higher --generations" in again.errors[-1]


def test_compiling_does_not_count_against_max_seconds(monkeypatch):
    children, now = RegressionSearch._children, [0.0]

    def slow_children(search):
        compiling = event.trigger_event("numba:compiler_lock")
        with compiling if search.generation < 2 else nullcontext():
            now[0] += 1000
        return children(search)

    monkeypatch.setattr(clock._compiling, "_duration", 0.0, raising=False)
    monkeypatch.setattr(RegressionSearch, "_children", slow_children)
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    monkeypatch.setattr(event, "timer", lambda: now[0])
    inputs = np.linspace(0, 1, 20)[:, None]
    model = evolver.SymbolicRegressor(population=20, generations=5, max_seconds=500)
    assert model.fit(inputs, np.cos(inputs[:, 0])).n_iter_ == 3


def test_a_stored_folder_predicts_and_resumes(stored):
    model = Model.read(stored)
    with np.load(stored / "checkpoint.npz") as arrays:
        *inputs, target = arrays["training"].T
    columns = dict(zip(model.inputs, inputs, strict=True))
    predictions = model.predict(np.column_stack([columns[name] for name in model.columns_used()]))
    np.testing.assert_allclose(predictions, formula_values(model.entry().formula, columns))
    assert np.sqrt(np.mean((predictions - target) ** 2)) == pytest.approx(
        model.entry().training_rmse
    )
    assert [e.training_rmse for e in evolver.resume(stored).model.front] == pytest.approx(
        [e.training_rmse for e in model.front], rel=1e-3
    )
    longer = evolver.resume(stored, generations=30).model
    assert longer.front[-1].training_rmse < model.front[-1].training_rmse


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"population": 9}, "cannot change population"), ({"generations": 2}, "has had 6")],
)
def test_resuming_moves_only_the_end(given, cause, stored):
    with pytest.raises(EvolverError, match=cause):
        evolver.resume(stored, **given)


def test_a_damaged_checkpoint_is_refused_and_the_formulas_stay(stored):
    before = (stored / "regression.json").read_bytes()
    with np.load(stored / "checkpoint.npz") as file:
        sound = dict(file)
    for name, array in sound.items():
        damages = [{}, {name: array.ravel()[:0]}, {name: array.astype(complex)}]
        if name != "counters":
            damages.append({name: array + (2**42 if array.dtype == np.int64 else np.nan)})
        for damage in damages:
            others = {key: value for key, value in sound.items() if key != name}
            np.savez(stored / "checkpoint.npz", **others, **damage)
            with pytest.raises(EvolverError, match=r"checkpoint\.npz is damaged"):
                evolver.resume(stored, generations=8)
    assert (stored / "regression.json").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"format": 1', '"format": 2', "newer"), ('"front"', '"back"', "front"), ("}", "", "damaged")],
)
def test_an_unreadable_model_is_refused(old, new, cause, stored):
    path = stored / "regression.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(EvolverError, match=cause):
        Model.read(stored)
