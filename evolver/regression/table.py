"""Reading a table of numbers. Nothing is dropped or guessed without a word."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError, unknown
from evolver.core.files import MAX_TEXT_BYTES, explained, refuse_archive
from evolver.regression.settings import LARGEST

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_ROWS_AT_ONCE = 2048
_stripped = np.frompyfunc(lambda cell: cell.strip() if isinstance(cell, str) else "", 1, 1)
_TITLE = "if a title stands above the header, give --skip-rows N"
_SEPARATOR = "if the separator was misjudged, or there is only one column, give --separator ,"


@dataclass(frozen=True)
class Dialect:
    """How a file is written, where the file itself cannot say."""

    separator: str | None = None
    decimal: str = "."
    thousands: str | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise EvolverError(f"--separator is one character or `tab`, not {self.separator!r}")
        if self.decimal not in (".", ","):
            raise EvolverError(f"--decimal is . or , and not {self.decimal!r}")
        if self.thousands not in {None, ".", ",", " ", "'"} - {self.decimal}:
            raise EvolverError("--thousands is one of . , ' or a space, and not the decimal mark")
        if self.skip_rows < 0:
            raise EvolverError(f"--skip-rows cannot be {self.skip_rows}")

    @cached_property
    def _grouped(self) -> re.Pattern[str]:
        mark = r"\s" if self.thousands == " " else f"[{self.thousands}]"
        return re.compile(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{self.decimal}]\d*)?")

    def number(self, cell: str) -> float:
        """NaN for what is not a number."""
        text = cell.replace("\N{MINUS SIGN}", "-")
        if self.thousands and self._grouped.fullmatch(text):
            text = "".join(text.split()).replace(self.thousands, "")
        if self.decimal == ",":
            text = "" if "." in text else text.replace(",", ".")
        try:
            return np.nan if "_" in text else float(text)  # Python takes 1_0 for 10
        except ValueError:
            return np.nan


class Numbers(NamedTuple):
    values: Floats
    """A row for each row of the table, with NaN for a missing cell."""
    first_gap: str | None
    """Where the first missing cell is, in words."""


class Table:
    """A file's cells as numbers. Rows and columns with nothing in them are not part of it."""

    def __init__(self, path: Path, dialect: Dialect | None = None) -> None:
        self.path, self._dialect = path, dialect or Dialect()
        self._faults: dict[int, tuple[int, str]] = {}
        """For a column's place, the row and the text of its first cell that cannot be used."""
        header, used, rows, blocks = None, np.False_, [], []
        for numbers, cells in self._chunks():
            filled = cells != ""
            kept, used = np.flatnonzero(filled.any(axis=1)), used | filled.any(axis=0)
            if header is None and len(kept):
                header, kept = cells[kept[0]], kept[1:]
            rows.append(numbers[kept])
            blocks.append(self._converted(rows[-1], cells[kept]))
        if header is None or not any(map(len, rows)):
            raise EvolverError(f"{path} needs a header and at least one row below it")
        self.rows: Ints = np.concatenate(rows)
        """Each row's number, as a spreadsheet shows it."""
        self._values = np.concatenate(blocks)
        names = {place: header[place] or f"column {place + 1}" for place in np.flatnonzero(used)}
        self.names: list[str] = list(names.values())
        self.unnamed = [name for place, name in names.items() if not header[place]]
        self._places = {name: int(place) for place, name in names.items()}

    def _chunks(self) -> Iterator[tuple[Ints, np.ndarray]]:
        """Rows' numbers and their cells, a few at a time, as text takes much memory."""
        path, dialect = self.path, self._dialect
        with explained("read", path), path.open("rb") as source:
            content = b"" if path.stat().st_size > MAX_TEXT_BYTES else source.read(MAX_TEXT_BYTES)
            if source.read(1):
                raise EvolverError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MiB")
        refuse_archive(path)
        try:
            file = io.TextIOWrapper(io.BytesIO(content), dialect.encoding, newline="")
            lines = (line for line in enumerate(file) if line[0] >= dialect.skip_rows)
            above, header = next((line for line in lines if line[1].strip()), (0, ""))
            file.seek(0)
            if not header:
                return
            for chunk in pd.read_csv(
                file,
                sep=dialect.separator,
                engine="python",
                skiprows=above,
                header=None,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=_ROWS_AT_ONCE,
            ):
                yield chunk.index.to_numpy() + above + 1, _stripped(chunk.to_numpy())
        except UnicodeError:
            raise EvolverError(
                f"{path} is not {dialect.encoding.removesuffix('-sig')} text; save it as "
                "CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
            ) from None
        except LookupError:
            raise EvolverError(f"--encoding {dialect.encoding!r} is no known encoding") from None
        except (ValueError, csv.Error) as error:
            cause = str(error).partition(". Error could")[0].strip()
            raise EvolverError(
                f"cannot read {path} as a table: {cause}; {_TITLE}; {_SEPARATOR}"
            ) from None

    def _converted(self, rows: Ints, cells: np.ndarray) -> Floats:
        values = np.fromiter(map(self._dialect.number, cells.flat), np.float64).reshape(cells.shape)
        unusable = ~(np.abs(values) <= LARGEST)
        for place in set(np.flatnonzero(unusable.any(axis=0)).tolist()) - self._faults.keys():
            for row in np.flatnonzero(unusable[:, place]):
                if cells[row, place].lower() not in _MISSING:
                    self._faults[place] = rows[row], cells[row, place]
                    break
        return values

    def require(self, names: Sequence[str]) -> None:
        counts = Counter(self.names)
        for name in names:
            if not counts[name]:
                cause = unknown("column", name, map(_shown, self.names))
                raise EvolverError(f"{self.path}: {cause} ({_TITLE}; {_SEPARATOR})")
            if counts[name] > 1:
                raise EvolverError(f"{self.path}: two columns are named {name[:80]!r}; rename one")

    def numbers(self, names: Sequence[str], way_out: str = "") -> Numbers:
        """Some columns as a matrix. `way_out` ends the message about a cell that is no number."""
        self.require(names)
        for name in names:
            if self._places[name] in self._faults:
                row, cell = self._faults[self._places[name]]
                cause = self._cause(cell, way_out)
                raise EvolverError(f"{self._place(row, name)}: {cell[:80]!r} {cause}")
        values = self._values[:, [self._places[name] for name in names]]
        if not (gaps := np.isnan(values)).any():
            return Numbers(values, None)
        row, column = divmod(int(gaps.argmax()), len(names))
        return Numbers(values, self._place(self.rows[row], names[column]))

    def _cause(self, cell: str, way_out: str) -> str:
        if abs(self._dialect.number(cell)) > LARGEST:
            return f"is beyond {LARGEST:g}"
        if re.fullmatch(r"[-+\N{MINUS SIGN}]?[\d.,'\s]+([eE][-+]?\d+)?", cell):
            return (
                f"is not a number with the decimal mark {self._dialect.decimal!r}; say how numbers "
                "are written with --decimal (. or ,) and --thousands"
            )
        return f"is not a number{way_out}"

    def _place(self, row: int, name: str) -> str:
        return f"{self.path}, row {row}, column {name[:80]!r}"


def _shown(name: str) -> str:
    return name[:80] if name.isprintable() else repr(name[:80])
