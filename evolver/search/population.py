"""The loop that all population methods share: score, keep the best, select, replace."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.genomes.tree import Combine
from evolver.problems.base import Request
from evolver.problems.task import Task
from evolver.search.base import Generation, Search
from evolver.search.selection import fittest, select
from evolver.search.settings import PopulationSettings, Selection


class PopulationSearch(Search):
    """Generational or steady-state evolution. Subclasses create and breed the genomes."""

    GENOMES = (*Search.GENOMES, "population", "brood")
    STATE = (*Search.STATE, "scores")

    settings: PopulationSettings

    def __init__(
        self, task: Task, settings: PopulationSettings, seed: int, combine: Combine
    ) -> None:
        super().__init__(task, settings, seed, combine)
        self.settings = settings
        self._is_steady = settings.replacement == "steady-state"
        self._request: Request | None = None

    def _start(self, brood: Ints) -> None:
        self.brood = brood
        """The genomes that wait for their scores."""
        self.population = brood[:0].copy()
        self.scores = np.zeros(0)
        self.champion = brood[:1].copy()

    @abstractmethod
    def _offspring(self, fitness: Floats, count: int, elites: bool) -> Ints:
        """`count` genomes bred from the population, starting with its elites if asked."""

    def ask(self) -> Request:
        if self._request is None or len(self._request.genomes) != len(self.brood):
            self._request = Request.every(self.forest, self.brood, self.cases)
        return self._request._replace(genomes=self.brood)

    def _learn(self, returns: Floats) -> Generation | None:
        settings = self.settings
        table = returns.reshape(len(self.brood), -1)
        scores = table.sum(axis=1) if len(self.cases) > 1 else returns.copy()
        if self._is_steady and self.candidates:
            worst = fittest(self._fitness(), settings.population)[-len(scores) :]
            self.population[worst], self.scores[worst] = self.brood, scores
        else:
            self.population, self.scores = self.brood, scores
        self.candidates += len(scores)
        sizes = self.forest.sizes(self.population)
        best = self._crown(sizes)
        summary = Generation(best, self.scores.sum() / len(sizes), sizes.sum() / len(sizes))
        self.brood = self._offspring(self._fitness(), self._brood_size(), not self._is_steady)
        return summary if self.candidates >= (self.generation + 1) * settings.population else None

    def _brood_size(self) -> int:
        steady = self._is_steady and len(self.population)
        return self.settings.offspring if steady else self.settings.population

    def _fitness(self) -> Floats:
        if not self.settings.parsimony:
            return self.scores
        return self.scores - self.settings.parsimony * self.forest.sizes(self.population)

    def _crown(self, sizes: Ints) -> float:
        """Keep the best program ever seen, of equals the smallest. Returns today's best score."""
        best = float(self.scores.max())
        if best >= self.score:
            leaders = np.flatnonzero(self.scores == best)
            leader = leaders[sizes[leaders].argmin()]
            if best > self.score or sizes[leader] < self.forest.sizes(self.champion)[0]:
                self.champion, self.score = self.population[[leader]], best
                self.solved = self.reaches_goal(best / len(self.cases))
        return best

    def _select(self, how: Selection, genomes: Ints, fitness: Floats, count: int) -> Ints:
        ideal = None if self.goal is None else self.goal * len(self.cases)
        return genomes.take(select(how, fitness, count, ideal, self.rng), axis=0)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        if (
            len(self.population) not in (0, self.settings.population)
            or len(self.scores) != len(self.population)
            or len(self.brood) != self._brood_size()
        ):
            raise ValueError("its population does not fit the settings")
