"""What every search has: ask and tell, the best so far, and a state that can be stored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evolver.core import rng as chance
from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.forest import Forest
from evolver.genomes.tree import Combine
from evolver.languages.controller import BaseController
from evolver.problems.base import Request, Traces
from evolver.problems.task import Task
from evolver.search.settings import Settings


class Generation(NamedTuple):
    """A finished generation's best and mean scores, and its mean number of nodes."""

    best: float
    mean: float
    size: float


class Search(ABC):
    """`ask` changes nothing, so a search can be stored at any time outside `tell`."""

    GENOMES: ClassVar[tuple[str, ...]] = ("champion",)
    """The attributes that hold genomes."""
    STATE: ClassVar[tuple[str, ...]] = ("rng", "generation", "candidates", "score", "solved")
    """The other attributes that change: arrays and numbers."""

    champion: Ints
    """The best genome so far, as an array of one."""

    def __init__(self, task: Task, settings: Settings, seed: int, combine: Combine) -> None:
        self.task = task
        self.forest = Forest(task.language, combine)
        self.rng = chance.seeded(seed)
        self.cases = np.arange(settings.cases)
        self.goal = settings.goal
        self.generation = 0
        self.candidates = 0
        """The programs generated so far, not counting those that wait for their scores."""
        self.score = -np.inf
        self.solved = False

    @abstractmethod
    def ask(self) -> Request:
        """The (genome, case) pairs to score next."""

    def tell(self, returns: ArrayLike, traces: Traces | None = None) -> Generation | None:
        """Take a return for each pair asked for. Gives a summary if that ends a generation.

        A search that asks for traces also works without them, less well.
        """
        told, asked = np.asarray(returns, np.float64), len(self.ask().seeds)
        if told.shape != (asked,) or not np.isfinite(told).all():
            raise EvolverError(f"tell needs {asked} finite numbers, one for each pair asked for")
        if traces is not None:
            self._observe(traces)
        summary = self._learn(told)
        self.generation += summary is not None
        self.forest.collect(self._living())
        return summary

    def _observe(self, traces: Traces) -> None:  # noqa: B027  (few searches ask for traces)
        pass

    @abstractmethod
    def _learn(self, returns: Floats) -> Generation | None: ...

    @property
    def best(self) -> BaseController:
        """The best program so far."""
        if self.score == -np.inf:
            raise EvolverError("no program has been scored yet")
        return self.task.language.controller(self.forest.program(self.champion[0]))

    def reaches_goal(self, mean_return: float) -> bool:
        # The tolerance forgives the rounding of a sum of returns.
        return self.goal is not None and mean_return >= self.goal - 1e-12 * abs(self.goal)

    @property
    @abstractmethod
    def max_tree_size(self) -> int: ...

    def state(self) -> dict[str, np.ndarray]:
        self.forest.collect(self._living(), force=True)
        state = {name: np.asarray(getattr(self, name)) for name in self.GENOMES + self.STATE}
        return state | self.forest.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from `state`. Raises KeyError or ValueError where it does not fit."""
        for name, fresh in self.state().items():
            stored = state[name]
            same_kind = (stored.dtype, stored.ndim) == (fresh.dtype, fresh.ndim)
            if not same_kind or stored.shape[1:] != fresh.shape[1:]:
                raise ValueError(f"its {name} does not fit the settings")
            if name in self.GENOMES + self.STATE:
                setattr(self, name, stored if stored.ndim else stored.item())
        if self.rng.shape != (1,) or len(self.champion) != 1:
            raise ValueError("it is incomplete")
        self.forest.restore(state["nodes"], self._living(), self.max_tree_size, state.get("values"))

    def _living(self) -> list[Ints]:
        return [getattr(self, name) for name in self.GENOMES]
