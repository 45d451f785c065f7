"""A window of one environment's own, so that closing it leaves the others open."""

import math
import os
import sys
import weakref
from typing import Any, ClassVar

import pygame
from numpy.typing import NDArray

from gym_gridagents.rendering.pen import INK

_LONGEST_SIDE = 1100
_NO_DISPLAY = ("offscreen", "dummy")


def has_display() -> bool:
    """Whether a window would be seen."""
    settings = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    if sys.platform == "linux" and not any(map(os.environ.get, settings)):
        return False  # SDL would print its own complaints while it looks for one.
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in _NO_DISPLAY


class Window:
    """Opens with the first frame. Once the user has closed it, frames are dropped."""

    _all: ClassVar[weakref.WeakSet["Window"]] = weakref.WeakSet()

    def __init__(self, title: str) -> None:
        self.closed = False
        self.title = title
        self._window: pygame.Window | None = None
        self._clock = pygame.time.Clock()
        self._all.add(self)

    def show(self, frames: list[NDArray[Any]], fps: float) -> list[pygame.Event]:
        """Show frames in a grid, at most `fps` times a second, and return the new events."""
        if self.closed:
            return []
        picture = _grid(frames)
        screen = self._screen(picture.get_size())
        fitted = picture.get_rect().fit(screen.get_rect())
        screen.fill(INK)
        screen.blit(pygame.transform.smoothscale(picture, fitted.size), fitted)
        assert self._window is not None
        if self._window.title != self.title:
            self._window.title = self.title
        self._window.flip()
        self._clock.tick(fps)

        events = pygame.event.get()  # One queue serves every window.
        for event in events:
            if event.type in (pygame.WINDOWCLOSE, pygame.QUIT):
                for window in self._all:
                    if event.type == pygame.QUIT or event.window is window._window:
                        window.close()
        return events

    def _screen(self, size: tuple[int, int]) -> pygame.Surface:
        if self._window is None:
            pygame.display.init()
            shrink = min(1, _LONGEST_SIDE / max(size))
            size = round(size[0] * shrink), round(size[1] * shrink)
            self._window = pygame.Window(self.title, size, resizable=True)
            pygame.register_quit(self._destroy)  # Gymnasium's own environments quit pygame.
        return self._window.get_surface()

    def _destroy(self) -> None:
        if self._window is not None:
            self._window.destroy()
            self._window = None

    def close(self) -> None:
        self.closed = True
        self._destroy()


def _grid(frames: list[NDArray[Any]]) -> pygame.Surface:
    height, width, _ = frames[0].shape
    columns = math.ceil(math.sqrt(len(frames)))
    picture = pygame.Surface((columns * width, math.ceil(len(frames) / columns) * height), depth=32)
    for index, frame in enumerate(frames):
        row, column = divmod(index, columns)
        tile = pygame.image.frombuffer(frame.data, (width, height), "RGB")
        picture.blit(tile, (column * width, row * height))
    return picture
