"""Where each box and wire of a program goes: one layout for SVG, PNG and the viewer.

A tree grows to the right, a row for each leaf. Where that would be too wide, a node's children
go indented below it instead, as a pretty-printer breaks a line.
"""

import math
from collections.abc import Iterable, Sequence

from evolver.languages.drawing.shapes import BOX_HEIGHT, Box, Diagram, Point, Wire, measured
from evolver.languages.drawing.states import ring
from evolver.languages.program import Item

MARGIN = 12
PAGE_WIDTH = 640
_ROW = 24
_STEM = 10
_COLUMN_GAP = 28
_TREE_GAP = 10


def lay_out(roots: Iterable[Item], width: int = PAGE_WIDTH, height: float | None = None) -> Diagram:
    """Trees in columns about `width` wide and `height` tall; by default, the shape of a page."""
    trees = [placed(root, width) for root in roots]
    corners, size = arranged([(tree.width, tree.height) for tree in trees], width, height)
    sheet = Diagram(*size)
    for tree, corner in zip(trees, corners, strict=True):
        sheet.add(tree, *corner)
    return sheet


def placed(root: Item, width: int = PAGE_WIDTH) -> Diagram:
    """One tree or state diagram, for a column of about this width."""
    return ring(root.arrows) if root.arrows else _Placer(root, width - 2 * MARGIN).diagram


def arranged(
    sizes: Sequence[Point], width: int = PAGE_WIDTH, height: float | None = None
) -> tuple[list[Point], Point]:
    """The corners of diagrams in columns, as for `lay_out`, and the size of the whole sheet."""
    if height is None:
        height = max(900, 1.1 * math.sqrt(sum(width * down for _, down in sizes)))
    corners, left, top, right, bottom = [], MARGIN, MARGIN, 0, 0
    for across, down in sizes:
        if top > MARGIN and top + down + MARGIN > height:
            left, top = right + _COLUMN_GAP, MARGIN
        corners.append((left, top))
        right, bottom = max(right, left + across), max(bottom, top + down)
        top += down + _TREE_GAP
    return corners, (right + MARGIN, bottom + MARGIN)


class _Placer:
    """Lays out one tree, of a depth that `Outline` has bounded."""

    def __init__(self, root: Item, width: int) -> None:
        self.diagram, self._width = Diagram(), width
        self._reach: dict[Item, int] = {}  # a subtree's width if none of it is indented
        self._arms: dict[Item, int] = {}
        self._measure(root)
        self._place(root, 0)

    def _measure(self, item: Item) -> int:
        reach = measured(item.label, item.kind)[1]
        if item.children:
            self._arms[item] = _arm_length(item)
            reach += _STEM + self._arms[item] + max(map(self._measure, item.children))
            self._reach[item] = reach
        return reach

    def _place(self, item: Item, x: int) -> Box:
        text, width = measured(item.label, item.kind)
        node = item.nodes[0] if item.nodes else None
        y = self._place_children(item, x, width, node) if item.children else self._next_row()
        self.diagram.boxes.append(box := Box(x, y, width, text, item.kind, node))
        self.diagram.width = max(self.diagram.width, x + width)
        return box

    def _place_children(self, item: Item, x: int, width: int, node: int | None) -> int:
        """Also adds the wires to them. Returns the middle of the item's own box."""
        beside = x + self._reach[item] <= self._width and item.kind != "title"
        y = 0 if beside else self._next_row()
        spine = x + _STEM + width * beside
        children = [self._place(child, spine + self._arms[item]) for child in item.children]
        if beside:
            y = (children[0].y + children[-1].y) // 2
            # A child that is almost level with its parent would get a kink in its wire.
            y = next((child.y for child in children if abs(child.y - y) < _ROW // 2), y)
        start = ((x + width, y), (spine, y)) if beside else ((spine, y + BOX_HEIGHT // 2),)
        for child, end in zip(item.children, children, strict=True):
            points = (*start, (spine, end.y), (end.x, end.y))
            self.diagram.wires.append(Wire(points, node, end.node))
            if child.edge:
                words, length = measured(child.edge, "edge")
                left = spine + 1 + (end.x - spine - length) // 2
                self.diagram.boxes.append(Box(left, end.y, length, words, "edge", end.node))
        return y

    def _next_row(self) -> int:
        self.diagram.height += _ROW
        return self.diagram.height - _ROW // 2


def _arm_length(item: Item) -> int:
    """From a node's spine to its children: room for the longest words on an edge."""
    words = (measured(child.edge, "edge")[1] + 2 for child in item.children if child.edge)
    return _STEM + max(words, default=0)
