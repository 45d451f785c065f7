"""A folder reopens the very environment that made it, or asks for it again."""

import collections
import enum
import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver import EvolverError
from tests.evolver.contracts.homemade import (
    LIMIT,
    SMALL_FORMULAS,
    SMALL_GP,
    UNSEEN,
    Walk,
    looped,
    options,
    printed_commands,
    train_small_ppo,
)
from tests.evolver.small_runs import result

STORABLE = {
    "tuple": (3, 4),
    "number keys": {3: 1.0, 4: 0.5},
    "tuple keys": {(0, 1): "wall", None: True},
    "nested": [{"goals": [(1, 2), (3,)], "z": 1, "a": 2.0}],
    "array": np.arange(6, dtype=np.uint8).reshape(2, 3),
    "array of odd floats": np.float32([0.1, np.nan, -np.inf]),
    "array of text": np.array([["S", "F"], ["H", "G"]], "c"),
    "empty array": np.zeros((0, 2)),
    "arrays in a list": [np.ones(2, bool), np.float32(0.1)],
    "set": {1, 2},
    "infinity": -np.inf,
    "large number": 2**70,
    "range": range(1, 7, 2),
    "path": Path("maps/a.txt"),
    "none": None,
    "like our own marks": {"$type": "tuple", "value": [1]},
}
Point = collections.namedtuple("Point", "x y")
Mode = enum.IntEnum("Mode", "EASY HARD")
UNSTORABLE = {
    "named tuple": Point(1, 2),
    "enum": Mode.HARD,
    "function": abs,
    "defaultdict": collections.defaultdict(int, a=1),
    "function in a dict": {"shape": [abs]},
}


def walk_for(wanted):
    """A walk that pays nothing unless its argument is exactly the wanted one."""

    class Particular(Walk):
        def __init__(self, layout="the default"):
            self.is_right = repr(layout) == repr(wanted)

        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, reward * self.is_right, *rest

    return Particular


@pytest.mark.parametrize("value", STORABLE.values(), ids=STORABLE)
def test_an_argument_comes_back_exactly(value, register, evolver_cli):
    name, settings = register(walk_for(value)), {"env_kwargs": {"layout": value}, **SMALL_GP}
    whole = evolver.evolve(name, **settings)
    evolver.evolve(name, out="run", **settings | {"generations": 1})
    assert result(evolver.resume("run", generations=3)) == result(whole)
    found = json.loads(evolver_cli("eval", "run", "--episodes=5", "--json").out)
    assert found["returns"] == looped(whole.best, Walk(), UNSEEN[:5])
    assert found["mean"] > 0


def test_a_ppo_run_keeps_its_arguments_too(register, evolver_cli):
    value = {3: (np.arange(2), 1)}
    name, kwargs = register(walk_for(value)), {"layout": value}
    whole = train_small_ppo(name, env_kwargs=kwargs)
    train_small_ppo(name, env_kwargs=kwargs, steps=48, out="run")
    assert evolver.resume("run", steps=96).unseen == whole.unseen > 0
    found = json.loads(evolver_cli("eval", "run", "--episodes=5", "--json").out)
    assert found["mean"] == whole.unseen


@pytest.mark.parametrize("value", UNSTORABLE.values(), ids=UNSTORABLE)
def test_an_argument_that_cannot_be_stored_is_asked_for(value, register, evolver_cli):
    name, kwargs = register(walk_for(value)), {"layout": value}
    evolver.evolve(name, env_kwargs=kwargs, out="run", **SMALL_GP | {"generations": 1})
    for command in ("resume", "eval"):
        status, out, (error,) = evolver_cli(command, "run")
        assert (status, out) == (1, "")
        assert "layout" in error
    resumed = evolver.resume("run", env_kwargs=kwargs, generations=3)
    assert result(resumed) == result(evolver.evolve(name, env_kwargs=kwargs, **SMALL_GP))


