"""The robot, its markers, the walls and the snake's body."""

import math
from typing import Any

from gym_gridagents.karel.world import COUNT_SYMBOLS
from gym_gridagents.rendering.canvas import Artist
from gym_gridagents.rendering.episode import Episode
from gym_gridagents.rendering.pen import (
    BLUE,
    BROWN,
    GREEN,
    INK,
    ORANGE,
    SKY,
    WALL,
    WHITE,
    Colour,
    Pen,
    Point,
    faded,
)

_SMALLEST_DETAILED_CELL = 8


def _draw_marker(pen: Pen, centre: Point, radius: float, strength: float = 1) -> None:
    x, y = centre
    layers: list[tuple[Colour, float]] = [(BROWN, radius), (ORANGE, 0.8 * radius)]
    for colour, half in layers:
        corners = [(x - half, y), (x, y - half), (x + half, y), (x, y + half)]
        pen.polygon(faded(colour, strength), corners)


def _draw_markers(pen: Pen, count: int) -> None:
    """One large marker, or smaller ones in rows."""
    if pen.size < _SMALLEST_DETAILED_CELL:
        pen.box(ORANGE if count == 1 else BROWN, (0, 0), 1, 1)
        return
    columns = math.ceil(math.sqrt(count))
    rows, spacing = math.ceil(count / columns), 1.8 / columns
    for marker in range(count):
        row, column = divmod(marker, columns)
        centre = (column - (columns - 1) / 2) * spacing, (row - (rows - 1) / 2) * spacing
        _draw_marker(pen, centre, min(0.55, spacing / 2))


class KarelArtist(Artist):
    """Draws all ten tasks."""

    margin = WALL

    def draw_cell(self, pen: Pen, symbol: str, first: str) -> None:
        if symbol == "#":
            pen.box(WALL if first == "#" else faded(BLUE, 0.55), (0, 0), 1, 1)
        elif symbol == "o":
            pen.box(GREEN, (0, 0), 0.8, 0.8, corner=0.35)
        elif symbol != ".":
            _draw_markers(pen, COUNT_SYMBOLS.index(symbol))
        elif first == "1" and pen.size >= _SMALLEST_DETAILED_CELL:
            _draw_marker(pen, (0, 0), 0.4, strength=0.2)

    def draw_agent(self, pen: Pen, look: Any) -> None:
        """A robot with a pointed front. It shows a marker when it stands on any."""
        pen.box(INK, (-0.2, 0), 0.42, 0.76, corner=0.14)
        body = [(-0.64, -0.48), (0.28, -0.48), (0.78, 0), (0.28, 0.48), (-0.64, 0.48)]
        pen.line(BLUE, [*body, body[0]], 0.2)
        pen.polygon(BLUE, body)
        for side in (-1, 1):
            pen.oval(WHITE, (0.36, 0.2 * side), 0.15)
            pen.oval(INK, (0.41, 0.2 * side), 0.075)
        pen.box(WHITE if look else SKY, (-0.26, 0), 0.38, 0.38, corner=0.12)
        if look:
            _draw_marker(pen, (-0.26, 0), 0.36)

    def status(self, episode: Episode) -> str:
        return f"return {episode.score:.2f}"
