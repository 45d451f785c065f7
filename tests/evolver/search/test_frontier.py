"""The default method's parts, and what it must achieve."""

import random

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver.core import rng as chance
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.forest import Forest
from evolver.languages.decisions.words import FOREVER
from evolver.languages.trees.language import with_periods
from evolver.languages.trees.variation import edited
from evolver.problems.base import Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.search.archives import cell_elites
from evolver.search.experience import KNOWN, Experience
from tests.evolver.samples import program_of, read_program

ANT, GARBAGE = "SantaFe-v0", "GarbageCollection-v0"


def test_a_cell_keeps_the_smallest_and_latest_of_each_score():
    scores = np.array([[0.0, 5, 5, 5, 9, 9, 9]])
    sizes = np.array([1, 7, 4, 4, 9, 8, 30])
    niches = np.array([0, 0, 0, 0, 0, 0, 1])
    kept, weights = cell_elites(niches, scores, sizes)
    assert kept.tolist() == [0, 3, 5, 6]
    assert weights[0] < weights[1] < weights[2]
    assert weights[:3].sum() == pytest.approx(weights[3])


def test_the_best_survives_a_smaller_program_that_is_nearly_as_good():
    kept, _ = cell_elites(np.zeros(3, int), np.array([[-1e6, 999.9, 1000]]), np.array([1, 2, 50]))
    assert 2 in kept


def test_a_second_measure_has_cells_of_its_own():
    measures = np.array([[9.0, 9, 9], [1, 2, 2]])
    kept, _ = cell_elites(np.zeros(3, int), measures, np.array([3, 4, 5]))
    assert kept.tolist() == [0, 1]


def random_lone_trees(env, count):
    language = Task.of(env).languages[0]
    forest, grammar = Forest(language), Grammar.of(language, True, 5, 60)
    genomes = random_genomes(forest, grammar, chance.seeded(0), count, 2, "grow", range(1, 3))
    return forest, grammar, with_periods(genomes, (0, FOREVER))


@pytest.mark.parametrize("env", [ANT, GARBAGE])
def test_edits_keep_the_caps_and_their_parents(env):
    forest, grammar, genomes = random_lone_trees(env, 60)
    rng, kinds = chance.seeded(1), set()
    for _ in range(25):
        before = [program_of(forest, genome) for genome in genomes]
        children = edited(forest, grammar, rng, genomes, 40, 100, 0.1)
        assert [program_of(forest, genome) for genome in genomes] == before
        programs = [program_of(forest, child) for child in children]
        assert sum(child != parent for child, parent in zip(programs, before, strict=True)) > 30
        for child, parent in zip(programs, before, strict=True):
            assert child.size <= 40 or child == parent
            assert max(tree.depth for tree in child.trees) <= 5
            assert child.combine == "tree" or all(1 <= period <= 100 for period in child.periods)
            assert read_program(str(child), forest.language) == child
            kinds.add(child.combine)
        genomes = children
    assert kinds == {"tree", "cycle"}


def play(program, language, env):
    controller = evolver.Controller(program, language)
    observation, steps, done = env.reset()[0], [], False
    while not done:
        action = controller.act(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        steps.append((action, reward))
        done = terminated or truncated
    return steps


def expected_wait(steps, known_prefixes, last_prefixes):
    """From the episode itself: the steps between its last reward and its first new action."""
    actions, waited = (), 3
    for action, reward in steps:
        if actions in last_prefixes:
            return KNOWN
        actions += (action,)
        if actions not in known_prefixes:
            return waited
        waited = 0 if reward > 0 else waited + 1
    return KNOWN


def test_screening_agrees_with_playing_each_episode():
    task, patience = Task.of(ANT, {"max_episode_steps": 40}), 9
    forest, grammar, genomes = random_lone_trees(ANT, 160)
    rng = chance.seeded(2)
    for _ in range(6):
        genomes = edited(forest, grammar, rng, genomes, 25, 40, 0.05)
    env = task.make()
    episodes = [play(program_of(forest, genome), forest.language, env) for genome in genomes]
    known, last = set(), set()
    for steps in episodes[:80]:
        actions, waited = (), 0
        for action, reward in steps:
            actions += (action,)
            known.add(actions)
            waited = 0 if reward > 0 else waited + 1
            if waited == patience:
                last.add(actions)
                break

    request = Request.every(forest, genomes[:80], np.array([0]))._replace(traced=True)
    (outcome,) = Episodes(task).score([request])
    assert outcome.traces.total(10).tolist() == [sum(r for _, r in e[:10]) for e in episodes[:80]]
    experience = Experience(forest, 120, patience, traced=True)
    experience.note(np.zeros(0, int), outcome.traces)
    keys, waits = experience.screen(genomes, True)
    assert waits.tolist() == [expected_wait(steps, known, last) for steps in episodes]
    assert len(set(waits[80:].tolist())) > 5

    experience.note(keys, None)
    assert (experience.screen(genomes, True)[1] == KNOWN).all()
    experience.forget()
    assert (experience.screen(genomes, True)[1] == 0).all()


def test_it_is_the_default_and_eats_the_whole_trail():
    run = evolver.evolve(ANT, seed=1000, generations=3000)
    assert (run.method, run.stopped) == ("frontier", "goal")
    assert evolver.evaluate(run.best, ANT).returns.tolist() == [89]
    assert run.best.size < 40
    assert run.candidates > run.episodes


def test_it_solves_a_trail_that_it_was_not_tuned_on():
    rng, cells, row, column = random.Random(0), set(), 0, 0
    for _ in range(40):
        row, column = (row + 1, column) if rng.random() < 0.3 else (row, column + 1)
        cells.add((row, column))
    trail = "\n".join("".join(".#"[(r, c) in cells] for c in range(45)) for r in range(45))
    run = evolver.evolve(ANT, env_kwargs={"trail": trail}, generations=300)
    assert (run.score, run.stopped) == (40, "goal")


def test_its_garbage_program_holds_on_unseen_layouts():
    run = evolver.evolve(GARBAGE, seed=1000, generations=3000)
    assert run.stopped == "goal"
    assert evolver.evaluate(run.best, GARBAGE, range(5000, 6000)).mean >= 9.9
    assert run.score == evolver.evaluate(run.best, GARBAGE, range(10)).returns.sum()


def test_luck_on_the_training_seeds_is_not_the_goal():
    search = evolver.make_search(GARBAGE, brood=8, training=4, validation=8)
    first_seeds, asked = set(search.ask().cases.tolist()), 0
    while search.generation < 5:
        seeds = search.ask().cases
        asked += len(seeds)
        search.tell([10.0 if seed in first_seeds else 9.0 for seed in seeds.tolist()])
    assert not search.solved
    assert len(search.state()["training"]) > len(first_seeds)


def test_every_episode_asked_for_is_counted():
    played = []

    class Counting(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            played.append(seed)
            return super().reset(seed=seed, options=options)

    def make():
        return Counting(gym.make(GARBAGE, max_episode_steps=15))

    task = Task.of(make)
    assert task.seed_matters and task.sample  # finding these out is no part of the search
    played.clear()
    run = evolver.evolve(task, generations=3, brood=8, validation=8, test_cases=5, cache=False)
    assert run.episodes == len(played) - 5
    assert [seed for seed in played if 10 <= seed < 2**30] == list(range(10**6, 10**6 + 5))


def test_a_budget_that_is_named_replaces_the_default_one():
    assert evolver.evolve(ANT, goal=-1).settings["max_seconds"] == 60
    assert evolver.evolve(ANT, max_episodes=50).settings["max_seconds"] is None
