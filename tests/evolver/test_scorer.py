"""The batched rollout, its keys and its cache, against the reference interpreter."""

import dataclasses
import random
from collections import defaultdict
from functools import cache
from itertools import product

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver.problems.base import Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from tests.evolver.reference import Interpreter, actions_of, play
from tests.evolver.samples import (
    KINDS,
    LANGUAGES,
    forest_for,
    genome_of,
    random_readings,
    random_text,
    read_program,
)
from tests.evolver.worlds import witness_for


def requests_for(texts, language, seeds):
    """One request for each shape of genome, and the texts in the requests' order."""
    shapes = defaultdict(list)
    for text in texts:
        program = read_program(text, language)
        shapes[program.combine, len(program.trees), program.periods.count(0)].append(program)
    requests = []
    for programs in shapes.values():
        forest = forest_for(str(programs[0]), language)
        genomes = np.stack([genome_of(forest, program) for program in programs])
        requests.append(Request.every(forest, genomes, np.array(seeds)))
    return requests, [str(program) for programs in shapes.values() for program in programs]


def episodes(outcomes):
    return [pair for each in outcomes for pair in zip(each.returns, each.lengths, strict=True)]


def reference_episode(text, language, env, seed):
    interpreter = Interpreter(text, language.actions, language.sensors)
    return play(lambda observation: interpreter.act(np.ravel(observation)), env, seed)


def keys_of(texts, language):
    requests, ordered = requests_for(texts, language, [0])
    outcomes = Episodes(Task.of(witness_for(language, longest=2))).score(requests)
    return dict(zip(ordered, np.concatenate([each.keys for each in outcomes]), strict=True))


@pytest.mark.parametrize("name", LANGUAGES)
def test_mixed_requests_equal_the_reference_with_and_without_the_cache(name):
    rng, language = random.Random(0), LANGUAGES[name]
    spec = witness_for(language)
    texts = [random_text(rng, language, kind) for kind in KINDS * 60]
    requests, texts = requests_for(texts, language, [3, 8])
    env = gym.make(spec)
    expected = [reference_episode(text, language, env, seed) for text in texts for seed in (3, 8)]
    cached, uncached = Episodes(Task.of(spec)), Episodes(Task.of(spec), cache=False)
    assert episodes(uncached.score(requests)) == expected
    assert episodes(cached.score(requests)) == expected
    again = cached.score(requests[::-1])[::-1]
    assert episodes(again) == expected
    assert sum(outcome.simulated for outcome in again) < len(expected) / 20


@pytest.mark.parametrize("env_id", ["SantaFe-v0", "RandomTrail-v0", "GarbageCollection-v0"])
def test_native_lanes_equal_the_reference(env_id):
    rng, task = random.Random(1), Task.of(env_id, {"max_episode_steps": 80})
    texts = [random_text(rng, task.languages[0], kind) for kind in KINDS * 25]
    requests, texts = requests_for(texts, task.languages[0], [0, 5])
    env = gym.make(env_id, max_episode_steps=80)
    expected = [
        reference_episode(t, task.languages[0], env, seed) for t in texts for seed in (0, 5)
    ]
    assert episodes(Episodes(task).score(requests)) == expected


def test_a_large_batch_equals_its_parts():
    rng, task = random.Random(2), Task.of("GarbageCollection-v0", {"max_episode_steps": 40})
    texts = [random_text(rng, task.languages[0], "tree") for _ in range(300)]
    (whole,), _ = requests_for(texts, task.languages[0], range(30))
    parts = [Request.every(whole.forest, row[None], np.arange(30)) for row in whole.genomes]
    plain = Episodes(task, cache=False)
    expected = [pair for part in parts for pair in episodes(plain.score([part]))]
    assert episodes(Episodes(task).score([whole])) == expected
    assert episodes(plain.score([whole] * 3)) == expected * 3


