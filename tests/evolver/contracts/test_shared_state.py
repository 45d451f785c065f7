"""Environments whose copies share something, or which keep what they are given."""

import functools
import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, StickyAction

import evolver
from tests.evolver.contracts.homemade import (
    HOMING_FORMULA,
    HOMING_TREE,
    LIMIT,
    SMALL_FORMULAS,
    SMALL_GP,
    SMALL_TEAM,
    STEPS,
    UNSEEN,
    BoxWalk,
    Homing,
    Relay,
    Walk,
    assert_scores_are_a_plain_loops,
    homing,
    looped,
    train_small_ppo,
)

SEEDS = range(8)
# Each takes one environment, and gives a source that never makes another.
ONE_OBJECT = {
    "instance": lambda env: env,
    "function": lambda env: lambda: env,
    "new wrapper": lambda env: lambda: RecordEpisodeStatistics(env),
}
each_way_to_share = pytest.mark.parametrize("source_of", ONE_OBJECT.values(), ids=ONE_OBJECT)


def returns_of(policy, env, seeds=SEEDS):
    policy = evolver.parse(policy, env, LIMIT) if isinstance(policy, str) else policy
    return evolver.evaluate(policy, env, seeds, LIMIT).returns.tolist()


@each_way_to_share
@pytest.mark.parametrize("policy", [HOMING_TREE, Homing()], ids=["program", "predict"])
def test_one_object_scores_as_in_a_plain_loop(source_of, policy):
    assert returns_of(policy, source_of(Walk())) == looped(homing, Walk(), SEEDS)


@each_way_to_share
def test_the_scripted_collector_keeps_its_score_on_one_object(source_of):
    name = "GarbageCollection-v0"
    scripted, source = evolver.load("scripted", name), source_of(gym.make(name))
    expected = looped(scripted, gym.make(name), range(3), None)
    assert evolver.evaluate(scripted, source, range(3)).returns.tolist() == expected == [10] * 3


@each_way_to_share
def test_evolving_on_one_object_gives_the_same_run(source_of):
    run = evolver.evolve(source_of(Walk()), env_kwargs=LIMIT, **SMALL_GP)
    assert run.text == evolver.evolve(Walk, env_kwargs=LIMIT, **SMALL_GP).text
    assert_scores_are_a_plain_loops(run, Walk())


@each_way_to_share
def test_one_object_is_left_for_its_owner_to_close(source_of):
    env, closed = Walk(), []
    env.close = lambda: closed.append(True)
    returns_of(Homing(), source_of(env))
    evolver.evolve(source_of(env), env_kwargs=LIMIT, **SMALL_GP)
    assert not closed


def test_an_id_whose_entry_point_gives_one_object(register):
    name = register(functools.cache(Walk))
    for policy in (HOMING_TREE, Homing()):
        assert returns_of(policy, name) == looped(homing, Walk(), SEEDS)


class Clock(Walk):
    """Pays 1 on each of an episode's first steps, so that every return is `STEPS`."""

    def reset(self, *, seed=None, options=None):
        self.board()["time"] = 0
        return super().reset(seed=seed)

    def board(self):
        return vars(self)

    def step(self, action):
        self.board()["time"] += 1
        return self.x, float(self.board()["time"] <= STEPS), False, False, {}


class SharedClock(Clock):
    simulator = {}  # noqa: RUF012

    def board(self):
        return self.simulator


@pytest.mark.parametrize("source", [Clock(), SharedClock], ids=["one object", "one simulator"])
def test_ppo_trains_on_whole_episodes_or_refuses(source):
    try:
        run = train_small_ppo(source)
    except evolver.EvolverError as error:
        assert "n_envs" in str(error)
        run = train_small_ppo(source, n_envs=1, batch_size=STEPS, steps=2 * STEPS)
    assert run.score == run.unseen == STEPS
    assert set(run.history["mean"].tolist()) == {STEPS}


class SharedBuffer(BoxWalk):
    buffer = np.zeros(1, np.float32)

    def look(self):
        self.buffer[0] = self.x
        return self.buffer


class SharedDict(BoxWalk):
    observation_space = Dict(x=Box(0, 8, (1,)))
    shown = {"x": np.zeros(1, np.float32)}  # noqa: RUF012

    def look(self):
        self.shown["x"][0] = self.x
        return self.shown


