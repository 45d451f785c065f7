"""Tables as people save them, and the commands that read them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from evolver.regression.examples import Examples
from evolver.regression.table import Dialect, Table
from tests.evolver.regression.stored.regenerate import regress

ROWS = [[1000 + 37.5 * i, (i * 7 % 11) / 4, 0] for i in range(16)]
ROWS = [[mass, depth, mass * depth - 2] for mass, depth, _ in ROWS]
NAMES = ["body mass", "größe", "y"]
CLEAN = "\n".join(",".join(map(str, row)) for row in [NAMES, *ROWS]) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUICK = ("--target", "y", "--generations", 15, "--set", "population=150")


@pytest.mark.parametrize(
    ("content", "dialect"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ", "), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\n\n"), {}),
        (CLEAN.replace("\n", ",,\n") + ",,,,\n", {}),
        ('\ufeff"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"', {}),
        (CLEAN.replace("-", "\N{MINUS SIGN}"), {}),
        (GERMAN, {"decimal": ","}),
        (GERMAN.replace("\n1", "\n1."), {"decimal": ",", "thousands": "."}),
        ("Penguins of 2024\n\n" + CLEAN, {"skip_rows": 2}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ("\n \n" + CLEAN, {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("größe", ' "größe"'), {}),
        (CLEAN.replace("\n1", "\n1 "), {"thousands": " "}),
    ],
    ids=range(18),
)
def test_a_saved_table_gives_the_clean_numbers(content, dialect, tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = Table(path, Dialect(**dialect))
    assert table.names == NAMES
    assert table.numbers(NAMES).values.tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "words", "cause"),
    [
        (GERMAN, (), "row 2, column 'body mass': '1000,0' is not a number with the decimal mark"),
        (CLEAN.replace(",", ";"), ("--decimal", ","), "--thousands"),
        (GERMAN, ("--thousands", ","), "--decimal"),
        ("Penguins of 2024\n" + CLEAN, (), "--skip-rows"),
        ("Penguins,,\n" + CLEAN, (), "--skip-rows"),
        (CLEAN + "\n1,,3\n", (), "row 19, column 'größe': the value is missing"),
        (CLEAN + "1,2\n", (), "--drop-missing to leave out the 1 row"),
        (CLEAN + "1,2,3,4\n", (), "line 18"),
        (CLEAN + "Total,2,3\n", ("--drop-missing",), "'Total' is not a number"),
        (CLEAN + "1_0,2,3\n", (), "--ignore"),
        (CLEAN + "inf,2,3\n", (), "'inf' is beyond"),
        (CLEAN + "1e999,2,3\n", (), "beyond 1e+100"),
        (CLEAN.replace("body mass", ""), (), "--ignore 'column 1'"),
        (CLEAN.replace("body mass", "größe"), (), "two columns are named 'größe'"),
        (CLEAN.encode("cp1252"), (), "--encoding"),
        (CLEAN, ("--encoding", "klingon"), "--encoding"),
        (CLEAN, ("--ignore", "grösse"), "did you mean 'größe'"),
        (CLEAN, ("--held-out", 0.95), "0 row(s) to train on"),
        (CLEAN, ("--set", "tuning=2"), "tuning cannot be 2"),
        ("x,y\n", (), "at least one row"),
        ("", (), "at least one row"),
        (CLEAN, ("--skip-rows", 10**30), "at least one row"),
        (CLEAN, ("--separator", '"'), "--separator"),
        (CLEAN + "1,-nan,3\n", ("--drop-missing",), "'-nan' is not a number"),
    ],
    ids=range(24),
)
def test_what_is_unclear_is_named_and_leaves_nothing(content, words, cause, evolver_cli):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    status, _, errors = evolver_cli("regress", "t.csv", *QUICK, *words)
    assert (status, len(errors)) == (1, 1)
    assert cause in errors[0]
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", ["x", "mass", "body mass", "a.b"])
def test_a_lone_column_is_never_misread(name, tmp_path):
    (tmp_path / "t.csv").write_text(f"{name}\n1.5\n\n2\n")
    with pytest.raises(ValueError, match="only one column, give --separator ,"):
        Table(tmp_path / "t.csv").numbers([name])
    table = Table(tmp_path / "t.csv", Dialect(","))
    assert (table.numbers([name]).values.tolist(), table.rows.tolist()) == ([[1.5], [2]], [2, 4])


def test_a_long_table_keeps_its_row_numbers(tmp_path):
    lines = [f"{row},{'x' if row == 4500 else 0}" if row % 7 else "" for row in range(3, 5000)]
    (tmp_path / "t.csv").write_text("\n".join(["", "row,other", *lines]))
    table = Table(tmp_path / "t.csv")
    assert table.numbers(["row"]).values[:, 0].tolist() == [r for r in range(3, 5000) if r % 7]
    assert table.numbers(["row"]).values[:, 0].tolist() == table.rows.tolist()
    with pytest.raises(ValueError, match="row 4500, column 'other': 'x'"):
        table.numbers(["other"])


def test_regress_then_predict(evolver_cli):
    Path("t.csv").write_text(CLEAN + "1,NA,3\n", "utf-8")
    out = evolver_cli("regress", "t.csv", *QUICK, "--drop-missing").out
    assert "y = col('body mass')*größe - 2\n" in out
    assert "12 training rows, 4 held out, 1 with gaps left out" in out
    folder = Path("runs/t-regress")
    with Image.open(folder / "fit.png") as picture:
        assert np.asarray(picture).std() > 0
    assert (
        "not empty"
        in evolver_cli("regress", "t.csv", *QUICK, "--drop-missing", "--out", folder).errors[0]
    )

    Path("new.csv").write_text("note;größe;body mass\nhi;2;10\n\nho;;1\n", "utf-8")
    assert "row 4, column 'größe'" in evolver_cli("predict", folder, "new.csv").errors[0]
    kept = evolver_cli("predict", folder, "new.csv", "--keep-missing")
    assert kept.out == "row,prediction\n2,18.0\n4,\n"
    assert "1 row(s) have no prediction" in kept.errors[0]
    mean = json.loads((folder / "regression.json").read_text("utf-8"))["front"][0]["formula"]
    assert f"4,{float(mean)}" in evolver_cli("predict", folder, "new.csv", "--size", 1).out
    assert "the front has 1, " in evolver_cli("predict", folder, "new.csv", "--size", 2).errors[0]
    assert "no regression.json" in evolver_cli("predict", "runs", "new.csv").errors[0]


def test_held_out_rows_are_scored_and_never_learnt_from(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    examples = Examples.of(Table(tmp_path / "t.csv"), "y", [], False, 0.25, 0)
    assert sorted([*examples.training.tolist(), *examples.held_out.tolist()]) == ROWS
    examples.held_out[:, -1] += 100
    model = regress(examples, population=150).model
    assert model.entry().training_rmse == 0
    assert model.entry().held_out_rmse == 100
