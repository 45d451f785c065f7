"""The ant and its food."""

from typing import Any

from gym_gridagents.rendering.canvas import Artist
from gym_gridagents.rendering.episode import Episode
from gym_gridagents.rendering.pen import BLUE, VERMILION, WHITE, Pen, faded

_LEGS = [
    [(0.04, 0.0), (0.16, 0.26), (0.32, 0.35)],
    [(0.0, 0.0), (-0.02, 0.3), (-0.06, 0.46)],
    [(-0.04, 0.0), (-0.22, 0.28), (-0.38, 0.38)],
]


class AntArtist(Artist):
    agent_cells = 2.2
    margin_share = 1 / 32  # Room for the ant to overhang the edge.

    def __init__(self, pellets: int) -> None:
        self._pellets = pellets

    def draw_cell(self, pen: Pen, symbol: str, first: str) -> None:
        if first == "#":
            colour = VERMILION if symbol == "#" else faded(VERMILION, 0.3)
            if pen.size < 8:
                pen.box(colour, (0, 0), 1, 1, corner=0.5 if pen.size > 2 else 0)
            else:
                pen.oval(colour, (0, 0), 0.7 if symbol == "#" else 0.5)

    def draw_agent(self, pen: Pen, look: Any) -> None:
        """An ant on a badge that points the way it faces."""
        for colour, radius, tip in ((WHITE, 0.7, 1.0), (BLUE, 0.63, 0.92)):
            pen.oval(colour, (-0.06, 0), radius)
            shoulder = radius * 0.64 - 0.06, radius * 0.77
            pen.polygon(colour, [shoulder, (tip, 0), (shoulder[0], -shoulder[1])])
        for side in (1, -1):
            for leg in _LEGS:
                pen.line(WHITE, [(x, y * side) for x, y in leg], 0.06)
            pen.line(WHITE, [(0.32, 0), (0.48, 0.14 * side), (0.6, 0.13 * side)], 0.05)
        pen.oval(WHITE, (-0.34, 0), 0.24, 0.17)
        pen.oval(WHITE, (0, 0), 0.15, 0.1)
        pen.oval(WHITE, (0.27, 0), 0.14, 0.13)

    def status(self, episode: Episode) -> str:
        return f"food {episode.score:.0f}/{self._pellets}"
