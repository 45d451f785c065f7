"""Observations, rewards, seeds and files in the forms that people really give them."""

import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import evolver
from evolver import EvolverError
from tests.evolver.contracts.homemade import (
    HOMING_FORMULA,
    HOMING_TREE,
    LIMIT,
    SMALL_FORMULAS,
    SMALL_GP,
    SMALL_TEAM,
    UNSEEN,
    BoxWalk,
    Homing,
    Relay,
    Walk,
    assert_scores_are_a_plain_loops,
    homing,
    looped,
    train_small_ppo,
)
from tests.evolver.small_runs import METHODS, result, small


def walk_read_as(bounds, middle, unit):
    class Shifted(Walk):
        observation_space = Box(*bounds, (1,))

        def look(self):
            return np.float32([middle + unit * (self.x - 4)])

    return Shifted


READINGS = {
    "near 38": ((-np.inf, np.inf), 38, 1),
    "negative": ((-np.inf, np.inf), -1000, 1),
    "pascals": ((0, np.inf), 101_325, 50),
    "tiny": ((-np.inf, np.inf), 0.002, 1e-4),
    "loose bounds": ((-1e4, 1e4), 38, 1),
    "outside the bounds": ((0, 1), 38, 1),
    "wider than the bounds": ((-1, 1), 0, 100),
}


@pytest.mark.parametrize("reading", READINGS.values(), ids=READINGS)
def test_formulas_learn_wherever_the_readings_lie(reading):
    env, best = walk_read_as(*reading), np.mean(looped(homing, Walk(), UNSEEN))
    run = evolver.evolve(env, env_kwargs=LIMIT, generations=40, validation=20, goal=11)
    assert run.unseen == pytest.approx(best, abs=0.7)
    assert_scores_are_a_plain_loops(run, env())


def test_ppo_standardises_readings_that_lie_outside_their_bounds():
    assert train_small_ppo(walk_read_as((0, 1), 38, 1), steps=48).settings["normalize_obs"]


class Faulty(BoxWalk):
    """Its second reading, which no good policy needs, is NaN at one step."""

    observation_space = Box(0, 8, (2,))

    def __init__(self, at=3):
        self.at = at

    def reset(self, *, seed=None, options=None):
        self.time = -1
        return super().reset(seed=seed)

    def look(self):
        self.time += 1
        return np.float32([self.x, np.nan if self.time == self.at else 0])


class FaultyDict(Faulty):
    observation_space = Dict(cell=Discrete(9), gauges=Box(0, 8, (2,)))

    def look(self):
        return {"cell": self.x, "gauges": super().look()}


class FaultyDiscrete(Faulty):
    observation_space = Discrete(9)

    def look(self):
        return np.nan if np.isnan(super().look()[1]) else self.x


@pytest.mark.parametrize(
    ("env", "at"), [(Faulty, 0), (Faulty, 3), (FaultyDict, 3), (FaultyDiscrete, 3)]
)
@pytest.mark.parametrize("use", ["evolve", "program", "random", "ppo"])
def test_a_nan_observation_is_an_error(env, at, use):
    kwargs = {"at": at, **LIMIT}
    with pytest.raises(EvolverError, match="NaN"):
        if use == "evolve":
            evolver.evolve(env, env_kwargs=kwargs, generations=1)
        elif use == "ppo":
            train_small_ppo(env, env_kwargs=kwargs)
        elif use == "random":
            evolver.evaluate(evolver.load("random", env, kwargs), env, range(2), kwargs)
        else:
            text = "act1" if env is FaultyDiscrete else "(argmax 0 1 0)"
            evolver.evaluate(evolver.parse(text, env, kwargs), env, range(2), kwargs)


def noting_seeds(env, seeds):
    class Recording(env):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    return Recording


SEEDED = {name: (Walk, small(name, env_kwargs=LIMIT, generations=2)) for name in METHODS}
SEEDED["formulas"] = BoxWalk, {"env_kwargs": LIMIT, "patience": 1, **SMALL_FORMULAS}
for name in ("team", "coevolve"):
    SEEDED[name] = Relay, {"method": name, "env_kwargs": LIMIT, **SMALL_TEAM}


@pytest.mark.parametrize(("env", "settings"), SEEDED.values(), ids=SEEDED)
def test_every_seed_of_a_search_fits_31_bits(env, settings):
    seeds = []
    evolver.evolve(noting_seeds(env, seeds), seed=2**40, **settings)
    assert {type(seed) for seed in seeds} == {int}
    assert 0 <= min(seeds) <= max(seeds) < 2**31


@pytest.mark.parametrize("method", ["ppo", "recurrent-ppo"])
def test_every_seed_of_ppo_fits_31_bits(method):
    seeds = []
    train_small_ppo(noting_seeds(Walk, seeds), seed=2**40, method=method)
    assert {type(seed) for seed in seeds} <= {int, type(None)}
    assert all(0 <= seed < 2**31 for seed in seeds if seed is not None)


def walk_that_returns(reward_as, flag_as):
    class Shaped(Walk):
        def step(self, action):
            seen, reward, *_ = super().step(action)
            return seen, reward_as(reward), flag_as(self.x == 8), flag_as(False), {}

    return Shaped


