"""Programs that repeat their subtrees share a cached episode only if they act alike."""

import itertools
import random

import numpy as np
import pytest

import evolver
from evolver.problems.base import Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from tests.evolver.contracts.homemade import LIMIT, Relay, looped
from tests.evolver.reference import actions_of, play
from tests.evolver.samples import forest_for, genome_of, random_readings

ANT = "SantaFe-v0"
LEAVES = ["move", "left", "right"]
TREES = LEAVES + [
    f"({head} {first} {second})"
    for head in ("if-food-ahead", "progn2")
    for first, second in itertools.product(LEAVES, repeat=2)
]
PLAYERS = ["act0", "act1", "(obs0 act0 act1 act2)", "(obs0 act1 act0 act2)", "(progn2 act0 act1)"]


def request_for(task, texts, seeds):
    forest = forest_for(texts[0], task.languages[0])
    genomes = [genome_of(forest, evolver.parse(text, task).program) for text in texts]
    return Request.every(forest, np.array(genomes), np.array(seeds))


@pytest.mark.parametrize(
    "form",
    [
        "(cycle (for 1 {0}) (for 399 (progn3 right move {0})))",
        "(cycle (for 2 {0}) (for 2 (progn2 {1} {0})))",
        "(cycle (for 3 {0}) (for 3 {1}) (for 3 {0}) (for 3 {1}))",
        "(cycle (for 1 (progn2 {0} {1})) (for 5 (progn2 {1} {0})))",
        "(if-food-ahead (progn2 {0} {1}) (progn2 {1} {0}))",
        "(progn4 {0} {1} {1} {0})",
    ],
)
def test_programs_with_one_key_act_alike(form):
    task = Task.of(ANT)
    language = task.languages[0]
    texts = sorted({form.format(*pair) for pair in itertools.product(TREES, repeat=2)})
    (outcome,) = Episodes(task).score([request_for(task, texts, [0])])
    rng, behaviours = random.Random(0), {}
    episodes = [random_readings(rng, language, 30) for _ in range(3)]
    for text, key in zip(texts, outcome.keys.tolist(), strict=True):
        behaviour = [actions_of(text, language, readings) for readings in episodes]
        assert behaviours.setdefault(key, behaviour) == behaviour, text
    assert len(behaviours) < len(texts)
    (uncached,) = Episodes(task, cache=False).score([request_for(task, texts, [0])])
    assert outcome.returns.tolist() == uncached.returns.tolist()


def test_periods_that_change_places_change_the_key():
    task = Task.of(ANT)
    texts = [
        f"(cycle (for {first} {trees[0]}) (for {second} {trees[1]}))"
        for first, second in itertools.product(range(1, 9), repeat=2)
        for trees in (("move", "left"), ("left", "move"))
    ]
    (outcome,) = Episodes(task).score([request_for(task, texts, [0])])
    assert len(set(outcome.keys.tolist())) == len(texts)


def test_teams_that_repeat_or_swap_players_get_their_own_returns():
    task = Task.of(Relay, LIMIT)
    texts = [f"(team {a} {b})" for a, b in itertools.product(PLAYERS, repeat=2)]
    expected = [looped(evolver.parse(text, task), Relay(), range(3)) for text in texts]
    problem = Episodes(task)
    for simulated in (3 * len(texts), 0):
        (outcome,) = problem.score([request_for(task, texts, range(3))])
        assert outcome.returns.reshape(-1, 3).tolist() == expected
        assert outcome.simulated == simulated


def test_matches_that_repeat_or_swap_sides_get_their_own_returns():
    task = Task.of(Relay, LIMIT)
    pairs = list(itertools.product([f"(team {each} {each})" for each in PLAYERS], repeat=2))
    ours, theirs = (request_for(task, side, [5]) for side in zip(*pairs, strict=True))
    (outcome,) = Episodes(task).score([ours._replace(rivals=theirs)])
    for pair, found in zip(pairs, outcome.returns, strict=True):
        first, second = (evolver.parse(text, task) for text in pair)

        def act(seen, first=first, second=second):
            return np.hstack([first.act(seen[:2]), second.act(seen[2:])])

        assert found == play(act, Relay(both=True), 5, 12)[0]
