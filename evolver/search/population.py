"""The generation that population methods share: score, keep the best, select, replace."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.controller import Controller
from evolver.problems.base import Problem
from evolver.search.base import Asking, Generation, Part, Search, cannot_start
from evolver.search.selection import fittest, select
from evolver.search.settings import PopulationSettings, Selection


class Breeder(Part, ABC):
    """Makes the genomes of a population search, in its forest and from its generator.

    Attributes:
        LANGUAGE: The class of language that it breeds programs in.
        max_size: The most nodes in one of its trees.
    """

    LANGUAGE: ClassVar[type[Vocabulary]]
    max_size: int

    def __init__(self, search: Search, settings: Any) -> None:
        self.search, self.settings = search, settings

    @abstractmethod
    def first(self) -> Ints:
        """The first population."""

    @abstractmethod
    def offspring(self, genomes: Ints, fitness: Floats, count: int, elites: bool) -> Ints:
        """`count` genomes bred from a population, starting with its elites if asked."""

    def genome_of(self, program: Controller) -> Ints:
        """A user's program, as an array of one genome like the others."""
        raise cannot_start(program, "its breeder takes no start")

    def first_from(self, start: Ints) -> Ints:
        """The first population around such a genome: its offspring, and as many random ones."""
        genomes, count = self.first(), self.settings.population
        copies = start.repeat(count, axis=0)
        genomes[::2] = self.offspring(copies, np.zeros(count), count, False)[::2]
        return genomes

    def parents(self, how: Selection, genomes: Ints, fitness: Floats, count: int) -> Ints:
        """Copies of `count` selected genomes, or one more so that neighbours can mate."""
        goal = self.search.goal
        ideal = None if goal is None else goal * self.settings.cases
        return genomes.take(select(how, fitness, count + count % 2, ideal, self.search.rng), axis=0)


class PopulationSearch(Search):
    """Generational or steady-state evolution, with the genomes that a breeder makes.

    Args:
        problem: What scores the programs.
        settings: The method's settings.
        seed: Fixes the run.
        breeder: A class of `Breeder`.

    Example:
        >>> Method("my own", {}, partial(PopulationSearch, breeder=MyBreeder))  # doctest: +SKIP
    """

    GENOMES = (*Search.GENOMES, "population", "unscored")
    STATE = (*Search.STATE, "scores")

    def __init__(
        self, problem: Problem, settings: PopulationSettings, seed: int, breeder: type[Breeder]
    ) -> None:
        language = problem.search_language(breeder.LANGUAGE)
        super().__init__(problem, language, seed, settings.goal)
        self.settings, self.breeder = settings, breeder(self, settings)
        self.parts.append(self.breeder)
        self.max_size, self.unscored = self.breeder.max_size, self.breeder.first()
        self.population, self.scores = self.unscored[:0].copy(), np.zeros(0)
        self.champion = self.unscored[:1].copy()
        self._is_steady = settings.replacement == "steady-state"

    def run_generation(self) -> Asking[Generation]:
        settings = self.settings
        while True:
            returns = yield from self.returns(self.unscored, np.arange(settings.cases))
            scores = returns.sum(axis=1)
            if self._is_steady and self.candidates:
                worst = fittest(self.fitness(), settings.population)[-len(scores) :]
                self.population[worst], self.scores[worst] = self.unscored, scores
            else:
                self.population, self.scores = self.unscored, scores
            self.candidates += len(scores)
            sizes = self.forest.sizes(self.population)
            best = self._keep_best(sizes)
            offspring = self.breeder.offspring(
                self.population, self.fitness(), self._batch_size(), not self._is_steady
            )
            self.unscored = self.keeping_fixed(offspring, self.population)
            if self.candidates >= (self.generation + 1) * settings.population:
                return Generation(best, self.scores.sum() / len(sizes), sizes.sum() / len(sizes))

    def go_on_from(self, start: Controller) -> None:
        super().go_on_from(start)
        self.unscored = self.keeping_fixed(self.breeder.first_from(self.champion), self.champion)
        self.unscored[0] = self.champion[0]

    def genome_of(self, program: Controller) -> Ints:
        return self.breeder.genome_of(program)

    def keeping_fixed(self, offspring: Ints, parents: Ints) -> Ints:
        """With a random parent in place of each child that has changed a fixed part."""
        if not self.fixed:
            return offspring
        others = parents[integers(self.rng, len(parents), len(offspring))]
        return self.fixed.enforced(self.forest, offspring, others)

    def contenders(self) -> list[Controller]:
        return self.best_for_their_size(self.population, self.scores)

    def fitness(self) -> Floats:
        """What selection goes by: the scores, less any parsimony."""
        if not self.settings.parsimony:
            return self.scores
        return self.scores - self.settings.parsimony * self.forest.sizes(self.population)

    def check(self) -> None:
        if (
            len(self.population) not in (0, self.settings.population)
            or len(self.scores) != len(self.population)
            or len(self.unscored) != self._batch_size()
        ):
            raise ValueError("its population does not fit the settings")

    def _batch_size(self) -> int:
        steady = self._is_steady and len(self.population)
        return self.settings.offspring if steady else self.settings.population

    def _keep_best(self, sizes: Ints) -> float:
        """Keep the best program ever seen, of equals the smallest. Returns today's best score."""
        best = float(self.scores.max())
        if best >= self.score:
            leaders = np.flatnonzero(self.scores == best)
            leader = leaders[sizes[leaders].argmin()]
            if best > self.score or sizes[leader] < self.forest.sizes(self.champion)[0]:
                self.champion, self.score = self.population[[leader]], best
                self.solved = self.reaches_goal(best / self.settings.cases)
        return best
