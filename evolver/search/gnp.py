"""Genetic network programming with control nodes (the paper's section 2)."""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.languages.networks.language import Networks
from evolver.languages.networks.variation import cross_networks, random_networks, rewire
from evolver.search.base import Search
from evolver.search.population import Breeder
from evolver.search.selection import fittest
from evolver.search.settings import NetworkSettings


class NetworkBreeder(Breeder):
    LANGUAGE = Networks
    settings: NetworkSettings

    def __init__(self, search: Search, settings: NetworkSettings) -> None:
        super().__init__(search, settings)
        self.max_size = 1 + max(search.forest.language.sensor_values)

    def first(self) -> Ints:
        search, settings = self.search, self.settings
        period = max(1, search.problem.step_limit // settings.controls)
        shape = settings.population, settings.nodes, settings.controls
        return random_networks(search.forest, search.rng, *shape, period)

    def offspring(self, genomes: Ints, fitness: Floats, count: int, elites: bool) -> Ints:
        search, settings = self.search, self.settings
        kept = genomes[fittest(fitness, settings.elites if elites else 0)]
        children = self.parents(settings, genomes, fitness, count - len(kept))
        cross_networks(children, settings.nodes, settings.crossover, search.rng)
        rewire(search.forest, children, settings.nodes, float(settings.mutation), search.rng)
        return np.concatenate([kept, children])[:count]
