"""Tests of inputs, earlier inputs and labelled branches."""

import copy
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import evolver
from evolver import Controller, EvolverError
from evolver.languages.decisions.thresholds import MOST_TESTS
from evolver.languages.derived import Deriver
from evolver.languages.drawing.outline import Outline
from evolver.languages.registry import languages_for, read_controller
from evolver.languages.trees.language import Trees
from evolver.problems.base import Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.spaces.inputs import stacked
from evolver.spaces.interface import Interface
from evolver.viewer.actor import Tracer
from tests.evolver import samples
from tests.evolver.reference import Interpreter, play
from tests.evolver.worlds import witness

NAMES, ACTIONS = ["sum", "ace", "x", "y"], ["stick", "hit", "wait"]
VALUES = {"sum": range(-2, 10), "ace": range(3, 5), "x": [-0.5, 0.1, 0.25], "y": [0, 1, 7]}
FIRSTS = {"sum": -2, "ace": 3}
SPACE = spaces.Tuple(
    [spaces.Discrete(12, start=-2), spaces.Discrete(2, start=3), spaces.Box(-9, 9, (2,))]
)
LANGUAGES = languages_for(
    Interface.of(SPACE, spaces.Discrete(3), {"sensor_names": NAMES, "action_names": ACTIONS})
)


def read(text):
    return read_controller(text, LANGUAGES)


def random_branch(rng, _, child):
    name = rng.choice(NAMES)
    values, word = list(VALUES[name]), rng.choice(["", "", "prev-", "prev2-", "prev5-"]) + name
    if name not in FIRSTS or rng.random() < 0.4:
        return f"(if ({rng.choice('<=')} {word} {rng.choice(values)}) {child()} {child()})"
    if rng.random() < 0.3:
        trees = [child(), child()]
        return f"({word} {' '.join(rng.choice(trees) for _ in values)})"
    cut = rng.randrange(1, len(values))
    arms = f"(({values[cut]}..{values[-1]}) {child()}) (({values[0]}) {child()})"
    return f"(case {word} {arms} (else {child()}))"


@pytest.fixture
def random_text(monkeypatch):
    monkeypatch.setattr(samples, "random_branch", random_branch)
    return lambda rng, kind: samples.random_text(rng, LANGUAGES[1], kind, depth=3)


def episode(rng, steps=25):
    """Observations, and the same as rows of plain numbers."""
    drawn = [[rng.choice(VALUES[name]) for name in NAMES] for _ in range(steps)]
    seen = [(a, b, np.array(rest, np.float32)) for a, b, *rest in drawn]
    return seen, [[a, b, *rest.tolist()] for a, b, rest in seen]


def expected(text, rows):
    reference = Interpreter(text, ACTIONS, NAMES, FIRSTS)
    return [reference.act(row) for row in rows]


def assert_all_forms_agree(controller, episodes):
    """`episodes` has pairs of observations and the right actions."""
    module = {}
    exec(evolver.export(controller), module)
    for seen, actions in episodes:
        controller.reset()
        module["reset"]()
        assert [module["act"](each) for each in seen] == actions
        assert [controller.act(each) for each in seen[:7]] == actions[:7]
        for twin in (copy.deepcopy(controller), controller):
            assert [twin.act(each) for each in seen[7:]] == actions[7:]
    (first, ours), (second, theirs) = episodes
    state = None
    for step in range(len(first)):  # the second lane starts again after four steps
        other = step - 4 * (step >= 4)
        batch, starts = stacked(SPACE, [first[step], second[other]]), [step == 0, other == 0]
        actions, state = controller.predict(batch, state, np.array(starts))
        assert actions.tolist() == [ours[step], theirs[other]]


