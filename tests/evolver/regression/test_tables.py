"""Tables as people save them, and the commands that read them."""

import gzip
import io
import json
import shlex
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from evolver.core import files
from evolver.core.errors import EvolverError
from evolver.regression.examples import Examples
from evolver.regression.tables.dialect import Dialect
from evolver.regression.tables.table import Table
from tests.evolver.regression.stored.regenerate import regress

ROWS = [[1000 + 37.5 * i, (i * 7 % 11) / 4, 0] for i in range(16)]
ROWS = [[mass, depth, mass * depth - 2] for mass, depth, _ in ROWS]
NAMES = ["body mass", "größe", "y"]
SUMS = np.sum(ROWS, axis=0).tolist()
HALVES = [row for half in (ROWS[:8], ROWS[8:]) for row in [*half, np.sum(half, axis=0).tolist()]]
QUICK = ("--target", "y", "--generations", 15, "--set", "population=150")
SWAP_MARKS = str.maketrans(".,", ",.")


def text(rows=ROWS, names=NAMES, separator=",", cell=str):
    lines = [names] * bool(names) + [
        [each if isinstance(each, str) else cell(each) for each in row] for row in rows
    ]
    return "".join(separator.join(line) + "\n" for line in lines)


def beside(name, values, rows=ROWS, **style):
    """The table with one more column, at its left."""
    rows = [[str(value), *row] for value, row in zip(values, rows, strict=False)]
    return text(rows, [name, *NAMES], **style)


def savetxt(**options):
    np.savetxt(file := io.StringIO(), ROWS, **options)
    return file.getvalue()


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def examples_of(path, target="y", kept=(), **dialect):
    table = Table(path, Dialect(**dialect), [target])
    return Examples.of(table, target, [], False, 0, 0, kept)


