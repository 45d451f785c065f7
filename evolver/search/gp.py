"""GP and GP with control nodes (the paper's section 3), with whichever parts are switched on."""

from typing import ClassVar

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.core.rng import numpy_generator
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Tree
from evolver.genomes.variation import UNBIASED, Rates, vary
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.controller import Controller
from evolver.languages.decisions.words import PERIOD
from evolver.languages.trees.language import LoneTree, Trees, with_periods
from evolver.search.base import Search, cannot_start
from evolver.search.islands import migrate
from evolver.search.periods import mutate_periods
from evolver.search.population import Breeder
from evolver.search.selection import fittest, tournament
from evolver.search.settings import Breeding, GPSettings
from evolver.search.tables import empty_tables, sample_genomes, update_tables


class TreeBreeder(Breeder):
    """Breeds lone trees or cycles. To change how children are made, override `children`."""

    LANGUAGE: ClassVar[type[Vocabulary]] = Trees
    STATE = ("frequencies",)
    TAKE_TURNS = True
    """Whether several trees form a cycle. If not, each has a role, and mates with its like."""

    settings: GPSettings

    def __init__(self, search: Search, settings: GPSettings) -> None:
        super().__init__(search, settings)
        self.forest, self.max_size = search.forest, settings.max_size
        self.grammar = Grammar.of(
            self.forest.language, settings.progn, settings.max_depth, settings.max_size
        )
        if (branching := settings.branching) == "uniform":
            functions = len(self.grammar.functions)
            branching = functions / (functions + len(self.grammar.terminals))
        if branching is not None:
            self.grammar = self.grammar._replace(branching=float(branching))
        self.frequencies = empty_tables(self.grammar, settings.trees if settings.tables else 0)
        self._is_cycle = self.TAKE_TURNS and settings.trees > 1
        self._period = max(1, search.problem.step_limit // settings.trees)

    def first(self) -> Ints:
        genomes = self.random(self.settings.population)
        return with_periods(genomes, self._period) if self._is_cycle else genomes

    def genome_of(self, program: Controller) -> Ints:
        """A lone tree fills every gene, and in a cycle its first turn lasts the whole episode."""
        start, genes = program.program, self.settings.trees
        is_lone = isinstance(start, LoneTree)
        if not (is_lone or (isinstance(program.language, self.LANGUAGE) and genes > 1)):
            raise cannot_start(program, "it evolves other programs")
        if genes % len(start.trees):
            raise cannot_start(program, f"its individuals have {genes} trees")
        genome = np.resize([self.forest.plant(tree) for tree in start.trees], (1, genes, 1))
        periods = self.search.problem.step_limit if is_lone else np.resize(start.periods, genes)
        return with_periods(genome, periods) if self._is_cycle else genome

    def first_from(self, start: Ints) -> Ints:
        """In the others, a lone tree's copies take turns of the usual length."""
        is_lone = self._is_cycle and start[0, 0, PERIOD] >= self.search.problem.step_limit
        return super().first_from(with_periods(start, self._period) if is_lone else start)

    def random(self, count: int) -> Ints:
        """Random genomes, without periods."""
        settings, rng = self.settings, self.search.rng
        deepest = min(settings.max_first_depth, settings.max_depth)
        depths = range(min(settings.min_first_depth, deepest), deepest + 1)
        return random_genomes(
            self.forest, self.grammar, rng, count, settings.trees, settings.creation, depths
        )

    def offspring(self, genomes: Ints, fitness: Floats, count: int, elites: bool) -> Ints:
        settings, sampled = self.settings, 0.0
        if settings.tables:
            sampled = settings.tables.share
            elite = fittest(fitness, max(1, round(settings.tables.elite * len(fitness))))
            if settings.tables.threshold is not None:
                elite = np.flatnonzero(fitness >= settings.tables.threshold)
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

    def children(self, how: Breeding, genomes: Ints, fitness: Floats, count: int) -> Ints:
        """Select parents and vary them.

        Args:
            how: The settings of the population, or of one island.
            genomes: Its genomes, of shape (individuals, trees, fields).
            fitness: Shape (individuals,). Higher is better.
            count: How many children to return.
        """
        children = self.parents(how, genomes, fitness, count)
        rates = Rates(
            float(how.crossover),
            float(how.node_mutation),
            float(how.subtree_mutation),
            float(how.inversion),
            how.exclusive,
            UNBIASED if how.inner_bias is None else float(how.inner_bias),
            how.crossover_points == "depth-dependent",
            not self.TAKE_TURNS,
        )
        vary(self.forest, self.grammar, rates, self.search.rng, children)
        if how.variation:
            self._apply_users_variation(how, children)
        return children[:count]

    def check(self) -> None:
        if (tables := self.settings.trees if self.settings.tables else 0) != len(self.frequencies):
            raise ValueError(f"it has {len(self.frequencies)} probability tables, not {tables}")

    def _breed(
        self, how: Breeding, genomes: Ints, fitness: Floats, count: int, elites: bool, share: float
    ) -> Ints:
        """One island's next generation: its elite, children, and sampled and random genomes."""
        search, rng = self.search, self.search.rng
        kept = genomes[fittest(fitness, how.elites if elites else 0)]
        sampled = min(round(share * count), count - len(kept))
        random = min(round(how.newcomers * count), count - len(kept) - sampled)
        groups = [kept, self.children(how, genomes, fitness, count - len(kept) - sampled - random)]
        fresh = []
        if sampled:
            fresh.append(sample_genomes(self.frequencies, self.forest, self.grammar, rng, sampled))
        if random:
            fresh.append(self.random(random))
        for made in fresh:
            donors = genomes[tournament(fitness, len(made), how.tournament, rng)]
            groups.append(with_periods(made, donors[..., PERIOD]) if self._is_cycle else made)
        offspring = np.concatenate(groups)
        if periods := self.settings.periods:
            limit = search.problem.step_limit
            mutate_periods(offspring[len(kept) :], periods, search.generation, limit, rng)
        return offspring

    def _apply_users_variation(self, how: Breeding, children: Ints) -> None:
        assert how.variation
        forest, rng = self.forest, numpy_generator(self.search.rng)
        before = children[..., ROOT].copy()
        for row in np.flatnonzero(rng.random(len(children)) < how.variation_rate):
            gene, mates_gene = rng.integers(children.shape[1], size=2)
            mates_gene = mates_gene if self.TAKE_TURNS else gene
            tree, mate = forest.tree(before[row, gene]), forest.tree(before[row ^ 1, mates_gene])
            child = how.variation(tree, mate, forest.language, rng)
            if not isinstance(child, Tree):
                raise EvolverError(f"the variation function must return a Tree, not {child!r:.80}")
            if child.size <= self.settings.max_size and child.depth <= self.settings.max_depth:
                children[row, gene, ROOT] = forest.plant(child)
