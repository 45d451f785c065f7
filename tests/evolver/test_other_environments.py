"""Environments that this project did not write."""

import random
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

import evolver
from evolver import EvolverError
from evolver.problems.task import Task
from tests.evolver.reference import Interpreter, play
from tests.evolver.samples import KINDS, random_text
from tests.evolver.small_runs import METHODS, result, small
from tests.evolver.test_evaluation import Disguised
from tests.evolver.worlds import Echo, Witness, witness

SPACES = [
    (Discrete(4), Discrete(3)),
    (Discrete(3, start=-1), Discrete(2, start=5)),
    (Discrete(1), Discrete(2)),
    (MultiDiscrete([2, 5, 3], dtype=np.uint8), Discrete(1)),
    (MultiDiscrete([[2, 3], [4, 2]], start=[[0, 1], [-2, 7]]), Discrete(3)),
    (MultiBinary(3), Discrete(3, start=-1)),
    (MultiBinary(1), Discrete(3)),
    (MultiBinary([2, 2]), Discrete(3)),
    (Tuple([Discrete(3), Discrete(2, start=1)]), Discrete(3)),
    (Dict(b=Tuple([MultiBinary(2), Discrete(3)]), a=MultiDiscrete([2, 4])), Discrete(3)),
]


def looped(controller, env, seeds, limit=None):
    episodes = []
    for seed in seeds:
        controller.reset()
        episodes.append(play(controller.act, env, seed, limit))
    return episodes


@pytest.mark.parametrize("autoreset", [None, "NEXT_STEP", "SAME_STEP", "DISABLED"])
@pytest.mark.parametrize("spaces", SPACES, ids=lambda spaces: str(spaces[0]))
def test_every_space_scores_as_the_reference_does(spaces, autoreset):
    rng, spec, seeds = random.Random(0), witness(*spaces, autoreset, longest=12), [4, 0, 9]
    task, env = Task.of(spec), gym.make(spec)
    language = task.languages[0]
    assert task.has_native_lanes == bool(autoreset)
    for kind in KINDS:
        text, expected = random_text(rng, language, kind), []
        for seed in seeds:
            reference = Interpreter(text, language.actions, language.sensors)

            def act(_, reference=reference):
                return reference.act(env.unwrapped.readings) + spaces[1].start

            expected.append(play(act, env, seed))
        controller = evolver.parse(text, spec)
        assert looped(controller, env, seeds) == expected
        for policy in (controller, Disguised(controller)):
            found = evolver.evaluate(policy, spec, seeds)
            assert list(zip(found.returns, found.lengths, strict=True)) == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "spaces", [SPACES[2], SPACES[3], SPACES[-1]], ids=["blind", "mute", "dict"]
)
def test_every_method_evolves_on_odd_spaces(method, spaces):
    spec = witness(*spaces, longest=6)
    run = evolver.evolve(spec, **small(method, env_kwargs={}, generations=3))
    assert run.score == sum(total for total, _ in looped(run.best, gym.make(spec), range(2)))


def test_frozen_lake_is_solved():
    kwargs = {"is_slippery": False, "max_episode_steps": 8}
    run = evolver.evolve("FrozenLake-v1", "gp", env_kwargs=kwargs, cases=1, generations=200)
    assert run.stopped == "goal"
    assert looped(run.best, gym.make("FrozenLake-v1", **kwargs), [0])[0][0] == run.unseen == 1


@pytest.mark.filterwarnings("ignore:.*no step limit")
@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "Blackjack-v1"])
def test_training_and_unseen_scores_equal_a_plain_loops(env_id):
    run = evolver.evolve(env_id, "gp", population=30, generations=4, test_cases=20)
    env = gym.make(env_id)
    assert run.score == sum(total for total, _ in looped(run.best, env, range(10)))
    unseen = looped(run.best, env, range(1_000_000, 1_000_020))
    assert run.unseen == pytest.approx(np.mean([total for total, _ in unseen]))


