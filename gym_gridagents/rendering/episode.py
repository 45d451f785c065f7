"""What a picture shows besides the cells: the agents, the path walked and the score."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIDES = [(1, 0), (0, 1), (-1, 0), (0, -1)]  # For each heading, a cell's side: right and down.


class Agent(NamedTuple):
    """An agent to draw. `look` picks its sprite, such as how much it carries."""

    row: int
    column: int
    heading: int
    look: Any = None
    #: How it prints, if not as the arrow of its heading.
    symbol: str | None = None


@dataclass
class Episode:
    """The record of an episode that pictures need, which the rules themselves do not keep."""

    first_state: NDArray[Any]
    state: NDArray[Any]
    agent: Agent
    #: For each cell, a bit for each side that the first agent's path crosses.
    path: NDArray[np.uint8]
    steps: int = 0
    score: float = 0.0

    def follow(self, state: NDArray[Any], agent: Agent, reward: float) -> None:
        """Record a step that led to this column of state, first agent and reward."""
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
