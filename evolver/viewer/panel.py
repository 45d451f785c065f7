"""A program in a space of fixed size, lit as it runs."""

import math
from functools import lru_cache

from PIL import Image

from evolver.viewer.drawing import paint
from evolver.viewer.layout import MARGIN, Diagram, Point, lay_out
from evolver.viewer.outline import Outline

_SCALES = (1, 11 / 12, 10 / 12)  # whole font sizes, down to the least that is easy to read
_FOLDED_WIDTH = 640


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
            self._diagram = self._folded(None)
        self.folds = whole is None

    def draw(self, node: int | None) -> Image.Image:
        """The picture while `node` acts."""
        if self.folds and node is not None:
            self._open(node)
        return self._paint(node)

    def _whole(self, room: Point) -> tuple[Diagram, float] | None:
        parts = self._outline.parts()
        if len(parts) > len(self._outline.roots):
            return None
        for scale in _SCALES:
            width, height = int(room[0] / scale), room[1] / scale
            for column in (min(width, 560), width, width // 2, width // 3):
                diagram = lay_out(parts, column, height)
                if diagram.width <= width and diagram.height <= height:
                    return diagram, scale
        return None

    def _extent(self, diagram: Diagram) -> Point:
        return math.ceil(diagram.width * self._scale), math.ceil(diagram.height * self._scale)

    def _open(self, node: int) -> None:
        was_open = node in self._recent
        self._recent = [*(other for other in self._recent if other != node), node]
        if was_open and self._place_of(node):
            return
        self._diagram = self._folded(node)
        while len(self._recent) > 1 and not self._fits():
            del self._recent[0]
            self._diagram = self._folded(node)
        self._paint.cache_clear()

    def _fits(self) -> bool:
        width, height = self._extent(self._diagram)
        return width <= self.size[0] and height <= self.size[1]

    def _folded(self, node: int | None) -> Diagram:
        opened = {item for each in self._recent for item in self._outline.path(each)}
        width, height = (side / self._scale for side in self.size)
        roots = self._outline.folded(opened, node)
        diagram = lay_out(roots, int(width), height)
        return diagram if diagram.width <= width else lay_out(roots, int(width), math.inf)

    def _place_of(self, node: int) -> Point | None:
        """The right end of a node's box, unless it is folded away."""
        number = self._outline.path(node)[-1].nodes[0]
        boxes = (box for box in self._diagram.boxes if box.kind not in ("edge", "title"))
        return next(((box.x + box.width, box.y) for box in boxes if box.node == number), None)

    def _painted(self, node: int | None) -> Image.Image:
        origin = 0, 0
        if node is not None and not self._fits() and (place := self._place_of(node)):
            (width, height), scale = self.size, self._scale
            lowest = self._extent(self._diagram)[1] - height
            down = min(round(place[1] * scale) - height // 2, lowest)
            origin = min(0, width - round((place[0] + MARGIN) * scale)), -max(0, down)
        return paint(self._diagram, self.size, self._outline.lit(node), self._scale, origin)
