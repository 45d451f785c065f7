"""The default method on the kinds of environment that people bring."""

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver.core.rng import seeded
from evolver.methods import portfolios
from evolver.problems.base import Outcome, Transitions
from evolver.search.strategy import Strategy
from tests.evolver.reference import play
from tests.evolver.search.stand_ins import (
    Balance,
    Bet,
    Corridor,
    Deadline,
    Imitate,
    Lock,
    Recall,
    limited,
)
from tests.evolver.small_runs import read_arrays, result, write_arrays


def test_a_flat_return_is_solved_by_seeking_what_is_new():
    run = evolver.evolve(limited(Lock, 40), goal=1, max_episodes=2000)
    assert [run.best.act(5 + place) - 1 for place in range(12)] == list(Lock.CODE)


def test_cliff_walking_takes_the_shortest_way():
    run = evolver.evolve("CliffWalking-v1", goal=-13, env_kwargs={"max_episode_steps": 100})
    assert (run.stopped, run.unseen) == ("goal", -13)


@pytest.mark.parametrize("delay", [1, 9])
def test_the_earlier_input_that_pays_is_found(delay):
    run = evolver.evolve(limited(Recall, 30, delay=delay), goal=30 - delay, max_episodes=9000)
    assert str(run.best) == f"(prev{delay if delay > 1 else ''}-obs0 act0 act1 act2 act3)"


def test_a_noisy_threshold_is_three_nodes():
    run = evolver.evolve(limited(Bet, 1), max_episodes=25_000)
    assert str(run.best) == "(if (< obs0 17) act1 act0)"


def test_a_deadline_gets_a_second_tree():
    # One tree wins 1 - 0.95**20 = 0.64 of the time, and a last gamble after 15 steps 0.77.
    run = evolver.evolve(limited(Deadline, 20), "values", max_episodes=6000)
    assert str(run.best) == "(cycle (for 15 act0) (for 5 act1))"


def test_small_integers_in_a_box_are_categories():
    run = evolver.evolve(limited(Corridor, 20), goal=0.5, max_episodes=20_000)
    assert str(run.best) == "(if (= image[1,2] 5) act1 act0)"


def test_a_linear_policy_is_pruned_to_the_terms_that_matter():
    run = evolver.evolve(limited(Imitate, 20), goal=19.5, max_episodes=20_000)
    assert (run.stopped, run.unseen) == ("goal", pytest.approx(20, abs=0.5))
    assert {n.name for n in run.best.program.trees[0].walk() if "obs" in n.name} == {"obs0", "obs3"}


def test_hidden_motion_is_read_from_earlier_inputs():
    run = evolver.evolve(env := limited(Balance, 200), goal=200, max_episodes=5000)
    assert "prev_obs0" in run.text
    assert run.unseen == play(run.best.act, gym.make(env), 5)[0] == 200


def test_a_bonus_for_staying_alive_never_enters_a_score():
    run = evolver.evolve("CartPole-v1", "linear", generations=2, stop_at_goal=False)
    env = gym.make("CartPole-v1")
    assert run.score == sum(play(run.best.act, env, seed)[0] for seed in range(10))


@pytest.mark.parametrize("dimension", [1, 5, 300])
def test_the_kept_optimiser_goes_on_as_the_packages_own(dimension):
    ours, rng = Strategy(), seeded(0)
    ours.start(np.ones(dimension), 0.5)
    theirs = ours._new(np.ones(dimension), 0.5, 10)
    for _ in range(8):
        losses = np.square(samples := ours.sample(rng, 10)).sum(axis=1)
        ours.learn(samples, -losses)
        theirs.ask()
        theirs.tell(list(zip(samples, losses, strict=True)))
    np.testing.assert_allclose(ours.mean, theirs._mean)
    np.testing.assert_allclose(ours.adapted[0], theirs._sigma)