def proxy(inner, base):
    """An environment that has Gymnasium's API and no way to the one behind it."""
    outer = base()
    names = ["observation_space", "action_space", "metadata", "reset", "step", "close"]
    if base is gym.vector.VectorEnv:
        names += ["num_envs", "single_observation_space", "single_action_space"]
    for name in names:
        value = getattr(inner, name)
        setattr(outer, name, (lambda *a, f=value, **k: f(*a, **k)) if callable(value) else value)
    return outer


@pytest.mark.filterwarnings("ignore:.*Env.reset:DeprecationWarning")
@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("env_id", ["SantaFe-v0", "GarbageCollection-v0"])
def test_evolving_through_a_proxy_gives_the_same_run(env_id, native):
    def many(num_envs, **kwargs):
        return proxy(gym.make_vec(env_id, num_envs, **kwargs), gym.vector.VectorEnv)

    spec = replace(
        gym.spec(env_id),
        entry_point=lambda: proxy(gym.make(env_id), gym.Env),
        vector_entry_point=many if native else None,
        kwargs={},
    )
    settings = small("gp-cn-il-cp-e")
    assert result(evolver.evolve(spec, **settings)) == result(evolver.evolve(env_id, **settings))


def test_an_endless_environment_is_capped_and_says_so():
    with pytest.warns(UserWarning, match="Echo states no step limit.*1,000 steps"):
        found = evolver.evaluate(evolver.parse("(obs0 act0 act1 act2)", Echo), Echo, [0])
    assert (found.mean, found.lengths[0]) == (1000, 1000)


@pytest.mark.parametrize("selection", ["tournament", "proportionate", "over-selection"])
def test_negative_returns_rank_properly(selection):
    kwargs = {"wage": -0.25, "max_episode_steps": 12}
    settings = small("gp", env_kwargs=kwargs, selection=selection, generations=12, population=60)
    run = evolver.evolve(Echo, **settings)
    assert run.score == -0.25 * 12 * 2
    assert run.history["mean"][-1] > run.history["mean"][0] + 4


@pytest.mark.parametrize("wage", [np.nan, np.inf])
def test_rewards_that_cannot_be_ranked_are_refused(wage, tmp_path):
    kwargs = {"wage": wage, "max_episode_steps": 5}
    with pytest.raises(EvolverError, match=r"NaN or infinite reward.*TransformReward"):
        evolver.evolve_many(Echo, [0, 1], **small("gp", env_kwargs=kwargs, out=tmp_path / "a/b"))
    assert not list(tmp_path.iterdir())


def described(observation_space=None, action_space=None, **metadata):
    def make():
        env = Witness(Discrete(2), Discrete(2))
        env.observation_space = observation_space or env.observation_space
        env.action_space, env.metadata = action_space or env.action_space, metadata
        return env

    return Task.of(make, {"max_episode_steps": 10})


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"observation_space": Text(3)}, "TransformObservation"),
        ({"action_space": Text(2)}, "TransformAction"),
        ({"observation_space": Discrete(10**6)}, "too large"),
        ({"observation_space": Discrete(2, start=1)}, "observation 0 is outside"),
        ({"action_names": ["go", "GO"]}, "'go' .* is taken"),
        ({"action_names": ["go", "cycle"]}, "'cycle' .* is taken"),
    ],
)
def test_an_unusable_environment_is_refused_with_the_cause(description, message):
    with pytest.raises(EvolverError, match=message):
        evolver.evolve(described(**description), **small("gp"))


def test_metadata_gives_names_the_goal_and_the_cases():
    names = {"action_names": ["Turn (left)", "GO_ON"], "sensor_names": ["wall; near"]}
    task = described(**names, max_return=7, seed_matters=False)
    text = "(if-wall-near turn-left go-on)"
    assert str(evolver.parse(text, task)) == text
    run = evolver.evolve(task, generations=1)
    assert run.settings["goal"] == 7
    # Play shows that the seed matters, whatever the metadata says.
    assert run.settings["cases"] == 10
    assert run.unseen is not None
    assert described(max_return=np.inf).goal is None


def test_a_limit_that_a_function_would_ignore_is_refused():
    with pytest.raises(EvolverError, match="stops itself after 400 steps"):
        Task.of(lambda: gym.make("SantaFe-v0"), {"max_episode_steps": 600})
