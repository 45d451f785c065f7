"""A new game needs only its own rules: here, one with two players, dice and an info."""

import importlib
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode

from gym_gridagents.game import Agent, Game
from gym_gridagents.jit import helper, kernel
from gym_gridagents.lanes import GAME_FIELDS, build_kernels, draw
from gym_gridagents.rendering.episode import Episode
from tests.gym_gridagents.common import assert_same
from tests.gym_gridagents.test_vector import native_and_sync, play_both

GOAL = 5


@helper
def start(state, table, lane):
    for player in range(2):
        state[GAME_FIELDS + player, lane] = draw(state, lane, 3)


@helper
def advance(state, table, actions, rewards, terminated):
    for lane in range(len(actions)):
        for player in range(2):
            place = state[GAME_FIELDS + player, lane] + actions[lane, player] * draw(state, lane, 3)
            state[GAME_FIELDS + player, lane] = min(place, GOAL)
        rewards[lane] = state[GAME_FIELDS, lane] - state[GAME_FIELDS + 1, lane]
        terminated[lane] = state[GAME_FIELDS, lane] == GOAL


@helper
def sense(state, table, sensors):
    for lane in range(len(sensors)):
        for player in range(2):
            sensors[lane, player, 0] = state[GAME_FIELDS + player, lane]


class Race(Game):
    kernels = build_kernels(start, advance, sense)

    def __init__(self):
        self.shape, self.fields = (2, GOAL + 1), GAME_FIELDS + 2
        self.action_space, self.action_names = MultiDiscrete([2, 2]), ["wait", "roll"]
        self.sensor_space, self.sensor_names = MultiDiscrete([[GOAL + 1]] * 2), ["place"]
        self.metadata = {}

    def info(self, state):
        return {"lead": (state[GAME_FIELDS] - state[GAME_FIELDS + 1]).astype(np.int64)}

    def cells(self, lane):
        return np.full(self.shape, ord("."), np.uint8)

    def agents(self, lane):
        return [Agent(player, lane[GAME_FIELDS + player], 0) for player in range(2)]

    def artist(self):
        raise AssertionError("these tests draw no frame")


RACE = EnvSpec(
    "Race-v0",
    "gym_gridagents.env:GridEnv",
    vector_entry_point="gym_gridagents.vector:GridVectorEnv",
    max_episode_steps=6,
    kwargs={"game": Race},
)


@pytest.mark.parametrize("autoreset", AutoresetMode)
@pytest.mark.parametrize("history", [0, 2])
def test_native_equals_sync(autoreset, history):
    native, sync = native_and_sync(RACE, 4, autoreset, history=history, render_mode="ansi")
    assert_same(native.reset(seed=[1, 2, 1, 3]), sync.reset(seed=[1, 2, 1, 3]))
    assert play_both(native, sync, 80).all()
    assert native.render() == sync.render()


@pytest.mark.parametrize(
    ("entered", "sides"), [((1, 2), 0b0001), ((0, 1), 0b1000), ((1, 0), 0b0100), ((2, 2), 0)]
)
def test_a_path_follows_the_move_whichever_way_the_agent_faces(entered, sides):
    episode = Episode(None, None, Agent(1, 1, 1), np.zeros((3, 3), np.uint8))
    episode.follow(None, Agent(*entered, 1), 0.0)
    assert episode.path[1, 1] == sides


def test_a_view_that_the_game_lacks_is_refused():
    with pytest.raises(ValueError, match="Race has no obs_type='full'"):
        gym.make(RACE, obs_type="full")


RULES = """
import gymnasium as gym
import prizes
from gym_gridagents import register
from gym_gridagents.game import Game
from gym_gridagents.jit import helper
from gym_gridagents.lanes import GAME_FIELDS, build_kernels

@helper
def start(state, table, lane):
    pass

@helper
def advance(state, table, actions, rewards, terminated):
    for lane in range(len(actions)):
        if actions[lane]:
            rewards[lane] = prizes.PRIZE

@helper
def sense(state, table, sensors):
    sensors[:] = 0

class Lever(Game):
    kernels, fields, metadata = build_kernels(start, advance, sense), GAME_FIELDS, {}
    action_space = sensor_space = gym.spaces.Discrete(2)
    action_names, sensor_names = ["wait", "pull"], ["nothing"]
    cells = agents = artist = None

register("Lever-v0", Lever, 10)
"""


def test_a_users_game_is_compiled_again_after_an_edit(tmp_path):
    script = """if True:
        import gymnasium as gym
        envs = gym.make_vec("lever:Lever-v0", 2)
        envs.reset()
        print(*(envs.step([0, 1])[1] for _ in range(3)))
    """
    (tmp_path / "lever.py").write_text(RULES)
    variables = {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NUMBA_OPT": "0",
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }
    for prize in (1, 25):
        (tmp_path / "prizes.py").write_text(f"PRIZE = {prize}")
        output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
        assert output.decode().split() == " ".join([str(np.array([0.0, prize]))] * 3).split()


def test_rules_that_are_edited_and_loaded_again_replace_the_old_ones(tmp_path, monkeypatch):
    source = "from gym_gridagents.jit import helper\n@helper\ndef prize():\n    return {}\n"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def compiled(rule):
        return kernel(lambda: rule())

    for prize in (1, 25):
        (tmp_path / "edited_rules.py").write_text(source.format(prize))
        rules = importlib.reload(importlib.import_module("edited_rules"))
        assert compiled(rules.prize)() == prize


def test_each_players_action_is_checked():
    env = gym.make(RACE)
    env.reset()
    env.step([1, 0])
    for action in (0, [0], [0, 2], [0, 0, 0]):
        with pytest.raises(ValueError, match="action"):
            env.step(action)
