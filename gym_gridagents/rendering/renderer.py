"""The three render modes, and the record of each episode that pictures need."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gym_gridagents.game import Agent, Game
from gym_gridagents.lanes import STEPS

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Canvas
    from gym_gridagents.rendering.window import Window

RENDER_MODES = ["human", "rgb_array", "ansi"]
SIDES = [(1, 0), (0, 1), (-1, 0), (0, -1)]  # Of a cell, by heading: right and down.


@dataclass
class Episode:
    """What the rules forget and a picture shows."""

    first_state: NDArray[Any]
    state: NDArray[Any]
    agent: Agent
    #: For each cell, a bit for each side that the first agent's path crosses.
    path: NDArray[np.uint8]
    steps: int = 0
    score: float = 0.0

    def follow(self, state: NDArray[Any], agent: Agent, reward: float) -> None:
        left, entered = self.agent[:2], agent[:2]
        height, width = self.path.shape
        # On a torus two cells wide, only the heading tells which side was crossed.
        for way in (agent.heading, *range(4)) if left != entered else ():
            across, down = SIDES[way]
            if ((left[0] + down) % height, (left[1] + across) % width) == entered:
                self.path[left] |= 1 << way
                self.path[entered] |= 1 << (way + 2) % 4
                break
        self.state, self.agent = state, agent
        self.steps, self.score = self.steps + 1, self.score + reward


class Renderer:
    """Renders the lanes of a batch."""

    def __init__(self, game: Game, lanes: int, mode: str, size: int) -> None:
        if mode not in RENDER_MODES:
            raise ValueError(f"render_mode must be None or one of {RENDER_MODES}, not {mode!r}")
        self._game, self._lanes, self._mode, self._size = game, lanes, mode, size
        #: What a lane's picture takes up: the field, two frames, and the cells' codes and path.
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
        """Note a step in `lanes` or, with no rewards, a reset."""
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
        if self._mode == "ansi":
            return [self._game.text(state[:, lane]) for lane in range(self._lanes)]
        if not self._canvases:
            from gym_gridagents.rendering.canvas import Canvas, Sprites

            sprites = Sprites(self._game.artist(), self._game.shape, self._size)
            self._canvases = [Canvas(self._game, sprites) for _ in range(self._lanes)]
        frames = [
            canvas.draw(state[:, lane], self._episodes[lane])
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
