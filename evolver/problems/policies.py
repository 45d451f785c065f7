"""The policies that are not programs: their interface, their base, and the simplest of them."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any, Protocol

import numpy as np
from gymnasium.vector.utils import batch_space

from evolver.problems.task import Task
from evolver.spaces.action_space import Actions, as_batch, first_action, predicted
from evolver.spaces.inputs import batch_size


class Policy(Protocol):
    """Stable-Baselines3's models, and the evolver's controllers, are policies."""

    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: Any = ...,
        deterministic: bool = ...,
    ) -> tuple[Any, Any]: ...


class Player(ABC):
    """Has a controller's `reset`, `act` and `predict`, and may draw its actions by chance."""

    greedy: bool
    """Whether it takes its likeliest action, unless told otherwise."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._state: Any = None

    def reset(self) -> None:
        """Start an episode."""
        self._state = None

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """The next action, given the newest observation. If it is masked, the next allowed one."""
        actions, self._state = self._choose(observation, 1, self._state, None, self.greedy)
        if action_mask is None:
            return first_action(actions)
        entries = Actions(self.task.action_space)
        return entries.allowed(first_action(actions), entries.mask(action_mask))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool | None = None,
    ) -> tuple[Any, Any]:
        """Act as a Stable-Baselines3 policy does, on one observation or a batch."""
        batch = batch_size(self.task.observation_space, observation)
        greedy = self.greedy if deterministic is None else deterministic
        actions, state = self._choose(observation, batch or 1, state, episode_start, greedy)
        return predicted(actions, bool(batch)), state

    @abstractmethod
    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool
    ) -> tuple[np.ndarray, Any]:
        """An action for each lane, and the memory to pass in next time."""

    @abstractmethod
    def seed(self, seed: int) -> None:
        """Fix the draws that follow."""

    @abstractmethod
    def on(self, task: Task) -> "Player":
        """This policy on a task. Its own `task` then has the observations that it needs."""


class RandomPolicy(Player):
    """Draws each action from the action space, whatever it sees."""

    greedy = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.seed(0)

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._spaces: dict[int, Any] = {}

    def on(self, task: Task) -> "RandomPolicy":
        return RandomPolicy(task)

    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool
    ) -> tuple[np.ndarray, None]:
        if lanes not in self._spaces:
            self._spaces[lanes] = batch_space(deepcopy(self.task.action_space), lanes)
            self._spaces[lanes].seed(int(self._rng.integers(2**31)))
        return as_batch(self.task.action_space, self._spaces[lanes].sample(), lanes), None
