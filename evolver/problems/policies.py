"""The policies that are not programs: their interface, their base, and the simplest of them."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np
from gymnasium.vector.utils import batch_space

from evolver.core.arrays import Flags
from evolver.problems.task import Task
from evolver.spaces.action_space import Actions, as_batch, first_action, predicted
from evolver.spaces.inputs import batch_size

# Held while a thread has set torch's global generator for its own use.
TORCH_LOCK = threading.RLock()


class Policy(Protocol):
    """Stable-Baselines3's models, and the evolver's controllers, are policies."""

    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: Any = ...,
        deterministic: bool = ...,
    ) -> tuple[Any, Any]: ...


class Agent(Protocol):
    """An object that acts on one observation at a time. Any `reset` of its starts an episode."""

    def act(self, observation: Any, /) -> Any: ...


AnyPolicy: TypeAlias = Policy | Agent | Callable[..., Any]
"""What users may pass as a policy. `evaluation.ready_for` makes a `Policy` of it."""


class Player(ABC):
    """Has a controller's `reset`, `act` and `predict`, and may draw its actions by chance."""

    greedy: bool
    """Whether it takes its likeliest action, unless told otherwise."""
    reads_masks = False
    """Whether it chooses among the allowed actions itself."""
    plays_alone = False
    """Whether it is scored on one episode at a time, as a plain loop would."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._state: Any = None

    def reset(self) -> None:
        """Start an episode."""
        self._state = None

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """The next action, given the newest observation. If it is masked, the next allowed one."""
        masks = None if action_mask is None else self._masks([action_mask])
        actions, self._state = self._choose(observation, 1, self._state, None, self.greedy, masks)
        action = first_action(actions)
        return action if masks is None else self._entries.allowed(action, masks[0])

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool | None = None,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Act as a Stable-Baselines3 policy does, on one observation or a batch.

        Only a policy that `reads_masks` heeds `action_masks`.
        """
        batch = batch_size(self.task.observation_space, observation)
        greedy = self.greedy if deterministic is None else deterministic
        masks = None
        if action_masks is not None:
            masks = self._masks(action_masks if batch else [action_masks])
        actions, state = self._choose(observation, batch or 1, state, episode_start, greedy, masks)
        return predicted(actions, bool(batch)), state

    @cached_property
    def _entries(self) -> Actions:
        return Actions(self.task.action_space)

    def _masks(self, given: Any) -> Flags:
        return np.array([self._entries.mask(each) for each in given])

    @abstractmethod
    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool, masks: Any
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
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool, masks: Any
    ) -> tuple[np.ndarray, None]:
        if lanes not in self._spaces:
            self._spaces[lanes] = batch_space(deepcopy(self.task.action_space), lanes)
            self._spaces[lanes].seed(int(self._rng.integers(2**31)))
        return as_batch(self.task.action_space, self._spaces[lanes].sample(), lanes), None


@contextmanager
def torch_seeded(seed: int) -> Iterator[None]:
    """Fix what a Stable-Baselines3 model samples, and leave the caller's generators alone."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with TORCH_LOCK, torch.random.fork_rng(devices):
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            generator.manual_seed(seed)
        yield
