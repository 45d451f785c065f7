"""A program in a space of fixed size, lit as it runs."""

import math
from functools import lru_cache

from PIL import Image

from evolver.languages.drawing.layout import MARGIN, lay_out
from evolver.languages.drawing.outline import MOST_LEVELS, Outline
from evolver.languages.drawing.shapes import Diagram, Point
from evolver.languages.program import Item
from evolver.viewer.drawing import paint

_SCALES = (1, 11 / 12, 10 / 12)  # whole font sizes, down to the least that is easy to read
_FOLDED_WIDTH = 640
_MOST_BOXES = 1000  # no room holds more


class Panel:
    """A program that fits in `room` is drawn whole, and stands still.

    A larger one is folded. Paths stay open for as long as they fit, the least recently used
    closing first, so the picture settles on the part of the program that really runs.
    """

    def __init__(self, outline: Outline, room: Point) -> None:
        self._outline = outline
        self._recent: list[int] = []
        self._paint = lru_cache(64)(self._painted)
        if whole := self._whole(room):
            self._diagram, self._scale = whole
            self.size = self._extent(self._diagram)
        else:
            self._scale, self.size = _SCALES[1], (min(room[0], _FOLDED_WIDTH), room[1])
            self._open_from_the_top()
        self.folds = whole is None

    def draw(self, node: int | None) -> Image.Image:
        """The picture while `node` acts."""
        if self.folds and node is not None:
            self._open(node)
        return self._paint(node)

    def _whole(self, room: Point) -> tuple[Diagram, float] | None:
        roots = self._outline.roots
        if self._outline.boxes > _MOST_BOXES or len([*self._outline.parts()]) > len(roots):
            return None
        for scale in _SCALES:
            width, height = int(room[0] / scale), room[1] / scale
            for column in (min(width, 560), width, width // 2, width // 3):
                diagram = lay_out(roots, column, height)
                if diagram.width <= width and diagram.height <= height:
                    return diagram, scale
        return None

    def _extent(self, diagram: Diagram) -> Point:
        return math.ceil(diagram.width * self._scale), math.ceil(diagram.height * self._scale)

    def _open_from_the_top(self) -> None:
        """As many levels as fit. A formula, of which no node is ever lit, stays like this."""
        opened: set[Item] = set()
        level = self._outline.roots
        self._diagram = self._folded(opened, None)
        for _ in range(MOST_LEVELS):
            opened.update(level)
            if not self._fits(deeper := self._folded(opened, None)):
                return
            self._diagram, level = deeper, [child for item in level for child in item.children]

    def _open(self, node: int) -> None:
        was_open = node in self._recent
        self._recent = [*(other for other in self._recent if other != node), node]
        if was_open and self._place_of(node):
            return
        while True:
            opened = {item for each in self._recent for item in self._outline.path(each)}
            self._diagram = self._folded(opened, node)
            if len(self._recent) == 1 or self._fits(self._diagram):
                break
            del self._recent[0]
        self._paint.cache_clear()

    def _fits(self, diagram: Diagram) -> bool:
        width, height = self._extent(diagram)
        return width <= self.size[0] and height <= self.size[1]

    def _folded(self, opened: set[Item], node: int | None) -> Diagram:
        width, height = (side / self._scale for side in self.size)
        roots = self._outline.folded(opened, node)
        diagram = lay_out(roots, int(width), height)
        return diagram if diagram.width <= width else lay_out(roots, int(width), math.inf)

    def _place_of(self, node: int) -> Point | None:
        """The right end of a node's box, unless it is folded away."""
        number = self._outline.path(node)[-1].nodes[0]
        boxes = (box for box in self._diagram.boxes if box.kind not in ("edge", "title", "state"))
        return next(((box.x + box.width, box.y) for box in boxes if box.node == number), None)

    def _painted(self, node: int | None) -> Image.Image:
        origin = 0, 0
        if node is not None and not self._fits(self._diagram) and (place := self._place_of(node)):
            (width, height), scale = self.size, self._scale
            lowest = self._extent(self._diagram)[1] - height
            down = min(round(place[1] * scale) - height // 2, lowest)
            origin = min(0, width - round((place[0] + MARGIN) * scale)), -max(0, down)
        return paint(self._diagram, self.size, self._outline.lit(node), self._scale, origin)
