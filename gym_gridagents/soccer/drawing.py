"""The pitch, the players and the ball."""

from typing import Any

from gym_gridagents.rendering.canvas import Artist
from gym_gridagents.rendering.episode import Episode
from gym_gridagents.rendering.pen import BLUE, INK, ORANGE, WHITE, Pen, Point, faded
from gym_gridagents.soccer.layout import GOALS

_SHIRTS = (BLUE, ORANGE)
_GRASS, _GRASS_EDGE, _SURROUND = (196, 226, 190), (184, 217, 178), (92, 128, 98)


def _draw_ball(pen: Pen, centre: Point, radius: float) -> None:
    pen.oval(INK, centre, radius)
    pen.oval(WHITE, centre, radius * 0.78)
    pen.oval(INK, centre, radius * 0.28)


class SoccerArtist(Artist):
    agent_cells = 1.5
    margin = _SURROUND
    margin_share = 0.01

    def draw_cell(self, pen: Pen, symbol: str, first: str) -> None:
        if symbol == "#":
            pen.box(_SURROUND, (0, 0), 1, 1)
        elif symbol in "[]":
            shirt = _SHIRTS[symbol == "]"]
            pen.box(faded(shirt, 0.25), (0, 0), 1, 1)
            for offset in (-0.67, 0, 0.67):
                pen.box(faded(shirt, 0.7), (offset, 0), 0.05, 1)
                pen.box(faded(shirt, 0.7), (0, offset), 1, 0.05)
        else:
            pen.box(_GRASS_EDGE, (0, 0), 1, 1)
            pen.box(_GRASS, (0, 0), 0.95, 0.95)
            if symbol == ":":
                pen.box(WHITE, (0, 0), 0.1, 1)

    def draw_agent(self, pen: Pen, look: Any) -> None:
        """A disc for the first side and a square for the second, with a dot for each number."""
        if look is None:
            _draw_ball(pen, (0, 0), 0.32)
            return
        # Opponents often share a cell, so each side stands a little toward its own goal.
        forward = 1 - 2 * look.side
        x, y = -0.16 * forward, -0.08 * forward
        shirt = faded(_SHIRTS[look.side], 0.4 if look.down else 1)
        for colour, half in ((WHITE if look.down else INK, 0.5), (shirt, 0.44)):
            if look.side:
                pen.box(colour, (x, y), half - 0.04, half - 0.04, corner=0.15)
            else:
                pen.oval(colour, (x, y), half)
        rows = [range(look.number + 1)[first : first + 3] for first in range(0, look.number + 1, 3)]
        for line, dots in enumerate(rows):
            for place in range(len(dots)):
                across, down = place - (len(dots) - 1) / 2, line - (len(rows) - 1) / 2
                pen.oval(INK if look.side else WHITE, (x + 0.23 * across, y + 0.19 * down), 0.085)
        if look.holds:
            _draw_ball(pen, (0.42 * forward, 0.25), 0.32)

    def status(self, episode: Episode) -> str:
        return f"blue {episode.state[GOALS]} : {episode.state[GOALS + 1]} orange"
