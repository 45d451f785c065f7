"""Genetic network programming with control nodes (the paper's section 2)."""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.languages.controller import Controller
from evolver.languages.networks.language import Network, Networks
from evolver.languages.networks.variation import cross_networks, random_networks, rewire
from evolver.search.base import Search, cannot_start
from evolver.search.population import Breeder
from evolver.search.selection import fittest
from evolver.search.settings import NetworkSettings

_FIRST_REWIRING = 0.1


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

    def genome_of(self, program: Controller) -> Ints:
        """Its nodes come first, and random ones that it does not reach fill the rest."""
        start, forest, controls = program.program, self.search.forest, self.settings.controls
        if not (isinstance(start, Network) and len(start.turns) == controls):
            raise cannot_start(program, f"it evolves networks with {controls} control nodes")
        genome, own = self.first()[:1], forest.language.genome(forest, start)
        genome[0, : len(start.nodes)], genome[0, -controls:] = own[:-controls], own[-controls:]
        return genome

    def first_from(self, start: Ints) -> Ints:
        """Only edges evolve, so all have the start's nodes."""
        genomes, search = start.repeat(self.settings.population, axis=0), self.search
        rewire(search.forest, genomes, self.settings.nodes, _FIRST_REWIRING, search.rng)
        return genomes

    def offspring(self, genomes: Ints, fitness: Floats, count: int, elites: bool) -> Ints:
        search, settings = self.search, self.settings
        kept = genomes[fittest(fitness, settings.elites if elites else 0)]
        children = self.parents(settings, genomes, fitness, count - len(kept))
        cross_networks(children, settings.nodes, settings.crossover, search.rng)
        rewire(search.forest, children, settings.nodes, float(settings.mutation), search.rng)
        return np.concatenate([kept, children])[:count]