@pytest.mark.parametrize("dimension", [4, 300])
def test_a_sparse_mean_drops_what_is_small_beside_the_spread(dimension):
    strategy, mean = Strategy(), np.append([0.01, -0.02, 0.01], np.full(dimension - 3, 9.0))
    strategy.start(mean, 0.5)
    may_vanish = np.arange(dimension) != 2
    assert strategy.sparse_mean(may_vanish, 0.1).tolist() == [0, 0, *mean[2:]]


def test_a_sparse_mean_is_the_likeliest_point_with_its_zeros():
    strategy = Strategy()
    strategy.start(np.array([0.2, 5.0]), 1.0)
    strategy.adapted[-4:] = 1, 0.9, 0.9, 1  # the covariance
    assert strategy.sparse_mean(np.ones(2, bool), 0.1) == pytest.approx([0, 5 - 0.9 * 0.2])


@pytest.mark.parametrize(
    ("restarts", "falls", "counted"), [(0, 2, -10), (1, 2, -100), (0, 1, -100)]
)
def test_selection_forgives_falls_while_they_are_common_in_every_other_restart(
    restarts, falls, counted
):
    search = evolver.make_search(limited(Imitate, 2), "linear")
    search.restarts, returns = restarts, np.array([-100.0] * falls + [3.0] * (8 - falls))
    rewards = np.column_stack([np.zeros(8), returns]).ravel()
    seen = Transitions(None, None, None, rewards, rewards != 0)
    shaped = search._shaped(Outcome(returns, np.ones(8, int), None, transitions=seen))
    assert shaped.tolist() == pytest.approx([counted] * falls + [3] * (8 - falls))


@pytest.mark.parametrize(
    ("env", "steps"),
    [
        (limited(Recall, 12, delay=2), (1, 2, 9, 18, 22)),
        (limited(Imitate, 5), (1, 2, 30, 70, 110)),
        (limited(Balance, 30), (1, 2, 7, 25)),
    ],
    ids=["values", "pruning", "memory"],
)
def test_a_seed_fixes_the_run_through_batching_the_cache_and_resuming(env, steps, tmp_path):
    whole = evolver.evolve(env, seed=1, generations=steps[-1])
    batch = evolver.evolve_many(env, [0, 1], generations=steps[-1], cache=False)
    evolver.evolve(env, seed=1, generations=1, out=tmp_path)
    for generations in steps[1:]:
        resumed = evolver.resume(tmp_path, env, generations=generations)
    assert result(resumed) == result(whole) == result(batch[1])


@pytest.mark.parametrize("method", ["values", "linear"])
def test_they_can_be_driven_with_returns_alone(method):
    search = evolver.make_search(limited(Corridor, 20), method)
    while search.generation < 4:
        search.tell([-program.size for program, _ in search.ask().pairs()])
    assert search.score == -search.best.size * 10


@pytest.mark.parametrize(
    "name", ["values.edges", "values.states", "values.text", "linear.adapted", "linear.terms"]
)
def test_a_damaged_checkpoint_is_refused(name, tmp_path):
    evolver.evolve(env := limited(Corridor, 20), generations=4, out=tmp_path)
    arrays = read_arrays(tmp_path / "checkpoint.npz")
    arrays[name] = arrays[name][:-2]
    write_arrays(tmp_path / "checkpoint.npz", arrays)
    with pytest.raises(evolver.EvolverError, match=r"is damaged|does not fit"):
        evolver.resume(tmp_path, env, generations=5)


@pytest.mark.parametrize("env", [limited(Imitate, 5), limited(Lock, 20)], ids=["formulas", "trees"])
def test_a_users_size_cap_holds_for_the_whole_default(env):
    run = evolver.evolve(env, generations=8, max_size=5)
    assert max(tree.size for tree in run.best.program.trees) <= 5


def test_noise_does_not_pass_for_a_goal_that_no_program_reaches(monkeypatch):
    monkeypatch.setattr(portfolios, "_TREES_DELAY", (1, 1))
    env = limited(Bet, 1, prize=0)
    runs = evolver.evolve_many(env, range(3), goal=0.1, max_episodes=6000, validation=2, brood=8)
    assert [(run.solved, run.stopped) for run in runs] == [(False, "episodes")] * 3
