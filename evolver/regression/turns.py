"""Where each generation's new formulas come from: breeding, products and sums, in turn."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import integers
from evolver.genomes.nodes import ROOT, symbol_of
from evolver.genomes.tree import Tree
from evolver.regression.breeding import Breeding
from evolver.regression.products import Products
from evolver.regression.rewriting import rewritten
from evolver.regression.settings import EXACT
from evolver.regression.starting import Start
from evolver.regression.sums import LOGARITHM, SumFinder, atoms_in, linear_formulas
from evolver.regression.terms import ZERO

_BREED, _PRODUCTS, _SUMS = _TURNS = range(3)
# What the turns of sums fit: a power of the target, or with None the terms of a known formula.
_POWERS = (1, None, -1, 2, None, LOGARITHM, 1, None, -2)
_FEWEST_ROUNDS, _MOST_ROUNDS, _CYCLES_A_ROUND = 2, 30, 2
_CYCLES_A_REWRITE = 4
# Where so little is left unexplained that there may be an exact law, later turns do more.
_LITTLE_NOISE, _CYCLES_A_REPEAT, _MOST_REPEATS = 0.005, 12, 5
# The number of a population's best formulas that lend subtrees to the other turns.
_LEADERS = 20
# Before this cycle, their subtrees are no better as atoms than random ones.
_FIRST_LOAN = 3


class Turns:
    """A turn that has nothing to offer, as on a target with a zero for `1/y`, breeds instead."""

    def __init__(self, breeding: Breeding, start: Start | None) -> None:
        self._breeding, self._forest, self._start = breeding, breeding.forest, start
        language, functions = self._forest.language, np.unique(breeding.grammar.functions)
        self._is_allowed = language.arities == 0
        self._is_allowed[functions] = True
        unary = [language.names[each] for each in functions if language.arities[each] == 1]
        self._sums = SumFinder(self._forest, breeding.fit, unary, breeding.settings.population)
        self.products = Products(breeding)

    def linear(self) -> Ints:
        """Genomes for a number, and for sums of plain inputs."""
        fit, rows = self._breeding.fit, self._breeding.rows
        return self._planted([ZERO, *linear_formulas(fit, self._forest.language.inputs, rows)])

    def first_children(self, population: Ints, rng: Ints) -> Ints:
        """Random trees or, by half, a start's children."""
        breeding = self._breeding
        children = breeding.random_children(rng)
        if self._start:
            children[::2] = breeding.children(population, children, rng)[::2]
        return children

    def children(
        self, generation: int, population: Ints, front: Ints, unexplained: float, rng: Ints
    ) -> tuple[Ints, bool]:
        """A later generation's genomes, and whether they were bred.

        `unexplained` is the share of the target's variance that the best formula leaves.
        """
        cycle, turn = divmod(generation, len(_TURNS))
        most = _MOST_REPEATS if EXACT < unexplained < _LITTLE_NOISE else 1
        repeats = range(min(1 + cycle // _CYCLES_A_REPEAT, most))
        if turn == _PRODUCTS and self.products.is_usable:
            found = [self.products.propose(population[:_LEADERS], rng) for _ in repeats]
            return self._planted(chain(*found)), False
        if turn == _SUMS:
            found = [self._proposed_sums(cycle + at, population, front, rng) for at in repeats]
            if any(found):
                return self._planted(chain(*found)), False
        children = self._breeding.children(population, self.products.products[:_LEADERS], rng)
        if unexplained <= EXACT or cycle % _CYCLES_A_REWRITE == 0:
            trees = dict.fromkeys(self._any_of(each, rng) for each in (front[-1:], front))
            forms = self._planted(form for tree in trees for form in rewritten(tree))
            children = np.concatenate([forms, children])
        return children, True

    def _proposed_sums(self, cycle: int, population: Ints, front: Ints, rng: Ints) -> list[Tree]:
        # Easy tables need few rounds, and are done early.
        rounds = min(_FEWEST_ROUNDS + cycle // _CYCLES_A_ROUND, _MOST_ROUNDS)
        sources = front, front[-1:], population[:_LEADERS], self.products.products[:_LEADERS]
        trees = [self._any_of(each, rng) for each in sources if len(each) and cycle >= _FIRST_LOAN]
        atoms = [atom for tree in trees for atom in atoms_in(tree)]
        if (power := _POWERS[cycle % len(_POWERS)]) is None:
            return self._sums.refined(self._any_of(front, rng), atoms, rounds, rng)
        return self._sums.fresh(power, atoms, rounds, rng)

    def _any_of(self, genomes: Ints, rng: Ints) -> Tree:
        return self._forest.tree(genomes[integers(rng, len(genomes), 1)[0], 0, ROOT])

    def _planted(self, trees: Iterable[Tree]) -> Ints:
        """Genomes for the trees that keep to the function set; and for each after a fixed head."""
        forest, start, roots = self._forest, self._start, []
        for tree in trees:
            root = forest.plant(tree)
            nodes: Any = forest.contents["nodes"][root:]
            if self._is_allowed[symbol_of(nodes)].all():
                roots.append(root)
                if start and start.head:
                    roots.append(forest.plant(start.after_head(tree)))
        return np.array(roots, np.int64).reshape(-1, 1, 1)
