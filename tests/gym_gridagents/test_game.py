"""A new game needs only its own rules: here, one with two players, dice and an info."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode

from gym_gridagents.game import Agent, Game
from gym_gridagents.jit import helper
from gym_gridagents.lanes import GAME_FIELDS, build_kernels, draw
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
        self.shape, self.fields, self.table = (2, GOAL + 1), GAME_FIELDS + 2, np.zeros(0, np.int32)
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


def test_each_players_action_is_checked():
    env = gym.make(RACE)
    env.reset()
    env.step([1, 0])
    for action in (0, [0], [0, 2], [0, 0, 0]):
        with pytest.raises(ValueError, match="action"):
            env.step(action)
