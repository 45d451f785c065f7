"""Reading, checking and printing map files, for both trails and garbage layouts."""

import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SIDE = 1024
MAX_BYTES = 2**23  # The largest map fits several times, even with blanks between its cells.
ARROWS = ">v<^"  # By heading.
EMPTY = ord(".")

MapSource = str | os.PathLike[str]

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HEADER = re.compile(r"\s*(\d{1,12})\s+(\d{1,12})")


@dataclass(frozen=True)
class Map:
    """A rectangle of symbols, and where it came from."""

    cells: NDArray[np.uint8]
    origin: str
    first_line: int

    def find(self, symbols: str) -> NDArray[Any]:
        """The (row, column) of each cell that holds one of `symbols`, in row-major order."""
        return np.argwhere(np.isin(self.cells, list(symbols.encode())))

    def find_one(self, symbols: str, what: str) -> tuple[int, int] | None:
        """The only cell that holds one of `symbols`, if any does."""
        found = self.find(symbols)
        if len(found) > 1:
            first = self.first_line + found[0, 0]
            raise self.error(f"a second {what}; the first is on line {first}", found[1, 0])
        return (int(found[0, 0]), int(found[0, 1])) if len(found) else None

    def error(self, cause: str, row: int | None = None) -> ValueError:
        return _error(self.origin, cause, None if row is None else self.first_line + row)


def read_map(
    source: MapSource,
    kind: str,
    symbols: str,
    *,
    allow_header: bool,
    stand_ins: Mapping[str, str] | None = None,
) -> Map:
    """Read a map.

    Args:
        source: A path, or the map's own text, which has a line break.
        kind: The name of the user's argument, for error messages.
        symbols: The symbols allowed. Letters may be in either case.
        allow_header: Whether the first line may be `WIDTH HEIGHT`.
        stand_ins: For a symbol, others of which a map may use one throughout in its place.

    Raises:
        FileNotFoundError: If there is no such file.
        ValueError: If the map is not valid. The message names the cause and the line.
    """
    text, origin = _read_text(source, kind)
    lines = [line.rstrip() for line in text.removeprefix("\ufeff").rstrip().splitlines()]
    if not lines:
        raise _error(origin, "the map is empty")
    first_line = next(number for number, line in enumerate(lines, 1) if line)
    lines = lines[first_line - 1 :]
    header = _HEADER.fullmatch(lines[0]) if allow_header else None
    if len(lines) - bool(header) > MAX_SIDE:
        raise _error(origin, f"more than {MAX_SIDE:,} rows", first_line + bool(header) + MAX_SIDE)
    lines = textwrap.dedent("\n".join(lines)).split("\n")
    if header:
        lines, first_line = lines[1:], first_line + 1
    lines = _respelt(lines, stand_ins or {}, origin, first_line)

    if header:
        rows = _padded_rows(lines, int(header[1]), int(header[2]), origin, first_line)
    else:
        rows = ["".join(line.split()) for line in lines]

    unknown = re.compile(f"[^{re.escape(symbols.upper() + symbols.lower())}]")
    for line, row in enumerate(rows, first_line):
        if stray := unknown.search(row):
            cause = f"unknown character {stray[0]!r}; a {kind} uses {' '.join(symbols)}"
            raise _error(origin, cause, line)
    if not header:
        _check_plain(lines, rows, origin, first_line, allow_header)

    spelling = str.maketrans(symbols.swapcase(), symbols)
    codes = np.frombuffer("".join(rows).translate(spelling).encode(), np.uint8)
    return Map(codes.reshape(len(rows), -1), origin, first_line)


def map_text(cells: NDArray[np.uint8]) -> str:
    """A map's text, a line for each row of ASCII codes."""
    return "".join(row.tobytes().decode() + "\n" for row in cells)


def _read_text(source: MapSource, kind: str) -> tuple[str, str]:
    """The map's text, and how errors name it."""
    too_large = f"too large for a map of at most {MAX_SIDE:,}×{MAX_SIDE:,} cells"
    if isinstance(source, str) and ("\n" in source or "\r" in source):
        if len(source) > MAX_BYTES:
            raise _error(kind, too_large)
        return source, kind
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"{kind} must be a map's text or a path, not {type(source).__name__}")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises for an unknown ~user)
    origin = f"{kind} {os.fspath(source)}"
    if not os.path.isfile(path):  # noqa: PTH113 (and for a name that is too long)
        raise FileNotFoundError(f"{origin}: no such file (a map given as text needs a line break)")
    if path.stat().st_size > MAX_BYTES:
        raise _error(origin, too_large)
    import chardet

    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS)
    try:
        return content.decode(found["encoding"] or "utf-8"), origin
    except UnicodeDecodeError:
        raise _error(origin, "not text; save it as UTF-8") from None


def _respelt(lines: list[str], stand_ins: Mapping[str, str], origin: str, first: int) -> list[str]:
    """Lines in the map's own symbols. Two for one thing may mean two things, and are refused."""
    text = "\n".join(lines)
    if "0" in text and "0" in stand_ins.get(".", ""):  # a matrix, whose spaces are no cells
        text = re.sub(r"[ \t,]", "", text)
    for symbol, others in stand_ins.items():
        places = {each: re.search(re.escape(each), text, re.IGNORECASE) for each in symbol + others}
        used = sorted((found.start(), each) for each, found in places.items() if found)
        if len(used) > 1:
            (_, one), (place, other) = used[:2]
            cause = (
                f"{other!r} is ambiguous beside {one!r}, as either may be {symbol}; use only one"
            )
            raise _error(origin, cause, first + text.count("\n", 0, place))
        text = re.sub(f"[{re.escape(others)}]", symbol, text, flags=re.IGNORECASE)
    return text.split("\n") if lines else []


def _padded_rows(lines: list[str], width: int, height: int, origin: str, first: int) -> list[str]:
    """The rows after a `WIDTH HEIGHT` line, where spaces and whatever is missing are empty."""
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        cause = f"a size of {width}×{height}; each side must be from 1 to {MAX_SIDE:,}"
        raise _error(origin, cause, first - 1)
    for row, line in enumerate(lines):
        if line and row >= height:
            raise _error(origin, f"a row beyond the stated height of {height}", first + row)
        if len(line) > width:
            raise _error(origin, f"a cell beyond the stated width of {width}", first + row)
    lines = lines + [""] * (height - len(lines))
    return [line.ljust(width).replace(" ", ".") for line in lines]


def _check_plain(lines: list[str], rows: list[str], origin: str, first: int, header: bool) -> None:
    dotless = not any("." in row for row in rows)
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), first):
        if len(row) > MAX_SIDE:
            raise _error(origin, f"more than {MAX_SIDE:,} cells in a row", number)
        if dotless and line != row:
            cause = "spaces but no '.'; write empty cells as '.'"
            raise _error(origin, cause + ", or add a header line 'WIDTH HEIGHT'" * header, number)
    for number, row in enumerate(rows, first):
        if len(row) != len(rows[0]):
            cause = f"uneven rows: this one has {len(row)} cells, line {first} has {len(rows[0])}"
            raise _error(origin, cause, number)


def _error(origin: str, cause: str, line: int | None = None) -> ValueError:
    return ValueError(f"{origin}: {cause}" if line is None else f"{origin}, line {line}: {cause}")
