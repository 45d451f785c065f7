"""Stable-Baselines3 on the plain environments, and the adapter against `DummyVecEnv`."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_gridagents import TASKS
from gym_gridagents.sb3 import VecEnvAdapter, make_vec_env
from tests.gym_gridagents.common import MODES, SHORT, assert_same

every_id = pytest.mark.parametrize("env_id", TASKS)
TINY = {"policy_kwargs": {"net_arch": [8]}, "device": "cpu", "seed": 0}


@every_id
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_sb3s_checker_has_nothing_to_say(env_id, mode):
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(env_id, **mode))


@pytest.mark.parametrize("env_id", [*TASKS, "FrozenLake-v1"])
def test_the_adapter_equals_dummy_vec_env(env_id):
    keywords = SHORT.get(env_id, {}) | {"max_episode_steps": 7}
    keywords |= {} if env_id in TASKS else {"is_slippery": False}
    ours = make_vec_env(env_id, 4, seed=3, **keywords).venv
    theirs = DummyVecEnv([lambda: gym.make(env_id, **keywords)] * 4)
    theirs.seed(3)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    rng, truncations = np.random.default_rng(0), set()
    choices = min(3, len(ours.unwrapped.metadata.get("action_names", range(4))))
    for step in range(120):
        if step % 50 == 0:
            assert_same(ours.reset(), theirs.reset())
        actions = rng.integers(choices, size=(4, *ours.action_space.shape))
        our_step, their_step = ours.step(actions), theirs.step(actions)
        assert_same(our_step[:3], their_step[:3])
        np.testing.assert_equal(our_step[3], their_step[3])
        assert ours.reset_infos == theirs.reset_infos
        truncations |= {our_step[3][i]["TimeLimit.truncated"] for i in np.flatnonzero(our_step[2])}
    assert truncations >= ({True, False} if env_id in (*SHORT, "FrozenLake-v1") else {True})


def test_the_adapter_needs_same_step_autoreset():
    with pytest.raises(ValueError, match="SAME_STEP"):
        VecEnvAdapter(gym.make_vec("SantaFe-v0", 2))


def test_the_adapter_renders_and_reads_attributes():
    envs = make_vec_env("SantaFe-v0", 4, render_mode="rgb_array", render_size=64)
    envs.reset()
    assert envs.render().shape == (2 * envs.get_images()[0].shape[0], 128, 3)
    assert envs.get_attr("action_space", [0]) == [gym.spaces.Discrete(3)]
    assert not envs.has_attr("action_masks")


def assert_learning_moves_weights(model):
    before = model.policy.parameters_to_vector()
    after = model.learn(32).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (after != before).any()


@every_id
def test_stock_algorithms_train(env_id):
    env, algorithms = (
        gym.make(env_id),
        {PPO: {"n_steps": 32, "batch_size": 32, "n_epochs": 1}, A2C: {}},
    )
    if isinstance(env.action_space, gym.spaces.Discrete):
        algorithms[DQN] = {"learning_starts": 8}
    for algorithm, settings in algorithms.items():
        assert_learning_moves_weights(algorithm("MlpPolicy", env, **settings, **TINY))


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_ppo_trains_through_the_adapter(mode):
    envs = make_vec_env("GarbageCollection-v0", 2, max_episode_steps=5, **mode)
    model = PPO("MlpPolicy", envs, n_steps=16, batch_size=32, **TINY)
    assert_learning_moves_weights(model)
    assert {episode["l"] for episode in model.ep_info_buffer} == {5}


def test_recurrent_ppo_trains_on_flattened_sensors():
    env = gym.wrappers.FlattenObservation(gym.make("GarbageCollection-v0"))
    model = RecurrentPPO("MlpLstmPolicy", env, n_steps=32, batch_size=32, n_epochs=1, **TINY)
    assert_learning_moves_weights(model)


class Reporter(gym.Env):
    """Reports what its seed picks from `VALUES`, at every depth, and keeps its last action."""

    VALUES = (0, 0.75, True, "text", None, np.arange(2), np.ones(3) / 2, {"a": 0.5}, {}, 2**70)
    observation_space = action_space = gym.spaces.Box(-9, 9, (1,))

    def reset(self, *, seed=None, options=None):
        self.turn = self.turn if seed is None else seed
        self.steps, self.last = 0, np.zeros(1, np.float32)
        return np.zeros(1, np.float32), self.info()

    def info(self):
        self.turn += 1
        value = self.VALUES[self.turn % len(self.VALUES)]
        return {"value": value, "nested": {"deeper": {"value": value}}, 3: value, "_own": value}

    def step(self, action):
        change, self.last = float(abs(action - self.last)[0]), action
        self.steps += 1
        return np.float32([self.steps]), -change, self.steps == 3, False, self.info()


gym.register("Reporter-v0", Reporter, disable_env_checker=True)
SAME_STEP = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
ADAPTED_REPORTERS = {
    "make_vec_env": lambda: make_vec_env("Reporter-v0", 3).venv,
    "sync": lambda: VecEnvAdapter(gym.vector.SyncVectorEnv([Reporter] * 3, **SAME_STEP)),
    "no copy": lambda: VecEnvAdapter(gym.vector.SyncVectorEnv([Reporter] * 3, False, **SAME_STEP)),
    "wrapped": lambda: VecEnvAdapter(
        gym.wrappers.vector.ClipReward(gym.vector.SyncVectorEnv([Reporter] * 3, **SAME_STEP), -9, 9)
    ),
    "async": lambda: VecEnvAdapter(gym.vector.AsyncVectorEnv([Reporter] * 3, **SAME_STEP)),
}


@pytest.mark.parametrize("form", ADAPTED_REPORTERS)
def test_infos_of_mixed_types_reach_sb3_unchanged(form):
    def play(envs):
        envs.seed(0)
        results = [(envs.reset(), tuple(envs.reset_infos))]
        for _ in range(32):
            *arrays, infos = envs.step(np.ones((3, 1), np.float32))
            results.append((*arrays, tuple(infos), tuple(envs.reset_infos)))
        envs.close()
        return tuple(results)

    ours = play(ADAPTED_REPORTERS[form]())
    assert_same(ours, play(DummyVecEnv([Reporter] * 3)))
    assert [info["value"] for info in ours[7][3]] == [0, 0.75, True]


def test_an_environment_may_keep_the_action_that_the_adapter_gave_it():
    envs, buffer, rewards = ADAPTED_REPORTERS["sync"](), np.zeros((3, 1), np.float32), []
    envs.seed(0)
    envs.reset()
    for action in (1, 4, 2):
        buffer[:] = action
        envs.step_async(buffer)
        buffer[:] = 9
        rewards.append(envs.step_wait()[1].tolist())
    assert rewards == [[-1] * 3, [-3] * 3, [-2] * 3]


def test_the_adapter_sees_a_lanes_wrappers():
    envs = make_vec_env("FrozenLake-v1", 2)
    assert envs.env_is_wrapped(gym.wrappers.TimeLimit) == [True, True]
    assert envs.env_is_wrapped(gym.wrappers.ClipReward) == [False, False]
