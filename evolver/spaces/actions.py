"""Turning what a policy computes into an environment's actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError


class Largest:
    """`argmax`: the action whose tree has the largest value; of equals, the first."""

    def __init__(self, space: "spaces.Discrete[Any]") -> None:
        self._start = int(space.start)

    def __call__(self, values: Floats) -> np.ndarray:
        """Shape (lanes, trees) to (lanes,)."""
        chosen: np.ndarray = values.argmax(1)
        return chosen + self._start if self._start else chosen

    def source(self) -> str:
        """The same as a Python expression over one lane's `results`."""
        return "int(results.argmax())" + (f" + {self._start}" if self._start else "")


class Clipped:
    """`clip`: the values, kept within the bounds of a `Box`, and rounded if it holds integers."""

    def __init__(self, space: spaces.Box) -> None:
        self._shape, self._dtype = space.shape, space.low.dtype
        self._rounds = self._dtype.kind != "f"
        # An unbounded action must still fit its type.
        most = np.inf if self._rounds else float(np.finfo(self._dtype.name).max)
        bounds = np.array([space.low.ravel(), space.high.ravel()], np.float64)
        self._low, self._high = bounds.clip(-most, most)

    def __call__(self, values: Floats) -> np.ndarray:
        """Shape (lanes, trees) to (lanes, *the space's shape)."""
        values = np.rint(values) if self._rounds else values
        clipped: np.ndarray = np.maximum(np.minimum(values, self._high), self._low)
        return clipped.astype(self._dtype).reshape(-1, *self._shape)

    def source(self) -> str:
        """The same as a Python expression over one lane's `results`."""
        results = "np.rint(results)" if self._rounds else "results"
        clipped = f"np.clip({results}, {self._low.tolist()}, {self._high.tolist()})"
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
