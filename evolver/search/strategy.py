"""CMA-ES from the `cmaes` package, as a part whose state a checkpoint can hold."""

from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.rng import integers
from evolver.search.base import Part

_MOST_FOR_FULL_COVARIANCE = 200
_ADAPTED = ("_sigma", "_g", "_mean", "_p_sigma", "_pc", "_C")


class Strategy(Part):
    """A search distribution over vectors. Past 200 numbers, its covariance is diagonal.

    Attributes:
        adapted: All that the optimiser has learnt, end to end.
    """

    STATE = ("dimension", "adapted")

    def __init__(self) -> None:
        self.dimension, self.adapted = 0, np.zeros(0)

    def start(self, mean: Floats, step: float) -> None:
        self.dimension = len(mean)
        self._keep(self._new(mean, step))

    @property
    def mean(self) -> Floats:
        return self.adapted[2 : 2 + self.dimension].copy()

    def sparse_mean(self, may_vanish: Flags, share: float) -> Floats:
        """The mean, with 0 for the numbers that the distribution can least tell from 0.

        Args:
            may_vanish: Which numbers may become 0.
            share: How far the result may lie from the mean, as a share of a typical sample's
                squared Mahalanobis distance.
        """
        mean, left = self.mean, may_vanish.copy()
        covariance = self.adapted[0] ** 2 * self.adapted[2 + 3 * self.dimension :]
        is_full, room = len(covariance) > self.dimension, share * self.dimension
        covariance = covariance.reshape(self.dimension, -1)
        while left.sum() > 1:
            variances = covariance.diagonal() if is_full else covariance[:, 0]
            costs = np.where(left, mean**2 / variances.clip(1e-200), np.inf)
            place = costs.argmin()
            if (room := room - costs[place]) <= 0:
                break
            if is_full:  # the rest move to their likeliest values, given that this one is 0
                slopes = covariance[place] / variances[place]
                mean = mean - mean[place] * slopes
                covariance = covariance - np.outer(slopes, covariance[place])
            left[place] = False
        return np.where(may_vanish & ~left, 0, mean)

    def sample(self, rng: Ints, offspring: int) -> Floats:
        """Shape (offspring, dimension)."""
        self._optimiser = self._restored(offspring)
        self._optimiser.reseed_rng(int(integers(rng, 2**31, 1)[0]))
        return np.array([self._optimiser.ask() for _ in range(offspring)])

    def learn(self, samples: Floats, fitness: Floats) -> None:
        """Move towards the last samples of highest fitness."""
        self._optimiser.tell(list(zip(samples, -fitness, strict=True)))
        self._keep(self._optimiser)

    def check(self) -> None:
        if not (0 < self.dimension < len(self.adapted) and np.isfinite(self.adapted).all()):
            raise ValueError("its optimiser is damaged")
        self._restored()  # which fails unless the lengths fit

    def _new(self, mean: Floats, step: float, offspring: int | None = None) -> Any:
        from cmaes import CMA, SepCMA

        kind = CMA if len(mean) <= _MOST_FOR_FULL_COVARIANCE else SepCMA
        return kind(mean, step, population_size=offspring)

    def _keep(self, optimiser: Any) -> None:
        self.adapted = np.concatenate([np.ravel(getattr(optimiser, name)) for name in _ADAPTED])

    def _restored(self, offspring: int | None = None) -> Any:
        optimiser, start = self._new(np.zeros(self.dimension), 1.0, offspring), 0
        for name in _ADAPTED:
            like = np.asarray(getattr(optimiser, name))
            value = self.adapted[start : start + like.size].reshape(like.shape).astype(like.dtype)
            setattr(optimiser, name, value if like.ndim else value.item())
            start += like.size
        return optimiser