def test_each_genome_may_have_its_own_seeds():
    language = LANGUAGES["ant"]
    spec = witness_for(language)
    (every,), texts = requests_for(["act0", "(if-obs0 act1 act2)", "act2"], language, [0])
    players, seeds = [0, 1, 1, 1, 2], [4, 9, 2, 9, 2**40]
    request = every._replace(rows=np.array(players), cases=np.array(seeds))
    env = gym.make(spec)
    pairs = zip(players, seeds, strict=True)
    expected = [reference_episode(texts[player], language, env, seed) for player, seed in pairs]
    assert episodes(Episodes(Task.of(spec)).score([request])) == expected


@cache
def all_trees(size):
    """Every ant tree of `size` nodes."""
    if size == 1:
        return LANGUAGES["ant"].actions
    return [
        f"({name} {' '.join(children)})"
        for name, arity in (("if-obs0", 2), ("progn2", 2), ("progn3", 3))
        for sizes in product(range(1, size), repeat=arity)
        if sum(sizes) == size - 1
        for children in product(*map(all_trees, sizes))
    ]


def assert_equal_keys_act_alike(texts, language):
    groups = defaultdict(list)
    for text, key in keys_of(texts, language).items():
        groups[key].append(text)
    shared = [group for group in groups.values() if len(group) > 1]
    readings = random_readings(random.Random(3), language, 70)
    for first, *others in shared:
        expected = actions_of(first, language, readings)
        for text in others:
            assert actions_of(text, language, readings) == expected, (first, text)


def test_equal_keys_act_alike_among_all_small_trees():
    texts = [text for size in range(1, 8) for text in all_trees(size)]
    assert_equal_keys_act_alike(texts, LANGUAGES["ant"])


def test_equal_keys_act_alike_among_all_small_networks():
    nodes = [f"(act{action} {to})" for action in range(3) for to in "ab"]
    nodes += [f"(if-obs0 {then} {otherwise})" for then in "ab" for otherwise in "ab"]
    turns = [f"(for {period} {start})" for period in (1, 2) for start in "ab"]
    texts = [
        "(network {} {} (a {}) (b {}))".format(*p) for p in product(turns, turns, nodes, nodes)
    ]
    assert_equal_keys_act_alike(texts, LANGUAGES["ant"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["ant", "narrow"])
def test_equal_keys_act_alike_among_random_programs(name, kind):
    rng, language = random.Random(4), LANGUAGES[name]
    depth = 1 if kind != "tree" else 3
    assert_equal_keys_act_alike(
        [random_text(rng, language, kind, depth) for _ in range(1000)], language
    )


@pytest.mark.parametrize(
    "texts",
    [
        ["act1", "(if-obs0 act1 act1)", "(if-obs0 (if-obs0 act1 act0) act1)"],
        ["(progn3 act0 act1 act2)", "(progn2 (progn2 act0 act1) act2)"],
    ],
)
def test_redundant_code_leaves_the_key_alone(texts):
    assert len(set(keys_of(texts, LANGUAGES["ant"]).values())) == 1


def test_a_nondeterministic_environment_is_never_cached():
    language = LANGUAGES["ant"]
    scorer = Episodes(Task.of(dataclasses.replace(witness_for(language), nondeterministic=True)))
    requests, _ = requests_for(["act0", "act0"], language, [0])
    assert [scorer.score(requests)[0].simulated for _ in range(2)] == [2, 2]


def test_a_failed_batch_leaves_nothing_wrong_in_the_cache():
    language, rewards = LANGUAGES["ant"], [np.nan]
    spec = witness_for(language)
    task = Task.of(
        lambda: gym.wrappers.TransformReward(gym.make(spec), lambda reward: reward + rewards[0])
    )
    scorer = Episodes(task)
    requests, texts = requests_for(["act0", "act1"], language, [0])
    with pytest.raises(evolver.EvolverError, match="NaN"):
        scorer.score(requests)
    rewards[0] = 0.0
    expected = [reference_episode(text, language, gym.make(spec), 0) for text in texts]
    assert episodes(scorer.score(requests)) == expected
