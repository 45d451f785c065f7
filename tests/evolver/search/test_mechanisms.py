"""Each part of a method, for what makes it that part."""

from collections import Counter

import numpy as np
import pytest

from evolver.core import rng as chance
from evolver.genomes.creation import Grammar
from evolver.genomes.forest import Forest
from evolver.languages.trees.language import with_periods
from evolver.search.islands import migrate
from evolver.search.periods import gamma, mutate_periods
from evolver.search.selection import select
from evolver.search.settings import Periods, Selection
from evolver.search.tables import (
    ROOT_ROW,
    empty_tables,
    first_rows,
    sample_genomes,
    update_tables,
)
from tests.evolver.samples import LANGUAGES, genome_of, program_of, read_program

ANT = LANGUAGES["ant"]


def pick_shares(fitness, ideal=None, **how):
    picks = select(Selection(**how), np.array(fitness, float), 100_000, ideal, chance.seeded(0))
    return np.bincount(picks, minlength=len(fitness)) / len(picks)


@pytest.mark.parametrize("entrants", [1, 2, 4])
def test_a_tournament_is_won_by_the_best_of_its_entrants(entrants):
    ranks = np.array([3, 1, 5, 2, 4])
    expected = (ranks / 5) ** entrants - ((ranks - 1) / 5) ** entrants
    assert pick_shares(ranks - 100, tournament=entrants) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize(("ideal", "weights"), [(None, [1, 1 / 2, 1 / 4]), (-1, [1, 2 / 3, 2 / 5])])
def test_proportionate_selection_follows_adjusted_fitness(ideal, weights):
    shares = pick_shares([-2, -3, -5], ideal, selection="proportionate")
    assert shares == pytest.approx(np.array(weights) / sum(weights), abs=0.006)


@pytest.mark.parametrize(("population", "percent"), [(1000, 32), (2000, 16), (4000, 8), (8000, 4)])
def test_over_selection_takes_80_percent_from_the_best(population, percent):
    fitness = np.random.default_rng(0).permutation(population) * 1e-9
    shares = pick_shares(fitness, selection="over-selection")[np.argsort(-fitness)]
    edge = population * percent // 100
    assert shares[:edge].sum() == pytest.approx(0.8, abs=0.006)
    assert shares[:edge].min() > shares[edge:].max()


def test_each_islands_best_replace_the_others_worst():
    fitness = np.array([3, 9, 1, 7, 5, 20, 60, 0, 40, 2], float)
    performance, diversity = migrate(fitness, 2)
    assert sorted(fitness[performance]) == [5, 7, 9, 40, 60]
    assert sorted(fitness[diversity]) == [7, 9, 20, 40, 60]
    assert [sorted(island) for island in migrate(fitness, 0)] == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_gamma_falls_by_one_each_interval_to_no_less_than_one():
    garbage = Periods(gamma=12, gamma_every=100)
    generations = [0, 99, 100, 999, 1100, 1200, 9999]
    assert [gamma(garbage, generation) for generation in generations] == [12, 12, 11, 3, 1, 1, 1]


def test_p_moves_by_a_uniform_step_and_stays_within_the_limit():
    genomes = np.zeros((40_000, 3, 2), np.int64)
    genomes[..., 1] = [1, 50, 100]
    mutate_periods(
        genomes, Periods(mutation=0.5, gamma=4, gamma_every=10), 20, 100, chance.seeded(0)
    )
    low, middle, high = genomes[..., 1].T
    assert np.bincount(middle)[48:] / 40_000 == pytest.approx([0.1, 0.1, 0.6, 0.1, 0.1], abs=0.01)
    assert (set(low), set(high)) == ({1, 2, 3}, {98, 99, 100})
    assert np.mean((low > 1) & (middle != 50)) == pytest.approx(0.2 * 0.4, abs=0.01)