class DictHoming(Homing):
    def predict(self, observation, *_, **__):
        return super().predict(observation["x"])


@pytest.mark.parametrize(
    ("env", "policy"),
    [(SharedBuffer, HOMING_FORMULA), (SharedBuffer, Homing()), (SharedDict, DictHoming())],
    ids=["formula", "predict", "dict"],
)
def test_copies_that_share_an_observation_buffer(env, policy):
    assert returns_of(policy, env) == looped(homing, Walk(), SEEDS)


def test_a_shared_buffer_changes_no_run():
    for train in (
        functools.partial(evolver.evolve, env_kwargs=LIMIT, **SMALL_FORMULAS),
        train_small_ppo,
    ):
        shared, own = train(SharedBuffer), train(BoxWalk)
        assert (shared.text, shared.score, shared.unseen) == (own.text, own.score, own.unseen)
        assert shared.history["mean"].tolist() == own.history["mean"].tolist()


OWN_GENERATOR = random.Random(0)
GENERATORS = {
    "random": (random.seed, random.random),
    "numpy": (np.random.seed, np.random.random),
    "torch": (torch.default_generator.manual_seed, lambda: torch.rand(()).item()),
    "module": (OWN_GENERATOR.seed, OWN_GENERATOR.random),
}


class GlobalDice(Walk):
    """Pays a random amount, and only after `patience` steps on cell 4."""

    def __init__(self, generator, patience=0):
        (self.seed, self.draw), self.patience = GENERATORS[generator], patience

    def reset(self, *, seed=None, options=None):
        self.seed(seed)
        self.earned = 0
        return super().reset(seed=seed)

    def step(self, action):
        seen, reward, *rest = super().step(action)
        self.earned += reward
        return seen, reward * self.draw() if self.earned > self.patience else 0.0, *rest


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("patience", [0, 9], ids=["at once", "beyond random play"])
@pytest.mark.parametrize("policy", [HOMING_TREE, Homing()], ids=["program", "predict"])
def test_a_global_generator(generator, patience, policy):
    make = functools.partial(GlobalDice, generator, patience)
    assert returns_of(policy, make) == looped(homing, make(), SEEDS)


@pytest.mark.parametrize("generator", ["random", "numpy"])
def test_a_run_on_a_global_generator(generator):
    make = functools.partial(GlobalDice, generator)
    for run in evolver.evolve_many(make, [0, 1], env_kwargs=LIMIT, **SMALL_GP):
        assert_scores_are_a_plain_loops(run, make())


class SharedPrize(Walk):
    """Ten steps on cell 4 win a prize, once an episode. The class keeps the list of those won."""

    won = []  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        self.won.clear()
        self.earned = 0
        return super().reset(seed=seed)

    def step(self, action):
        seen, reward, *rest = super().step(action)
        self.earned += reward
        if self.earned >= 10 and not self.won:
            self.won.append("prize")
            reward += 100
        return seen, reward, *rest


class NoisySharedClock(SharedClock):
    """Its sensor ignores the seed, so that no episode repeats."""

    def step(self, action):
        return OWN_GENERATOR.randrange(9), *super().step(action)[1:]


@pytest.mark.parametrize("env", [SharedClock, SharedPrize, NoisySharedClock])
@pytest.mark.parametrize("policy", [HOMING_TREE, Homing()], ids=["program", "predict"])
def test_copies_that_share_their_state(env, policy):
    assert returns_of(policy, env) == looped(homing, env(), SEEDS)


class RatePenalty(gym.Wrapper):
    """Fines each change of action. It keeps the very object that it was given."""

    def reset(self, *, seed=None, options=None):
        self.last = None
        return self.env.reset(seed=seed)

    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        fine = 0 if self.last is None else np.abs(np.subtract(action, self.last)).sum()
        self.last = action
        return seen, reward - float(fine), *rest


class Steer(BoxWalk):
    """Shows a random cell, and pays the size of the action."""

    action_space = Box(-8, 8, (1,))

    def step(self, action):
        self.x = int(self.np_random.integers(9))
        return self.look(), float(action[0]), False, False, {}


class Parrot:
    """Repeats the observation, in an array that it reuses."""

    buffer = np.empty(0)

    def predict(self, observation, *_, **__):
        if self.buffer.shape != observation.shape:
            self.buffer = np.empty_like(observation)
        self.buffer[:] = observation
        return self.buffer, None


