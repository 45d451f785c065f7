"""What a game tells the shared batch, vector and rendering code about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from gym_gridagents.jit import Array
from gym_gridagents.lanes import Kernels
from gym_gridagents.maps import ARROWS, map_text
from gym_gridagents.rendering.episode import Agent as Agent
from gym_gridagents.views import View

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Artist

ACTION_NAMES = ["move", "right", "left", "stay"]


class Game(ABC):
    """The base class of a task: its settings, its compiled rules and how it looks.

    A subclass sets the attributes below and writes `cells`, `agents` and `artist`. Its constructor
    takes the task's own keywords, each with a default, and raises a `ValueError` or `TypeError` for
    a bad one. A game holds no episode: each episode is a column of a batch's state. `register`
    gives a game an id, and docs/extending.md builds a whole one.

    Example:
        >>> from gym_gridagents.karel.game import Maze
        >>> game = Maze(size=10)
        >>> isinstance(game, Game), game.shape, game.action_names[0]
        (True, (10, 10), 'move')
    """

    #: The rules, from `build_kernels`.
    kernels: Kernels
    #: The grid's height and width, in cells.
    shape: tuple[int, ...]
    #: The number of rows of the state, including the `GAME_FIELDS` rows that all games have.
    fields: int
    #: The game's part of the table, from `GAME_ENTRIES` on. Each batch works on a copy.
    table: Array = np.zeros(0, np.int32)
    #: Every component of an action has the same number of values, one for each action name.
    action_space: Discrete[Any] | MultiDiscrete
    action_names: list[str]
    #: The space of the default observation.
    sensor_space: Discrete[Any] | MultiDiscrete
    sensor_names: list[str]
    #: `max_return`, `seed_matters`, `portable_kwargs`, and any other keys for `env.metadata`.
    metadata: dict[str, Any]
    #: `info(state)` gives an array for each key, with a value for each column of the state.
    info: Callable[[Array], dict[str, Array]] | None = None

    def local_view(self, side: int) -> View:
        """The view for `obs_type="local"`: a window of `side` by `side` cells round the agent."""
        raise ValueError(f"{type(self).__name__} has no obs_type='local'")

    def full_view(self) -> View:
        """The view for `obs_type="full"`: the whole grid."""
        raise ValueError(f"{type(self).__name__} has no obs_type='full'")

    def text(self, lane: Array) -> str:
        """What `render_mode="ansi"` shows for one column of state: the agents over the cells."""
        cells = self.cells(lane)
        for agent in self.agents(lane):
            cells[agent.row, agent.column] = ord(agent.symbol or ARROWS[agent.heading])
        return map_text(cells)

    @abstractmethod
    def cells(self, lane: Array) -> Array:
        """The grid without its agents.

        Args:
            lane: One column of the state, of shape (fields,).

        Returns:
            A new uint8 array of shape `shape`, with the ASCII code of each cell's symbol.
        """

    @abstractmethod
    def agents(self, lane: Array) -> list[Agent]:
        """The agents in one column of state."""

    @abstractmethod
    def artist(self) -> "Artist":
        """The game's sprites. Import the drawing code here, so that pygame loads only if used."""
