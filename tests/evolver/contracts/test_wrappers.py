"""What an environment says of its seeds and its goal may be untrue, above all under a wrapper."""

import json
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import evolver
from tests.evolver.contracts.homemade import (
    HOMING_TREE,
    LIMIT,
    SMALL_FORMULAS,
    SMALL_GP,
    UNSEEN,
    BoxWalk,
    Homing,
    Walk,
    assert_scores_are_a_plain_loops,
    homing,
    looped,
    train_small_ppo,
)

ANT = "SantaFe-v0"


def ant(steps=40):
    return gym.make(ANT, max_episode_steps=steps)


class RandomStart(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        seen, info = self.env.reset(seed=seed)
        for action in np.random.default_rng(seed).integers(3, size=3):
            seen, *_ = self.env.step(action)
        return seen, info


class Blinking(gym.ObservationWrapper):
    def observation(self, seen):
        return seen * (self.np_random.random() < 0.8)


class LateBonus(gym.RewardWrapper):
    def reset(self, *, seed=None, options=None):
        self.eaten = 0
        return self.env.reset(seed=seed)

    def reward(self, reward):
        self.eaten += reward
        return reward + self.np_random.random() * (self.eaten > 9)


CHANCE = {
    "sticky": lambda: wrappers.StickyAction(ant(), 0.2),
    "seldom sticky": lambda: wrappers.StickyAction(ant(), 0.002),
    "random start": lambda: RandomStart(ant()),
    "noisy sensor": lambda: Blinking(ant()),
    "beyond random play": lambda: LateBonus(ant()),
}
each_chance = pytest.mark.parametrize("make", CHANCE.values(), ids=CHANCE)


@each_chance
def test_a_wrapper_that_adds_chance_is_evaluated_on_every_seed(make):
    scripted = evolver.load("scripted", ANT)
    expected = looped(scripted, make(), UNSEEN, None)
    assert len(set(expected)) > 1
    assert evolver.evaluate(scripted, make).returns.tolist() == expected


@each_chance
@pytest.mark.parametrize("method", ["frontier", "gp"])
def test_a_wrapper_that_adds_chance_gets_true_scores(make, method):
    size = {"population": 16} if method == "gp" else {"brood": 12}
    run = evolver.evolve(make, method, generations=2, test_cases=20, **size)
    assert_scores_are_a_plain_loops(run, make(), None)


def test_an_id_that_is_registered_with_a_wrapper(register):
    spec = gym.spec(ANT)
    name = register(
        spec.entry_point,
        vector_entry_point=spec.vector_entry_point,
        kwargs=spec.kwargs,
        max_episode_steps=40,
        additional_wrappers=(wrappers.StickyAction.wrapper_spec(repeat_action_probability=0.2),),
    )
    run = evolver.evolve(name, **SMALL_GP)
    assert run.unseen is not None
    assert_scores_are_a_plain_loops(run, gym.make(name), None)


class Tenfold(gym.Wrapper):
    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        return seen, 10 * reward, *rest


def tenfold_subclass():
    class Richer(type(ant().unwrapped)):
        def step(self, action):
            seen, reward, *rest = super().step(action)
            return seen, 10 * reward, *rest

    return wrappers.TimeLimit(Richer(**gym.spec(ANT).kwargs), 40)


SCALED = {
    "TransformReward": lambda: wrappers.TransformReward(ant(), lambda reward: 10 * reward),
    "own wrapper": lambda: Tenfold(ant()),
    "under another": lambda: wrappers.RecordEpisodeStatistics(Tenfold(ant())),
    "instance": Tenfold(ant()),
    "subclass": tenfold_subclass,
}


@pytest.mark.filterwarnings("ignore:.*no step limit")
@pytest.mark.parametrize("source", SCALED.values(), ids=SCALED)
def test_ten_times_the_reward_is_not_solved_by_a_tenth_of_the_food(source):
    run = evolver.evolve(source, generations=4, brood=60, test_cases=3)
    assert 89 < run.score == looped(run.best, Tenfold(ant()), [0], None)[0] < 890
    assert (run.solved, run.stopped) == (False, "generations")


def test_a_threshold_does_not_outlive_a_change_of_rewards():
    def make():
        return wrappers.TransformReward(gym.make("CartPole-v1", **LIMIT), lambda r: 100 * r)

    for run in (evolver.evolve(make, **SMALL_FORMULAS), train_small_ppo(make)):
        assert (run.settings["goal"], run.solved) == (None, False)
        assert run.unseen > 475


def test_a_goal_holds_under_wrappers_that_keep_the_rewards_or_state_their_own():
    def stating():
        env = Tenfold(ant())
        env.metadata = {**env.metadata, "max_return": 890}
        return env

    for make, goal in ((lambda: wrappers.RecordEpisodeStatistics(ant()), 89), (stating, 890)):
        assert evolver.evolve(make, **SMALL_GP).settings["goal"] == goal


def test_cliff_walking_is_found_to_need_one_case():
    limit = {"max_episode_steps": 20}
    for kwargs, cases in (({}, 1), ({"is_slippery": True}, 10)):
        run = evolver.evolve("CliffWalking-v1", env_kwargs=limit | kwargs, **SMALL_GP)
        assert run.settings["cases"] == cases
        assert_scores_are_a_plain_loops(run, gym.make("CliffWalking-v1", **kwargs), 20)


@pytest.mark.parametrize(("env", "settings"), [(Walk, SMALL_GP), (BoxWalk, SMALL_FORMULAS)])
def test_a_false_claim_that_the_seed_changes_nothing(env, settings):
    class Boastful(env):
        metadata = {"seed_matters": False}  # noqa: RUF012

    run = evolver.evolve(Boastful, env_kwargs=LIMIT, **settings)
    assert run.settings["cases"] == 10
    assert_scores_are_a_plain_loops(run, env())


class LateLuck(Walk):
    """Always starts on cell 4. Only a whole episode there, which random play misses, has luck."""

    metadata = {"seed_matters": False}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.earned = 4, 0
        return self.look(), {}

    def luck(self):
        return self.np_random.random()

    def step(self, action):
        seen, reward, *rest = super().step(action)
        self.earned += reward
        return seen, reward + (self.luck() if self.earned == 12 else 0), *rest


class BoxLateLuck(LateLuck, BoxWalk):
    pass


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (LateLuck, SMALL_GP),
        (LateLuck, {"generations": 3, "brood": 16, "test_cases": 5}),
        (BoxLateLuck, SMALL_FORMULAS),
    ],
    ids=["gp", "frontier", "formulas"],
)
@pytest.mark.parametrize("cases", [{}, {"cases": 3}], ids=["default cases", "three cases"])
def test_a_wrong_guess_about_seeds_changes_no_score(env, settings, cases):
    run = evolver.evolve(env, env_kwargs=LIMIT, **settings, **cases)
    assert run.unseen > 12
    assert_scores_are_a_plain_loops(run, env())


