"""The method `formulas` reports the best program that it has played, wherever it stops."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box

import evolver
from tests.evolver.contracts.homemade import looped

POINTS = np.float32([-0.9, -0.4, 0.1, 0.5, 1.0])
SETTINGS = {"env_kwargs": {"max_episode_steps": 5}, "brood": 8, "cases": 2, "test_cases": 2}


class Curve(gym.Env):
    """Pays for following a curve. A seed only adds a bonus, which is the same for every program.

    Each whole episode's return without the bonus is added to `merits`.
    """

    observation_space, action_space = Box(-1, 1, (1,)), Box(-9, 9, (1,))

    def __init__(self, bonus, merits, fail_after=np.inf, error=None):
        self.bonus, self.merits, self.fail_after, self.error = bonus, merits, fail_after, error

    def reset(self, *, seed=None, options=None):
        if len(self.merits) >= self.fail_after:
            raise self.error
        self.time, self.merit, self.extra = 0, 0.0, self.bonus * (seed % 7)
        return POINTS[:1], {}

    def step(self, action):
        x, self.time = POINTS[self.time], self.time + 1
        reward = -abs(float(action[0]) - float(3 * x * x - 2 * x + 1))
        self.merit += reward
        if self.time == len(POINTS):
            self.merits.append(self.merit)
        return POINTS[[self.time % len(POINTS)]], reward + self.extra, False, False, {}


def merit_of(run):
    return looped(run.best, Curve(0, []), [0], 5)[0]


def evolved(bonus, merits, *failure, **budget):
    env = functools.partial(Curve, bonus, merits, *failure)
    return evolver.evolve(env, **SETTINGS, **{"linear": False} | budget)


each_bonus = pytest.mark.parametrize("bonus", [0, 0.1], ids=["no chance", "seeds matter"])


@each_bonus
def test_every_stop_and_the_history_have_the_best_so_far(bonus):
    history, scores = evolved(bonus, [], generations=8).history["best"], []
    for generations in range(1, 9):
        merits = []
        run = evolved(bonus, merits, generations=generations)
        assert merit_of(run) == pytest.approx(max(merits))
        assert run.score == pytest.approx(sum(looped(run.best, Curve(bonus, []), range(2), 5)))
        scores.append(run.score)
    assert history.tolist() == scores
    assert len(set(scores)) >= 3


@each_bonus
def test_a_budget_of_episodes_ends_with_the_best_so_far(bonus):
    merits = []
    run = evolved(bonus, merits, max_episodes=700)
    assert run.stopped == "episodes"
    assert merit_of(run) == pytest.approx(max(merits))


@each_bonus
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_sudden_stop_has_the_best_of_the_finished_generations(bonus, error):
    merits = []
    whole = evolved(bonus, merits, generations=6)
    with pytest.raises(error) as caught:
        evolved(bonus, [], len(merits) + 1, error, generations=99)
    (run,) = caught.value.runs
    assert (run.text, run.score) == (whole.text, whole.score)
    assert merit_of(run) == pytest.approx(max(merits))


@pytest.mark.parametrize("generations", [1, 2, 5, 20])
def test_a_linear_policy_is_the_best_so_far_but_for_its_rounding(generations):
    merits = []
    run = evolved(0, merits, generations=generations, linear=True)
    assert merit_of(run) == pytest.approx(max(merits), rel=0.01)


def test_a_restart_keeps_the_best_so_far():
    merits = []
    run = evolved(0.1, merits, generations=10, patience=2, validation=10)
    assert merit_of(run) == pytest.approx(max(merits))
    assert (np.diff(run.history["best"]) >= 0).all()
