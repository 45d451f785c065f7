"""The encoder, the random policy, and how `evaluate` treats policies that sample."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

import evolver
from evolver.problems.task import FIRST_UNSEEN_SEED
from evolver.spaces.inputs import Inputs, batch_size

SPACES = [
    spaces.Discrete(5, start=-2),
    spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 0], [-3, 7]]),
    spaces.MultiDiscrete([100, 100, 100], dtype=np.int8),
    spaces.MultiBinary((2, 3)),
    spaces.Box(-3, 3, (2, 2)),
    spaces.Tuple([spaces.Discrete(3), spaces.Dict(a=spaces.Box(0, 1, ()), b=spaces.Discrete(2))]),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_the_encoder_equals_gymnasiums_flatten(space):
    lanes = batch_space(space, 6)
    lanes.seed(0)
    batch = lanes.sample()
    singles = list(iterate(lanes, batch))
    wide = spaces.MultiDiscrete(space.nvec, start=space.start) if hasattr(space, "nvec") else space
    expected = np.array([spaces.flatten(wide, single) for single in singles], np.float32)
    encode = Inputs(space).one_hot
    np.testing.assert_array_equal(encode(batch, 6), expected)
    np.testing.assert_array_equal(encode(singles[0], 1), expected[:1])
    assert (batch_size(space, batch), batch_size(space, singles[0])) == (6, None)


def test_the_encoder_refuses_sequences():
    with pytest.raises(evolver.EvolverError, match=r"Sequence.* cannot be read as numbers"):
        Inputs(spaces.Sequence(spaces.Discrete(2)))


def test_the_random_policy_draws_every_action_alike():
    policy = evolver.load("random", "SantaFe-v0")
    actions, _ = policy.predict(np.zeros(9000, int), deterministic=True)
    assert np.bincount(actions) == pytest.approx([3000] * 3, abs=200)
    assert {policy.act(0) for _ in range(50)} == {0, 1, 2}


def test_a_sampling_policy_plays_many_episodes_where_seeds_change_nothing():
    policy = evolver.load("random", "SantaFe-v0")
    first, again = (evolver.evaluate(policy, "SantaFe-v0") for _ in range(2))
    assert first.seeds.tolist() == list(range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + 100))
    assert first.returns.std() > 1
    assert first.returns.tolist() == again.returns.tolist()
    assert evolver.evaluate(policy, "SantaFe-v0", range(100)).mean != first.mean
    scripted = evolver.load("scripted", "SantaFe-v0")
    assert evolver.evaluate(scripted, "SantaFe-v0", deterministic=False).returns.tolist() == [79]


def test_every_kind_of_policy_meets_the_same_unseen_seeds():
    env = "GarbageCollection-v0"
    random, scripted = (evolver.evaluate(evolver.load(n, env), env) for n in ("random", "scripted"))
    assert random.seeds.tolist() == scripted.seeds.tolist()
    assert random.mean < 3 < scripted.mean == 10


def test_the_random_policy_plays_continuous_actions():
    policy = evolver.load("random", "Pendulum-v1")
    env = gym.make("Pendulum-v1")
    assert policy.act(env.reset(seed=0)[0]) in env.action_space
    assert -1800 < evolver.evaluate(policy, "Pendulum-v1", range(5)).mean < -700


def test_what_only_programs_or_only_ppo_runs_have_is_refused(evolver_cli):
    assert "no program" in evolver_cli("show", "random", "--env", "SantaFe-v0").errors[0]
    with pytest.raises(evolver.EvolverError, match="only a PPO run has a final policy"):
        evolver.load("scripted", "SantaFe-v0", final=True)