CLEAN = text()
GERMAN = text(separator=";").replace(".", ",")
STREETS = [f"{n} Mill Lane" for n in range(1, 17)]
FORMS = {
    "clean": (CLEAN, ""),
    "semicolons": (text(separator=";"), ""),
    "tabs": (text(separator="\t"), ""),
    "padded": (text(separator=" , "), ""),
    "Windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
    "old Mac": (CLEAN.replace("\n", "\r"), ""),
    "blank lines": ("\n \n" + CLEAN.replace("\n", "\n\n") + ",,\n", ""),
    "trailing separators": (CLEAN.replace("\n", ",,\n"), ""),
    "trailing separators in the rows": (text([[*row, ""] for row in ROWS]), ""),
    "quoted": ('"' + text(separator='", "').strip().replace("\n", '"\n"') + '"', ""),
    "aligned": (text(names=['"body mass"', *NAMES[1:]], separator=" ", cell="{:12}".format), ""),
    "Windows-1252": (CLEAN.encode("cp1252"), ""),
    "UTF-16": (CLEAN.encode("utf-16"), ""),
    "UTF-16 without its mark": (CLEAN.encode("utf-16-be"), ""),
    "decomposed": (unicodedata.normalize("NFD", CLEAN), ""),
    "minus sign": (CLEAN.replace("-", "\N{MINUS SIGN}"), ""),
    "accounts": (CLEAN.replace("-2.0", "(2.0)", 1).replace("-2.0", "2.0-"), ""),
    "decimal commas": (GERMAN, ""),
    "1.000,5": (text(separator=";", cell="{:,}".format).translate(SWAP_MARKS), ""),
    "1 000,5": (text(separator=";", cell=lambda v: f"{v:_}".replace("_", "\u202f")), ""),
    "1'000.5": (text(cell=lambda v: f"{v:_}".replace("_", "'")), ""),
    "dollars": (text(cell=lambda v: f'"${v:,}"'), "'y' in $"),
    "unit": (text(cell="{} kg".format), "'y' in kg"),
    "percent": (text(cell=lambda v: f"{v * 100}%"), "1% as 0.01"),
    "savetxt": (savetxt(header='"body mass" größe y'), ""),
    "savetxt with commas": (savetxt(header=",".join(NAMES), delimiter=","), ""),
    "title": ("Penguins, 2024\nCount,16\n\n" + CLEAN, "rows 1, 2 (above the table)"),
    "padded title": ("Penguins,,\nCount,16,\n" + CLEAN, "rows 1, 2 (above"),
    "sep=": ("sep=;\n" + GERMAN, "row 1 (above"),
    "comments": (text([*ROWS[:3], ["# rig 2, cold"], *ROWS[3:]]), "row 5 (a comment)"),
    "groups": ("in,in,out\n" + CLEAN, "row 1 (above"),
    "units": (text([["g", "-", "g"], *ROWS]), "row 2 (below the header)"),
    "footnote": (CLEAN + "\nSource: survey\n", "row 19 (below the data)"),
    "Markdown": (text([["---"] * 3, *ROWS], separator=" | "), "row 2 (below the header)"),
    "pandas": (pd.DataFrame(ROWS, range(40, 24, -1), NAMES).to_csv(), "(labels the rows)"),
    "R": (text([[f'"{n}"', *r] for n, r in enumerate(ROWS)], separator="\t"), "(labels the rows)"),
    "id": (beside("Bird_ID", range(500, 900, 7)), "'Bird_ID' (labels the rows)"),
    "No.": (beside("No.", range(1, 17)), "'No.' (labels the rows)"),
    "#": (beside("#", range(1, 17)), "'#' (labels the rows)"),
    "dates": (beside("when", [f"{n}-Jan" for n in range(1, 17)]), "'when' (text)"),
    "empty column": (beside("notes", [""] * 16), "'notes' (empty)"),
    "total": (beside("at", [*STREETS, "Total"], [*ROWS, ["", "", 1]]), "row 18 (a total"),
    "total among numbers": (CLEAN + "TOTAL:,2,3\nMean,1,1\n", "rows 18, 19 (a total"),
    "subtotal": (text([*ROWS[:4], ["North Total", 1, 2], *ROWS[4:]]), "row 6 (a total"),
    "bare total": (text([*ROWS, SUMS]), "row 18 (the sum"),
    "total first": (beside("at", ["World", *STREETS], [SUMS, *ROWS]), "row 2 (the sum"),
    "subtotals": (beside("at", (["a"] * 8 + ["Total"]) * 2, HALVES), "rows 10, 19 (the sum"),
    "total as a kind": (beside("kind", ["partial", "total"] * 8), "left out 'kind' (text)"),
    "title with a name": ("y, by mass, depth, and year\n" + CLEAN, "row 1 (above"),
    "a last row of Max": (beside("who", [*STREETS[1:], "Max"]), "left out 'who' (text)"),
    "average as a grade": (beside("grade", ["good", "average"] * 8), "left out 'grade' (text)"),
    "ranks": (beside("rank", [f"#{n}" for n in range(16)]), "left out 'rank' (text)"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_table_gives_the_clean_numbers_and_says_what_it_left(form, tmp_path):
    content, note = FORMS[form]
    found = examples_of(saved(tmp_path / "t.csv", content), "Y")
    assert (found.names, sorted(found.training.tolist())) == (NAMES, ROWS)
    assert note in "; ".join(found.notes) if note else not found.notes


@pytest.mark.parametrize("name", ["t.csv.gz", "[a-z]*.csv", "s3:t?.csv"])
def test_a_files_name_is_no_pattern_or_address(name, tmp_path):
    saved(tmp_path / "t.csv", "other\n1\n")
    content = gzip.compress(CLEAN.encode()) if name.endswith(".gz") else CLEAN
    assert sorted(examples_of(saved(tmp_path / name, content)).training.tolist()) == ROWS


def test_a_packed_file_is_neither_too_large_nor_cut_short(tmp_path, monkeypatch):
    packed = gzip.compress(CLEAN.encode() * 100)
    with pytest.raises(EvolverError, match="is damaged"):
        Table(saved(tmp_path / "t.gz", packed[:-20]))
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 5 * len(packed))
    with pytest.raises(EvolverError, match="is larger than"):
        Table(saved(tmp_path / "t.gz", packed))


@pytest.mark.parametrize("above", ["", "# made by a script of ours\n", "Penguins\n"])
def test_columns_without_a_header_are_numbered(above, tmp_path):
    found = examples_of(saved(tmp_path / "t.txt", above + savetxt()), "3")
    assert found.names == ["column1", "column2", "column3"]
    assert sorted(found.training.tolist()) == ROWS


def test_numbers_may_be_names(tmp_path):
    path = saved(tmp_path / "t.csv", text(names=["400", "450", "2020"]))
    assert examples_of(path, "2020").names == ["400", "450", "2020"]
    saved(path, text(names=["0", "1", "2"]))
    with pytest.raises(EvolverError, match="give --header or --no-header"):
        examples_of(path, "2")
    assert examples_of(path, "2", header=True).names == ["0", "1", "2"]
    assert len(examples_of(path, "2", header=False).training) == len(ROWS) + 1


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1;4.900\n2;12.500\n", {}, "'4.900' is ambiguous"),
        ("x\ty\n1\t4,900\n2\t950\n", {}, "--decimal . if it is 4900 or --decimal , if it is 4.9"),
        ('x,y\n1,"4,900"\n2,"1,000"\n', {}, "ambiguous"),
        ("x;z;y\n1.5;1,5;4.900\n2;2;1\n", {}, "ambiguous"),
        ("x;y\n1.5;4.900\n2;4,900\n", {}, "ambiguous"),
        ("x;y\n1;4.900\n2;12.500\n", {"decimal": ","}, [4900, 12500]),
        ("x;y\n1;4.900\n2;12.500\n", {"thousands": "."}, [4900, 12500]),
        ("x;y\n1;4.900\n2;12.500\n", {"decimal": "."}, [4.9, 12.5]),
        ("x;y\n1;4.900\n2;12.500\n", {"thousands": " "}, [4.9, 12.5]),
        ("x,y\n1,4.900\n2,12.500\n", {}, [4.9, 12.5]),
        ("x;y\n1;4.900\n2;0.125\n", {}, [4.9, 0.125]),
        ("x;y\n1;4.900\n2;1.200.000\n", {}, [4900, 1_200_000]),
        ("x;y\n1,5;4.900\n2;950\n", {}, [4900, 950]),
        ("x;y\n1.5;4.900\n2;950\n", {}, [4.9, 950]),
        ('x,y\n1,"$4,900"\n2,950\n', {}, [4900, 950]),
        ('x,y\n1,"12,34,567"\n2,-1.5D+3\n', {}, [1_234_567, -1500]),
        ("x,y\n1,TRUE\n2,false\n", {}, [1, 0]),
        ("x;y\n1;1,5\n2;2.5\n", {}, "'2.5' is not a number with the decimal mark ','"),
        ("x,y\n1,5 kg\n2,300 g\n", {}, "'300 g' is not a number in the same unit as '5 kg'"),
        ("x,y\n1,300\n2,5k\n", {}, "same unit"),
        ("x,y\n1,$3\n2,5 €\n", {}, "same unit"),
        ("x,y\n1,3\n2,10²\n", {}, "'10²' is not a number"),
        ("x,y\n1,3\n2,1½\n", {}, "is not a number"),
        ("x,y\n1,3\n2,1_0\n", {}, "'1_0' is not a number"),
        ("y\n1.5\n\n2\n", {}, [1.5, 2]),
        ("y\n1,5\n2,5\n", {}, "it has 2 cell"),
        ("y\n1,5\n2,5\n", {"separator": ";"}, [1.5, 2.5]),
    ],
)
def test_a_number_means_one_thing_or_is_refused(content, options, expected, tmp_path):
    def read():
        table = Table(saved(tmp_path / "t.csv", content), Dialect(**options), ["y"])
        return table.numbers(["y"]).values[:, 0].tolist()

    if isinstance(expected, list):
        assert read() == expected
    else:
        with pytest.raises(EvolverError, match=expected):
            read()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("t", range(16)),
        ("Year", range(1, 17)),
        ("Id", np.linspace(0.5, 3, 16)),
        ("index", [3, 1, 2] * 6),
        ("atomic number", range(3, 19)),
        ("humid", range(16, 0, -1)),
    ],
)
def test_a_variable_that_resembles_a_row_number_is_an_input(name, values, tmp_path):
    by_target = sorted(ROWS, key=lambda row: row[-1])
    found = examples_of(saved(tmp_path / "t.csv", beside(name, values, by_target)))
    assert (found.names, found.notes) == ([name, *NAMES], [])


