"""Reading a table of numbers. Nothing is dropped or guessed without a word."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from evolver.arrays import Floats, Ints
from evolver.errors import EvolverError, unknown
from evolver.files import MAX_TEXT_BYTES, explained
from evolver.genomes.program import NUMBER
from evolver.regression.estimator import LARGEST

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?")
_TITLE = "if a title stands above the header, give --skip-rows N"
_SEPARATOR = "if the separator was misjudged, give --separator"


@dataclass(frozen=True)
class Dialect:
    """How a file is written, where the file itself cannot say."""

    separator: str | None = None
    decimal: str = "."
    thousands: str | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            raise EvolverError(f"--separator is one character or `tab`, not {self.separator!r}")
        if self.decimal not in (".", ","):
            raise EvolverError(f"--decimal is . or , and not {self.decimal!r}")
        if self.thousands not in {None, ".", ",", " ", "'"} - {self.decimal}:
            raise EvolverError("--thousands is one of . , ' or a space, and not the decimal mark")
        if self.skip_rows < 0:
            raise EvolverError(f"--skip-rows cannot be {self.skip_rows}")


class Numbers(NamedTuple):
    values: Floats
    """A row for each row of the table, with NaN for a missing cell."""
    first_gap: str | None
    """Where the first missing cell is, in words."""


class Table:
    """A file's cells as text. Rows and columns with nothing in them are not part of it."""

    def __init__(self, path: Path, dialect: Dialect | None = None) -> None:
        self.path, self._dialect = path, dialect or Dialect()
        cells = self._read().fillna("").apply(lambda column: column.str.strip())
        filled = cells != ""
        cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
        if len(cells) < 2:
            raise EvolverError(f"{path} needs a header and at least one row below it")
        self.unnamed = [f"column {place + 1}" for place, name in cells.iloc[0].items() if not name]
        self.names: list[str] = [
            name or f"column {place + 1}" for place, name in cells.iloc[0].items()
        ]
        self.rows: Ints = cells.index.to_numpy()[1:] + 1 + self._dialect.skip_rows
        """Each row's number, as a spreadsheet shows it."""
        self._cells = cells.iloc[1:]

    def _read(self) -> pd.DataFrame:
        path, dialect = self.path, self._dialect
        with explained("read", path), path.open("rb") as file:
            if path.stat().st_size > MAX_TEXT_BYTES:
                raise EvolverError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MiB")
            if not file.peek(1):
                raise EvolverError(f"{path} has no rows to read")
            try:
                return pd.read_csv(
                    file,
                    sep=dialect.separator,
                    engine="python",
                    encoding=dialect.encoding,
                    skiprows=dialect.skip_rows,
                    header=None,
                    dtype=str,
                    keep_default_na=False,
                    skip_blank_lines=False,
                )
            except UnicodeError:
                raise EvolverError(
                    f"{path} is not {dialect.encoding.removesuffix('-sig')} text; save it as "
                    "CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
                ) from None
            except (pd.errors.EmptyDataError, StopIteration):
                raise EvolverError(f"{path} has no rows to read") from None
            except LookupError as error:
                raise EvolverError(f"--encoding: {error}") from None
            except (ValueError, csv.Error) as error:
                cause = str(error).partition(". Error could")[0].strip()
                raise EvolverError(
                    f"cannot read {path} as a table: {cause}; if a title or a blank line stands "
                    f"above the header, give --skip-rows N; {_SEPARATOR}"
                ) from None

    def require(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.names:
                cause = unknown("column", name, map(_shown, self.names))
                raise EvolverError(f"{self.path}: {cause} ({_TITLE}; {_SEPARATOR})")
            if self.names.count(name) > 1:
                raise EvolverError(f"{self.path}: two columns are named {name[:80]!r}; rename one")

    def numbers(self, names: Sequence[str], way_out: str = "") -> Numbers:
        """Some columns as a matrix. `way_out` ends the message about a cell that is no number."""
        self.require(names)
        values = np.empty((len(self.rows), len(names)))
        for place, name in enumerate(names):
            values[:, place] = self._column(name, way_out)
        gaps = np.argwhere(np.isnan(values))
        return Numbers(values, self._place(gaps[0, 0], names[gaps[0, 1]]) if len(gaps) else None)

    def _column(self, name: str, way_out: str) -> Floats:
        cells = self._cells.iloc[:, self.names.index(name)]
        text, dialect = cells.str.replace("\N{MINUS SIGN}", "-"), self._dialect
        if dialect.thousands:
            mark = r"\s" if dialect.thousands == " " else f"[{dialect.thousands}]"
            whole = rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{dialect.decimal}]\d*)?"
            text = text.mask(text.str.fullmatch(whole), text.str.replace(mark, "", regex=True))
        if dialect.decimal == ",":
            text = text.str.translate(str.maketrans(",.", ".,"))
        missing = cells.str.lower().isin(_MISSING).to_numpy()
        readable = text.str.fullmatch(NUMBER.pattern).to_numpy(bool)
        values: Floats = text.where(readable, "nan").to_numpy(object).astype(np.float64)
        if len(wrong := np.flatnonzero(~missing & ~(np.abs(values) <= LARGEST))):
            cell = cells.iloc[wrong[0]]
            if readable[wrong[0]]:
                cause = f"is beyond {LARGEST:g}"
            elif not cell.strip("+-0123456789.,' \xa0\u202f") and not cell[1:].count("-"):
                cause = (
                    f"is not a number with the decimal mark {dialect.decimal!r}; say how numbers "
                    "are written with --decimal (. or ,) and --thousands"
                )
            else:
                cause = f"is not a number{way_out}"
            raise EvolverError(f"{self._place(wrong[0], name)}: {cell[:80]!r} {cause}")
        return values

    def _place(self, row: int, name: str) -> str:
        return f"{self.path}, row {self.rows[row]}, column {name[:80]!r}"


def _shown(name: str) -> str:
    return name[:80] if name.isprintable() else repr(name[:80])
