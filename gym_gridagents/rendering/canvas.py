"""Frames of any game: a field of cached tiles, the agents on top, and a status line.

A canvas keeps its field between frames and repaints only the cells that have changed.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pygame
from numpy.typing import NDArray

from gym_gridagents.rendering.episode import SIDES, Agent, Episode
from gym_gridagents.rendering.pen import GRID, GROUND, INK, PATH, WHITE, Pen, pixels

Image = NDArray[np.uint8]

_SMALLEST_RULED_CELL = 8


class Artist(ABC):
    """A game's sprites."""

    #: The side of an agent's sprite in cells. It grows on maps where it would be hard to find.
    agent_cells = 1.0
    #: The colour around the field, and its least width as a share of the picture's.
    margin = GRID
    margin_share = 0.0

    @abstractmethod
    def draw_cell(self, pen: Pen, symbol: str, first: str) -> None:
        """Draw a cell that holds `symbol`, and held `first` when the episode began."""

    @abstractmethod
    def draw_agent(self, pen: Pen, look: Any) -> None:
        """Draw an agent that faces east."""

    def status(self, episode: Episode) -> str:
        """The left side of the status line."""
        return f"score {episode.score:.10g}"


class Sprites:
    """A picture's dimensions, and its tiles and agents, each drawn when it is first needed."""

    def __init__(self, artist: Artist, shape: tuple[int, ...], size: int) -> None:
        self.artist = artist
        longest = max(shape)
        self.width = max(size, longest + longest % 2)
        inner = self.width - round(2 * artist.margin_share * self.width)
        self.cell = min(inner // longest, self.width // 4)
        if self.cell < _SMALLEST_RULED_CELL:  # Give the margin's pixels to the cells.
            self.cell = self.width // longest
        self.field_height = self.width - (longest - shape[0]) * self.cell
        self.field_height += self.field_height % 2  # Video encoders want even sides.
        self.bar_height = max(14, self.width // 32 * 2)
        self.top = (self.field_height - shape[0] * self.cell) // 2
        self.left = (self.width - shape[1] * self.cell) // 2
        self.tile = functools.cache(self._draw_tile)
        self.agent = functools.lru_cache(256)(self._draw_agent)

    def _draw_tile(self, code: int) -> Image:
        """Draw a cell. The three bytes of `code` are its symbol, its first symbol and its path."""
        symbol, first, path = code.to_bytes(3)
        pen = Pen(self.cell, GROUND)
        if self.cell >= _SMALLEST_RULED_CELL:
            pen.box(GRID, (1, 0), 2 / self.cell, 1)
            pen.box(GRID, (0, 1), 1, 2 / self.cell)
        for heading, side in enumerate(SIDES):
            if path >> heading & 1:
                pen.line(PATH, [(0, 0), side], min(2, max(0.3, 6 / self.cell)))
        self.artist.draw_cell(pen, chr(symbol), chr(first))
        return pixels(pen.finish())

    def _draw_agent(self, heading: int, look: Any) -> tuple[NDArray[Any], Image]:
        """Draw an agent. Returns its transparency, out of 256, and its premultiplied colour."""
        size = max(round(self.cell * self.artist.agent_cells), self.width // 20, 12)
        pen = Pen(size + (size - self.cell) % 2)
        self.artist.draw_agent(pen, look)
        sprite = pygame.transform.rotate(pen.finish(), -90 * heading)
        alpha = pygame.surfarray.array_alpha(sprite).T.astype(np.uint16)
        return (256 - alpha)[:, :, np.newaxis].repeat(3, axis=2), pixels(sprite)


class Canvas:
    """The frames of one lane.

    Args:
        cells: The game's function from a column of state to the symbols of the field.
        sprites: The pictures of cells and agents, which all lanes share.
    """

    def __init__(self, cells: Callable[[NDArray[Any]], NDArray[Any]], sprites: Sprites) -> None:
        self._cells, self._sprites = cells, sprites
        self._ground = np.empty((sprites.field_height + sprites.bar_height, sprites.width, 3), "u1")
        self._ground[: sprites.field_height] = sprites.artist.margin
        self._ground[sprites.field_height :] = INK
        self._episode: Episode | None = None
        self._first = np.zeros((0, 0), np.int32)
        self._painted: NDArray[Any] | int = -1

    def draw(self, state: NDArray[Any], agents: list[Agent], episode: Episode) -> Image:
        """A new frame of shape (height, width, 3), from the lane's column of state."""
        self._repaint(state, episode)
        sprites, frame = self._sprites, self._ground.copy()
        for agent in agents:
            self._add_agent(frame[: sprites.field_height], agent)
        bar, inset = frame[sprites.field_height :], sprites.bar_height // 3
        steps = _text(f"step {episode.steps}", len(bar))[:, : sprites.width - 2 * inset]
        room = sprites.width - 2 * inset - steps.shape[1]
        status = _text(sprites.artist.status(episode), len(bar))[:, :room]
        bar[:, inset : inset + status.shape[1]] = status
        bar[:, inset + room : -inset] = steps
        return frame

    def _repaint(self, state: NDArray[Any], episode: Episode) -> None:
        if episode is not self._episode:
            self._episode = episode
            self._first = self._cells(episode.first_state).astype(np.int32) << 8
        codes = self._cells(state).astype(np.int32) << 16 | self._first | episode.path
        changed = np.flatnonzero(codes != self._painted)
        self._painted = codes

        sprites, (height, width) = self._sprites, codes.shape
        field = self._ground[sprites.top :, sprites.left :]
        field = field[: height * sprites.cell, : width * sprites.cell]
        tiles = field.reshape(height, sprites.cell, width, sprites.cell, 3).swapaxes(1, 2)
        if len(changed) < 16:
            for cell in changed.tolist():
                tiles[divmod(cell, width)] = sprites.tile(codes.item(cell))
        else:
            kinds, kind_of_cell = np.unique(codes.take(changed), return_inverse=True)
            images = np.stack([sprites.tile(code) for code in kinds.tolist()])
            tiles[np.divmod(changed, width)] = images[kind_of_cell]

    def _add_agent(self, field: Image, agent: Agent) -> None:
        sprites = self._sprites
        through, colour = sprites.agent(agent.heading, agent.look)
        overhang = (len(colour) - sprites.cell) // 2
        top = sprites.top + agent.row * sprites.cell - overhang
        left = sprites.left + agent.column * sprites.cell - overhang
        under = field[max(top, 0) : top + len(colour), max(left, 0) : left + len(colour)]
        row, column = max(-top, 0), max(-left, 0)
        shown = np.s_[row : row + under.shape[0], column : column + under.shape[1]]
        under[:] = np.minimum((under * through[shown] >> 8) + colour[shown], 255)


@functools.lru_cache(64)
def _text(text: str, height: int) -> Image:
    return np.concatenate([_glyph(character, height) for character in text], axis=1)


@functools.lru_cache(512)
def _glyph(character: str, height: int) -> Image:
    # No font is kept: any other code may call `pygame.quit`, which invalidates it.
    pygame.font.init()
    letter = pygame.font.Font(None, round(height * 0.82)).render(character, True, WHITE)
    glyph = pygame.Surface((letter.get_width(), height))
    glyph.fill(INK)
    glyph.blit(letter, (0, (height - letter.get_height() + 2) // 2))
    return pixels(glyph)