def test_a_count_beside_a_sorted_target_is_not_fitted_unasked(tmp_path):
    path = saved(tmp_path / "t.csv", beside("bird", range(1, 17), sorted(ROWS, key=lambda r: r[2])))
    with pytest.raises(EvolverError, match=r"'bird' counts the rows.*--ignore.*--keep"):
        examples_of(path)
    assert examples_of(path, kept=["Bird"]).names == ["bird", *NAMES]
    assert examples_of(saved(path, beside("id", range(16))), kept=["id"]).names == ["id", *NAMES]


def test_a_doubling_series_has_no_total(tmp_path):
    rows = [[2**n, 3 * 2**n] for n in range(30)]
    assert len(Table(saved(tmp_path / "t.csv", text(rows, ["x", "y"]))).rows) == 30


@pytest.mark.parametrize(
    ("content", "words", "cause"),
    [
        (text(separator=";"), ("--decimal", ","), "row 2, column 'y': '-2.0' is not a number with"),
        (GERMAN, ("--thousands", ","), "--decimal"),
        (CLEAN, ("--thousands", ",", "--decimal", ","), "not the --decimal mark"),
        (CLEAN + "\n1,,3\n", (), "row 19, column 'größe': the value is missing"),
        (CLEAN + "1,2\n", (), "--drop-missing to leave out the 1 row"),
        (text([["y", "m", "s"], *ROWS]), (), "the header may be row 1 or row 2"),
        ("x\ty\n1.5\t2\t3\n2.5\t4\t5\n", (), "it has 3 cell(s) and the header has 2"),
        (CLEAN + "1,2,3,4\n", (), "row 18: it has 4 cell(s) and the header has 3"),
        (text(cell="{:,}".format), (), "row 2: it has 4 cell(s)"),
        ("x z y\n1 2 3\n4 6\n7 8 9\n3 2 1\n", (), "row 3: it has 2 cell(s)"),
        (CLEAN + '1,"2,3\n4,5,6\n', (), "row 18: a quote"),
        (CLEAN + "ca. 5,2,3\n", ("--drop-missing",), "'ca. 5' is not a number; correct it, or"),
        (CLEAN + "#DIV/0!,2,3\n", (), "'#DIV/0!' is not a number"),
        (text([*ROWS[:5], NAMES, *ROWS[5:]]), (), "row 7, column 'y': 'y' is not a number"),
        (CLEAN + "inf,2,3\n", (), "'inf' is beyond"),
        (CLEAN + "1e999,2,3\n", (), "beyond 1e+100"),
        (CLEAN.replace("body mass", ""), (), "'column1' has no name in the header"),
        (CLEAN.replace("body mass", "größe"), (), "two columns are named 'größe'"),
        ("id,y\n1,2\n2,3\n", (), "left out 'id' (labels the rows); --keep"),
        (CLEAN.encode("cp1252"), ("--encoding", "utf-8"), "is not UTF-8 text"),
        (CLEAN, ("--encoding", "klingon"), "--encoding"),
        (CLEAN, ("--ignore", "grösze"), "did you mean 'größe'"),
        (CLEAN, ("--held-out", 0.95), "0 row(s) to train on"),
        (CLEAN, ("--set", "tuning=2"), "tuning cannot be 2"),
        ("x,y\n", (), "at least one row"),
        ("", (), "at least one row"),
        (CLEAN, ("--skip-rows", 10**30), "at least one row"),
        (CLEAN, ("--separator", '"'), "--separator"),
        # The stray quote at the end shows that the rows were never read.
        ("y" + ",x" * 8999 + ("\n1" + ",2" * 8999) * 30 + '\n"', (), "has 9,000 columns"),
    ],
    ids=range(29),
)
def test_what_is_unclear_is_named_and_leaves_nothing(content, words, cause, evolver_cli):
    saved(Path("t.csv"), content)
    status, _, errors = evolver_cli("regress", "t.csv", *QUICK, *words)
    assert (status, len(errors)) == (1, 1)
    assert cause in errors[0]
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", ["x", "mass", "body mass", "a.b"])
def test_a_lone_column_is_a_table(name, tmp_path):
    table = Table(saved(tmp_path / "t.csv", f"{name}\n1.5\n\n2\n"))
    assert (table.numbers([name]).values.tolist(), table.rows.tolist()) == ([[1.5], [2]], [2, 4])


