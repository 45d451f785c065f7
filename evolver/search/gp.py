"""GP and GP with control nodes (the paper's section 3), with whichever parts are switched on."""

from collections.abc import Mapping

import numpy as np

from evolver.core import rng as chance
from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.nodes import PERIOD, ROOT
from evolver.genomes.tree import Tree
from evolver.genomes.variation import UNBIASED, Rates, vary
from evolver.problems.task import Task
from evolver.search.islands import migrate
from evolver.search.periods import mutate_periods
from evolver.search.population import PopulationSearch
from evolver.search.selection import fittest, tournament
from evolver.search.settings import Breeding, GPSettings
from evolver.search.tables import empty_tables, sample_genomes, update_tables


class GPSearch(PopulationSearch):
    STATE = (*PopulationSearch.STATE, "frequencies")
    COMBINE = "cycle"
    """How several trees combine. Outside a cycle each has a role, and mates with its like."""

    settings: GPSettings

    def __init__(self, task: Task, settings: GPSettings, seed: int) -> None:
        super().__init__(task, settings, seed, "tree" if settings.trees == 1 else self.COMBINE)
        language = self.forest.language
        self.grammar = Grammar.of(language, settings.progn, settings.max_depth, settings.max_size)
        self.frequencies = empty_tables(self.grammar, settings.trees if settings.tables else 0)
        first = self._random(settings.population)
        if self.forest.combine == "cycle":
            first[..., PERIOD] = max(1, task.step_limit // settings.trees)
        self._start(first)

    @property
    def max_tree_size(self) -> int:
        return self.settings.max_size

    def _random(self, count: int) -> Ints:
        settings = self.settings
        deepest = min(settings.max_first_depth, settings.max_depth)
        depths = range(min(settings.min_first_depth, deepest), deepest + 1)
        return random_genomes(
            self.forest, self.grammar, self.rng, count, settings.trees, settings.creation, depths
        )

    def _offspring(self, fitness: Floats, count: int, elites: bool) -> Ints:
        settings, genomes = self.settings, self.population
        sampled = 0.0
        if settings.tables:
            sampled = settings.tables.share
            elite = fittest(fitness, max(1, round(settings.tables.elite * len(fitness))))
            update_tables(
                self.frequencies, self.forest, self.grammar, genomes[elite], settings.tables.alpha
            )
        if not settings.diversity:
            return self._breed(settings, genomes, fitness, count, elites, sampled)
        performance, diversity = migrate(fitness, settings.diversity.migration)
        islands = ((settings, performance, 0.0), (settings.diversity, diversity, sampled))
        return np.concatenate(
            [
                self._breed(how, genomes[members], fitness[members], len(members), elites, share)
                for how, members, share in islands
            ]
        )

    def _breed(
        self, how: Breeding, genomes: Ints, fitness: Floats, count: int, elites: bool, share: float
    ) -> Ints:
        """One island's next generation: its elite, children, and genomes made from nothing."""
        kept = genomes[fittest(fitness, how.elites if elites else 0)]
        sampled = min(round(share * count), count - len(kept))
        random = min(round(how.newcomers * count), count - len(kept) - sampled)
        groups = [kept, self._children(how, genomes, fitness, count - len(kept) - sampled - random)]
        if sampled:
            tables = self.frequencies
            groups.append(sample_genomes(tables, self.forest, self.grammar, self.rng, sampled))
        if random:
            groups.append(self._random(random))
        for made in groups[2:]:
            donors = tournament(fitness, len(made), how.tournament, self.rng)
            made[..., PERIOD] = genomes[donors, :, PERIOD]
        brood = np.concatenate(groups)
        if periods := self.settings.periods:
            limit = self.task.step_limit
            mutate_periods(brood[len(kept) :], periods, self.generation, limit, self.rng)
        return brood

    def _children(self, how: Breeding, genomes: Ints, fitness: Floats, count: int) -> Ints:
        children = self._select(how, genomes, fitness, count + count % 2)
        rates = Rates(
            float(how.crossover),
            float(how.node_mutation),
            float(how.subtree_mutation),
            float(how.inversion),
            how.exclusive,
            UNBIASED if how.inner_bias is None else float(how.inner_bias),
            how.crossover_points == "depth-dependent",
            self.COMBINE != "cycle",
        )
        vary(self.forest, self.grammar, rates, self.rng, children)
        if how.variation:
            self._apply_users_variation(how, children)
        return children[:count]

    def _apply_users_variation(self, how: Breeding, children: Ints) -> None:
        assert how.variation
        forest, rng = self.forest, chance.numpy_generator(self.rng)
        before = children[..., ROOT].copy()
        for row in np.flatnonzero(rng.random(len(children)) < how.variation_rate):
            gene, mates_gene = rng.integers(children.shape[1], size=2)
            mates_gene = mates_gene if self.COMBINE == "cycle" else gene
            tree, mate = forest.tree(before[row, gene]), forest.tree(before[row ^ 1, mates_gene])
            child = how.variation(tree, mate, forest.language, rng)
            if not isinstance(child, Tree):
                raise EvolverError(f"the variation function must return a Tree, not {child!r:.80}")
            if child.size <= self.settings.max_size and child.depth <= self.settings.max_depth:
                children[row, gene, ROOT] = forest.plant_tree(child)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        tables = len(self.frequencies)
        super().restore(state)
        if len(self.frequencies) != tables:
            raise ValueError(f"it has {len(self.frequencies)} probability tables, not {tables}")
