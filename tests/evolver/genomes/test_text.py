"""Reading and printing programs."""

import copy
import random
import re

import pytest

import evolver
from evolver import Controller, EvolverError, Tree
from evolver.languages.networks.language import Network, Networks
from evolver.languages.trees.language import Cycle, LoneTree
from evolver.problems.task import Task
from tests.evolver.samples import KINDS, LANGUAGES, random_text, read_program

ANT = Task.of("SantaFe-v0").languages[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", LANGUAGES)
def test_printing_then_parsing_is_lossless(name, kind):
    rng, language = random.Random(0), LANGUAGES[name]
    for _ in range(40):
        program = read_program(random_text(rng, language, kind), language)
        for text in (str(program), program.pretty(), program.pretty(10)):
            assert read_program(text, language) == program


@pytest.mark.parametrize(
    "text",
    [
        "(IF-FOOD-AHEAD (MOVE) (PROGN2 (LEFT) (RIGHT)))",
        "(if_food_ahead move (progn left right))",
        "(food-ahead (progn2 left right) move)",
        "\ufeff; an ant (of sorts\r\n(if-food-ahead\tmove ; eat\r(progn2\xa0left right))\n; end",
        "(if-food-ahead move(progn2 left right))",
        "if-food-ahead(move,progn2 (left, right))",
        "IF-FOOD-AHEAD(MOVE() SEQ2(TURN-LEFT() TURN-RIGHT()))",
        "IF-FOOD-AHEAD(ANT, MOVE(ANT), SEQ2(TURN-LEFT(ANT), TURN-RIGHT(ANT)))",
        "if_food_ahead(move_forward, prog2(turn_right, turn_left))\n; turns: mirrored",
        "; Turns: as named\nif_food_ahead(move_forward, prog2(turn_left, turn_right))",
        "Tree 0: (if-food-ahead move (progn2 left right))",
        "Best Individual of Run:\rSubpopulation 0:\rEvaluated: true\rFitness: Hits=9\rTree 0:\r"
        " (if-food-ahead move\r (progn2 left right))",
        "```lisp\n(if-food-ahead move (progn2 left right))\n```",
    ],
)
def test_other_spellings(text):
    assert str(evolver.parse(text, "SantaFe-v0")) == "(if-food-ahead move (progn2 left right))"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", LANGUAGES)
def test_any_program_may_be_written_as_calls(name, kind):
    rng, language = random.Random(1), LANGUAGES[name]
    for _ in range(10):
        program = read_program(random_text(rng, language, kind), language)
        calls = re.sub(r"\((\S+) ", r"\1(", str(program)).replace(" ", ", ")
        assert read_program(calls, language) == program


def test_a_mirrored_ant_eats_the_trail_and_stays_mirrored(tmp_path):
    koza = (
        "if_food_ahead(move_forward, prog3(turn_right, prog2(if_food_ahead(move_forward, "
        "turn_left), prog2(turn_left, prog2(turn_right, turn_left))), prog2(if_food_ahead("
        "move_forward, turn_right), move_forward)))"
    )
    (tmp_path / "ant.txt").write_text(f"; turns: mirrored\n{koza}", "utf-16")
    ant = evolver.load(tmp_path / "ant.txt", "SantaFe-v0")
    assert ant.program == evolver.load("scripted", "SantaFe-v0").program
    for text in (str(ant), ant.text, ant.source):
        assert evolver.parse(text, "SantaFe-v0").program == ant.program


def test_an_environments_names_win_over_other_libraries():
    own = "; action_names: ant turn_left left\nseq2(ant, turn_left)"
    assert str(evolver.parse(own, "SantaFe-v0").program) == "(progn2 ant turn-left)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the program is empty"),
        ("; move", "the program is empty"),
        ("(progn2 move\n  lefft)", "line 2, column 3: unknown name 'lefft'; did you mean 'left'"),
        ("; a\r\n(progn2 move)", "line 2, column 2: progn2 takes 2 children, not 1"),
        ("(move left)", "column 2: move takes no children, not 1"),
        ("(progn2 move left", "column 2: '\\(progn2' is never closed"),
        ("move)", "column 5: this '\\)' closes nothing"),
        ("move left", "column 6: more text follows"),
        ("((move))", "column 1: a name must follow"),
        ("(", "column 1: a name must follow"),
        ("(progn move)", "progn takes 2 to 4 children"),
        ("(cycle)", "at least one"),
        ("(cycle move)", "column 8: expected \\(for P TREE\\)"),
        ("(cycle (for 0 move))", "column 13: P must be a whole number from 1"),
        ("(cycle (for 1.5 move))", "P must be a whole number"),
        ("(progn2 move (cycle (for 1 move)))", "a cycle can only be the whole program"),
        ("(network (for 1 b) (a (move a)))", "unknown node 'b'"),
        ("(network (for 1 a) (a (move a)) (a (left a)))", "'a' is defined twice"),
        ("(network (for 1 a) (a (progn2 a a)))", "a network has no progn"),
        ("(network (for 1 a) (a move))", "move takes 1 child, not 0"),
        ("(network (a (move a)))", "a network needs a \\(for P NODE\\)"),
        ("__import__('os')", "unknown name"),
        ("prog2(move_forward,\n turn_left)", "line 2, column 2: turn-left is ambiguous.*mirrored"),
        ("Tree 0: progn2(move, lefft)", "column 22: unknown name 'lefft'"),
        ("Tree 0:\nmove\nTree 1:\nleft", "line 4, column 1: more text follows"),
        ("progn2(move, left", "column 1: '\\(progn2' is never closed"),
        ("progn2(move(), (left))", "column 16: a name must come before"),
    ],
)
def test_errors_give_the_place_and_the_cause(text, message):
    with pytest.raises(EvolverError, match=message):
        read_program(text, ANT)


def test_the_limits_are_exact():
    def deep(levels):
        return "(progn2 move " * levels + "(left)" + ")" * levels

    assert read_program(f"(cycle (for 1 {deep(500)}))", ANT).trees[0].depth == 500
    for text in (deep(501), deep(100_000)):
        with pytest.raises(EvolverError, match="more than 500 levels"):
            read_program(text, ANT)
    with pytest.raises(EvolverError, match="more than 1,000,000 nodes"):
        read_program("(progn2 " + "move " * 1_000_000 + ")", ANT)


def tower(levels):
    tree = Tree("move")
    for _ in range(levels):
        tree = Tree("progn2", (tree, Tree("move")))
    return tree


@pytest.mark.parametrize(
    "program",
    [
        LoneTree((tower(2000),)),
        LoneTree((Tree("jump"),)),
        LoneTree((Tree("progn2", (Tree("move"),)),)),
        Cycle((), ()),
        Cycle((Tree("move"),), (-1,)),
        Network((Tree("move", (Tree("n7"),)), Tree("n0")), (5,)),
    ],
    ids=range(6),
)
def test_a_malformed_program_built_in_python_is_refused(program):
    with pytest.raises(EvolverError):
        Controller(program, Networks.of(ANT.interface) if program.combine == "network" else ANT)


def test_the_deepest_controller_can_be_copied():
    controller = Controller(LoneTree((tower(500),)), ANT)
    assert str(copy.deepcopy(controller)) == str(controller)