@pytest.mark.parametrize("kind", samples.KINDS)
def test_decision_programs_act_as_the_reference_does(kind, random_text):
    rng = random.Random(0)
    for _ in range(15):
        controller = read(text := random_text(rng, kind))
        episodes = [(seen, expected(text, rows)) for seen, rows in (episode(rng), episode(rng))]
        assert_all_forms_agree(controller, episodes)
        simpler = Controller(controller.program.simplified(), controller.language)
        assert [simpler.act(each) for each in episodes[0][0]] == episodes[0][1]
        for printed in (str(controller), controller.text, str(controller.program)):
            assert read(printed).program == controller.program


def test_formulas_remember():
    controller = read("(argmax (- x prev_x) (- prev3_y obs15) prev64_obs14)")
    rng, episodes = random.Random(0), []
    for seen, rows in (episode(rng, 80), episode(rng, 80)):
        x, y = ([row[column] for row in rows] for column in (2, 3))
        values = [
            (x[t] - x[max(t - 1, 0)], y[max(t - 3, 0)] - y[t], x[max(t - 64, 0)]) for t in range(80)
        ]
        episodes.append((seen, np.argmax(values, axis=1).tolist()))
    assert_all_forms_agree(controller, episodes)
    assert len(controller.language.inputs) == len(LANGUAGES[0].inputs) + 3


@pytest.mark.parametrize("autoreset", [None, "NEXT_STEP"])
def test_programs_that_differ_only_in_what_they_derive_score_apart(autoreset):
    spec = witness(spaces.Discrete(5), spaces.Discrete(2), autoreset, longest=12)
    task, env = Task.of(spec), gym.make(spec)
    problem = Episodes(task)
    for test in ("< obs0 2", "< obs0 3", "= obs0 3", "= prev-obs0 3", "= prev2-obs0 3"):
        ours = evolver.parse(text := f"(if ({test}) act0 act1)", task)
        (outcome,) = problem.score([Request.every(ours.forest, ours.genome[None], np.arange(3))])
        for seed in range(3):
            reference = Interpreter(text, ["act0", "act1"], ["obs0"])
            total, _ = play(lambda seen, it=reference: it.act([seen]), env, seed)
            assert outcome.returns[seed] == total


def test_a_test_is_one_node_and_is_drawn_and_lit():
    controller = read("(IF (< SUM 7.0) hit (if (= prev1-obs3 -0) stick wait))")
    assert str(controller) == "(if (< sum 7) hit (if (= prev-y 0) stick wait))"
    assert controller.size == 5
    node = Tracer(controller).follow((8, 3, np.zeros(2, np.float32)))
    path = Outline(controller.program, controller.language).path(node)
    assert [(item.edge, item.label) for item in path] == [
        ("", "sum < 7"),
        ("no", "prev-y = 0"),
        ("yes", "stick"),
    ]


def test_wide_branches_print_with_labels():
    controller = read("(sum hit hit hit wait stick stick hit stick stick stick wait stick)")
    assert str(controller) == "(case sum ((-2..0 4) hit) ((1 8) wait) (else stick))"
    assert controller.size == 13
    language = samples.language_of(3, 500)
    rng = random.Random(0)
    text = f"(obs0 {' '.join(rng.choices(language.actions, k=500))})"
    table = samples.controller_of(text, language)
    assert max(map(len, table.text.splitlines())) <= 80
    assert str(samples.read_program(table.text, language)) == text


def test_a_case_draws_equal_subtrees_once():
    controller = read("(case sum ((2..6) (if (< x 0) hit stick)) (else wait))")
    outline = Outline(controller.program, controller.language)
    assert outline.boxes == 5
    for total in (2, 5):
        node = Tracer(controller).follow((total, 3, np.ones(2, np.float32)))
        assert [item.edge for item in outline.path(node)] == ["", "2–6", "no"]


