"""Shared by the environments' tests. It does not import the package, so workers have to."""

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

MODES = [
    {},
    {"history": 3},
    {"obs_type": "local"},
    {"obs_type": "local", "history": 2, "view_size": 3},
    {"obs_type": "full"},
]

#: Keywords under which random actions soon finish the job, for the ids that have any.
SHORT = {
    "SantaFe-v0": {"trail": "S#.\n..#\n"},
    "JohnMuir-v0": {"trail": ".#\nv.\n", "stay": True},
    "LosAltos-v0": {"trail": "#.\n.<\n#.\n"},
    "GarbageCollection-v0": {"size": 4, "trash": 1},
    "GridSoccer-v0": {"players": 2, "height": 3, "length": 4, "first_to": 1, "opponent": "chaser"},
}


def assert_same(ours, theirs):
    """Equal in value, type, dtype and shape, all the way down."""
    assert data_equivalence(ours, theirs, exact=True), f"{ours!r}\n!=\n{theirs!r}"


def random_actions(space, count, seed=0):
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def for_all(env, action):
    """An environment's action, one lane's or all, in which every agent does `action`."""
    return np.full(env.action_space.shape, action)[()]


def short_episode(env_id):
    env = gym.make(env_id, render_mode="ansi")
    env.reset(seed=5)
    steps = [env.step(action) for action in random_actions(env.action_space, 30)]
    return [np.ravel(step[0]).tolist() for step in steps], env.render()
