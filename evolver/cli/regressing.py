"""`evolver regress`, `evolver predict`, and `evolver resume` for a regression."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolver.cli.options import INTERRUPTED, AsJson, command, key_values
from evolver.core.errors import EvolverError
from evolver.regression import MODEL, PLOT

if TYPE_CHECKING:
    from evolver.regression.api import Fitted
    from evolver.regression.model import Model
    from evolver.regression.table import Table

TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV file with a header.")]
Separator = Annotated[
    str | None, typer.Option(help="One character or `tab`; by default judged from the header.")
]
Decimal = Annotated[str, typer.Option(help="The decimal mark.")]
Thousands = Annotated[str | None, typer.Option(help="The mark between thousands, if any.")]
SkipRows = Annotated[int, typer.Option(metavar="N", help="The lines above the header.")]
Encoding = Annotated[str, typer.Option(help="Such as cp1252 or utf-16.", show_default="UTF-8")]

_WAYS_ON = {
    "exact": "--set stop_when_exact=false",
    "generations": "a higher --generations",
    "time": "a higher --set max_seconds=N",
}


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
    as_json: AsJson = False,
) -> None:
    """Find formulas that predict one column of a table from the others."""
    from evolver.cli.progress import announce_compiling, progress_bar
    from evolver.core.settings import resolve
    from evolver.regression import api
    from evolver.regression.examples import Examples
    from evolver.regression.settings import RegressionSettings
    from evolver.runs.folder import new_folder

    named = {"seed": seed, "generations": generations}
    given = key_values(sets) | {key: value for key, value in named.items() if value is not None}
    settings = resolve(RegressionSettings, {}, {}, given)
    announce_compiling()
    cells = _table(table, separator, decimal, thousands, skip_rows, encoding)
    ignored = [name.strip() for name in ignore or ()]
    examples = Examples.of(cells, target.strip(), ignored, drop_missing, held_out, settings.seed)
    folder = out or new_folder(table.stem[:80], "regress")
    with progress_bar(f"fitting {table.name}") as update:
        fitted = api.regress(examples, settings, folder, lambda done: update(done, ""))
    _report(fitted, folder, table, as_json)


def is_regression(folder: Path) -> bool:
    return (folder / MODEL).exists()


def resume(folder: Path, given: dict[str, Any], as_json: bool) -> None:
    from evolver.cli.progress import announce_compiling, progress_bar
    from evolver.regression import api

    announce_compiling()
    with progress_bar(f"fitting {folder}") as update:
        fitted = api.resume(folder, given, lambda done: update(done, ""))
    _report(fitted, folder, "TABLE", as_json)
    if not fitted.new_generations:
        print(
            f"It had already ended. To go further, add {_WAYS_ON[fitted.ended_by]}.",
            file=sys.stderr,
        )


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


def _report(fitted: "Fitted", folder: Path, table: Path | str, as_json: bool) -> None:
    if as_json:
        print(fitted.model.model_dump_json(indent=2))
    else:
        _print_front(fitted.model)
        print(f"Saved in {folder}, with a plot in {folder / PLOT}")
        print(f"Predict with it: {command('predict', folder, table)}")
    if not fitted.ended_by:
        print(f"Stopped. To go on: {command('resume', folder)}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED)


def _print_front(model: "Model") -> None:
    from evolver.languages.expressions.formulas import spelled

    def shown(number: float | None, style: str) -> str:
        return format(number, style) if number is not None else "fails" if tested else "-"

    tested = model.held_out_rows > 0
    print("  size  training RMSE  held-out RMSE  held-out R2  formula")
    for entry in model.front:
        print(
            f"{'*' if entry.size == model.chosen else ' '} {entry.size:4}"
            f"{entry.training_rmse:15.4g}{shown(entry.held_out_rmse, '.4g'):>15}"
            f"{shown(entry.held_out_r2, '.4g'):>13}  {entry.formula}"
        )
    print(f"\n{spelled(model.target)} = {model.entry().formula}\n")
    dropped = f", {model.dropped_rows:,} with gaps left out" if model.dropped_rows else ""
    print(
        f"{model.training_rows:,} training rows, {model.held_out_rows:,} held out{dropped}; "
        f"{model.generations:,} generation(s). The choice (*) used the training rows alone."
    )
