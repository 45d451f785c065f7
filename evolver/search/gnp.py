"""Genetic network programming with control nodes (the paper's section 2)."""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.languages.decisions.language import of_sensors
from evolver.languages.networks.variation import cross_networks, random_networks, rewire
from evolver.problems.task import Task
from evolver.search.population import PopulationSearch
from evolver.search.selection import fittest
from evolver.search.settings import NetworkSettings


class GNPSearch(PopulationSearch):
    settings: NetworkSettings

    def __init__(self, task: Task, settings: NetworkSettings, seed: int) -> None:
        super().__init__(task, settings, seed, "network")
        period = max(1, task.step_limit // settings.controls)
        shape = settings.population, settings.nodes, settings.controls
        self._start(random_networks(self.forest, self.rng, *shape, period))

    @property
    def max_tree_size(self) -> int:
        return 1 + max(of_sensors(self.forest.language).sensor_values)

    def _offspring(self, fitness: Floats, count: int, elites: bool) -> Ints:
        settings = self.settings
        kept = self.population[fittest(fitness, settings.elites if elites else 0)]
        count -= len(kept)
        children = self._select(settings, self.population, fitness, count + count % 2)
        cross_networks(children, settings.nodes, settings.crossover, self.rng)
        rewire(self.forest, children, settings.nodes, float(settings.mutation), self.rng)
        return np.concatenate([kept, children[:count]])
