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
    """A task's settings and compiled rules. Its constructor takes the task's own keywords.

    A game holds no episode: those are the columns of a `Batch`'s state.
    """

    kernels: Kernels
    #: The field's height and width.
    shape: tuple[int, ...]
    #: Rows of the state, the shared ones included.
    fields: int
    #: The game's part of the table, from `GAME_ENTRIES` on. Each batch works on a copy.
    table: Array = np.zeros(0, np.int32)
    #: Every component of an action has the same number of values, one for each action name.
    action_space: Discrete[Any] | MultiDiscrete
    action_names: list[str]
    sensor_space: Discrete[Any] | MultiDiscrete
    sensor_names: list[str]
    #: `max_return`, `seed_matters`, `portable_kwargs`, and whatever else the game has to say.
    metadata: dict[str, Any]
    #: `info(state)` gives an array for each key, with a value for each column of the state.
    info: Callable[[Array], dict[str, Array]] | None = None

    def local_view(self, side: int) -> View:
        """The flags of `obs_type="local"`, in a window of the given side."""
        raise ValueError(f"{type(self).__name__} has no obs_type='local'")

    def full_view(self) -> View:
        """The flags of `obs_type="full"`."""
        raise ValueError(f"{type(self).__name__} has no obs_type='full'")

    def text(self, lane: Array) -> str:
        """What `render_mode="ansi"` shows for one column of state: the agents over the cells."""
        cells = self.cells(lane)
        for agent in self.agents(lane):
            cells[agent.row, agent.column] = ord(agent.symbol or ARROWS[agent.heading])
        return map_text(cells)

    @abstractmethod
    def cells(self, lane: Array) -> Array:
        """The field without its agents, as a map file's ASCII codes, from one column of state."""

    @abstractmethod
    def agents(self, lane: Array) -> list[Agent]:
        """The agents in one column of state."""

    @abstractmethod
    def artist(self) -> "Artist":
        """The game's sprites. Only this imports its drawing code, and so pygame."""
