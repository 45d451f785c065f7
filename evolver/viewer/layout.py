"""Where each box and wire of a program goes: one layout for SVG, PNG and the viewer.

A tree grows to the right, a row for each leaf. Where that would be too wide, a node's children
go indented below it instead, as a pretty-printer breaks a line.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from evolver.languages.program import Item
from evolver.viewer.shapes import BOX_HEIGHT, Box, Diagram, Wire, measured
from evolver.viewer.states import ring

MARGIN = 12
PAGE_WIDTH = 640
_ROW = 24
_STEM = 10
_COLUMN_GAP = 28
_TREE_GAP = 10


def lay_out(roots: Sequence[Item], width: int = PAGE_WIDTH, height: float | None = None) -> Diagram:
    """Trees in columns about `width` wide and `height` tall; by default, the shape of a page."""
    trees = [ring(r.arrows) if r.arrows else _Placer(r, width - 2 * MARGIN).diagram for r in roots]
    if height is None:
        height = max(900, 1.1 * math.sqrt(sum(width * tree.height for tree in trees)))
    sheet, left, top = Diagram(), MARGIN, MARGIN
    for tree in trees:
        if top > MARGIN and top + tree.height + MARGIN > height:
            left, top = sheet.width + _COLUMN_GAP, MARGIN
        sheet.add(tree, left, top)
        top += tree.height + _TREE_GAP
    return replace(sheet, width=sheet.width + MARGIN, height=sheet.height + MARGIN)


class _Placer:
    """Lays out one tree, of a depth that `Outline` has bounded."""

    def __init__(self, root: Item, width: int) -> None:
        self.diagram, self._width = Diagram(), width
        self._reach: dict[Item, int] = {}  # a subtree's width if none of it is indented
        for item in reversed(list(root.walk())):
            beyond = max((self._reach[child] for child in item.children), default=0)
            own = measured(item.label, item.kind)[1]
            self._reach[item] = own + (_STEM + _arm_length(item) + beyond if beyond else 0)
        self._place(root, 0)

    def _place(self, item: Item, x: int) -> Box:
        text, width = measured(item.label, item.kind)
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
                words, length = measured(child.edge, "edge")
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
    words = (measured(child.edge, "edge")[1] + 2 for child in item.children if child.edge)
    return _STEM + max(words, default=0)
