"""CMA-ES from the `cmaes` package, as a part whose state a checkpoint can hold."""

from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.search.base import Part

_MOST_FOR_FULL_COVARIANCE = 200
_ADAPTED = ("_sigma", "_g", "_mean", "_p_sigma", "_pc", "_C")


class Strategy(Part):
    """A search distribution over vectors. Past 200 numbers, its covariance is diagonal.

    Attributes:
        adapted: All that the optimiser has learnt, end to end.
    """

    STATE = ("dimension", "offspring", "adapted")

    def __init__(self) -> None:
        self.dimension, self.offspring, self.adapted = 0, 0, np.zeros(0)

    def start(self, mean: Floats, step: float, offspring: int) -> None:
        self.dimension, self.offspring = len(mean), offspring
        self._keep(self._new(mean, step))

    @property
    def mean(self) -> Floats:
        return self.adapted[2 : 2 + self.dimension].copy()

    def sample(self, rng: Ints) -> Floats:
        """Shape (offspring, dimension)."""
        self._optimiser = self._restored()
        self._optimiser.reseed_rng(int(integers(rng, 2**31, 1)[0]))
        return np.array([self._optimiser.ask() for _ in range(self.offspring)])

    def learn(self, samples: Floats, fitness: Floats) -> None:
        """Move towards the last samples of highest fitness."""
        self._optimiser.tell(list(zip(samples, -fitness, strict=True)))
        self._keep(self._optimiser)

    def check(self) -> None:
        if not (
            0 < self.dimension < len(self.adapted)
            and 4 <= self.offspring < 1e5
            and np.isfinite(self.adapted).all()
        ):
            raise ValueError("its optimiser is damaged")
        self._restored()  # which fails unless the lengths fit

    def _new(self, mean: Floats, step: float) -> Any:
        from cmaes import CMA, SepCMA

        kind = CMA if len(mean) <= _MOST_FOR_FULL_COVARIANCE else SepCMA
        return kind(mean, step, population_size=self.offspring)

    def _keep(self, optimiser: Any) -> None:
        self.adapted = np.concatenate([np.ravel(getattr(optimiser, name)) for name in _ADAPTED])

    def _restored(self) -> Any:
        optimiser, start = self._new(np.zeros(self.dimension), 1.0), 0
        for name in _ADAPTED:
            like = np.asarray(getattr(optimiser, name))
            value = self.adapted[start : start + like.size].reshape(like.shape).astype(like.dtype)
            setattr(optimiser, name, value if like.ndim else value.item())
            start += like.size
        return optimiser
