"""Budgets on environments that are slow, by a clock that only their steps move, or are scarce."""

import json
import signal
import sys
from importlib.util import find_spec
from math import inf, isnan
from types import ModuleType, SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver.core import clock
from evolver.problems import probing
from evolver.problems.task import Task
from tests.evolver.contracts.homemade import (
    LIMIT,
    SMALL_GP,
    SMALL_PPO,
    SMALL_TEAM,
    STEPS,
    UNSEEN,
    BoxWalk,
    Relay,
    Walk,
    looped,
)
from tests.evolver.small_runs import result
from tests.evolver.studies.rigs import Inline

STEP_SECONDS = 0.01
needs_rl = pytest.mark.skipif(not find_spec("stable_baselines3"), reason="needs the rl extra")


class Meter:
    """Counts the steps and the open copies of what `make` gives, and can send Ctrl-C."""

    def __init__(self):
        self.steps = self.made = self.open = self.most_open = 0
        self.kind, self.signal_at, self.step_seconds = Walk, inf, STEP_SECONDS

    def seconds(self):
        return self.steps * self.step_seconds

    def make(self, **arguments):
        self.made, self.open = self.made + 1, self.open + 1
        self.most_open = max(self.most_open, self.open)
        return Metered(self.kind(**arguments), self)

    def evolve(self, **settings):
        return evolver.evolve(self.make, **{"env_kwargs": LIMIT} | settings)

    def train_ppo(self, **settings):
        return evolver.train_ppo(self.make, **{"env_kwargs": LIMIT} | settings)


class Metered(gym.Wrapper):
    def __init__(self, env, meter):
        super().__init__(env)
        self.meter = meter

    def step(self, action):
        self.meter.steps += 1
        if self.meter.steps == self.meter.signal_at:
            signal.raise_signal(signal.SIGINT)
        return super().step(action)

    def close(self):
        self.meter.open -= 1


@pytest.fixture
def meter(monkeypatch):
    meter = Meter()
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=meter.seconds))
    monkeypatch.setattr(clock, "_compiling", SimpleNamespace(done=False))
    yield meter
    assert meter.open == 0


def assert_tested_on_a_few(run, env):
    assert 0 < run.unseen_episodes < run.settings["test_cases"]
    assert run.unseen == pytest.approx(
        np.mean(looped(run.best, env, UNSEEN[: run.unseen_episodes]))
    )


@pytest.mark.parametrize(
    ("kind", "method"),
    [(Walk, "default"), (Walk, "gp"), (Walk, "gnp-cn"), (BoxWalk, "formulas"), (Relay, "team")],
)
def test_a_time_limit_holds_from_probing_to_testing(kind, method, meter):
    meter.kind, reports = kind, [0.0]
    run = meter.evolve(
        method=method, max_seconds=5, progress=lambda _: reports.append(meter.seconds())
    )
    assert meter.seconds() == pytest.approx(5.5, abs=3 * STEP_SECONDS)
    assert (run.stopped, run.seconds) == ("time", pytest.approx(5, abs=2 * STEP_SECONDS))
    assert np.diff(reports).max() < 0.6
    assert_tested_on_a_few(run, kind())


