"""Batches of any usual observation as rows of numbers for a network."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from evolver.core.errors import EvolverError

Rows = NDArray[np.float32]
MAX_WIDTH = 1 << 22


class Encoder:
    """`gymnasium.spaces.flatten` for a whole batch: discrete values become one-hot.

    Stable-Baselines3 would one-hot each component again for every minibatch, which costs more
    than a small network does.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self._parts: dict[Any, Encoder] = {}
        self._columns: NDArray[np.int64] | None = None
        if isinstance(space, spaces.Tuple | spaces.Dict):
            self._parts = {key: Encoder(inner) for key, inner in _parts(space).items()}
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            counts = counts.astype(np.int64)
            self._columns = np.cumsum(counts) - counts - np.ravel(space.start)
        elif not isinstance(space, spaces.Box | spaces.MultiBinary):
            raise EvolverError(
                f"a network cannot read {type(space).__name__} observations; turn them into a Box "
                "with gymnasium.wrappers.TransformObservation"
            )
        self.width = int(spaces.flatdim(space))
        if self.width > MAX_WIDTH:
            raise EvolverError(f"a network reads at most {MAX_WIDTH:,} inputs, not {self.width:,}")

    def __call__(self, observations: Any, lanes: int) -> Rows:
        if self._parts:
            return np.hstack([part(observations[key], lanes) for key, part in self._parts.items()])
        if self._columns is None:
            return np.asarray(observations, np.float32).reshape(lanes, self.width)
        rows = np.zeros((lanes, self.width), np.float32)
        values = np.asarray(observations).reshape(lanes, len(self._columns))
        rows[np.arange(lanes)[:, None], values + self._columns] = 1
        return rows

    @property
    def has_scales(self) -> bool:
        """Whether some input can lie outside 0 to 1."""
        if isinstance(self.space, spaces.Box):
            return bool((self.space.low < 0).any() or (self.space.high > 1).any())
        return any(part.has_scales for part in self._parts.values())


def batch_size(space: spaces.Space[Any], observations: Any) -> int | None:
    """How many observations a batch holds, or None for a single observation."""
    while isinstance(space, spaces.Tuple | spaces.Dict):
        key, space = next(iter(_parts(space).items()))
        observations = observations[key]
    return len(observations) if np.ndim(observations) > len(space.shape or ()) else None


def _parts(space: "spaces.Tuple[Any] | spaces.Dict") -> dict[Any, spaces.Space[Any]]:
    return dict(space.spaces if isinstance(space, spaces.Dict) else enumerate(space.spaces))
