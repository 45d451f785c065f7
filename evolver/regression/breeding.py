"""A population of formulas that evolves for a low error and a small size at once."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.rng import integers, uniforms
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.forest import Forest
from evolver.languages.expressions import edits
from evolver.languages.expressions.interpreter import BLOCK, genome_keys
from evolver.problems.fitting import Fit, formula_sizes, tune
from evolver.regression.settings import RegressionSettings
from evolver.search.pareto import fronts_in_order
from evolver.search.selection import tournament

_TOURNAMENT_SIZE, _A_DONOR_IN = 2, 5
_STEPS = 6
# A place among parents and children, a size and an error's leading bits fit in one integer.
_PLACE_BITS, _SIZE_BITS, _BITS_OF_NOISE = 18, 9, 28


class Scored(NamedTuple):
    genomes: Ints
    errors: Floats

    def joined(self, other: "Scored") -> "Scored":
        genomes = np.concatenate([self.genomes, other.genomes])
        return Scored(genomes, np.append(self.errors, other.errors))


@dataclass(frozen=True)
class Breeding:
    """How a population is varied and ranked. The search keeps the population itself."""

    forest: Forest[Any]
    fit: Fit
    rows: int
    """The number of the fit's leading rows that rank the formulas."""
    floor: float
    """Errors below this count as equal."""
    grammar: Grammar
    style: edits.Style
    settings: RegressionSettings

    def sizes(self, genomes: Ints) -> Ints:
        return formula_sizes(self.forest, genomes, self.fit.join)

    def random_children(self, rng: Ints) -> Ints:
        count = self.settings.population
        return random_genomes(self.forest, self.grammar, rng, count, 1, "ramped", range(4))

    def children(self, population: Ints, donors: Ints, rng: Ints) -> Ints:
        """`population` is ranked, best first. A few mates are `donors`, if there are any."""
        fitness, count = -np.arange(len(population), dtype=np.float64), self.settings.population
        parents, mates = (
            population[tournament(fitness, count, _TOURNAMENT_SIZE, rng)] for _ in range(2)
        )
        if len(donors):
            mates[::_A_DONOR_IN] = donors[integers(rng, len(donors), len(mates[::_A_DONOR_IN]))]
        return edits.edited(self.forest, self.grammar, self.style, rng, parents, mates)

    def novel(self, population: Ints, children: Ints) -> Ints:
        """The children that are new and small enough."""
        keys = genome_keys(self.forest, np.concatenate([population, children])) >> _PLACE_BITS
        order, is_new = _ranking(keys), np.empty(len(keys), bool)
        is_new[order] = _is_first(keys[order])
        return children[is_new[len(population) :] & (self.sizes(children) <= self.grammar.max_size)]

    def tune_some(self, children: Ints, chance: float, rng: Ints) -> Floats:
        """Tune some children in place. Returns all their errors, with NaN where one is unknown."""
        lucky = uniforms(rng, len(children)) < chance
        tuned, errors = children[lucky], np.full(len(children), np.nan)
        found = tune(self.forest, self.fit, tuned, min(self.rows, BLOCK), _STEPS)
        children[lucky] = tuned
        if self.rows <= BLOCK:
            errors[lucky] = np.maximum(found, self.floor)
        return errors

    def select(self, parents: Scored, children: Scored) -> tuple[Scored, Scored]:
        """The best fronts of error against size, ranked; and the children on the first one."""
        genomes, errors = parents.joined(children)
        sizes = self.sizes(genomes)
        # Formulas with the same error are nearly always one function: the smallest stands for it.
        rough = errors.view(np.int64) >> _BITS_OF_NOISE
        order = _ranking(rough << _SIZE_BITS | sizes)
        distinct = _is_first(rough[order]) | (errors[order] <= self.floor)
        order = order[distinct & np.isfinite(errors[order])]
        fronts = fronts_in_order(sizes.astype(np.float64), order)[order]
        kept = order[_ranking(fronts)[: self.settings.population]]
        entrants = order[(fronts == 0) & (order >= len(parents.errors))]
        return Scored(genomes[kept], errors[kept]), Scored(genomes[entrants], errors[entrants])


def _ranking(keys: Ints) -> Ints:
    """A stable `argsort` of short keys. NumPy sorts values many times faster than it ranks them."""
    order: Ints = np.sort(keys << _PLACE_BITS | np.arange(len(keys))) & (1 << _PLACE_BITS) - 1
    return order


def _is_first(ranked: Ints) -> Flags:
    is_first = np.ones(len(ranked), bool)
    is_first[1:] = ranked[1:] != ranked[:-1]
    return is_first
