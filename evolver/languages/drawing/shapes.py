"""The boxes and wires that a picture of a program is made of, and the measuring of their words."""

import math
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import ImageFont

from evolver.languages.program import Kind

BOX_HEIGHT = 20
_PADDING = 8
_LONGEST_LABEL = 48

Point = tuple[int, int]


class Box(NamedTuple):
    """Words in a frame. `y` is the middle, and `node` the number that lights it, if any."""

    x: int
    y: int
    width: int
    text: str
    kind: Kind
    node: int | None


class Wire(NamedTuple):
    """An edge as straight strokes, from the node `source` to the node `target`."""

    points: tuple[tuple[float, float], ...]
    source: int | None
    target: int | None


@dataclass
class Diagram:
    width: int = 0
    height: int = 0
    boxes: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)

    def add(self, part: "Diagram", left: int, top: int) -> None:
        """Take in another diagram, moved right and down."""
        self.boxes += (box._replace(x=box.x + left, y=box.y + top) for box in part.boxes)
        for wire in part.wires:
            points = tuple((round(x + left, 1), round(y + top, 1)) for x, y in wire.points)
            self.wires.append(wire._replace(points=points))
        self.width = max(self.width, left + part.width)
        self.height = max(self.height, top + part.height)


def font_size(kind: Kind) -> int:
    return 11 if kind == "edge" else 12


def box_height(kind: Kind) -> int:
    return 14 if kind == "edge" else BOX_HEIGHT


@cache
def font(size: float, bold: bool = False) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib, so that pictures are alike on every machine."""
    from matplotlib import get_data_path

    path = Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


@lru_cache(4096)
def measured(label: str, kind: Kind) -> tuple[str, int]:
    """A label as it is shown, and the width of its box."""
    text = printable(label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…")
    # Measured large, since hinting at the true size would make the width wrong at other scales.
    length = font(font_size(kind) * 8, kind == "title").getlength(text) / 8
    return text, math.ceil(length) + (6 if kind == "edge" else 2 * _PADDING)