FORMS = {
    "shape (1,)": lambda value: np.array([value]),
    "shape ()": np.array,
    "shape (1, 1)": lambda value: np.array([[value]]),
    "float32": np.float32,
    "int": int,
}


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_reward_or_flag_may_be_an_array_of_one(form, register):
    env, plain = walk_that_returns(form, form), walk_that_returns(float, bool)
    expected = evolver.evolve(plain, env_kwargs=LIMIT, **SMALL_GP)
    for source in (env, register(env)):
        assert result(evolver.evolve(source, env_kwargs=LIMIT, **SMALL_GP)) == result(expected)
        found = evolver.evaluate(Homing(), source, range(5), LIMIT).returns
        assert found.tolist() == looped(homing, plain(), range(5))


def test_ppo_takes_a_reward_and_flags_of_shape_one():
    form = FORMS["shape (1,)"]
    shaped, plain = (
        train_small_ppo(walk_that_returns(*forms)) for forms in ((form, form), (float, bool))
    )
    assert (shaped.score, shaped.unseen) == (plain.score, plain.unseen)


@pytest.mark.parametrize("reward", [np.ones(2), None, "1"], ids=["two", "none", "text"])
def test_a_reward_that_is_not_one_number_is_refused(reward):
    with pytest.raises(EvolverError, match="one number"):
        evolver.evolve(walk_that_returns(lambda _: reward, bool), env_kwargs=LIMIT, **SMALL_GP)


class FourValues(Walk):
    def step(self, action):
        seen, reward, *_ = super().step(action)
        return seen, reward, False, {}


class NoInfo(Walk):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class NoInfoAndTwoReadings(NoInfo):
    observation_space = Box(0, 8, (2,))

    def look(self):
        return np.float32([self.x, 0])


class NoSeed(Walk):
    def reset(self):
        return super().reset(seed=0)


class WhollyOld:
    observation_space, action_space = Discrete(2), Discrete(2)

    def reset(self):
        return 0

    def step(self, action):
        return 0, 0.0, True, {}


@pytest.mark.filterwarnings("ignore:.*WARN", "ignore::DeprecationWarning")
@pytest.mark.parametrize("env", [FourValues, NoInfo, NoInfoAndTwoReadings, NoSeed, WhollyOld])
def test_the_old_gym_api_is_named(env, register, evolver_cli):
    name = register(env)
    for source in (env, env(), name):
        for use in (
            evolver.evolve,
            partial(evolver.train_ppo, steps=2),
            partial(evolver.evaluate, Homing()),
        ):
            with pytest.raises(EvolverError, match="old Gym API"):
                use(source, env_kwargs=LIMIT)
    status, _, errors = evolver_cli("run", name)
    (error,) = [line for line in errors if not line.startswith("note: ")]
    assert status == 1
    assert "old Gym API" in error


def test_an_old_wrapper_on_a_new_environment_is_named():
    class OldWrapper(gym.Wrapper):
        def step(self, action):
            seen, reward, done, info = self.env.step(action)
            return seen, reward, done, info

    with pytest.raises(EvolverError, match="old Gym API"):
        evolver.evolve(lambda: OldWrapper(Walk()), env_kwargs=LIMIT)


def test_a_controller_refuses_a_nan():
    for text, env, seen in ((HOMING_FORMULA, BoxWalk, [np.nan]), (HOMING_TREE, Walk, np.nan)):
        with pytest.raises(EvolverError, match="NaN"):
            evolver.parse(text, env, LIMIT).act(np.array(seen))


@pytest.fixture
def stray_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ant.lisp").write_text("(if-food-ahead move right)")
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("policy.pth", b"\xff\xfe")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval model.zip --env SantaFe-v0", "Stable-Baselines3"),
        ("eval model.zip", "--env"),
        ("show model.zip --env SantaFe-v0", "no Stable-Baselines3 model"),
        ("watch model.zip --env SantaFe-v0 --save a.gif", "no Stable-Baselines3 model"),
        ("eval scripted --env GridSoccer-v0 --against model.zip", "no Stable-Baselines3 model"),
        ("run SantaFe-v0 --config model.zip", "zip archive"),
        ("resume model.zip", "is a file"),
        ("resume ant.lisp", "is a file"),
        ("report ant.lisp", "is a file"),
        ("run ant.lisp", "where an environment belongs"),
        ("ppo model.zip", "where an environment belongs"),
        ("eval scripted --env ant.lisp", "where an environment belongs"),
        ("eval ant.lisp", "--env"),
    ],
)
def test_a_file_in_the_wrong_place_is_named(command, message, stray_files, evolver_cli):
    status, out, (error,) = evolver_cli(*command.split())
    assert (status, out) == (1, "")
    assert message in error


def test_a_file_in_the_wrong_place_is_named_in_python(stray_files):
    for call, message in (
        (lambda: evolver.parse("ant.lisp", "SantaFe-v0"), "evolver.load"),
        (lambda: evolver.evaluate("ant.lisp", "SantaFe-v0"), "evolver.load"),
        (lambda: evolver.load("model.zip", "SantaFe-v0"), "no Stable-Baselines3 model"),
        (lambda: evolver.load_run("ant.lisp"), "is a file"),
    ):
        with pytest.raises(EvolverError, match=message):
            call()
