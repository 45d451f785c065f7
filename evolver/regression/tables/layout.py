"""Which of a file's rows is the header, which are data, and which are neither."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.regression.tables.dialect import WAYS_OUT, Row
from evolver.regression.tables.notation import is_missing, is_number
from evolver.regression.tables.totals import labelled_summaries

MAX_CELLS = 1 << 27
_HEAD_ROWS, _HEAD_CELLS, _CELLS_AT_ONCE = 500, 20_000, 100_000
_TEXT = np.dtypes.StringDType()


def key(name: str) -> str:
    """A name without its letter case, Unicode form, spaces and underscores."""
    return re.sub(r"^#|[\s_]", "", unicodedata.normalize("NFKC", name).casefold().strip())


class Body(NamedTuple):
    header: list[str] | None
    """A name, perhaps empty, for each column."""
    rows: Ints
    """The data rows' numbers."""
    cells: np.ndarray
    """Stripped strings, of shape (rows, columns)."""
    skipped: dict[int, str]
    """For each other row that is not blank, what it was taken for."""
    doubtful: Ints
    """The numbers of data rows that may be subtotals."""


class Layout:
    """Finds the data among a file's rows.

    Args:
        wanted: Names that the header is expected to have, which tell it from other text.
        header: Whether the first row is the header, or there is none; None if not known.
    """

    def __init__(
        self,
        path: Path,
        separator: str,
        rows: Iterator[Row],
        wanted: Sequence[str],
        header: bool | None,
    ) -> None:
        self._path, self._separator, self._rest = path, separator, rows
        head = _head(rows)
        self._length = mode(len(row.cells) for row in head[len(head) // 2 :]) if head else 0
        """How many cells a row of data has."""
        first = next((at for at, row in enumerate(head) if self._is_data(row)), len(head))
        at = None if header is False else 0 if header else self._header(head, first, wanted)
        top, start = (first, first) if at is None else (at, at + 1)
        self._skipped = {row.number: "above the table" for row in head[:top]}
        self._head = head[start:]
        if not self._head:
            raise EvolverError(f"{path} needs at least one row of numbers")
        self._names = None if at is None else self._names_in(head[at])
        self.width = max(self._length, len(self._names or ()))

    def _is_data(self, row: Row) -> bool:
        return len(row.cells) == self._length and _has_number(row.cells) and not _is_comment(row)

    def _header(self, head: list[Row], first: int, wanted: Sequence[str]) -> int | None:
        """The row with the most wanted names, or else the fullest above the data, if any."""
        keys = set(map(key, wanted))
        positions = {name for name in keys if name.isdecimal() and 0 < float(name) <= self._length}
        candidates = {
            at: set(map(key, self._cells_of(row))) - {""}
            for at, row in enumerate(head)
            if at <= first or not _has_number(row.cells)
        }
        found = {at: len((keys - positions) & names) for at, names in candidates.items()}
        if any(found.values()):
            most = max(found.values())
            best = [at for at in found if found[at] == most]
            # A title may mention a name too, but is not as wide as the table.
            best = [at for at in best if 0 <= self._length - len(candidates[at]) <= 1] or best
            self._check_agreement([head[at] for at in best], keys)
            return max(best, key=lambda at: len(candidates[at]))
        above = [at for at in range(first) if self._may_name(head[at], len(candidates[at]))]
        if above:
            return max(reversed(above), key=lambda at: len(candidates[at]))
        if first < len(head) and _counts_up(head[first].cells):
            raise EvolverError(
                f"{self._path}, row {head[first].number}: these numbers may be the columns' names "
                "or data; give --header or --no-header"
            )
        return None

    def _check_agreement(self, headers: list[Row], keys: set[str]) -> None:
        """Refuse rows that put a wanted name over different columns, as a unit `m` can."""
        first, *others = (
            [place for place, name in enumerate(self._cells_of(row)) if key(name) in keys]
            for row in headers
        )
        for row, places in zip(headers[1:], others, strict=True):
            if places != first:
                raise EvolverError(
                    f"{self._path}: the header may be row {headers[0].number} or row {row.number}; "
                    "give --header, and --skip-rows N for the lines above it"
                )

    def _may_name(self, row: Row, names: int) -> bool:
        if _is_comment(row):
            return len(self._cells_of(row)) == self._length
        return names > 1 or self._length == 1

    def _cells_of(self, header: Row) -> list[str]:
        """Without the mark of a comment, which `np.savetxt` puts before a header."""
        first, *others = (" ".join(cell.split()) for cell in header.cells)
        if self._separator == " " and first == "#" and len(others) >= self._length:
            names = others
        else:
            names = [re.sub(r"^# ?(?! ?of )(?=.)", "", first), *others]
        return [" ".join(names)] if self._separator == " " and self._length == 1 else names

    def _names_in(self, header: Row) -> list[str]:
        names = [unicodedata.normalize("NFC", name) for name in self._cells_of(header)]
        usual = [row.cells for row in self._head if len(row.cells) == self._length]
        # R writes no name for the column of row names. Beside commas, the extra cell is more
        # likely to come from a comma in a number.
        if (
            self._separator != ","
            and 1 < len(names) == self._length - 1
            and all(cells[-1].strip() for cells in usual)
            and len({cells[0] for cells in usual}) == len(usual)
            and all(cells[0].isdecimal() or not is_number(cells[0]) for cells in usual)
        ):
            return ["", *names]
        return names

    def body(self) -> Body:
        numbers, lengths, cells = self._gathered()
        kept = np.ones(len(numbers), bool)
        sample = cells[:: 1 + len(cells) // 9].T.tolist()
        numeric = np.array([2 * sum(map(is_number, each)) >= len(each) for each in sample])
        last = len(cells) - 1
        ends = {"below the header": range(last), "below the data": range(last, 0, -1)}
        for role, order in ends.items():
            for at in order:
                if not _is_remark(cells[at], numeric):
                    break
                kept[at], self._skipped[int(numbers[at])] = False, role
        summaries, doubtful = labelled_summaries(cells, np.flatnonzero(kept), numeric)
        doubtful_rows = numbers[sorted(doubtful)]
        for at in summaries:
            kept[at], self._skipped[int(numbers[at])] = False, "a total or summary"
        if not kept.any():
            raise EvolverError(f"{self._path} needs at least one row of numbers")
        if not kept.all():
            numbers, lengths, cells = numbers[kept], lengths[kept], cells[kept]
        self._check_lengths(numbers, lengths, cells)
        names = self._names and self._names + [""] * (self.width - len(self._names))
        return Body(names, numbers, cells, self._skipped, doubtful_rows)

    def _gathered(self) -> tuple[Ints, Ints, np.ndarray]:
        """Rows' numbers, lengths and cells. Python's strings are large, so a few at a time."""
        numbers, lengths, blocks = [], [], [np.empty((0, self.width), _TEXT)]
        rows, padding = chain(self._head, self._rest), [""] * self.width
        while some := list(islice(rows, 1 + _CELLS_AT_ONCE // self.width)):
            block = []
            for row in some:
                number, cells = row
                if cells[0].startswith("#") and _is_comment(row):
                    self._skipped[number] = "a comment"
                    continue
                numbers.append(number)
                lengths.append(len(cells))
                block += cells if len(cells) == self.width else (cells + padding)[: self.width]
            if len(numbers) * self.width > MAX_CELLS:
                raise EvolverError(f"{self._path} has more than {MAX_CELLS:,} cells")
            blocks.append(np.strings.strip(np.array(block, _TEXT)).reshape(-1, self.width))
        return np.array(numbers), np.array(lengths), np.concatenate(blocks)

    def _check_lengths(self, numbers: Ints, lengths: Ints, cells: np.ndarray) -> None:
        """Refuse a row whose cells may have slipped into other columns."""
        expected = len(self._names) if self._names else self._length
        wrong = (lengths > self.width) | (cells[:, expected:] != "").any(axis=1)
        if self._separator == " ":  # where an empty cell leaves no trace
            wrong |= lengths < expected
        if wrong.any():
            at, other = wrong.argmax(), "the header has" if self._names else "most have"
            raise EvolverError(
                f"{self._path}, row {numbers[at]}: it has {lengths[at]:,} cell(s) and {other} "
                f"{expected:,}; put quotes around a cell that holds the separator "
                f"{self._separator!r} ({WAYS_OUT})"
            )


def _head(rows: Iterator[Row]) -> list[Row]:
    """The first rows: enough to see past a title, and fewer of a wide table."""
    head, cells = [], 0
    for row in islice(rows, _HEAD_ROWS):
        head.append(row)
        cells += len(row.cells)
        if cells > _HEAD_CELLS and len(head) > 12:
            break
    return head


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(is_number, cells))


def _is_comment(row: Row) -> bool:
    """`#3` and `#DIV/0!` start rows of data."""
    first = row.cells[0]
    if first.startswith("# ") or first.strip() == "#":
        return True
    return first.startswith("#") and not (first.isupper() or _has_number([first[1:], *row.cells]))


def _counts_up(cells: list[str]) -> bool:
    """As pandas' default names 0, 1, 2 do, and years."""
    words = [cell.strip() for cell in cells if cell.strip()]
    if len(words) < 2 or not all(word.isdecimal() and len(word) < 5 for word in words):
        return False
    return bool((np.diff(list(map(int, words))) == 1).all())


def _is_remark(cells: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether a row at an end of the data holds units or a footnote."""
    if _has_number(cells.tolist()):
        return False
    # A dash stands for "no unit", and # starts a spreadsheet's error.
    words = np.array([cell == "-" or not (is_missing(cell) or cell[0] == "#") for cell in cells])
    return bool((words & numeric).any() or (words.any() and np.count_nonzero(cells != "") == 1))
