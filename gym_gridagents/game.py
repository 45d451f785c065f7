"""What a game tells the shared batch, vector and rendering code about itself."""

import inspect
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from gymnasium.spaces import Discrete, MultiDiscrete
from numpy.typing import NDArray

from gym_gridagents.lanes import Kernels

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Artist

ACTION_NAMES = ["move", "right", "left", "stay"]


class Agent(NamedTuple):
    """An agent to draw. `look` picks its sprite, such as how much it carries."""

    row: int
    column: int
    heading: int
    look: Any = None
    #: How it prints, if not as the arrow of its heading.
    symbol: str | None = None


class View(NamedTuple):
    """An observation mode: `write(state, table, radius, out)` sets some of `size` zeroed flags."""

    write: Callable[..., None]
    size: int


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
    table: NDArray[Any]
    #: Every component of an action has the same number of values, one for each action name.
    action_space: Discrete[Any] | MultiDiscrete
    action_names: list[str]
    sensor_space: Discrete[Any] | MultiDiscrete
    sensor_names: list[str]
    #: `max_return`, `seed_matters`, `portable_kwargs`, and whatever else the game has to say.
    metadata: dict[str, Any]
    #: `info(state)` gives an array for each key, with a value for each column of the state.
    info: Callable[[NDArray[Any]], dict[str, NDArray[Any]]] | None = None

    def views(self, side: int) -> dict[str, View]:
        """The observation modes besides `"sensors"`, given the side of the local window."""
        return {}

    @abstractmethod
    def cells(self, lane: NDArray[Any]) -> NDArray[Any]:
        """The field without its agents, as a map file's ASCII codes, from one column of state."""

    @abstractmethod
    def agents(self, lane: NDArray[Any]) -> list[Agent]:
        """The agents in one column of state."""

    @abstractmethod
    def artist(self) -> "Artist":
        """The game's sprites. Only this imports its drawing code, and so pygame."""


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Check that the argument `name` is an integer within bounds."""
    bounds = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    message = f"{name} must be an integer {bounds}, not {value!r}"
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(message)
    number = operator.index(value)
    if number < least or (most is not None and number > most):
        raise ValueError(message)
    return number


def keywords_of(*functions: Callable[..., Any]) -> list[str]:
    """The names of the parameters that have defaults."""
    return [
        name
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty
    ]