def test_the_environments_own_names_come_first():
    names = {"sensor_names": ["if", "case", "prev-case"], "action_names": ["act1", "else"]}
    language = samples.trees_for(spaces.MultiDiscrete([3, 3, 3]), spaces.Discrete(2), names)
    text = "(if (case act1 else else) (prev-case else act1 act1) (prev1-case act1 else act1))"
    controller = samples.controller_of(text, language)
    assert str(controller) == text
    assert [controller.act(row) for row in ([0, 1, 0], [1, 0, 0], [2, 1, 1])] == [1, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(case sum ((1 0..2) hit) (else wait))", "column 15: the value 1 is listed twice"),
        ("(case sum ((10) hit) (else wait))", "sum takes the values -2 to 9, not 10"),
        ("(case sum ((-2..3) hit) ((9) wait))", r"no arm is for 4\.\.8"),
        ("(case sum ((3..1) hit) (else wait))", "no whole number or rising range"),
        ("(case sum (else wait) ((1) hit))", "else must be the last arm"),
        ("(case sum (1 hit) (else wait))", r"expected \(\(VALUE"),
        ("(case sum (() hit) (else wait))", "a name must follow"),
        ("(case sum)", r"expected \(case NAME"),
        ("(case x ((1) hit) (else wait))", "x is an entry of a Box, so test it"),
        ("(x hit)", "x is an entry of a Box"),
        ("(if-sum hit wait)", "two values, and sum has 12"),
        ("(if (> x 1) hit wait)", r"expected \(if \(< NAME"),
        ("(if (< x 1) hit)", r"expected \(if \(< NAME"),
        ("(if (< x y) hit wait)", "a finite number, not 'y'"),
        ("(if (< x 1e999) hit wait)", "a finite number"),
        ("(if (< summ 1) hit wait)", "unknown input 'summ'; did you mean 'sum'"),
        ("(if (< prev0-x 1) hit wait)", "column 8: prev0-x must look back 1 to 1,024"),
        ("(argmax 0 0 prev2000_obs0)", "column 13: .* must look back 1 to 1,024"),
        ("(case sum (else " * 9 + "hit" + "))" * 9, "more than 1,000,000 nodes"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(EvolverError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("seen", "message"), [((10, 3, [0, 0]), "outside"), ((0, 3, [np.nan, 0]), "NaN")]
)
def test_a_bad_observation_is_refused(seen, message):
    with pytest.raises(EvolverError, match=message):
        read("(if (< x 0) hit wait)").act(seen)


def pool(examples):
    box = spaces.Box(-np.inf, np.inf, examples.shape[1:])
    language = Trees.of(Interface.of(box, spaces.Discrete(2), {})).with_tests(examples)
    return list(language.sensors[examples.shape[1] :])


def test_the_pool_has_categories_and_round_thresholds():
    rows = np.arange(101.0)
    examples = np.column_stack([rows % 3 * 4, rows * 0, rows * 0.01234 - 0.617])
    thresholds = [f"obs2 < {number}" for number in (-0.5, -0.2, 0, 0.2, 0.5)]
    assert pool(examples) == ["obs0 = 0", "obs0 = 4", "obs0 = 8", *thresholds]
    tests = pool(np.random.default_rng(0).normal(size=(200, 100)))
    assert len(tests) == MOST_TESTS
    assert len({test.split()[0] for test in tests}) == 100


def test_the_default_for_trees_learns_to_balance_a_pole():
    run = evolver.evolve("CartPole-v1", "frontier", goal=60, generations=40, test_cases=10)
    assert run.solved
    assert "(if (< " in run.text


@pytest.mark.parametrize("method", ["gp", "gnp-cn", "gp-cn-il-cp-e"])
def test_the_papers_methods_test_continuous_inputs(method):
    settings = {"population": 40, "generations": 10, "cases": 2, "goal": 50, "test_cases": 2}
    run = evolver.evolve("CartPole-v1", method, **settings)
    assert run.score >= 100
    assert evolver.evaluate(run.best, "CartPole-v1", range(2)).returns.sum() == run.score


def test_a_program_with_nothing_to_derive_writes_no_memory():
    deriver, around = Deriver([]), np.zeros((3, 4), np.int64)
    deriver(around[:, : deriver.memory_size], np.ones((3, 2)))
    assert not around[:, deriver.memory_size :].any()
