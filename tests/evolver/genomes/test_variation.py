"""Creation, crossover, mutation and inversion, seen through the programs that they make."""

import random
from collections import Counter

import numpy as np
import pytest

from evolver import Tree
from evolver.core import rng as chance
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.forest import Forest
from evolver.genomes.variation import Rates, vary
from evolver.languages.trees.language import with_periods
from tests.evolver.samples import (
    KINDS,
    LANGUAGES,
    forest_for,
    genome_of,
    language_of,
    program_of,
    random_text,
    read_program,
)

ANT, GARBAGE = LANGUAGES["ant"], LANGUAGES["garbage"]
# With an action for each leaf, a child shows where each of its parts came from.
WIDE = language_of(16, 2)
NONE = Rates(0.0, 0.0, 0.0, 0.0)
MOTHER = "(progn2 act0 (progn3 act1 act2 (progn2 act3 act4)))"
FATHER = "(if-obs0 (if-obs0 act8 act9) act10)"


def children(mother, father, rates, pairs=2000, language=WIDE, max_depth=17, max_size=2000):
    """Pairs of programs bred from two parents."""
    parents = [read_program(text, language) for text in (mother, father)]
    forest = forest_for(mother, language)
    genomes = np.stack([genome_of(forest, parent) for parent in parents] * pairs)
    grammar = Grammar.of(language, True, max_depth, max_size)
    vary(forest, grammar, rates, chance.seeded(0), genomes)
    programs = [program_of(forest, genome) for genome in genomes]
    return list(zip(programs[::2], programs[1::2], strict=True))


def tree_of(text, language=WIDE):
    return read_program(text, language).trees[0]


def places(tree, path=()):
    """Each node's path from the root, with its subtree."""
    yield path, tree
    for edge, child in enumerate(tree.children):
        yield from places(child, (*path, edge))


def replaced(tree, path, new):
    if not path:
        return new
    parts = list(tree.children)
    parts[path[0]] = replaced(parts[path[0]], path[1:], new)
    return Tree(tree.name, tuple(parts))


def crossover_points(rates):
    """How often each of MOTHER's nodes is the one exchanged."""
    mother, father = tree_of(MOTHER), tree_of(FATHER)
    exchanges = {
        (replaced(mother, here, his), replaced(father, there, hers)): here
        for here, hers in places(mother)
        for there, his in places(father)
    }
    bred = children(MOTHER, FATHER, rates)
    points = Counter(exchanges[one.trees[0], other.trees[0]] for one, other in bred)
    return {path: points[path] / len(bred) for path, _ in places(mother)}


def test_crossover_exchanges_subtrees_at_uniform_points():
    shares = crossover_points(NONE._replace(crossover=1.0))
    assert list(shares.values()) == pytest.approx([1 / 8] * 8, abs=0.025)


def test_depth_dependent_crossover_picks_a_uniform_depth_and_then_a_uniform_node():
    shares = crossover_points(NONE._replace(crossover=1.0, depth_dependent=True))
    widths = [1, 2, 3, 2]
    assert shares == pytest.approx({path: 1 / 4 / widths[len(path)] for path in shares}, abs=0.025)


def test_inner_bias_is_the_share_of_inner_points():
    shares = crossover_points(NONE._replace(crossover=1.0, inner_bias=0.9))
    inner = {(), (1,), (1, 2)}
    expected = {path: 0.9 / 3 if path in inner else 0.1 / 5 for path in shares}
    assert shares == pytest.approx(expected, abs=0.025)


def test_crossover_is_skipped_when_either_tree_is_a_lone_leaf():
    for parents in ((MOTHER, "act9"), ("act9", MOTHER)):
        bred = children(*parents, NONE._replace(crossover=1.0), 50)
        assert {(str(one), str(other)) for one, other in bred} == {parents}


