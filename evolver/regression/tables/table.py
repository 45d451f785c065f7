"""A table of named columns of numbers. Nothing is dropped or guessed without a word."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError, unknown
from evolver.regression.tables.columns import Column, read_columns
from evolver.regression.tables.dialect import WAYS_OUT, Dialect, read_rows
from evolver.regression.tables.layout import Layout, key
from evolver.regression.tables.notation import notations
from evolver.regression.tables.totals import sums


class Numbers(NamedTuple):
    values: Floats
    """A row for each row of the table, with NaN for a missing cell."""
    first_gap: str | None
    """Where the first missing cell is, in words."""


class Table:
    """A file's data rows as numbers. Rows and columns with nothing in them are not part of it.

    Args:
        path: The file.
        dialect: The options that settle how it is written.
        wanted: Columns that the caller expects, which tell the header from other rows of text.
        most_columns: A wider table is refused before its rows are read.

    Attributes:
        names: The columns' names. One that the header does not name is `column3`, say.
        unnamed: Those of `names` that the header does not give.
        has_header: Whether the file names its columns.
        rows: Each data row's number, as a spreadsheet shows it.
    """

    def __init__(
        self,
        path: Path,
        dialect: Dialect | None = None,
        wanted: Sequence[str] = (),
        most_columns: int | None = None,
    ) -> None:
        self.path, dialect = path, dialect or Dialect()
        separator, rows = read_rows(path, dialect)
        layout = Layout(path, separator, rows, wanted, dialect.header)
        if most_columns and layout.width > most_columns:
            raise EvolverError(
                f"{path} has {layout.width:,} columns, and at most {most_columns:,} can be used"
            )
        header, numbers, cells, self._skipped, doubtful = layout.body()
        self.has_header = header is not None
        header = header or [""] * layout.width
        places = np.flatnonzero((cells != "").any(axis=0) | (np.array(header) != "")).tolist()
        self.names = [header[place] or numbered(place + 1) for place in places]
        self.unnamed = [numbered(place + 1) for place in places if not header[place]]
        self._at = dict(zip(self.names, range(len(places)), strict=True))
        self._by_position = dict(zip((place + 1 for place in places), self.names, strict=True))
        self._counts, self._alike = Counter(self.names), defaultdict(list)
        for name in self._counts:
            self._alike[key(name)].append(name)

        self._columns = [Column(cells[:, place]) for place in places]
        # Spreadsheets that write 4.900 for 4900 separate cells by neither commas nor spaces.
        self._readings = read_columns(self._columns, notations(dialect), separator in (",", " "))
        self._values = np.column_stack([reading.values for reading in self._readings])
        self._all_rows = numbers
        totals = sums(self._values, np.flatnonzero(np.isin(numbers, doubtful)))
        self._skipped |= {int(numbers[at]): "the sum of others" for at in totals}
        self.rows: Ints = np.delete(numbers, totals)
        self._values = np.delete(self._values, totals, axis=0)

    def find(self, name: str, or_position: bool = False) -> str:
        """The table's spelling of a name. With `or_position`, 3 may stand for the third column."""
        name = name.strip()
        matches = [name] if name in self._counts else self._alike.get(key(name), [])
        if not matches and or_position and name.isdecimal() and float(name) in self._by_position:
            return self._by_position[int(name)]
        if not matches:
            cause = unknown("column", name, map(_shown, self.names))
            raise EvolverError(f"{self.path}: {cause} ({WAYS_OUT})")
        if len(matches) > 1:
            raise EvolverError(
                f"{self.path}: {name[:80]!r} may be {_shown(matches[0])} or {_shown(matches[1])}; "
                "spell it as the header does"
            )
        return matches[0]

    def matching(self, names: Sequence[str], among: Sequence[str]) -> list[str]:
        """The columns for a formula's inputs, which are some `among` those that it was fitted to.

        Where `t` and `T` were both there, neither stands for the other.
        """
        found = [self.find(name) for name in names]
        for name, column in zip(names, found, strict=True):
            if column != name and sum(key(other) == key(name) for other in among) > 1:
                raise EvolverError(f"{self.path} needs a column named exactly {name[:80]!r}")
        return found

    def holds(self, name: str) -> str:
        """`numbers`, `text` or `nothing`."""
        return self._columns[self._at[name]].holds

    def values(self, name: str) -> Floats:
        """A column as far as it can be read, and NaN elsewhere."""
        return self._values[:, self._at[name]]

    def numbers(self, names: Sequence[str], way_out: str = "") -> Numbers:
        """Some columns as a matrix. `way_out` ends the message about a cell that is no number."""
        for name in names:
            if self._counts[name] > 1:
                raise EvolverError(f"{self.path}: two columns are named {name[:80]!r}; rename one")
            if fault := self._readings[self._at[name]].fault:
                cell = self._columns[self._at[name]].cells[fault.at]
                place = self._place(self._all_rows[fault.at], name)
                raise EvolverError(
                    f"{place}: {cell[:80]!r} {fault.cause}{fault.way_out or way_out}"
                )
        values = self._values[:, [self._at[name] for name in names]]
        if not (gaps := np.isnan(values)).any():
            return Numbers(values, None)
        row, column = divmod(int(gaps.argmax()), len(names))
        return Numbers(values, self._place(self.rows[row], names[column]))

    def notes(self, used: Sequence[str]) -> list[str]:
        """What was skipped, and what was assumed of the `used` columns."""
        rows = defaultdict(list)
        for number, role in sorted(self._skipped.items()):
            rows[role].append(str(number))
        notes = [
            f"skipped row{'s' * (len(numbers) > 1)} {listed(numbers)} ({role})"
            for role, numbers in rows.items()
        ]
        if not self.has_header:
            notes.append("numbered the columns, as there is no header")
        units = {name: self._readings[self._at[name]].unit for name in used}
        if read := [f"{name[:80]!r} {_unit(unit)}" for name, unit in units.items() if unit]:
            notes.append(f"read {listed(read)}")
        return notes

    def _place(self, row: int, name: str) -> str:
        return f"{self.path}, row {row}, column {name[:80]!r}"


def numbered(position: int) -> str:
    return f"column{position}"


def listed(words: Sequence[str]) -> str:
    """The first few of some words."""
    return ", ".join(words[:5]) + (f" and {len(words) - 5:,} more" if len(words) > 5 else "")


def _unit(unit: str) -> str:
    return "with 1% as 0.01" if unit == "%" else f"in {_shown(unit)}"


def _shown(name: str) -> str:
    return name[:80] if name.isprintable() else repr(name[:80])
