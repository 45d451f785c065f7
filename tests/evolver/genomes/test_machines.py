"""What is particular to state machines. The tests of every kind of program cover them too."""

import random
from itertools import combinations, product

import numpy as np
import pytest

import evolver
from evolver import EvolverError
from evolver.core import rng as chance
from evolver.genomes.forest import Forest
from evolver.languages.machines import variation
from evolver.languages.machines.language import Machines
from tests.evolver.reference import actions_of, expression
from tests.evolver.samples import LANGUAGES, random_readings, random_text, read_program

ANT, NARROW = LANGUAGES["ant"], LANGUAGES["narrow"]


def test_states_are_the_trees_and_a_bare_action_stays():
    ant = evolver.parse(
        "(STATE-MACHINE (eat (if-food-ahead move (right look))) (look (left eat)))", "SantaFe-v0"
    )
    assert list(map(str, ant.program.trees)) == [
        "(if-food-ahead (move s0) (right s1))",
        "(left s0)",
    ]
    assert (ant.size, [ant.act(seen) for seen in (1, 0, 1, 1)]) == (7, [0, 1, 2, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(state-machine)", "1 to 1,000 states"),
        ("(state-machine (a (act0 b)))", "column 25: unknown state 'b'"),
        ("(state-machine (a act0) (a act1))", "'a' is defined twice"),
        ("(state-machine (a act0 act1))", "a takes 1 child, not 2"),
        ("(state-machine (a (act0 a a)))", "act0 takes 1 child, not 2"),
        ("(state-machine (a (progn2 act0 act1)))", "use more states"),
        ("(state-machine (a (if-obs0 a a)))", "unknown name 'a'"),
        ("(progn2 act0 (state-machine (a act0)))", "can only be the whole program"),
    ],
)
def test_errors_give_the_place_and_the_cause(text, message):
    with pytest.raises(EvolverError, match=message):
        read_program(text, ANT)


def test_unreachable_and_equivalent_states_go():
    text = """(state-machine
      (a (if-obs0 (if-obs1 (act0 a) (act1 b)) (if-obs1 (act1 c) (act1 b))))
      (lost (act0 a))
      (b (if-obs1 (if-obs0 (act0 b) (act1 c)) (act1 a)))
      (c (if-obs0 (act0 d) (act0 c)))
      (d (act0 c)))"""
    assert str(read_program(text, NARROW).simplified()) == (
        "(state-machine (s0 (if-obs1 (if-obs0 (act0 s0) (act1 s1)) (act1 s0))) (s1 (act0 s1)))"
    )


def test_no_two_states_of_a_simplified_machine_act_alike():
    rng, merged = random.Random(0), 0
    for _ in range(60):
        program = read_program(random_text(rng, ANT, "machine", 3), ANT)
        states = [f"(s{n} {tree})" for n, tree in enumerate(program.simplified().trees)]
        # Two states that differ at all do so within as many steps as there are states.
        inputs = list(product([[0], [1]], repeat=len(states)))
        starts = (" ".join(states[n:] + states[:n]) for n in range(len(states)))
        acts = [[actions_of(f"(state-machine {s})", ANT, row) for row in inputs] for s in starts]
        assert all(one != other for one, other in combinations(acts, 2))
        merged += len(states) < len(program.trees)
    assert merged > 10


def test_the_deepest_machine_reads_simplifies_and_exports():
    text = "(state-machine (a " + "(if-food-ahead " * 499 + "move" + " left)" * 499 + "))"
    ant, module = evolver.parse(text, "SantaFe-v0"), {}
    assert ant.program.simplified().size == 5
    exec(evolver.export(ant), module)
    assert [module["act"](seen) for seen in (1, 0, 1)] == [0, 2, 0]


@pytest.mark.parametrize("name", LANGUAGES)
@pytest.mark.parametrize("kinds", [range(10), *([kind] for kind in range(10))], ids=str)
def test_edits_give_tidy_machines_within_the_caps_and_leave_parents_alone(name, kinds):
    language, rng = Machines.of(LANGUAGES[name].interface), chance.seeded(0)
    forest, editor = Forest(language), variation.Editor.of(language, 30, 9)
    first = forest.plant(read_program("(state-machine (a act0))", language).trees[0])
    genomes = np.full((12, 6, 1), first)
    growing, style = (variation.Style(np.array(each), 2, 0.7) for each in ([variation.NEW], kinds))
    genomes, changed = variation.edited(forest, editor, growing, rng, genomes), 0
    for _ in range(6):
        before = [language.program(forest, genome) for genome in genomes]
        parents, genomes = genomes, variation.edited(forest, editor, style, rng, genomes)
        forest.collect([parents, genomes], force=True)
        assert [language.program(forest, genome) for genome in parents] == before
        for genome, parent in zip(genomes, before, strict=True):
            child = language.program(forest, genome)
            assert read_program(str(child), language) == child
            nodes = [node for tree in child.trees for node in tree.walk()]
            assert sum(bool(node.children) for node in nodes) <= 30
            reached = {"s0", *(node.name for node in nodes if not node.children)}
            assert reached == {state for state, _ in expression(str(child))[1:]}
            changed += child != parent
    assert changed


def test_spare_genes_change_neither_the_actions_nor_the_keys_soundness():
    language, rng = Machines.of(NARROW.interface), random.Random(1)
    forest, programs, genomes = Forest(language), [], []
    for _ in range(200):
        programs.append(read_program(random_text(rng, NARROW, "machine", 2), NARROW))
        roots = language.genome(forest, programs[-1])
        genomes.append(np.concatenate([roots, roots[:1].repeat(5 - len(roots), axis=0)]))
    policy, readings = language.batched_policy(), random_readings(rng, NARROW, 60)
    keys = policy.load([(forest, np.array(genomes))])
    act = policy.actor(policy.new_state(np.arange(200)[:, None]), 200)
    found = np.array([act(np.tile(row, (200, 1))).copy() for row in readings]).T.tolist()
    assert found == [actions_of(program, NARROW, readings) for program in programs]
    by_key = dict(zip(keys.tolist(), found, strict=True))
    assert [by_key[key] for key in keys.tolist()] == found
    assert len(by_key) < 200
