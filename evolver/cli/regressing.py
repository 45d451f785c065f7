"""`evolver regress` and `evolver predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolver.cli.options import AsJson, TensorBoard, command, key_values
from evolver.core.errors import EvolverError

if TYPE_CHECKING:
    from evolver.regression.tables.dialect import Dialect

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV or other text table.")]
Separator = Annotated[str | None, typer.Option(help="One character, `tab` or `space`.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, where 4.900 is ambiguous.")]
Thousands = Annotated[str | None, typer.Option(help="The mark between thousands, if any.")]
SkipRows = Annotated[int, typer.Option(metavar="N", help="The lines above the header.")]
Encoding = Annotated[
    str | None, typer.Option(help="Such as cp1251, if not UTF-8, UTF-16 or Windows-1252.")
]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether the first row is names.")
]

_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}


def regress(
    table: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Not an input; repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="An input, though it seems a label; repeatable."),
    ] = None,
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Leave out the rows that have gaps.")
    ] = False,
    held_out: Annotated[float, typer.Option(help="The share of rows kept for testing.")] = 0.25,
    seed: Annotated[int | None, typer.Option(help="Fixes the split and the search.")] = None,
    generations: Annotated[int | None, typer.Option(help="By default 300.")] = None,
    start: Annotated[
        str | None,
        typer.Option(metavar="FORMULA", help="Go on from this, or from a regression's folder."),
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Such as functions='+ - *' or max_size=20."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder; by default under runs/.")] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    skip_rows: SkipRows = 0,
    encoding: Encoding = None,
    header: Header = None,
    tensorboard: TensorBoard = None,
    as_json: AsJson = False,
) -> None:
    """Find formulas that predict one column of a table from the others."""
    from evolver.cli.finishing import see_new_runs_through
    from evolver.core.settings import resolve
    from evolver.languages.expressions.functions import MAX_INPUTS
    from evolver.regression.examples import Examples
    from evolver.regression.settings import RegressionSettings
    from evolver.regression.starting import start_text
    from evolver.regression.tables.table import Table
    from evolver.regression.training import plan_regression

    given = key_values(sets, seed=seed, generations=generations, start=start_text(start))
    seed = resolve(RegressionSettings, {}, {}, given).seed
    dialect = _dialect(separator, decimal, thousands, skip_rows, encoding, header)
    ignore, keep = ignore or [], keep or []
    cells = Table(table, dialect, [target], most_columns=MAX_INPUTS + 1 + len(ignore))
    examples = Examples.of(cells, target, ignore, drop_missing, held_out, seed, keep)
    del cells  # which take more memory than the search
    job = plan_regression(examples, "regress", given)
    _note(table, examples.notes)
    (run,) = see_new_runs_through(job, [seed], out, 1, None, as_json, tensorboard)
    if not as_json:  # with the options that give the same reading of the same file
        words = [*_options(dialect), *["--keep-missing"] * drop_missing]
        print(f"Predict with it: {command('predict', run.folder, table, *words)}")


def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of `evolver regress`.")],
    table: TableFile,
    size: Annotated[int | None, typer.Option(help="Use the formula of this size.")] = None,
    keep_missing: Annotated[
        bool, typer.Option("--keep-missing", help="Give a row with a gap an empty prediction.")
    ] = False,
    separator: Separator = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    skip_rows: SkipRows = 0,
    encoding: Encoding = None,
    header: Header = None,
) -> None:
    """Print, as CSV, a saved formula's prediction for each row of a table."""
    import numpy as np

    from evolver.regression.model import Model
    from evolver.regression.tables.table import Table

    model = Model.read(folder)
    dialect = _dialect(separator, decimal, thousands, skip_rows, encoding, header)
    fitted = [*model.inputs, model.target]
    cells = Table(table, dialect, fitted)
    if not cells.has_header:  # where a column that is lacking would shift the others
        cells.matching(model.inputs, fitted)
    used = cells.matching(model.columns_used(size), fitted)
    rows, gap = cells.numbers(used)
    if gap and not keep_missing:
        raise EvolverError(f"{gap}: the value is missing; fill it in, or give --keep-missing")
    _note(table, cells.notes(used))
    values = model.predict(rows, size)
    texts = ("" if np.isnan(value) else repr(value) for value in values.tolist())
    print("row,prediction", *map("{},{}".format, cells.rows, texts), sep="\n")
    if len(empty := cells.rows[np.isnan(values)]):
        print(
            f"note: {len(empty):,} row(s) have no prediction, first row {empty[0]}: a value is "
            "missing, or the formula overflows or divides by zero",
            file=sys.stderr,
        )


def _dialect(separator: str | None, *others: Any) -> "Dialect":
    from evolver.regression.tables.dialect import Dialect

    return Dialect(separator and _SEPARATORS.get(separator.lower(), separator), *others)


def _options(dialect: "Dialect") -> list[str]:
    """The words of a command that give a dialect."""
    given = {key: value for key, value in vars(dialect).items() if value and key != "header"}
    words = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
    flag = {True: ["--header"], False: ["--no-header"], None: []}[dialect.header]
    return [word.replace("\t", "tab") for word in words] + flag


def _note(path: Path, notes: Sequence[str]) -> None:
    if notes:
        print(f"note: {path}: {'; '.join(notes)}", file=sys.stderr)
