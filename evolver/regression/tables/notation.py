"""What a cell means as a number: its decimal mark, thousands, sign and unit."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from evolver.regression.tables.dialect import Dialect

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?", ".", *"-–—", "--"}
_WORDS = {"true": "1", "false": "0", "inf": "1e999", "infinity": "1e999", "-inf": "-1e999"}
_CURRENCY = r"[A-Z]{0,2}[$¢£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|JPY"
_UNIT = r"(?:[%°]|[^\W\d_])[^\s\d.,]{0,7}(?:(?<=m)[23])?"
_CELL = re.compile(
    rf"""(?P<sign>[-+]?)\ ?(?:(?P<currency>{_CURRENCY})\ ?(?P<inner_sign>-?))?
    (?P<digits>[.,]?\d(?:[\d.,]|['\ ](?=\d))*)(?P<exponent>[eEdD][-+]?\d+)?
    (?P<last_sign>-(?!\w))?\ ?(?P<unit>{_CURRENCY}|{_UNIT})?""",
    re.VERBOSE,
)
_BARE = re.compile(r"-?\d+([.,]\d*)?")
_BRACKETED = re.compile(r"([^\d(]*)\((.+)\)")
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")


class Written(NamedTuple):
    """A cell that has the form of a number, in its parts."""

    sign: str
    digits: str
    """With its marks."""
    exponent: str
    unit: str


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def written(cell: str) -> Written | None:
    text = _WORDS.get(cell.strip().lower(), cell.strip())
    if not text.isascii():  # raised digits stay, since 10² is not 102
        folded = (c if unicodedata.category(c) == "No" else _compatible(c) for c in text)
        text = "".join(folded).translate(_TYPOGRAPHY)
    if text.endswith(")") and (negative := _BRACKETED.fullmatch(text)):  # as in accounts
        text = "-" + negative[1] + negative[2]
    if not (match := _CELL.fullmatch(text)):
        return None
    sign, currency, inner_sign, digits, exponent, last_sign, unit = match.groups("")
    sign += inner_sign + last_sign
    if len(sign) > 1 or unit[:1].isnumeric():
        return None
    return Written(sign, digits, exponent and "e" + exponent[1:], currency + unit)


def _compatible(character: str) -> str:
    return unicodedata.normalize("NFKC", character)


@dataclass(frozen=True)
class Notation:
    """One way to write numbers."""

    decimal: str
    thousands: str
    """The marks that may stand between thousands."""

    @cached_property
    def _digits(self) -> re.Pattern[str]:
        # One mark throughout, between threes or, as in India, between twos and a last three.
        mark = f"[{self.thousands}]"
        grouped = rf"[1-9]\d{{0,2}}({mark})(?:(?:\d{{3}}\1)*|(?:\d\d,)+)\d{{3}}"
        return re.compile(rf"(?:\d*|{grouped})(?:[{self.decimal}]\d*)?")

    def value(self, number: Written) -> float | None:
        """None if the number's marks are not this notation's."""
        if not (match := self._digits.fullmatch(number.digits)):
            return None
        digits = number.digits.replace(match[1], "") if match[1] else number.digits
        text = number.sign + digits.replace(self.decimal, ".")
        if number.unit == "%" and not number.exponent:
            return float(text + "e-2")  # which rounds once, as dividing would not
        return float(text + number.exponent) / (100 if number.unit == "%" else 1)


def notations(dialect: Dialect) -> list[Notation]:
    """The notations that the options leave open, the decimal point's first."""
    return [
        Notation(decimal, dialect.thousands or f"{other} '")
        for decimal, other in (".,", ",.")
        if dialect.decimal in (None, decimal) and dialect.thousands != decimal
    ]


class Evidence(NamedTuple):
    """What a column's cells say of its notation."""

    proved: Notation | None
    """The only one that reads the first cell which not all can read."""
    unclear: dict[str, int]
    """For each mark, the first cell before that one which, like 4.900, has two values."""


def evidence(cells: Iterable[tuple[int, str]], candidates: list[Notation]) -> Evidence:
    """Weigh numbered cells, up to the first that settles the matter."""
    unclear: dict[str, int] = {}
    for index, cell in cells:
        if not (number := written(cell)):
            continue
        values = {notation: notation.value(number) for notation in candidates}
        able = [notation for notation, value in values.items() if value is not None]
        if len(able) == 1:
            return Evidence(able[0], unclear)
        if len(set(values.values())) > 1:
            mark = "." if "." in number.digits else ","
            if mark == "," and number.unit in ("$", "£"):
                return Evidence(able[0], unclear)
            unclear.setdefault(mark, index)
    return Evidence(None, unclear)


def is_number(cell: str) -> bool:
    """Whether a cell is a number in any notation."""
    if _BARE.fullmatch(cell):
        return True
    number = written(cell)
    return number is not None and any(each.value(number) is not None for each in _ALL)


_ALL = notations(Dialect())