@pytest.mark.parametrize("caps", [{"max_depth": 3}, {"max_size": 8}])
def test_a_child_past_a_cap_is_replaced_by_its_parent(caps):
    mother, father = tree_of(MOTHER), tree_of(FATHER)
    possible = [replaced(mother, at, his) for at, _ in places(mother) for _, his in places(father)]
    fitting = [
        tree
        for tree in possible
        if tree.depth <= caps.get("max_depth", 99) and tree.size <= caps.get("max_size", 99)
    ]
    bred = [one.trees[0] for one, _ in children(MOTHER, FATHER, Rates(1.0, 0.0, 0.0, 0.0), **caps)]
    assert set(bred) == {mother, *fitting}
    assert bred.count(mother) / len(bred) == pytest.approx(
        1 - len(fitting) / len(possible), abs=0.03
    )


def test_crossover_picks_a_tree_in_each_parent_independently_and_leaves_p():
    mother, father = (
        f"(cycle (for {p} (progn2 act{a} act{a})) (for {p + 1} (progn2 act{a + 1} act{a + 1})))"
        for p, a in ((3, 0), (7, 2))
    )
    before = [read_program(text, WIDE) for text in (mother, father)]
    picks = Counter()
    for pair in children(mother, father, NONE._replace(crossover=1.0), 1000):
        assert [child.periods for child in pair] == [(3, 4), (7, 8)]
        changed = [
            tuple(gene for gene in (0, 1) if child.trees[gene] != parent.trees[gene])
            for child, parent in zip(pair, before, strict=True)
        ]
        picks[tuple(changed)] += 1 / 1000
    expected = {((hers,), (his,)): 0.25 for hers in (0, 1) for his in (0, 1)}
    assert picks == pytest.approx(expected, abs=0.05)


def difference(parent, child):
    """The two subtrees at the deepest node that holds every change."""
    if parent.name == child.name:
        pairs = [(a, b) for a, b in zip(parent.children, child.children, strict=True) if a != b]
        if len(pairs) == 1:
            return difference(*pairs[0])
    return parent, child


def test_node_mutation_keeps_the_kind_and_the_children_that_fit():
    mother, changed, arities = tree_of(MOTHER), Counter(), set()
    for child, _ in children(MOTHER, MOTHER, NONE._replace(node_mutation=1.0)):
        old, new = difference(mother, child.trees[0])
        kept = min(len(old.children), len(new.children))
        assert old.name != new.name
        assert bool(old.children) == bool(new.children)
        assert old.children[:kept] == new.children[:kept]
        changed[old] += 1 / 2000
        arities.add((len(old.children), len(new.children)))
    assert arities == {(0, 0), (2, 2), (2, 3), (3, 2)}
    assert list(changed.values()) == pytest.approx([1 / 8] * 8, abs=0.025)


def test_subtree_mutation_grows_a_subtree_anywhere_within_the_depth_that_remains():
    mother = tree_of(MOTHER)
    bred = children(MOTHER, MOTHER, NONE._replace(subtree_mutation=1.0), 500, max_depth=3)
    trees = [child.trees[0] for pair in bred for child in pair]
    assert max(tree.depth for tree in trees) == 3
    assert {difference(mother, tree)[0] for tree in trees} == set(mother.walk())
    assert trees.count(mother) / len(trees) < 0.06  # not grown too deep and then thrown away
    assert min(tree.size for tree in trees) < mother.size < max(tree.size for tree in trees)


def test_inversion_swaps_two_children_of_one_inner_node():
    mother, expected = tree_of(MOTHER), {}
    for path, node in places(mother):
        swaps = [(i, j) for j in range(len(node.children)) for i in range(j)]
        for i, j in swaps:
            half_done = replaced(mother, (*path, i), node.children[j])
            expected[replaced(half_done, (*path, j), node.children[i])] = 1 / 3 / len(swaps)
    counts = Counter(one.trees[0] for one, _ in children(MOTHER, MOTHER, Rates(0.0, 0.0, 0.0, 1.0)))
    assert {tree: n / 2000 for tree, n in counts.items()} == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("exclusive", "shares"),
    [(False, [0.35, 0.35, 0.15, 0.15]), (True, [0.2, 0.5, 0.3, 0.0])],
)
def test_operators_are_drawn_independently_unless_exclusive(exclusive, shares):
    rates = Rates(0.5, 0.0, 0.0, 0.3, exclusive, inner_bias=0.0)
    counts = Counter()
    for child, _ in children("(progn2 act0 act1)", "(progn2 act9 act9)", rates):
        left, right = (leaf.name for leaf in child.trees[0].children)
        counts["act9" in (left, right), left == "act1" or right == "act0"] += 1 / 2000
    found = [counts[crossed, inverted] for inverted in (False, True) for crossed in (False, True)]
    assert found == pytest.approx(shares, abs=0.035)