def test_eval_from_a_first_seed_does_not_trust_a_guess(evolver_cli, register, tmp_path):
    (tmp_path / "stay.lisp").write_text("act1")
    found = evolver_cli("eval", "stay.lisp", "--env", register(LateLuck), "--seed=0", "--json")
    expected = np.mean(looped(homing, LateLuck(), range(100)))
    assert json.loads(found.out)["mean"] == pytest.approx(expected)


def test_episodes_that_do_not_repeat_are_all_played():
    dice, returns = random.Random(0), []

    class Unseeded(Walk):
        def reset(self, *, seed=None, options=None):
            returns.append(0.0)
            return super().reset(seed=seed)

        def step(self, action):
            seen, _, *rest = super().step(action)
            returns[-1] += (reward := dice.random())
            return seen, reward, *rest

    run = evolver.evolve(Unseeded, env_kwargs=LIMIT, **SMALL_GP)
    assert run.simulated == run.episodes
    assert run.unseen == pytest.approx(np.mean(returns[-5:]))
    found = evolver.evaluate(run.best, Unseeded, [7, 7, 7], LIMIT).returns
    assert found.tolist() == returns[-3:]
    assert len(set(found)) == 3


class Curriculum(Walk):
    """Pays more with each episode that it has played."""

    level = 0

    def reset(self, *, seed=None, options=None):
        self.level += 1
        return super().reset(seed=seed)

    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward * self.level, *rest


@pytest.mark.parametrize(
    "make", [Curriculum, lambda: wrappers.NormalizeReward(Walk())], ids=["own", "NormalizeReward"]
)
@pytest.mark.parametrize("policy", [HOMING_TREE, Homing()], ids=["program", "predict"])
def test_an_environment_that_remembers_its_earlier_episodes(make, policy):
    policy = evolver.parse(policy, make, LIMIT) if isinstance(policy, str) else policy
    found = evolver.evaluate(policy, make, range(6), LIMIT).returns
    assert found.tolist() == pytest.approx(looped(homing, make(), range(6)))


def test_a_wrapper_that_skips_frames_plays_whole_episodes():
    class Skip(gym.Wrapper):
        def step(self, action):
            _, first, *_ = self.env.step(action)
            seen, second, *rest = self.env.step(action)
            return seen, first + second, *rest

    run = evolver.evolve(lambda: Skip(ant()), **SMALL_GP)
    assert_scores_are_a_plain_loops(run, Skip(ant()), None)