def test_names_that_differ_only_in_case_are_not_confused(tmp_path):
    table = Table(saved(tmp_path / "t.csv", "t,m,M,\N{MICRO SIGN}\n1,2,3,4\n"))
    assert table.matching(["T", "M", "μ"], among=["T", "m", "M", "μ"]) == ["t", "M", "µ"]
    with pytest.raises(EvolverError, match="named exactly 'T'"):
        table.matching(["T"], among=["t", "T"])


def test_a_long_table_keeps_its_row_numbers(tmp_path):
    rows = [row for row in range(3, 60_000) if row % 7]
    lines = [f"{row},{'x' if row == 59_000 else 0}" if row % 7 else "" for row in range(3, 60_000)]
    table = Table(saved(tmp_path / "t.csv", "\n".join(["", "row,other", *lines])))
    assert table.numbers(["row"]).values[:, 0].tolist() == table.rows.tolist() == rows
    with pytest.raises(ValueError, match="row 59000, column 'other': 'x'"):
        table.numbers(["other"])


@pytest.mark.parametrize("options", [("--decimal", ","), ("--thousands", ".", "--header")])
def test_the_printed_command_reads_the_file_as_the_fit_did(options, evolver_cli):
    xs = [67_380 + 1111 * (n * 5 % 13) for n in range(13)]
    content = text([[x, 2 * x] for x in xs], ["x", "y"], "\t", "{:,}".format).replace(",", ".")
    saved(Path("my t.csv"), "Sales\n" + content)
    words = ("--separator", "tab", "--skip-rows", 1, *options)
    printed = evolver_cli("regress", "my t.csv", *QUICK, *words).out.split("Predict with it:")[1]
    command = shlex.split(printed)
    out = evolver_cli(*command[command.index("predict") :]).out
    assert pd.read_csv(io.StringIO(out)).prediction.tolist() == [2 * x for x in xs]


def test_a_table_without_a_header_must_keep_its_columns(evolver_cli):
    saved(Path("t.txt"), text([[2 * mass, mass, depth] for mass, depth, _ in ROWS], None))
    fitted = evolver_cli("regress", "t.txt", *QUICK, "--target", 1, "--out", "fit")
    assert fitted.errors == ["note: t.txt: numbered the columns, as there is no header"]
    assert evolver_cli("predict", "fit", "t.txt").out.startswith("row,prediction\n1,2000.0\n")
    saved(Path("new.txt"), "1000,3\n1200,5\n")
    assert "unknown column 'column3'" in evolver_cli("predict", "fit", "new.txt").errors[0]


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

    Path("new.csv").write_text("note;GRÖSSE;Body_Mass\nhi;2;10\n\nho;;1\n", "utf-8")
    assert "row 4, column 'GRÖSSE'" in evolver_cli("predict", folder, "new.csv").errors[0]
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
