"""The default method on readings, rewards and actions at the edge of what a space allows."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import evolver
from evolver import EvolverError
from evolver.search import induction, values
from tests.evolver.runs.stored.regenerate import FOLDER
from tests.evolver.search.stand_ins import WITH_TEXT, limited, signal

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:programs and PPO leave")

ANY = spaces.Box(-np.inf, np.inf, (2,), np.float64)


@pytest.mark.parametrize(
    ("shown", "method"),
    [
        ([[0.5, np.inf], [1.5, -np.inf]], "formulas"),
        ([[0.5, 1.7e308], [1.5, -1.7e308]], "formulas"),
        ([[0.5, 1e200], [1.5, 0.5]], "formulas"),
        ([[1e30, 0], [2e30, 0]], "formulas"),
        ([[1, np.inf], [1, 3]], "frontier"),
        ([[np.inf, -np.inf], [np.inf, 3]], "frontier"),
    ],
)
def test_huge_and_infinite_readings(shown, method, tmp_path):
    env = signal(ANY, np.array(shown))
    evolver.evolve(env, generations=2, test_cases=5, out=tmp_path / "run")
    run = evolver.resume(tmp_path / "run", env, generations=12)
    assert (run.method, run.score, run.unseen) == (method, 40, 4)


def test_a_linear_policy_has_a_score_where_every_reading_is_infinite():
    env = signal(ANY, np.full((2, 2), np.inf))
    run = evolver.evolve(env, "linear", generations=12, test_cases=5)
    assert run.score == evolver.evaluate(run.best, env, range(10)).returns.sum()


def test_one_action_needs_no_tuning():
    env = signal(ANY, np.array([[0.5, 0.5]]))
    assert evolver.evolve(env, generations=2, test_cases=5).unseen == 4
    with pytest.raises(EvolverError, match="one action only"):
        evolver.evolve(env, "linear")


def test_huge_penalties_are_no_failures_of_a_tree():
    env = signal(spaces.Discrete(2), [0, 1], (-2e30, -1e30))
    assert evolver.evolve(env, generations=4, test_cases=5).unseen == pytest.approx(-4e30)


def test_returns_too_large_to_compare_are_refused():
    with pytest.raises(EvolverError, match=r"return of size 4e\+200.*TransformReward"):
        evolver.evolve(signal(spaces.Discrete(2), [0, 1], (1e200, 1e200)), generations=1)


def test_an_action_for_each_observation_brings_no_warning(recwarn):
    env = signal(spaces.Discrete(24), range(24))
    assert evolver.evolve(env, "values", goal=4, generations=30, test_cases=5).unseen == 4
    assert not recwarn.list


@pytest.mark.parametrize(("sensors", "tests"), [(1, 0), (7, 3), (100, 19)])
def test_a_fitted_tree_has_no_more_tests_than_a_program_takes(sensors, tests, monkeypatch):
    monkeypatch.setattr(induction, "MAX_SENSORS", sensors)
    features, examples = [induction.Feature("x", range(0))], np.arange(20.0)[:, None]
    fit = induction.Induction(examples, features, "ab").fit(np.tile(np.eye(2), (10, 1)), 0)
    assert sum(bool(node.children) for node in fit.tree(fit.prunings(2)[0]).walk()) == tests


def test_wide_observations_are_recorded_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(values, "_MOST_READINGS", 8 * 80)
    env = signal(spaces.MultiBinary(8), np.eye(8, dtype=np.int8)[:2])
    search = evolver.make_search(env, "values")
    search.explored, search.explorations = 40_000, 10_000
    assert len(search.ask().cases) == 80 / 2 / 4


@pytest.mark.parametrize(("outputs", "is_tuned"), [(17, True), (200, False)])
def test_a_linear_policy_is_left_out_where_it_would_be_huge(outputs, is_tuned):
    inputs, actions = (spaces.Box(0, 1, (count,), np.float64) for count in (376, outputs))

    class Wide(gym.Env):
        observation_space, action_space = inputs, actions

        def reset(self, *, seed=None, options=None):
            return np.full(376, 0.5), {}

        def step(self, action):
            return self.reset()[0], 0.0, True, False, {}

    search = evolver.make_search(Wide, env_kwargs={"max_episode_steps": 1})
    assert ("linear.terms" in search.state()) == is_tuned


class Drifting(gym.Env):
    """No seed repeats an episode, and its readings move on from run to run."""

    observation_space, action_space, offset = ANY, spaces.Discrete(2), 0.0
    chance = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.seen = self.chance.integers(2, size=2)
        return self.seen + self.offset, {}

    def step(self, action):
        reward = float(action == self.seen[0])
        return self.reset()[0], reward, False, False, {}


@pytest.mark.parametrize("method", ["frontier", "gp", "gnp-cn"])
@pytest.mark.parametrize(("first", "later"), [(0.0, 0.25), (0.25, 7.0)])
def test_a_run_resumes_with_its_own_tests(method, first, later, tmp_path, monkeypatch):
    env, sizes = limited(Drifting, 4), {"population": 8} if method.startswith("g") else {}
    monkeypatch.setattr(Drifting, "offset", first)
    evolver.evolve(env, method, generations=2, test_cases=2, out=tmp_path / "run", **sizes)

    def symbols():
        with np.load(tmp_path / "run" / "checkpoint.npz") as stored:
            return stored["language"].tolist()

    before = symbols()
    monkeypatch.setattr(Drifting, "offset", later)
    assert evolver.resume(tmp_path / "run", env, generations=3).generations == 3
    assert symbols() == before


@pytest.mark.parametrize("name", WITH_TEXT)
def test_stored_formulas_that_read_text_play_and_go_on(name, tmp_path):
    env, folder = WITH_TEXT[name], shutil.copytree(FOLDER / "text" / name, tmp_path / name)
    assert evolver.evaluate(evolver.load(folder, env), env, range(5)).mean == 4
    for generations in (5, 6):
        run = evolver.resume(folder, env, generations=generations)
        assert (run.generations, run.score, run.unseen) == (generations, 40, 4)
