"""The three render modes for the lanes of a batch."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gym_gridagents.game import Game
from gym_gridagents.lanes import STEPS
from gym_gridagents.rendering.episode import Episode

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Canvas
    from gym_gridagents.rendering.window import Window

RENDER_MODES = ["human", "rgb_array", "ansi"]


class Renderer:
    """Renders the lanes of a batch, and keeps the record of each episode that pictures need."""

    def __init__(self, game: Game, lanes: int, mode: str, size: int) -> None:
        if mode not in RENDER_MODES:
            raise ValueError(f"render_mode must be None or one of {RENDER_MODES}, not {mode!r}")
        self._game, self._lanes, self._mode, self._size = game, lanes, mode, size
        #: The bytes of a lane's picture: the field, two frames, and the cells' codes and path.
        self.lane_bytes = 2 * math.prod(game.shape)
        if mode != "ansi":
            self.lane_bytes = 9 * (max(size, *game.shape) ** 2 + math.prod(game.shape))
        self._episodes: dict[int, Episode] = {}
        self._canvases: list[Canvas] = []
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_canvases": [], "_window": None}

    def record(
        self, state: NDArray[Any], lanes: Iterable[int], rewards: NDArray[Any] | None = None
    ) -> None:
        """Record a step in the given lanes, or a reset if there are no `rewards`."""
        if self._mode == "ansi":
            return
        for lane in lanes:
            column = state[:, lane].copy()
            agent = self._game.agents(column)[0]
            if rewards is None or column[STEPS] == 0:
                path = np.zeros(self._game.shape, np.uint8)
                self._episodes[lane] = Episode(column, column, agent, path)
            else:
                self._episodes[lane].follow(column, agent, rewards.item(lane))

    def render(self, state: NDArray[Any], fps: float) -> list[Any] | None:
        """Return each lane's text or frame, or show the frames in a window and return None."""
        if self._mode == "ansi":
            return [self._game.text(state[:, lane]) for lane in range(self._lanes)]
        if not self._canvases:
            from gym_gridagents.rendering.canvas import Canvas, Sprites

            sprites = Sprites(self._game.artist(), self._game.shape, self._size)
            self._canvases = [Canvas(self._game.cells, sprites) for _ in range(self._lanes)]
        frames = [
            canvas.draw(state[:, lane], self._game.agents(state[:, lane]), self._episodes[lane])
            for lane, canvas in enumerate(self._canvases)
        ]
        if self._mode == "rgb_array":
            return frames
        if self._window is None:
            from gym_gridagents.rendering.window import Window

            self._window = Window(type(self._game).__name__)
        self._window.show(frames, fps)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window, self._canvases = None, []
