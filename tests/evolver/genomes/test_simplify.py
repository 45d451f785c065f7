import random

import pytest

from evolver.genomes.simplify import simplify
from tests.evolver.reference import actions_of
from tests.evolver.samples import KINDS, LANGUAGES, random_readings, random_text, read_program

ANT = LANGUAGES["ant"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", LANGUAGES)
def test_a_simplified_program_is_no_larger_and_acts_the_same(name, kind):
    rng, language, saved = random.Random(0), LANGUAGES[name], 0
    for _ in range(150):
        text = random_text(rng, language, kind)
        program = read_program(text, language)
        simple, readings = simplify(program), random_readings(rng, language, 100)
        assert actions_of(simple, language, readings) == actions_of(text, language, readings), text
        assert read_program(str(simple), language) == simple
        assert simple.size <= program.size
        saved += program.size - simple.size
    assert saved > 150


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("(if-obs0 act1 act1)", "act1"),
        ("(if-obs0 (if-obs0 act0 act1) (if-obs0 act1 act2))", "(if-obs0 act0 act2)"),
        ("(progn2 (progn2 act0 act1) act2)", "(progn3 act0 act1 act2)"),
        (
            "(if-obs0 (progn2 (if-obs0 act0 act1) (if-obs0 act0 act1)) act2)",
            "(if-obs0 (progn2 act0 (if-obs0 act0 act1)) act2)",
        ),
        ("(cycle (for 3 (if-obs0 act1 act1)))", "(cycle (for 3 act1))"),
        ("(network (for 2 b) (a (act0 b)) (b (act1 b)))", "(network (for 2 n0) (n0 (act1 n0)))"),
    ],
)
def test_each_rule(text, simple):
    assert str(simplify(read_program(text, ANT))) == simple


def test_the_deepest_program_simplifies():
    text = "(if-obs0 " * 500 + "act0" + " act1)" * 500
    assert str(simplify(read_program(text, ANT))) == "(if-obs0 act0 act1)"
    text = "(progn4 " * 500 + "act0" + " act1 act2 act1)" * 500
    assert str(simplify(read_program(text, ANT))) == text
