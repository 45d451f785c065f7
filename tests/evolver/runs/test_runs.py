"""What holds for a run of every method."""

import gc
import json
import os
import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver.methods import catalogue
from evolver.search.gp import TreeBreeder
from evolver.search.population import PopulationSearch
from tests.evolver.commands import run_python
from tests.evolver.reference import play
from tests.evolver.small_runs import METHODS, SEARCHES, SHORT, result, small, small_search

GARBAGE, ANT = "GarbageCollection-v0", "SantaFe-v0"


@pytest.mark.parametrize("env_id", [ANT, GARBAGE])
@pytest.mark.parametrize("name", SEARCHES)
def test_the_seed_alone_fixes_a_run_and_its_score_is_real(name, env_id):
    alone = evolver.evolve(env_id, seed=3, **small_search(name))
    _, among, other = evolver.evolve_many(env_id, [9, 3, 4], **small_search(name))
    uncached = evolver.evolve(env_id, seed=3, **small_search(name, cache=False))
    assert result(alone) == result(among) == result(uncached) != result(other)
    assert alone.simulated <= uncached.simulated == alone.episodes

    env, total = gym.make(env_id, **SHORT), 0
    for seed in range(2):
        alone.best.reset()
        total += play(alone.best.act, env, seed)[0]
    assert alone.score == total == alone.history["best"].max()


EVERY_METHOD = """
import json, evolver
from tests.evolver.small_runs import SEARCHES, result, small_search

runs = [evolver.evolve("GarbageCollection-v0", **small_search(name)) for name in SEARCHES]
print(json.dumps([result(run) for run in runs]))
"""


def test_another_process_with_another_hash_seed_gives_the_same_runs():
    here = [list(result(evolver.evolve(GARBAGE, **small_search(name)))) for name in SEARCHES]
    assert json.loads(run_python("-c", EVERY_METHOD, PYTHONHASHSEED="4242")) == here


def test_workers_give_the_same_runs_and_take_lambdas(tmp_path):
    settings = small("gp-cn-il-cp-e", variation=lambda tree, mate, *_: mate, variation_rate=0.1)
    seeds, news = [5, 1, 8], []
    shared = evolver.evolve_many(
        GARBAGE, seeds, workers=2, out=tmp_path, progress=news.append, **settings
    )
    alone = evolver.evolve_many(GARBAGE, seeds, **settings)
    assert list(map(result, shared)) == list(map(result, alone))
    assert [run.folder.name for run in shared] == ["seed-5", "seed-1", "seed-8"]
    assert {each.seed for each in news} <= set(seeds)
    assert news


def test_workers_run_a_method_that_the_user_registered(monkeypatch):
    class Upended(TreeBreeder):
        def children(self, how, genomes, fitness, count):
            return super().children(how, genomes, -fitness, count)

    search = partial(PopulationSearch, breeder=Upended)
    monkeypatch.setitem(
        catalogue.METHODS, "upended", catalogue.Method("the worst breed", {}, search)
    )
    settings = small("gp") | {"method": "upended"}
    shared, alone = (evolver.evolve_many(ANT, [0, 1], workers=n, **settings) for n in (2, 1))
    assert list(map(result, shared)) == list(map(result, alone))
    assert result(alone[0]) != result(evolver.evolve(ANT, **small("gp")))


def test_a_worker_that_dies_is_named():
    with pytest.raises(evolver.EvolverError, match="a worker process died"):
        evolver.evolve_many(ANT, [0, 1], workers=2, **small("gp", selection=lambda *_: os._exit(1)))


def test_more_runs_than_share_a_batch():
    runs = evolver.evolve_many(ANT, range(40), **small("gp", generations=2))
    assert [run.seed for run in runs] == list(range(40))
    assert result(runs[39]) == result(evolver.evolve(ANT, seed=39, **small("gp", generations=2)))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "koza"])
def test_every_method_learns(method):
    runs = evolver.evolve_many(ANT, range(3), method, generations=30)
    assert np.mean([run.score - run.history["best"][0] for run in runs]) > 5


def test_a_run_prints_as_one_line_with_its_program():
    run = evolver.evolve(ANT, seed=2, **small("gp", max_depth=2))
    assert str(run) == f"<Run of gp on SantaFe-v0, seed 2, mean {run.mean:g}: {run.best}>"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: evolver.evolve(gym.make_vec(ANT)), "give an environment's id"),
        (lambda: evolver.evolve(ANT, ["gp"]), "unknown method"),
        (lambda: evolver.evolve(ANT, env_kwargs="stay"), "must be a dict"),
        (lambda: evolver.evolve(ANT, out=3), "expected a path"),
        (lambda: evolver.evolve(ANT, progress=True), "must be a function"),
        (lambda: evolver.resume(None), "expected a path"),
        (lambda: evolver.load(b"runs"), "expected a path"),
        (lambda: evolver.parse(None, ANT), "takes text"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, cause):
    with pytest.raises(evolver.EvolverError, match=cause):
        call()


def test_the_history_adds_up():
    run = evolver.evolve(GARBAGE, **small("gp"))
    history = run.history
    columns = ["generation", "best", "mean", "size", "diversity", "episodes", "steps", "seconds"]
    assert list(history) == columns
    assert history["generation"].tolist() == list(range(6))
    assert history["episodes"].tolist() == [48 * n for n in range(1, 7)]
    assert (history["steps"] == 60 * history["episodes"]).all()
    assert (np.diff(history["best"]) >= 0).all()  # there is an elite
    assert (history["mean"] <= history["best"]).all()
    assert history["diversity"][0] == 1 > history["diversity"][-1] > 0
    assert (run.episodes, run.steps, run.candidates) == (288, 288 * 60, 144)


@pytest.mark.parametrize(
    ("rule", "stopped", "generations"),
    [
        ({}, "generations", 6),
        ({"max_episodes": 96}, "episodes", 2),
        ({"max_episodes": 97}, "episodes", 3),
        ({"max_seconds": 1e-9}, "time", 1),
        ({"goal": 1}, "generations", 6),
        ({"goal": 1, "stop_at_goal": True}, "goal", 1),
    ],
)
def test_stopping_rules(rule, stopped, generations):
    run = evolver.evolve(ANT, **small("gp", **rule))
    assert (run.stopped, run.generations) == (stopped, generations)


@pytest.mark.parametrize("name", SEARCHES)
def test_memory_is_flat(name):
    search = evolver.make_search(ANT, **small_search(name, cases=1))
    scorer, peaks = search.problem, []
    try:
        tracemalloc.start()
        for _ in range(5):
            gc.collect(0)
            tracemalloc.reset_peak()
            for _ in range(150):
                search.tell(scorer.score([search.ask()])[0].returns)
            peaks.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    assert peaks[4] < 1.25 * peaks[2] + 100_000