def test_an_unfinished_first_generation_gives_its_best_program(meter, tmp_path):
    run = meter.evolve(method="gp", cases=2, max_seconds=10, out=tmp_path)
    search = evolver.make_search(Walk, "gp", cases=2, env_kwargs=LIMIT)
    pairs = list(search.ask().pairs())[: run.episodes // 2 * 2 : 2]
    assert (run.generations, run.score_episodes) == (0, 2)
    assert run.score == max(sum(looped(program, Walk(), [0, 1])) for program, _ in pairs)
    assert run.score == sum(looped(run.best, Walk(), [0, 1])) == run.history["best"][0]
    again = evolver.resume(tmp_path, meter.make)
    assert (again.text, again.score, again.episodes) == (run.text, run.score, run.episodes)


@pytest.mark.parametrize(("seconds", "has_generations"), [(2, False), (12, True)])
def test_a_run_that_time_has_cut_resumes_as_an_unbroken_one(
    seconds, has_generations, meter, tmp_path
):
    settings = SMALL_GP | {"cases": 2, "cache": False, "generations": 5}
    run = meter.evolve(max_seconds=seconds, out=tmp_path, **settings)
    assert (run.stopped, run.generations > 0) == ("time", has_generations)
    if has_generations:
        whole = meter.evolve(**settings | {"generations": run.generations})
        assert (run.text, run.score, run.score_episodes) == (whole.text, whole.score, None)
    resumed = evolver.resume(tmp_path, meter.make, max_seconds=None)
    assert result(resumed) == result(meter.evolve(**settings))
    assert resumed.record.probe_steps == (run.record.probe_steps if has_generations else None)


def test_a_probe_that_was_cut_short_can_be_repeated(meter):
    task = meter.evolve(max_seconds=5, **SMALL_GP).task
    assert task.traits.cut_at == pytest.approx(125, abs=1)
    assert probing.probe(Walk(), STEPS, task.traits.cut_at) == task.traits
    roomy = meter.evolve(max_seconds=60, **SMALL_GP).task
    assert roomy.traits == Task.of(Walk, LIMIT).traits


def test_with_no_time_for_an_episode_the_program_has_no_score(meter, tmp_path):
    run = meter.evolve(max_seconds=5, env_kwargs={"max_episode_steps": 1000}, out=tmp_path)
    assert meter.seconds() < 5.55
    for each in (run, evolver.load_run(tmp_path, Walk)):
        assert isnan(each.score)
        assert (each.unseen, each.unseen_episodes, len(each.history["best"])) == (None, 0, 0)
    assert run.best.act(0) in range(3)


@pytest.mark.parametrize("step", [100, 700], ids=["while probing", "in the first generation"])
def test_an_early_signal_keeps_a_scored_program(step, meter):
    meter.signal_at = step
    with pytest.raises(evolver.Interrupted) as stop:
        meter.evolve(method="gp", cases=1)
    (run,) = stop.value.runs
    assert meter.steps <= step + 102
    assert (run.stopped, run.score) == (None, *looped(run.best, Walk(), [0]))


def test_an_exception_in_the_first_generation_keeps_a_scored_program(meter):
    class Breaking(Walk):
        def step(self, action):
            if meter.steps == 700:
                raise OSError("unplugged")
            return super().step(action)

    meter.kind = Breaking
    with pytest.raises(OSError, match="unplugged") as raised:
        meter.evolve(method="gp", cases=1, population=200, max_seconds=12)
    (run,) = raised.value.runs
    assert (run.generations, run.score) == (0, *looped(run.best, Walk(), [0]))


def test_runs_together_each_get_their_time(meter):
    runs = evolver.evolve_many(meter.make, range(3), "gp", env_kwargs=LIMIT, max_seconds=5)
    assert [run.seconds for run in runs] == pytest.approx([5] * 3, abs=2 * STEP_SECONDS)
    assert meter.seconds() == pytest.approx(3 * 5.5, abs=0.1)


@pytest.mark.parametrize(
    ("limit", "generations", "episodes"), [(7, 0, 7), (64, 2, 64), (95, 2, 64)]
)
def test_a_costly_environment_never_plays_past_max_episodes(limit, generations, episodes, meter):
    run = meter.evolve(max_episodes=limit, cases=2, **SMALL_GP | {"generations": 99})
    assert (run.stopped, run.generations, run.episodes) == ("episodes", generations, episodes)
    assert run.unseen_episodes is None


@pytest.mark.parametrize(
    ("kind", "settings"), [(Walk, SMALL_GP), (Relay, SMALL_TEAM | {"method": "coevolve"})]
)
def test_one_copy_is_enough(kind, settings, meter):
    meter.kind = kind
    capped = meter.evolve(max_copies=1, workers=2, **settings)
    assert meter.most_open == 1
    assert result(capped) == result(meter.evolve(**settings))


def test_a_study_plays_nothing_that_a_run_would_not(meter, tmp_path):
    settings = {key: value for key, value in SMALL_GP.items() if key != "method"}
    meter.evolve(**SMALL_GP)
    alone, meter.steps = meter.steps, 0
    design = {"seeds": 1, "methods": ["gp"], "settings": settings, "quick": {"seeds": 1}}
    design["environments"] = [{"id": meter.make, "args": LIMIT}]
    assert evolver.study(design, tmp_path, executor=Inline()).finished == 1
    assert meter.steps == alone


def test_the_command_says_what_time_has_left_out(meter, evolver_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "slow", ModuleType("slow"))
    sys.modules["slow"].make = meter.make
    words = [
        "run",
        "slow:make",
        "--method=gp",
        "--set=max_seconds=5",
        "--set=goal=12",
        "--workers=1",
    ]
    out = evolver_cli(*words, "--env-arg=max_episode_steps=12").out
    assert "episodes of an unfinished generation" in out
    assert "on 4 unseen seeds, all that there was time for" in out
    assert meter.seconds() < 5.55
    unscored = [*words, "--env-arg=max_episode_steps=1000"]
    assert "Mean return none: it stopped before any episode" in evolver_cli(*unscored).out
    assert json.loads(evolver_cli(*unscored, "--json").out)["score"] is None


@needs_rl
@pytest.mark.parametrize("settings", [{}, SMALL_PPO | {"steps": 10**6, "test_cases": 100}])
def test_ppo_keeps_to_its_time_and_has_a_policy(settings, meter, tmp_path):
    run = meter.train_ppo(max_seconds=8, out=tmp_path, **settings)
    assert meter.seconds() == pytest.approx(8.8, abs=3 * STEP_SECONDS)
    assert (run.stopped, run.generations > 0) == ("time", bool(settings))
    cases = run.score_episodes or run.settings["validation_cases"]
    assert (
        run.score == evolver.evaluate(run.best, Walk, range(900_000, 900_000 + cases), LIMIT).mean
    )
    assert 0 < run.unseen_episodes < 100
    assert evolver.resume(tmp_path, meter.make).score == run.score


@needs_rl
def test_ppo_resumes_from_its_last_whole_round(meter, tmp_path):
    settings = SMALL_PPO | {"steps": 48 * 6}
    assert meter.train_ppo(max_seconds=6, out=tmp_path, **settings).stopped == "time"
    resumed = evolver.resume(tmp_path, meter.make, max_seconds=None)
    assert result(resumed) == result(meter.train_ppo(**settings))


@needs_rl
def test_ppo_reuses_no_more_copies_than_it_may(meter, tmp_path):
    settings = {
        key: value
        for key, value in SMALL_PPO.items()
        if key not in ("n_envs", "n_steps", "batch_size")
    }
    run = meter.train_ppo(max_copies=5, out=tmp_path, **settings)
    made, meter.made = meter.made, 0
    assert (run.settings["n_envs"], meter.most_open) == (4, 4)
    assert meter.train_ppo(max_copies=5, **settings | {"steps": 5000}).generations > run.generations
    assert meter.made == made
    with pytest.raises(evolver.EvolverError, match="n_envs must be at most max_copies, 3"):
        meter.train_ppo(max_copies=3, **SMALL_PPO)
    with pytest.raises(evolver.EvolverError, match="cannot change max_copies"):
        evolver.resume(tmp_path, meter.make, max_copies=4)
