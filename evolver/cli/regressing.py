"""`evolver regress` and `evolver predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evolver.cli.options import AsJson, TensorBoard, command, key_values
from evolver.core.errors import EvolverError

if TYPE_CHECKING:
    from evolver.regression.table import Table

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV file with a header.")]
Separator = Annotated[
    str | None, typer.Option(help="One character or `tab`; by default judged from the header.")
]
Decimal = Annotated[str, typer.Option(help="The decimal mark.")]
Thousands = Annotated[str | None, typer.Option(help="The mark between thousands, if any.")]
SkipRows = Annotated[int, typer.Option(metavar="N", help="The lines above the header.")]
Encoding = Annotated[str, typer.Option(help="Such as cp1252 or utf-16.", show_default="UTF-8")]


def regress(
    table: TableFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Not an input; repeatable.")
    ] = None,
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Leave out the rows that have gaps.")
    ] = False,
    held_out: Annotated[float, typer.Option(help="The share of rows kept for testing.")] = 0.25,
    seed: Annotated[int | None, typer.Option(help="Fixes the split and the search.")] = None,
    generations: Annotated[int | None, typer.Option(help="By default 100.")] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Such as functions='+ - *' or max_size=20."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder; by default under runs/.")] = None,
    separator: Separator = None,
    decimal: Decimal = ".",
    thousands: Thousands = None,
    skip_rows: SkipRows = 0,
    encoding: Encoding = "utf-8-sig",
    tensorboard: TensorBoard = None,
    as_json: AsJson = False,
) -> None:
    """Find formulas that predict one column of a table from the others."""
    from evolver.cli.finishing import see_new_runs_through
    from evolver.core.settings import resolve
    from evolver.regression.examples import Examples
    from evolver.regression.settings import RegressionSettings
    from evolver.regression.training import plan_regression

    given = key_values(sets, seed=seed, generations=generations)
    seed = resolve(RegressionSettings, {}, {}, given).seed
    cells = _table(table, separator, decimal, thousands, skip_rows, encoding)
    ignored = [name.strip() for name in ignore or ()]
    examples = Examples.of(cells, target.strip(), ignored, drop_missing, held_out, seed)
    job = plan_regression(examples, "regress", given)
    (run,) = see_new_runs_through(job, [seed], out, 1, None, as_json, tensorboard)
    if not as_json:  # with the options that give the same reading of the same file
        options = {"separator": separator, "thousands": thousands, "skip-rows": skip_rows}
        options |= {"decimal": decimal.strip("."), "encoding": encoding.replace("utf-8-sig", "")}
        words = [f"--{name}={value}" for name, value in options.items() if value]
        words += ["--keep-missing"] * drop_missing
        print(f"Predict with it: {command('predict', run.folder, table, *words)}")


def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of `evolver regress`.")],
    table: TableFile,
    size: Annotated[int | None, typer.Option(help="Use the formula of this size.")] = None,
    keep_missing: Annotated[
        bool, typer.Option("--keep-missing", help="Give a row with a gap an empty prediction.")
    ] = False,
    separator: Separator = None,
    decimal: Decimal = ".",
    thousands: Thousands = None,
    skip_rows: SkipRows = 0,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Print, as CSV, a saved formula's prediction for each row of a table."""
    import numpy as np

    from evolver.regression.model import Model

    model = Model.read(folder)
    cells = _table(table, separator, decimal, thousands, skip_rows, encoding)
    rows, gap = cells.numbers(model.columns_used(size))
    if gap and not keep_missing:
        raise EvolverError(f"{gap}: the value is missing; fill it in, or give --keep-missing")
    values = model.predict(rows, size)
    texts = ("" if np.isnan(value) else repr(value) for value in values.tolist())
    print("row,prediction", *map("{},{}".format, cells.rows, texts), sep="\n")
    if len(empty := cells.rows[np.isnan(values)]):
        print(
            f"note: {len(empty):,} row(s) have no prediction, first row {empty[0]}: a value is "
            "missing, or the formula overflows or divides by zero",
            file=sys.stderr,
        )


def _table(
    path: Path, separator: str | None, decimal: str, thousands: str | None, skip: int, encoding: str
) -> "Table":
    from evolver.regression.table import Dialect, Table

    character = "\t" if separator in ("tab", r"\t") else separator
    return Table(path, Dialect(character, decimal, thousands, skip, encoding))
