"""A table's file as rows of cells. CleverCSV finds the separator."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from evolver.core.errors import EvolverError
from evolver.core.files import read_user_text

SEPARATORS = ",;\t| "
WAYS_OUT = "--separator, --skip-rows N and --header say how the table is laid out"

_LINE = re.compile(r".*\n|.+")
_PADDING = re.compile(f"(?<=[{SEPARATORS}]) +")  # which `csv` skips, and CleverCSV does not
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 20_000


@dataclass(frozen=True)
class Dialect:
    """The options that settle how a file is written. What is None is left to the file."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skip_rows: int = 0
    encoding: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise EvolverError(
                f"--separator is one character, `tab` or `space`, not {self.separator!r}"
            )
        if self.decimal not in (None, ".", ","):
            raise EvolverError(f"--decimal is . or , and not {self.decimal!r}")
        if self.thousands is not None and self.thousands not in set(".,' ") - {self.decimal}:
            raise EvolverError("--thousands is one of . , ' or a space, and not the --decimal mark")
        if self.skip_rows < 0:
            raise EvolverError(f"--skip-rows cannot be {self.skip_rows}")


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: list[str]


def read_rows(path: Path, dialect: Dialect) -> tuple[str, Iterator[Row]]:
    """A file's separator, which is empty for a lone column, and its rows that are not blank."""
    text = read_user_text(path, dialect.encoding).replace("\0", "")
    skipped = min(dialect.skip_rows, len(text))

    def lines() -> Iterator[str]:
        return islice(map(re.Match.group, _LINE.finditer(text)), skipped, None)

    separator = dialect.separator or _separator(path, lines())
    return separator, _rows(path, lines(), separator, skipped)


def _separator(path: Path, lines: Iterator[str]) -> str:
    import clevercsv

    sample = ""
    for count, line in enumerate(islice(filter(str.strip, lines), _SAMPLE_LINES)):
        sample += _PADDING.sub("", line.strip(" \n")) + "\n"
        if count and len(sample) > _SAMPLE_CHARACTERS:
            break
    found = clevercsv.Detector().detect(sample[: 50 * _SAMPLE_CHARACTERS], SEPARATORS)
    if found is None:
        raise EvolverError(f"{path}: it is unclear what separates the columns; give --separator")
    return str(found.delimiter)


def _rows(path: Path, lines: Iterator[str], separator: str, skipped: int) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\0", skipinitialspace=True, strict=True)
    number = skipped
    try:
        for number, cells in enumerate(reader, skipped + 1):
            if any(map(str.strip, cells)):
                yield Row(number, cells)
    except csv.Error as error:
        raise EvolverError(
            f"{path}, row {number + 1}: a quote is stray or never closed, or a cell is too long "
            f"({error})"
        ) from None
