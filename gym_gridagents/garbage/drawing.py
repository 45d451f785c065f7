"""The collector, its trash, the dump and the walls."""

from typing import Any

from gym_gridagents.rendering.canvas import Artist
from gym_gridagents.rendering.episode import Episode
from gym_gridagents.rendering.pen import (
    BLUE,
    BROWN,
    GREEN,
    INK,
    ORANGE,
    WALL,
    WHITE,
    Colour,
    Pen,
    Point,
    faded,
)

_MOST_SLOTS = 3  # A larger load is drawn as a gauge.


def _draw_bag(pen: Pen, centre: Point, scale: float, fill: Colour, edge: Colour) -> None:
    def at(x: float, y: float) -> Point:
        return centre[0] + x * scale, centre[1] + y * scale

    knot = [at(0, -0.15), at(-0.24, -0.58), at(0, -0.5), at(0.24, -0.58)]
    pen.line(edge, [*knot, knot[0]], 0.14 * scale)
    pen.oval(edge, at(0, 0.17), 0.56 * scale, 0.5 * scale)
    pen.polygon(fill, knot)
    pen.oval(fill, at(0, 0.17), 0.49 * scale, 0.43 * scale)
    pen.line(edge, [at(-0.14, -0.28), at(0.14, -0.28)], 0.09 * scale)


class GarbageArtist(Artist):
    agent_cells = 1.1
    margin = WALL

    def __init__(self, pieces: int, capacity: int) -> None:
        self._pieces, self._capacity = pieces, capacity

    def draw_cell(self, pen: Pen, symbol: str, first: str) -> None:
        if symbol == "#":
            pen.box(WALL, (0, 0), 1, 1)
        elif symbol == "D":
            pen.box(GREEN, (0, 0), 1, 1, corner=0.25 if pen.size > 2 else 0)
            if pen.size >= 8:
                pen.polygon(WHITE, [(-0.42, -0.26), (0.42, -0.26), (0.32, 0.62), (-0.32, 0.62)])
                pen.box(WHITE, (0, -0.42), 0.52, 0.07, corner=0.05)
                pen.box(WHITE, (0, -0.53), 0.17, 0.09, corner=0.05)
                for x in (-0.18, 0, 0.18):
                    pen.line(GREEN, [(x, -0.08), (x * 0.85, 0.44)], 0.07)
        elif first == "T":
            strength = 1 if symbol == "T" else 0.2
            if pen.size < 8:
                pen.box(faded(ORANGE, strength), (0, 0), 1, 1)
            else:
                scale = 1 if symbol == "T" else 0.75
                _draw_bag(pen, (0, 0), scale, faded(ORANGE, strength), faded(BROWN, strength))

    def draw_agent(self, pen: Pen, look: Any) -> None:
        """A cart with a pointed front, and what it carries in its bed."""
        for x in (-0.48, 0.1):
            pen.box(INK, (x, 0), 0.19, 0.74, corner=0.08)
        body = [(-0.72, -0.5), (0.3, -0.5), (0.82, 0), (0.3, 0.5), (-0.72, 0.5)]
        pen.line(BLUE, [*body, body[0]], 0.2)
        pen.polygon(BLUE, body)
        pen.line(WHITE, [(0.42, -0.24), (0.66, 0), (0.42, 0.24)], 0.11)
        pen.box(WHITE, (-0.22, 0), 0.5, 0.44, corner=0.12)
        if self._capacity > _MOST_SLOTS:
            if look:
                length = 0.04 + 0.4 * look / self._capacity
                pen.box(ORANGE, (-0.66 + length, 0), length, 0.38, corner=0.06)
            return
        radius = min(0.32, 0.47 / self._capacity)
        for slot in range(self._capacity):
            centre = (-0.22 + (2 * slot + 1 - self._capacity) * radius, 0)
            pen.oval(BROWN if slot < look else faded(INK, 0.12), centre, radius, 0.33)
            if slot < look:
                pen.oval(ORANGE, centre, radius - 0.04, 0.29)

    def status(self, episode: Episode) -> str:
        delivered = f"delivered {episode.score:.0f}/{self._pieces}"
        return f"{delivered}    carrying {episode.agent.look}/{self._capacity}"