ECHO = "(obs0 act0 act1 act2)"
# An environment, a policy, and the same policy as a function that returns new objects.
ACTORS = {
    "program": (Walk, HOMING_TREE, homing),
    "formula": (Steer, "(clip obs0)", np.array),
    "predict": (Steer, Parrot(), np.array),
    "one program for a team": (Relay, ECHO, np.array),
    "team": (Relay, f"(team {ECHO} act1)", lambda seen: np.array([seen[0], 1])),
}
KEEPERS = {"penalty": RatePenalty, "sticky": lambda env: StickyAction(env, 0.5)}
each_keeper = pytest.mark.parametrize("keeper", KEEPERS.values(), ids=KEEPERS)


@each_keeper
@pytest.mark.parametrize(("env", "policy", "act"), ACTORS.values(), ids=ACTORS)
def test_a_wrapper_may_keep_the_action(keeper, env, policy, act):
    expected = looped(act, keeper(env()), SEEDS)
    assert expected != looped(act, env(), SEEDS)
    assert returns_of(policy, lambda: keeper(env())) == expected
    if isinstance(policy, str):
        assert looped(evolver.parse(policy, env, LIMIT), keeper(env()), SEEDS) == expected


@pytest.mark.parametrize(("env", "policy", "act"), ACTORS.values(), ids=ACTORS)
def test_a_native_vector_form_may_keep_the_actions(env, policy, act):
    def one():
        made = RatePenalty(env())
        made.metadata = {**made.metadata, "lane_seeds": True}
        return made

    def many(num_envs, **_):
        return SyncVectorEnv([one] * num_envs)

    spec = EnvSpec("Kept-v0", one, vector_entry_point=many, disable_env_checker=True, **LIMIT)
    assert returns_of(policy, spec) == looped(act, one(), SEEDS)


@each_keeper
def test_both_sides_of_a_match_may_have_their_actions_kept(keeper):
    def make(both=False):
        return keeper(Relay(both))

    ours, theirs = (evolver.parse(text, make, LIMIT) for text in (ECHO, "act1"))
    found = evolver.play_matches(ours, theirs, make, SEEDS, LIMIT).returns.tolist()
    assert found == looped(lambda seen: np.array([*seen[:2], 1, 1]), make(True), SEEDS)


@each_keeper
def test_runs_score_rightly_when_the_action_is_kept(keeper):
    run = evolver.evolve(lambda: keeper(Steer()), env_kwargs=LIMIT, **SMALL_FORMULAS)
    assert_scores_are_a_plain_loops(run, keeper(Steer()))
    run = evolver.evolve(lambda: keeper(Relay()), env_kwargs=LIMIT, **SMALL_TEAM)
    assert run.unseen == pytest.approx(np.mean(looped(run.best, keeper(Relay()), UNSEEN[:5])))
    run = train_small_ppo(lambda: keeper(Steer()))
    greedy = looped(
        lambda seen: run.best.predict(seen, None, None, True)[0], keeper(Steer()), UNSEEN[:5]
    )
    assert run.unseen_greedy == pytest.approx(np.mean(greedy), abs=1e-4)


@pytest.mark.parametrize("env", [Steer, Relay])
def test_ppo_never_overwrites_an_action_that_it_gave(env):
    given = []

    class Keeper(gym.ActionWrapper):
        def action(self, action):
            given.append((action, action.tolist()))
            return action

    train_small_ppo(lambda: Keeper(env()))
    assert [kept.tolist() for kept, _ in given] == [values for _, values in given]


def test_an_environment_may_change_the_action_in_place():
    class Doubling(Steer):
        def step(self, action):
            action *= 2
            return super().step(action)

    for policy in ("(clip obs0)", Parrot()):
        assert returns_of(policy, Doubling) == looped(np.array, Doubling(), SEEDS)


def test_a_discrete_action_can_be_a_key():
    class Keyed(Walk):
        action_space = Discrete(3)

        def step(self, action):
            return super().step({0: 0, 1: 1, 2: 2}[action])

    for policy in (HOMING_TREE, Homing()):
        assert returns_of(policy, Keyed) == looped(homing, Walk(), SEEDS)
