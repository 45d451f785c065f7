"""The generation that `frontier` and `formulas` share: race, validate, retrain.

A brood races on more and more of the training seeds. A new leader may then play fresh seeds, and
if those show that training misled, the training set grows. An attempt that stalls starts anew.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from evolver.core import rng as chance
from evolver.core.arrays import Floats, Ints
from evolver.problems.base import Request
from evolver.search.base import Generation, Search

RACE, VALIDATE, RETRAIN = range(3)
_FIRST_FRESH_SEED = 2**32


class RacingSearch(Search):
    GENOMES = (*Search.GENOMES, "brood")
    STATE = (*Search.STATE, "phase", "training", "returns", "brood_returns")
    SEEDS: ClassVar[tuple[str, ...]]
    """The parts of the state that are seeds."""
    SEED_STRIDE: ClassVar[int]
    """Each generation's race starts this much further on in the training seeds."""

    phase: int
    brood: Ints
    brood_returns: Floats
    training: Ints
    returns: Floats
    """The kept programs' returns on the training seeds, program by program."""

    def ask(self) -> Request:
        if self.phase != RACE:
            pairs = self._to_validate() if self.phase == VALIDATE else self._to_retrain()
            return Request.every(self.forest, *pairs)
        played = len(self.brood_returns) // len(self.brood)
        heat = self._seed_order()[played : self._heat_end(played)]
        return Request.every(self.forest, self.brood, self.training[heat])

    def _learn(self, returns: Floats) -> Generation | None:
        if self.phase == RACE:
            if self._race(returns.reshape(len(self.brood), -1)):
                return None
            if self._challenge():
                self.phase = VALIDATE
                return None
        elif self.phase == VALIDATE:
            if self._validate(returns):
                return None
        else:
            self._retrain(returns)
        summary = self._summary()
        self._move_on()
        return summary

    def _start_race(self, brood: Ints) -> None:
        self.phase, self.brood, self.brood_returns = RACE, brood, np.zeros(0)

    def _race(self, heat: Floats) -> bool:
        """Take a heat's returns. Returns whether another heat follows."""
        returns = np.hstack([self.brood_returns.reshape(len(heat), -1), heat])
        played, order = returns.shape[1], self._seed_order()
        if played == len(self.training):
            self._admit(returns[:, np.argsort(order)])
            return False
        going = self._qualify(returns.sum(axis=1), order[:played])
        self.brood, self.brood_returns = self.brood[going], returns[going].ravel()
        return bool(len(going))

    def _seed_order(self) -> Ints:
        count = len(self.training)
        return (np.arange(count) + self.SEED_STRIDE * self.generation) % count

    def _fresh_seeds(self, count: int) -> Ints:
        return _FIRST_FRESH_SEED + chance.integers(self.rng, 2**52, count)

    @abstractmethod
    def _heat_end(self, played: int) -> int:
        """How many training seeds the brood will have played after its next heat."""

    @abstractmethod
    def _qualify(self, totals: Floats, places: Ints) -> Ints:
        """The rows of the brood that go on, given its totals at these places of `training`."""

    @abstractmethod
    def _admit(self, returns: Floats) -> None:
        """Take the returns of a brood that has played all the training seeds."""

    @abstractmethod
    def _challenge(self) -> bool:
        """Look at the leader after a race. Returns whether it is to be validated."""

    @abstractmethod
    def _to_validate(self) -> tuple[Ints, Ints]:
        """Genomes, and the seeds that each plays."""

    @abstractmethod
    def _validate(self, returns: Floats) -> bool:
        """Returns whether the generation goes on, in this phase or in RETRAIN."""

    @abstractmethod
    def _to_retrain(self) -> tuple[Ints, Ints]:
        """The kept programs, and the seeds that join the training set."""

    @abstractmethod
    def _retrain(self, returns: Floats) -> None: ...

    @abstractmethod
    def _summary(self) -> Generation: ...

    @abstractmethod
    def _move_on(self) -> None:
        """Start the next race, of children or else of a new attempt's random programs."""

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        racing = self.phase == RACE and len(self.brood) > 0
        if not (racing or self.phase in (VALIDATE, RETRAIN)) or not len(self.ask().seeds):
            raise ValueError("its race is incomplete")
        if any((state[name] < 0).any() for name in self.SEEDS):
            raise ValueError("it has a negative seed")