@pytest.mark.parametrize("name", LANGUAGES)
@pytest.mark.parametrize(("max_depth", "max_size"), [(1, 3), (3, 2000), (17, 25), (6, 300)])
@pytest.mark.parametrize("depth_dependent", [False, True])
def test_no_operator_breaks_a_cap_or_alters_a_parent(name, max_depth, max_size, depth_dependent):
    language, rng = LANGUAGES[name], chance.seeded(1)
    forest, grammar = Forest(language), Grammar.of(language, True, max_depth, max_size)
    genomes = random_genomes(forest, grammar, rng, 16, 2, "ramped", range(1, min(max_depth, 4) + 1))
    genomes = with_periods(genomes, 5)
    rates = Rates(0.9, 0.6, 0.6, 0.6, depth_dependent=depth_dependent)
    before = [program_of(forest, genome) for genome in genomes]
    for generation in range(6):
        parents = genomes
        genomes = parents[chance.integers(rng, len(parents), len(parents))]
        for _ in range(1 + generation):
            vary(forest, grammar, rates, rng, genomes)
        forest.collect([parents, genomes], force=generation % 2 == 1)
        assert [program_of(forest, genome) for genome in parents] == before
        before = [program_of(forest, genome) for genome in genomes]
        assert forest.sizes(genomes).tolist() == [program.size for program in before]
        for program in before:
            assert all(t.depth <= max_depth and t.size <= max_size for t in program.trees)
            assert read_program(str(program), language) == program


@pytest.mark.parametrize("kind", KINDS)
def test_a_forest_gives_back_what_was_planted_after_collecting(kind):
    rng, forest = (
        random.Random(0),
        forest_for(random_text(random.Random(1), GARBAGE, kind), GARBAGE),
    )
    programs = [read_program(random_text(rng, GARBAGE, kind), GARBAGE) for _ in range(60)]
    genomes = [genome_of(forest, program)[None] for program in programs]
    forest.collect(genomes[::3], force=True)
    assert [program_of(forest, genome[0]) for genome in genomes[::3]] == programs[::3]


def created(language, how, depths, count=400):
    forest, grammar = Forest(language), Grammar.of(language, language is ANT, 6, 2000)
    genomes = random_genomes(forest, grammar, chance.seeded(2), count, 1, how, depths)
    return [program_of(forest, genome).trees[0] for genome in genomes]


def leaf_depths(tree):
    return {len(path) for path, node in places(tree) if not node.children}


def test_full_trees_have_every_leaf_at_the_limit():
    assert all(leaf_depths(tree) == {3} for tree in created(ANT, "full", range(2, 4), 50))


def test_full_trees_are_as_deep_as_always_fits_the_size_cap():
    # Garbage's widest sensor has 9 values: 820 nodes at depth 3, and 7,381 at depth 4.
    assert all(leaf_depths(tree) == {3} for tree in created(GARBAGE, "full", range(2, 7), 30))


def test_ramped_half_and_half_spreads_both_kinds_over_the_depths():
    trees = created(ANT, "ramped", range(2, 7), 200)
    full = Counter(tree.depth for tree in trees if len(leaf_depths(tree)) == 1)
    assert all(full[depth] >= 20 for depth in range(2, 7))
    assert full[5] == full[6] == 20
    assert max(tree.depth for tree in trees) == 6


@pytest.mark.parametrize(("language", "chance_of_branch"), [(GARBAGE, 0.25), (ANT, 0.5)])
def test_grown_nodes_below_the_root_branch_at_the_stated_rate(language, chance_of_branch):
    trees = created(language, "grow", range(2, 4))
    assert all(1 <= tree.depth <= 3 for tree in trees)
    free = [bool(n.children) for tree in trees for path, n in places(tree) if 0 < len(path) < 3]
    assert np.mean(free) == pytest.approx(chance_of_branch, abs=0.03)
