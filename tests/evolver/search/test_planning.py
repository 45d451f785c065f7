"""Planning and tree induction, against brute force."""

from itertools import product

import numpy as np
import pytest

import evolver
from evolver.problems.base import Outcome, Transitions
from evolver.search.induction import Feature, Induction
from evolver.search.model import Model
from evolver.search.planning import ENDED, Dynamics, Plan, best_plan, follow
from tests.evolver.search.stand_ins import Bet, limited

STATES, ACTIONS, HORIZON = 4, 3, 30


def random_model(seed):
    """The dynamics, and their chances in shape (states, actions, states + 1), the end last."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.4] * (STATES + 1), (STATES, ACTIONS))
    targets = np.tile([*range(STATES), ENDED], STATES * ACTIONS)
    firsts, starts = np.arange(0, len(targets) + 1, STATES + 1), rng.dirichlet([1] * STATES)
    rewards = rng.normal(size=(STATES, ACTIONS))
    return Dynamics(firsts, targets, chances.ravel(), rewards, rewards * 0 + 1, starts), chances


def expected_return(model, chances, policies):
    """`policies` has each step's."""
    total, where, states = 0.0, model.starts, np.arange(STATES)
    for policy in policies:
        total += where @ model.rewards[states, policy]
        where = where @ chances[states, policy, :STATES]
    return total


@pytest.mark.parametrize("seed", range(8))
def test_the_plan_is_as_good_as_the_best_of_all_policies(seed):
    model, chances = random_model(seed)
    policies = product(range(ACTIONS), repeat=STATES)
    best = max(expected_return(model, chances, [policy] * HORIZON) for policy in policies)
    plan, _ = best_plan(model, HORIZON)
    assert expected_return(model, chances, [plan.actions[0]] * HORIZON) == pytest.approx(best)


@pytest.mark.parametrize("switch", [1, 2, 7, HORIZON])
def test_a_plan_switches_at_its_step(switch):
    (model, chances), (early, late) = random_model(switch), ([0, 1, 2, 0], [2, 2, 0, 1])
    expected = expected_return(model, chances, [early] * switch + [late] * (HORIZON - switch))
    assert follow(model, Plan(np.array([early, late]), switch, HORIZON))[0] == pytest.approx(
        expected
    )


def test_the_model_counts_what_followed_each_action():
    # Two episodes: 7 -1-> 9 -0-> end, and 7 -1-> 7, which is cut short.
    inputs = np.array([[7.0], [9], [3], [7], [7]])
    ends = np.array([0, 0, 1, 0, 0], bool)
    seen = Transitions(
        inputs, np.zeros((5, 0), bool), np.array([0, 1, 0, 0, 1]), np.arange(5.0), ends
    )
    model = Model(1, 2)
    for _ in range(2):
        model.add(Outcome(np.zeros(2), np.array([2, 1]), np.zeros(1), transitions=seen))
    dynamics = model.dynamics()
    assert model.states.tolist() == [7, 9, 3]
    assert dynamics.visits.tolist() == [[0, 4], [2, 0], [0, 0]]
    assert (dynamics.targets.tolist(), dynamics.chances.tolist()) == ([0, 1, ENDED], [0.5, 0.5, 1])
    assert (dynamics.rewards[0, 1], dynamics.rewards[1, 0]) == (2.5, 2)
    assert dynamics.starts.tolist() == [1, 0, 0]


@pytest.mark.parametrize("seed", range(6))
def test_each_pruned_tree_acts_as_it_is_said_to_and_the_whole_one_costs_nothing(seed):
    rng, env = np.random.default_rng(seed), limited(Bet, 1)
    examples = np.unique(rng.integers([32, 5 if seed % 2 else 1], size=(60, 2)), axis=0)
    costs = np.eye(2)[rng.integers(2, size=len(examples))] * rng.exponential(
        size=(len(examples), 1)
    )
    features = Feature("obs0", range(32)), Feature("obs1", range(5))
    fit, totals = Induction(examples * 1.0, features, ["act0", "act1"]).fit(costs, 0), []
    for splits in fit.prunings(12):
        program, choices = evolver.parse(str(fit.tree(splits)), env), fit.choices(splits)
        assert [program.act(tuple(example)) for example in examples] == choices.tolist()
        totals.append(costs[np.arange(len(costs)), choices].sum())
    assert totals == sorted(totals)
    assert (totals[0], totals[-1]) == (0, pytest.approx(costs.sum(axis=0).min()))


def test_the_row_after_an_episodes_last_step_allows_nothing_new():
    """It has no mask, and a forbidden action that seems untried draws exploration for ever."""
    allowed = np.array([[True, False], [True, False], [True, True]])
    seen = Transitions(np.zeros((3, 1)), allowed, np.zeros(3, int), np.zeros(3), np.zeros(3, bool))
    model = Model(1, 2)
    model.add(Outcome(np.zeros(1), np.array([2]), np.zeros(1), transitions=seen))
    assert model.allowed.tolist() == [[True, False]]
