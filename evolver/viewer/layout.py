"""Where each box and wire of a program goes: one layout for SVG, PNG and the viewer.

A tree grows to the right, a row for each leaf. Where that would be too wide, a node's children
go indented below it instead, as a pretty-printer breaks a line.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import ImageFont

from evolver.languages.program import Item, Kind

BOX_HEIGHT = 20
MARGIN = 12
PAGE_WIDTH = 640
_ROW = 24
_PADDING = 8
_STEM = 10
_COLUMN_GAP = 28
_TREE_GAP = 10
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
    """An edge as upright and level strokes, from the node `source` to the node `target`."""

    points: tuple[Point, ...]
    source: int | None
    target: int | None


@dataclass
class Diagram:
    width: int = 0
    height: int = 0
    boxes: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)


def font_size(kind: Kind) -> int:
    return 11 if kind == "edge" else 12


@cache
def font(size: float, bold: bool = False) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib, so that pictures are alike on every machine."""
    from matplotlib import get_data_path

    path = Path(get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


@lru_cache(4096)
def _measured(label: str, kind: Kind) -> tuple[str, int]:
    """A label as it is shown, and the width of its box."""
    text = printable(label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…")
    # Measured large, since hinting at the true size would make the width wrong at other scales.
    length = font(font_size(kind) * 8, kind == "title").getlength(text) / 8
    return text, math.ceil(length) + (6 if kind == "edge" else 2 * _PADDING)


def lay_out(roots: Sequence[Item], width: int = PAGE_WIDTH, height: float | None = None) -> Diagram:
    """Trees in columns about `width` wide and `height` tall; by default, the shape of a page."""
    trees = [_Placer(root, width - 2 * MARGIN).diagram for root in roots]
    if height is None:
        height = max(900, 1.1 * math.sqrt(sum(width * tree.height for tree in trees)))
    sheet, left, top = Diagram(), MARGIN, MARGIN
    for tree in trees:
        if top > MARGIN and top + tree.height + MARGIN > height:
            left, top = sheet.width - MARGIN + _COLUMN_GAP, MARGIN
        sheet.boxes += (box._replace(x=box.x + left, y=box.y + top) for box in tree.boxes)
        for wire in tree.wires:
            sheet.wires.append(
                wire._replace(points=tuple((x + left, y + top) for x, y in wire.points))
            )
        sheet.width = max(sheet.width, left + tree.width + MARGIN)
        sheet.height = max(sheet.height, top + tree.height + MARGIN)
        top += tree.height + _TREE_GAP
    return sheet


class _Placer:
    """Lays out one tree, of a depth that `Outline` has bounded."""

    def __init__(self, root: Item, width: int) -> None:
        self.diagram, self._width = Diagram(), width
        self._reach: dict[Item, int] = {}  # a subtree's width if none of it is indented
        for item in reversed(list(root.walk())):
            beyond = max((self._reach[child] for child in item.children), default=0)
            own = _measured(item.label, item.kind)[1]
            self._reach[item] = own + (_STEM + _arm_length(item) + beyond if beyond else 0)
        self._place(root, 0)

    def _place(self, item: Item, x: int) -> Box:
        text, width = _measured(item.label, item.kind)
        fits = x + self._reach[item] <= self._width
        beside = bool(item.children) and fits and item.kind != "title"
        y = 0 if beside else self._next_row()
        spine = x + _STEM + width * beside
        children = [self._place(child, spine + _arm_length(item)) for child in item.children]
        if beside:
            y = (children[0].y + children[-1].y) // 2
            # A child that is almost level with its parent would get a kink in its wire.
            y = next((child.y for child in children if abs(child.y - y) < _ROW // 2), y)
        box = Box(x, y, width, text, item.kind, item.nodes[0] if item.nodes else None)
        start = ((x + width, y), (spine, y)) if beside else ((spine, y + BOX_HEIGHT // 2),)
        for child, end in zip(item.children, children, strict=True):
            points = (*start, (spine, end.y), (end.x, end.y))
            self.diagram.wires.append(Wire(points, box.node, end.node))
            if child.edge:
                words, length = _measured(child.edge, "edge")
                left = spine + 1 + (end.x - spine - length) // 2
                self.diagram.boxes.append(Box(left, end.y, length, words, "edge", end.node))
        self.diagram.boxes.append(box)
        self.diagram.width = max(self.diagram.width, x + width)
        return box

    def _next_row(self) -> int:
        self.diagram.height += _ROW
        return self.diagram.height - _ROW // 2


def _arm_length(item: Item) -> int:
    """From a node's spine to its children: room for the longest words on an edge."""
    words = (_measured(child.edge, "edge")[1] + 2 for child in item.children if child.edge)
    return _STEM + max(words, default=0)
