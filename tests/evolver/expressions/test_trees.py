"""The interpreter, the formulas, the tidying and the edits."""

import random

import numpy as np
import pytest

from evolver import EvolverError, Tree
from evolver.core import rng as chance
from evolver.genomes.creation import random_genomes
from evolver.genomes.forest import Forest
from evolver.languages.expressions import edits
from evolver.languages.expressions.formulas import formula, read_formula, spelled
from evolver.languages.expressions.functions import ARITIES, MAX_LEVELS, function_symbols
from evolver.languages.expressions.interpreter import outputs
from evolver.languages.expressions.simplify import simplified
from evolver.languages.expressions.symbols import Expressions
from evolver.search.pareto import front_numbers
from tests.evolver.expressions.reference import (
    EXACTLY_ROUNDED,
    formula_values,
    random_tree,
    tree_values,
)

INPUTS = ("x", "y", "z")
ROWS = np.random.default_rng(0).normal(size=(3, 300))
EDGES = np.array([0, -0.0, 1, -1, 1e308, -1e308, 5e-324, 800, -800, np.inf, -np.inf, np.nan])


def trees_of(forest, genome):
    return [forest.tree(root) for root in genome[:, 0]]


def values(tree, rows=ROWS):
    forest = Forest(Expressions(INPUTS))
    return outputs(forest, np.array([forest.plant(tree)]), rows)[0]


def named(rows=ROWS):
    return dict(zip(INPUTS, rows, strict=True))


@pytest.mark.parametrize("name", ARITIES)
def test_each_function_equals_numpys_on_awkward_and_ordinary_numbers(name):
    rng = np.random.default_rng(1)
    wide = rng.normal(size=(3, 6000)) * 10 ** rng.uniform(-12, 12, 6000)
    turns = np.tile(np.arange(-3000, 3000) * np.pi / 2, (3, 1))
    tree = Tree(name, tuple(Tree(leaf) for leaf in "xyzx"[: ARITIES[name]]))
    for rows in (
        rng.choice(EDGES, (3, 1000)),
        wide,
        turns,
        rng.uniform(-750, 750, (3, 6000)),
        ROWS,
    ):
        np.testing.assert_allclose(
            values(tree, rows), tree_values(tree, named(rows)), 1e-15, 1e-323
        )


def test_random_trees_equal_the_reference_and_their_formulas_to_the_last_bit():
    rng = random.Random(0)
    for _ in range(300):
        tree = random_tree(rng, INPUTS, 5, EXACTLY_ROUNDED)
        np.testing.assert_array_equal(values(tree), tree_values(tree, named()))
        if "/" not in str(tree):  # Python refuses 1/0
            np.testing.assert_array_equal(values(tree), formula_values(formula(tree), named()))


def test_the_deepest_tree_fits_the_stack():
    tree = Tree("x")
    for _ in range(MAX_LEVELS):
        tree = Tree("if_less", (tree, Tree("y"), Tree("z"), Tree("x")))
    np.testing.assert_array_equal(values(tree), tree_values(tree, named()))


def test_printing_then_reading_is_lossless_whatever_the_names():
    names = ["x", "größe", "a b", "1", "sin", "col", "if", 'it\'s "x"', "a\nb", "ﬁ", "-", "`\\"]
    inputs, rng = [spelled(name) for name in names], random.Random(1)
    for _ in range(300):
        tree = random_tree(rng, inputs, 5)
        assert read_formula(formula(tree), inputs) == tree
    columns = {name: np.array([float(index)]) for index, name in enumerate(names)}
    assert [formula_values(text, columns)[0] for text in inputs] == list(range(len(names)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x +", "cannot read"),
        ("w", "unknown input 'w'"),
        ("x % 2", "'x % 2' is none of"),
        ("x^2", "write a power with"),
        ("((x**9)**9)**9", "when written out"),
        ("open('x')", "is none of"),
        ("min(x)", "is none of"),
        ("1e999", "not a finite number"),
        ("-0x" + "f" * 5000, "not a finite number"),
        ("-True", "is none of"),
        ("x" + "+x" * 200, "levels deep"),
        ("x" * 200_000, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused(text, cause):
    with pytest.raises(EvolverError, match=cause):
        read_formula(text, INPUTS)


@pytest.mark.parametrize("text", ["x**3", "(x + y)**-2", "x**1.5", "x**0.3", "x**y", "pi*x**0"])
def test_a_power_is_read_as_python_reads_it(text):
    expected = formula_values(text, named(np.abs(ROWS)) | {"pi": np.pi})
    np.testing.assert_allclose(values(read_formula(text, INPUTS), np.abs(ROWS)), expected)


@pytest.mark.parametrize(
    ("text", "tidy"),
    [
        ("0 + x*1 + 2*(3*x) - y + y", "7*x"),
        ("-2*x + y*x + x*y + 1", "2*x*y - 2*x + 1"),
        ("x*(4/(2*y))", "2*x/y"),
        ("div(x, 4) + div(y, 0*x)", "0.25*x + div(y, 0)"),
        ("if_less(1, sqrt(4), min(x, x), y)", "x"),
        ("1e300*(1e300*x)", "1e+300*(1e+300*x)"),
    ],
)
def test_tidying_collects_terms(text, tidy):
    assert formula(simplified(read_formula(text, INPUTS))) == tidy


def test_tidying_keeps_the_values():
    rng, compared = random.Random(2), 0
    for _ in range(400):
        tree = random_tree(rng, INPUTS, 4, ("+", "-", "*", "*", "/", "min", "abs", "sqrt", "exp"))
        before, after = tree_values(tree, named()), tree_values(simplified(tree), named())
        if all(np.isfinite(tree_values(node, named())).all() for node in tree.walk()):
            compared += 1
            np.testing.assert_allclose(after, before, 1e-7, 1e-7, err_msg=str(tree))
    assert compared > 250


@pytest.mark.parametrize("functions", [" ".join(ARITIES), "sin", "mul", "-, if-less"])
def test_edits_keep_to_the_caps_and_the_functions_and_leave_parents_alone(functions):
    forest, rng = Forest(Expressions(INPUTS)), chance.seeded(0)
    symbols = function_symbols(functions)
    grammar = edits.expression_grammar(forest, symbols, 15)
    style = edits.Style(np.arange(edits.NUDGE + 1), 0.5, 0.5, np.ones(3))
    genomes = random_genomes(forest, grammar, rng, 30, 2, "ramped", range(3))
    allowed = {forest.language.names[symbol] for symbol in symbols}
    for _ in range(12):
        before = [trees_of(forest, genome) for genome in genomes]
        children = edits.edited(forest, grammar, style, rng, genomes, genomes[::-1].copy())
        forest.collect([genomes, children], force=True)
        assert [trees_of(forest, genome) for genome in genomes] == before
        after = [trees_of(forest, genome) for genome in children]
        assert after != before
        for tree in (tree for program in after for tree in program):
            assert tree.size <= 15
            assert {node.name for node in tree.walk() if node.children} <= allowed
        genomes = children


def test_fronts_equal_repeated_removal_of_the_unbeaten():
    rng = np.random.default_rng(3)
    losses, sizes = rng.random(80), rng.integers(1, 12, 80)
    expected, left, front = np.zeros(80, int), set(range(80)), 0
    while left:
        beaten = {a for a in left for b in left if losses[b] < losses[a] and sizes[b] <= sizes[a]}
        expected[list(left - beaten)], left, front = front, beaten, front + 1
    assert front_numbers(losses, sizes).tolist() == expected.tolist()
