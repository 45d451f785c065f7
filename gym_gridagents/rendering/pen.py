"""Anti-aliased drawing: shapes are drawn large and scaled down."""

import itertools
from collections.abc import Sequence

import numpy as np
import pygame
from numpy.typing import NDArray

Colour = tuple[int, int, int] | tuple[int, int, int, int]
Point = tuple[float, float]

# The strong colours are Okabe and Ito's, which stay apart under each kind of colour blindness.
ORANGE = (230, 159, 0)
SKY = (86, 180, 233)
GREEN = (0, 158, 115)
BLUE = (0, 114, 178)
VERMILION = (213, 94, 0)
BROWN = (140, 92, 0)
INK = (38, 42, 51)
WALL = (92, 99, 112)
WHITE = (255, 255, 255)
GROUND = (250, 248, 243)
GRID = (229, 226, 217)
PATH = (176, 214, 238)


def faded(colour: Colour, strength: float) -> Colour:
    """A colour blended into the background: `strength` runs from 0, invisible, to 1."""
    red, green, blue, _ = pygame.Color(GROUND).lerp(colour, strength)
    return red, green, blue


class Pen:
    """Draws a square sprite of `size` pixels. Both axes run from -1 to 1, right and down."""

    def __init__(self, size: int, background: Colour = (*GROUND, 0)) -> None:
        self.size = size
        self._side = size * max(2, -(-256 // size))
        self._surface = pygame.Surface((self._side, self._side), pygame.SRCALPHA)
        self._surface.fill(background)

    def _pixel(self, point: Point) -> Point:
        return (point[0] + 1) * self._side / 2, (point[1] + 1) * self._side / 2

    def _rect(self, centre: Point, across: float, down: float) -> pygame.Rect:
        left, top = map(round, self._pixel((centre[0] - across, centre[1] - down)))
        right, bottom = map(round, self._pixel((centre[0] + across, centre[1] + down)))
        return pygame.Rect(left, top, right - left, bottom - top)

    def oval(self, colour: Colour, centre: Point, across: float, down: float | None = None) -> None:
        """An ellipse with the given half-axes, or a circle."""
        pygame.draw.ellipse(self._surface, colour, self._rect(centre, across, down or across))

    def box(
        self, colour: Colour, centre: Point, across: float, down: float, corner: float = 0
    ) -> None:
        """A rectangle with the given half-sides and radius of its corners."""
        radius = round(corner * self._side / 2)
        pygame.draw.rect(self._surface, colour, self._rect(centre, across, down), 0, radius)

    def polygon(self, colour: Colour, points: Sequence[Point]) -> None:
        pygame.draw.polygon(self._surface, colour, [self._pixel(point) for point in points])

    def line(self, colour: Colour, points: Sequence[Point], width: float) -> None:
        """Strokes through `points`, with round ends."""
        for start, end in itertools.pairwise(points):
            along = pygame.Vector2(end) - start
            aside = along.rotate(90).normalize() * width / 2
            corners = [start + aside, end + aside, end - aside, start - aside]
            self.polygon(colour, [(corner.x, corner.y) for corner in corners])
        for point in points:
            self.oval(colour, point, width / 2)

    def finish(self) -> pygame.Surface:
        """The sprite, with premultiplied alpha."""
        return pygame.transform.smoothscale(self._surface.premul_alpha(), (self.size, self.size))


def pixels(surface: pygame.Surface) -> NDArray[np.uint8]:
    """A surface as an RGB image of shape (height, width, 3)."""
    return np.ascontiguousarray(pygame.surfarray.array3d(surface).swapaxes(0, 1))