class Tables:
    def __init__(self, trees, max_depth=6, max_size=2000):
        self.forest, self.grammar = Forest(ANT), Grammar.of(ANT, True, max_depth, max_size)
        self.frequencies = empty_tables(self.grammar, trees)

    def update(self, alpha, *individuals):
        texts = ("".join(f"(for 1 {tree})" for tree in trees) for trees in individuals)
        elite = np.stack([genome_of(self.forest, read_program(f"(cycle {t})", ANT)) for t in texts])
        update_tables(self.frequencies, self.forest, self.grammar, elite, alpha)

    def cells(self, position):
        rows = {ROOT_ROW: "root"}
        for name, first, arity in zip(
            ANT.names, first_rows(self.grammar), ANT.arities, strict=True
        ):
            rows |= {first + edge: f"{name}/{edge}" for edge in range(arity)}
        table = self.frequencies[position]
        return {f"{rows[row]} {ANT.names[at]}": table[row, at] for row, at in np.argwhere(table)}

    def sample(self, count):
        made = sample_genomes(self.frequencies, self.forest, self.grammar, chance.seeded(0), count)
        made = with_periods(made, 1)
        return [program_of(self.forest, genome).trees for genome in made]


def test_counts_and_the_update_in_a_worked_case():
    tables = Tables(2)
    tables.update(
        0.25,
        ["(if-obs0 act0 (progn2 act1 act1))", "act2"],
        ["(if-obs0 act0 (if-obs0 act0 act2))", "act2"],
    )
    first = {
        "root if-obs0": 2,
        "if-obs0/0 act0": 3,
        "if-obs0/1 progn2": 1,
        "if-obs0/1 if-obs0": 1,
        "if-obs0/1 act2": 1,
        "progn2/0 act1": 1,
        "progn2/1 act1": 1,
    }
    assert tables.cells(0) == {cell: 0.25 * count for cell, count in first.items()}
    assert tables.cells(1) == {"root act2": 0.5}
    tables.update(0.25, ["act1", "act2"])
    faded = {cell: 0.75 * 0.25 * count for cell, count in first.items()}
    assert tables.cells(0) == faded | {"root act1": 0.25}
    assert tables.cells(1) == {"root act2": 0.75 * 0.5 + 0.25}


def test_samples_follow_each_positions_conditional_frequencies():
    tables = Tables(2)
    firsts = ["(if-obs0 act0 act1)", "(if-obs0 act0 act2)", "(if-obs0 act1 act2)", "act2"]
    tables.update(0.5, *([tree, "(progn2 act2 act0)"] for tree in firsts))
    samples = tables.sample(4000)
    expected = {
        f"(if-obs0 {then} {otherwise})": 0.75 * p * q
        for then, p in (("act0", 2 / 3), ("act1", 1 / 3))
        for otherwise, q in (("act1", 1 / 3), ("act2", 2 / 3))
    }
    shares = {tree: n / 4000 for tree, n in Counter(str(first) for first, _ in samples).items()}
    assert shares == pytest.approx(expected | {"act2": 0.25}, abs=0.025)
    assert {str(second) for _, second in samples} == {"(progn2 act2 act0)"}


def test_an_empty_row_is_uniform():
    roots = Counter(tree.name for (tree,) in Tables(1, max_depth=1).sample(3000))
    assert [count / 3000 for count in roots.values()] == pytest.approx([1 / 6] * 6, abs=0.025)


@pytest.mark.parametrize(("max_depth", "max_size", "largest"), [(3, 99, 15), (17, 9, 9)])
def test_only_leaves_are_sampled_at_a_cap(max_depth, max_size, largest):
    tables = Tables(1, max_depth, max_size)
    tables.update(1.0, ["(progn2 (progn2 (progn2 act0 act0) act0) (progn2 act0 act0))"])
    trees = [tree for (tree,) in tables.sample(3000)]
    assert max(tree.size for tree in trees) == largest
    assert max(tree.depth for tree in trees) <= max_depth