def test_a_function_gets_its_stored_arguments_again(tmp_path):
    env = walk_for((3,))
    settings = {"env_kwargs": {"layout": (3,), **LIMIT}, **SMALL_GP}
    evolver.evolve(env, out=tmp_path, **settings | {"generations": 1})
    resumed = evolver.resume(tmp_path, env, generations=3)
    assert result(resumed) == result(evolver.evolve(env, **settings))
    assert resumed.unseen > 0


CARTPOLES = """
import gymnasium as gym

def scaled(factor):
    env = gym.make("CartPole-v1", max_episode_steps=30)
    return gym.wrappers.TransformObservation(env, lambda x: factor * x, env.observation_space)

def mirrored():
    return scaled(-1)

def unmirrored():
    return scaled(1)

def doubled():
    return scaled(-2)
"""


@pytest.fixture
def mirrored_run(evolver_cli, own_module):
    own_module(CARTPOLES)
    finished = evolver_cli("run", "mine:mirrored", "--out=run", *options(SMALL_FORMULAS))
    assert finished.status == 0
    return finished


def test_commands_take_a_function_that_wraps(mirrored_run, evolver_cli):
    make = sys.modules["mine"].mirrored
    run = evolver.load_run("run", make)
    expected = looped(run.best, make(), UNSEEN, None)
    assert np.mean(expected) > 2 * np.mean(looped(run.best, gym.make("CartPole-v1"), range(5), 30))
    words, *_ = printed_commands(mirrored_run)
    assert json.loads(evolver_cli(*words, "--json").out)["returns"] == expected
    assert evolver_cli("resume", "run", "--env=mine:mirrored", "--generations=4").status == 0
    whole = evolver.evolve(make, **SMALL_FORMULAS | {"generations": 4})
    assert result(evolver.load_run("run")) == result(whole)


def test_a_wrapped_run_never_goes_on_without_its_wrapper(mirrored_run, evolver_cli):
    for command in ("eval", "resume"):
        for words in ([], ["--env=CartPole-v1"]):
            status, out, (error,) = evolver_cli(command, "run", *words)
            assert (status, out) == (1, "")
            assert "--env mine:mirrored" in error
    assert evolver_cli("eval", "run/best.lisp", "--env=CartPole-v1", "--episodes=2").status == 0


@pytest.mark.parametrize("other", ["doubled", "unmirrored"])
def test_the_same_wrapper_with_another_argument_is_another_environment(
    other, mirrored_run, evolver_cli
):
    status, _, errors = evolver_cli("resume", "run", f"--env=mine:{other}", "--generations=4")
    assert status == 1
    assert "cannot change its environment" in errors[0]


@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("Pendulum-v1", {"g": 2.0}),
        ("MountainCar-v0", {"goal_velocity": 0.05}),
        ("CartPole-v1", {"max_episode_steps": 20}),
    ],
)
def test_an_id_does_not_pass_for_a_function_that_gave_it_arguments(name, kwargs, tmp_path):
    small = SMALL_FORMULAS | {"generations": 1, "brood": 1, "cases": 1, "test_cases": 1}
    evolver.evolve(lambda: gym.make(name, **kwargs), out=tmp_path, **small)
    for reopen in (evolver.load, evolver.resume):
        with pytest.raises(EvolverError, match="environment"):
            reopen(tmp_path, name)


def test_a_function_in_a_command_takes_arguments(evolver_cli, own_module):
    own_module(
        "import gymnasium as gym\n"
        "def lake(size='4x4'):\n"
        "    return gym.make('FrozenLake-v1', map_name=size, max_episode_steps=9)\n"
    )
    evolver_cli("run", "mine:lake", "--env-arg=size=8x8", "--out=run", *options(SMALL_GP))
    found = json.loads(evolver_cli("eval", "run", "--env=mine:lake", "--json").out)
    env, best = sys.modules["mine"].lake("8x8"), evolver.load("run", "mine:lake")
    assert found["returns"] == looped(best, env, UNSEEN, None)
    assert evolver_cli("resume", "run", "--env=mine:lake", "--generations=4").status == 0
