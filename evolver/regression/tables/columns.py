"""Columns of cells as columns of numbers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats
from evolver.regression.settings import LARGEST
from evolver.regression.tables.notation import (
    Evidence,
    Notation,
    evidence,
    is_currency,
    is_missing,
    is_number,
    written,
)

_SAMPLE = 100
_NUMERALS = re.compile(r"[-+\d.,]+([;|\s]+[-+\d.,]+)+")  # as a misjudged separator leaves
_SHAPE = str.maketrans("23456789", "11111111")  # a leading 0 matters
_SAY_WHICH = "; correct it, or say how numbers are written with --decimal and --thousands"


class Fault(NamedTuple):
    """A column's first cell that cannot be used."""

    at: int
    cause: str
    way_out: str = ""


class Reading(NamedTuple):
    values: Floats
    """NaN for a missing cell."""
    unit: str = ""
    fault: Fault | None = None


class Column:
    """A column's cells, as an array of stripped strings."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells

    @cached_property
    def holds(self) -> str:
        """`numbers` if at least half of its first values are, or else `text` or `nothing`."""
        values = filterfalse(is_missing, self.cells)
        if not (sample := list(islice(values, _SAMPLE))):
            return "nothing"
        numbers = sum(bool(is_number(cell) or _NUMERALS.fullmatch(cell)) for cell in sample)
        return "numbers" if 2 * numbers >= len(sample) else "text"

    def evidence(self, candidates: list[Notation]) -> Evidence:
        return evidence(self._marked(), candidates)

    def _marked(self) -> Iterator[tuple[int, str]]:
        """The first of each shape of cell that may have a decimal mark, with its index."""
        seen = set()
        for index, cell in enumerate(self.cells):
            if "." in cell or "," in cell or not cell.isascii():
                shape = cell.translate(_SHAPE)
                if shape not in seen:
                    seen.add(shape)
                    yield index, cell

    def read(self, notation: Notation) -> Reading:
        cells = self.cells.tolist()
        if (values := _plain(cells, notation)) is not None:
            return Reading(values)
        values, first, unit = np.full(len(cells), np.nan), None, ""
        for index, cell in enumerate(cells):
            if is_missing(cell):
                continue
            if not (number := written(cell)):
                return Reading(values, fault=Fault(index, "is not a number"))
            if (value := notation.value(number)) is None:
                cause = f"is not a number with the decimal mark {notation.decimal!r}"
                return Reading(values, fault=Fault(index, cause, _SAY_WHICH))
            if abs(value) > LARGEST:
                return Reading(values, fault=Fault(index, f"is beyond {LARGEST:g}"))
            if first is None or (not unit and is_currency(number.unit)):
                first, unit = cell, number.unit
            elif number.unit != unit and (number.unit or not is_currency(unit)):
                cause = f"is not a number in the same unit as {first[:80]!r}"
                return Reading(values, fault=Fault(index, cause))
            values[index] = value
        return Reading(values, unit)


def _plain(cells: list[str], notation: Notation) -> Floats | None:
    """The quick way, for bare numbers without thousands. None for any other column."""
    text = "\0".join(cells)
    if "_" in text or (notation.decimal == "," and "." in text):  # Python takes 1_0 for 10
        return None
    with suppress(ValueError):
        cells = text.replace(",", ".").split("\0") if notation.decimal == "," else cells
        values = np.array([float(cell or "nan") for cell in cells])
        if not (np.abs(values) > LARGEST).any():
            return values
    return None


def read_columns(
    columns: list[Column], candidates: list[Notation], points_are_decimal: bool
) -> list[Reading]:
    """Read each column in the notation that its cells prove, or else that all the others prove.

    With `points_are_decimal`, 4.900 is 4.9 where nothing says otherwise.
    """
    found = [
        column.evidence(candidates) if column.holds == "numbers" else Evidence(None, {})
        for column in columns
    ]
    proved = {each.proved for each in found if each.proved}
    readings = []
    for column, (notation, unclear) in zip(columns, found, strict=True):
        if notation or not unclear:
            readings.append(column.read(notation or candidates[0]))
        elif len(proved) == 1 and len(unclear) == 1:
            readings.append(column.read(*proved))
        elif points_are_decimal and not proved and "," not in unclear:
            readings.append(column.read(candidates[0]))
        else:
            index = min(unclear.values())
            readings.append(_ambiguous(column, index, candidates))
    return readings


def _ambiguous(column: Column, index: int, candidates: list[Notation]) -> Reading:
    number = written(column.cells[index])
    assert number is not None
    ways = (f"--decimal {each.decimal} if it is {each.value(number):g}" for each in candidates)
    fault = Fault(index, "is ambiguous", f": give {' or '.join(ways)}")
    return Reading(np.full(len(column.cells), np.nan), fault=fault)
