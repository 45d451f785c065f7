"""Compiled controllers against the reference interpreter."""

import copy
import pickle
import random

import numpy as np
import pytest

import evolver
from evolver import EvolverError
from tests.evolver.reference import Interpreter, actions_of
from tests.evolver.samples import KINDS, LANGUAGES, controller_of, random_readings, random_text

ANT = LANGUAGES["ant"]


def acted(controller, readings):
    controller.reset()
    return [controller.act(row) for row in readings]


@pytest.mark.parametrize(
    ("text", "seen", "done"),
    [
        ("(if-obs0 act1 act2)", "1001", "1221"),
        ("(obs0 act1 act2)", "1001", "2112"),
        ("(progn2 act0 (if-obs0 act1 act2))", "100101", "020101"),
        ("(if-obs0 (progn2 act0 (if-obs0 act1 act2)) act1)", "10011", "02101"),
        ("(cycle (for 2 (progn3 act0 act1 act2)) (for 1 act2))", "0000000", "0120120"),
        ("(cycle (for 4 (progn3 act0 act1 act2)))", "00000000", "01200120"),
        ("(network (for 3 a) (for 1 b) (a (act1 b)) (b (act2 a)))", "00000000", "12121212"),
        ("(network (for 1 a) (for 2 a) (a (act1 b)) (b (act2 a)))", "000000", "112112"),
        ("(network (for 9 a) (a (if-obs0 b a)) (b (act2 a)))", "00101", "00202"),
    ],
)
def test_worked_examples(text, seen, done):
    readings, expected = [[int(digit)] for digit in seen], [int(digit) for digit in done]
    assert actions_of(text, ANT, readings) == expected
    assert acted(controller_of(text, ANT), readings) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", LANGUAGES)
def test_act_equals_the_reference(name, kind):
    rng, language = random.Random(0), LANGUAGES[name]
    for _ in range(120):
        text = random_text(rng, language, kind)
        controller = controller_of(text, language)
        for steps in (5, 45):  # the second episode starts after a reset in mid-program
            readings = random_readings(rng, language, steps)
            assert acted(controller, readings) == actions_of(text, language, readings), text


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lanes", [1, 5])
def test_predict_restarts_only_the_lanes_whose_episode_starts(kind, lanes):
    rng, language = random.Random(1), LANGUAGES["narrow"]
    for _ in range(25):
        text = random_text(rng, language, kind)
        controller, state, references = controller_of(text, language), None, [None] * lanes
        for step in range(40):
            starts = np.array([step == 0 or rng.random() < 0.1 for _ in range(lanes)])
            for lane in np.flatnonzero(starts):
                references[lane] = Interpreter(text, language.actions, language.sensors)
            rows = random_readings(rng, language, lanes)
            actions, state = controller.predict(np.array(rows), state, starts)
            expected = [each.act(row) for each, row in zip(references, rows, strict=True)]
            assert actions.tolist() == expected, text


def test_predict_without_state_goes_on_until_reset():
    controller = controller_of("(progn3 act0 act1 act2)", ANT)
    assert [controller.predict([0])[0].item() for _ in range(4)] == [0, 1, 2, 0]
    controller.reset()
    assert controller.predict([0])[0].shape == ()
    assert controller.act([0]) == 1


def test_a_state_can_be_used_again():
    controller = controller_of("(progn3 act0 act1 act2)", ANT)
    _, state = controller.predict([0])
    assert [controller.predict([0], state)[0].item() for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_from_the_same_place(clone):
    controller = controller_of("(progn3 act0 act1 act2)", ANT)
    controller.act([0])
    assert clone(controller).act([0]) == controller.act([0]) == 1


@pytest.mark.parametrize("observation", [[2], [-1], [0.5], [0, 0], [], "x", None])
def test_an_observation_outside_the_space_is_refused(observation):
    with pytest.raises(EvolverError, match="outside"):
        controller_of("(if-obs0 act0 act1)", ANT).act(observation)


@pytest.mark.parametrize("form", ["(progn2 {} act1)", "(progn2 act1 {})", "(if-obs0 {} act1)"])
def test_the_deepest_program_runs(form):
    text = "act2"
    for _ in range(500):
        text = form.format(text)
    readings = random_readings(random.Random(2), ANT, 600)
    assert acted(controller_of(text, ANT), readings) == actions_of(text, ANT, readings)


@pytest.mark.parametrize(
    ("whole", "level"),
    [
        ("{}", "(progn2 {} left)"),
        ("(cycle (for 2 {}))", "(if-food-ahead left {})"),
        ("(state-machine (s0 {}))", "(if-food-ahead left {})"),
    ],
)
def test_the_deepest_programs_pickle_and_compare(whole, level):
    text = "move"
    for _ in range(499):
        text = level.format(text)
    ant, other = (
        evolver.parse(whole.format(t), "SantaFe-v0") for t in (text, text.replace("move", "right"))
    )
    twin = pickle.loads(pickle.dumps(ant))
    assert str(twin) == str(ant)
    assert len({ant.program, twin.program, other.program}) == 2
    assert repr(twin.program).startswith("<Program (")
    assert twin.act(0) == ant.act(0) == 0
    assert str(copy.deepcopy(ant.program.trees[0])) == str(ant.program.trees[0])
