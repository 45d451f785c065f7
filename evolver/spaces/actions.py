"""Turning what a policy computes into an environment's actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from gym_gridagents.jit import inlined, kernel


@inlined
def choose(values: Floats, bounds: Floats, first: int, largest: Ints) -> None:
    """For each lane, note which value is largest, counting from `first`, and clip to any bounds."""
    for lane in range(len(values)):
        best = 0
        for tree in range(1, values.shape[1]):
            best = tree if values[lane, tree] > values[lane, best] else best
        largest[lane] = first + best
        for tree in range(bounds.shape[1]):
            values[lane, tree] = max(min(values[lane, tree], bounds[1, tree]), bounds[0, tree])


@kernel
def _choose(values: Floats, bounds: Floats, first: int, largest: Ints) -> None:
    choose(values, bounds, first, largest)


class Largest:
    """`argmax`: the action whose tree has the largest value; of equals, the first."""

    bounds, first = np.zeros((2, 0)), 0

    def __init__(self, space: "spaces.Discrete[Any]") -> None:
        self.first = int(space.start)

    def __call__(self, values: Floats) -> np.ndarray:
        """A batch of actions, from finite values of shape (lanes, trees)."""
        values, largest = np.array(values, order="C"), np.empty(len(values), np.int64)
        _choose(values, self.bounds, self.first, largest)
        return self.actions(values, largest)

    def actions(self, values: Floats, largest: Ints) -> np.ndarray:
        """A batch of actions, from what `choose` has left."""
        return largest

    def source(self) -> str:
        """The same as a Python expression over one lane's `results`."""
        return "int(results.argmax())" + (f" + {self.first}" if self.first else "")


class Clipped(Largest):
    """`clip`: the values, kept within the bounds of a `Box`, and rounded if it holds integers."""

    def __init__(self, space: spaces.Box) -> None:
        self._shape, self._dtype = space.shape, space.low.dtype
        self._rounds = self._dtype.kind != "f"
        # An unbounded action must still fit its type.
        most = np.inf if self._rounds else float(np.finfo(self._dtype.name).max)
        bounds = np.array([space.low.ravel(), space.high.ravel()], np.float64)
        self.bounds, self._batch = bounds.clip(-most, most), (-1, *self._shape)

    def actions(self, values: Floats, largest: Ints) -> np.ndarray:
        return (
            (np.rint(values) if self._rounds else values).astype(self._dtype).reshape(self._batch)
        )

    def source(self) -> str:
        """The same as a Python expression over one lane's `results`."""
        results = "np.rint(results)" if self._rounds else "results"
        clipped = f"np.clip({results}, {self.bounds[0].tolist()}, {self.bounds[1].tolist()})"
        return f"{clipped}.astype({self._dtype.name!r}).reshape({self._shape})"


class FlatActions:
    """An action space as Stable-Baselines3 needs it: flat, and numbered from 0."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._shape, self._dtype = space.shape or (), space.dtype
        self._start = getattr(space, "start", 0)
        self.space: spaces.Space[Any]
        if isinstance(space, spaces.Discrete):
            self.space = spaces.Discrete(int(space.n))
        elif isinstance(space, spaces.MultiDiscrete):
            self.space = spaces.MultiDiscrete(space.nvec.ravel())
        elif isinstance(space, spaces.MultiBinary):
            self.space = spaces.MultiBinary(spaces.flatdim(space))
        elif isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
            self.space = spaces.flatten_space(space)
        else:
            raise EvolverError(
                "PPO needs Discrete, MultiDiscrete, MultiBinary or bounded floating-point Box "
                f"actions, not {space}; wrap the environment in gymnasium.wrappers.TransformAction"
            )

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        return np.asarray(actions.reshape(-1, *self._shape) + self._start, self._dtype)
