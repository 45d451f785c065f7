"""Dynamic programming in a tabular model."""

from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from gym_gridagents.jit import inlined, kernel

ENDED = -1
_HORIZONS = 0.25, 4.0  # of the discounts that are tried, in episodes' lengths
_IMPROVEMENTS, _SHARES_CHANGED = 8, (1.0, 0.3, 0.0)
_SELDOM, _SWITCHES = 0.01, (0.45, 0.6, 0.75)
_NOVELTY_DISCOUNT, _NOVELTY_STEPS = 0.97, 100
_CAUTIOUS_ROUNDS, _LUCK = 6, 1e-3
_NEGLIGIBLE = 1e-9


class Dynamics(NamedTuple):
    """An action that was never tried is taken to change nothing, and to pay poorly."""

    firsts: Ints
    """For each (state, action), flat, its first edge; and then the number of edges."""
    targets: Ints
    """Each edge's next state, or `ENDED`."""
    chances: Floats
    rewards: Floats
    """Shape (states, actions), as is `visits`."""
    visits: Floats
    starts: Floats
    """Each state's chance of being the first."""


class Plan(NamedTuple):
    """What to do early in an episode, and what to do from the step `switch` on."""

    actions: Ints
    """Shape (2, states)."""
    switch: int
    horizon: int
    """The steps in an episode. A plan that never switches has this as its `switch`."""

    def taking(self, phase: int, actions: Ints) -> "Plan":
        """The same plan, with other actions in one phase."""
        changed = self.actions.copy()
        changed[phase] = actions
        return self._replace(actions=changed)


def best_plan(model: Dynamics, horizon: int, improve: bool = True) -> tuple[Plan, Floats]:
    """A plan that never switches, and the discounted action values that it started from.

    Value iteration gives one for each of a few discounts. The best is then improved on the plain
    return, which no discount matches where a safe way may take too long.
    """
    plans = []
    for share in _HORIZONS:
        values = _action_values(model, model.rewards, 1 - 1 / (1 + share * horizon), horizon)
        values = np.where(model.visits > 0, values, values.min() - 1e-9 - np.ptp(values))
        plans.append((Plan(np.tile(values.argmax(axis=1), (2, 1)), horizon, horizon), values))
    plan, values = max(plans, key=lambda each: round(follow(model, each[0])[0], 9))
    return _improved(model, plan) if improve else plan, values


def timed_plan(model: Dynamics, plan: Plan) -> Plan:
    """Where episodes often run out of time, it may pay to act differently near their end."""
    presence = _presence(model, plan)
    if len(presence) < plan.horizon or not _SELDOM < presence[-1].sum() < 1 - _SELDOM:
        return plan
    both = plan.taking(1, plan.actions[0])
    plans = (_improved(model, both._replace(switch=int(s * plan.horizon) or 1)) for s in _SWITCHES)
    return max(plans, key=lambda each: follow(model, each)[0])


def cautious(model: Dynamics, horizon: int) -> Dynamics:
    """The same model, in which each action nearly always has its worst outcome.

    Where different situations look alike, what seems to be chance is not. A plan that waits for
    luck there goes round for ever, and one that needs no luck does not.
    """
    pairs = np.arange(model.rewards.size).repeat(np.diff(model.firsts))
    grim, values = model, np.full(len(model.starts), np.inf)
    for _ in range(_CAUTIOUS_ROUNDS):
        values = np.minimum(values, best_plan(grim, horizon, False)[1].max(axis=1))
        order = np.lexsort((np.append(values, 0)[model.targets], pairs))
        chances = _LUCK * model.chances
        chances[order[np.diff(pairs, prepend=-1) > 0]] += 1 - _LUCK
        grim = model._replace(chances=chances)
    return grim


def novel_plan(model: Dynamics, allowed: np.ndarray) -> Ints:
    """The policy that seeks out the actions that have been tried least."""
    is_unknown = ~allowed.any(axis=1, keepdims=True)  # as no step has been taken from there
    bonus = (allowed | is_unknown) / np.sqrt(model.visits + 0.1)
    actions: Ints = _action_values(model, bonus, _NOVELTY_DISCOUNT, _NOVELTY_STEPS).argmax(axis=1)
    return actions


def follow(model: Dynamics, plan: Plan) -> tuple[float, Floats]:
    """A plan's expected return, and its expected visits to each state in each phase."""
    visits = np.array(
        [part.sum(axis=0) for part in np.split(_presence(model, plan), [plan.switch])]
    )
    return float((visits * model.rewards[np.arange(len(model.starts)), plan.actions]).sum()), visits


def _action_values(model: Dynamics, rewards: Floats, discount: float, steps: int) -> Floats:
    values = np.zeros(rewards.shape)
    _iterate(model, rewards, discount, steps, np.zeros(len(values)), values)
    return values


def _presence(model: Dynamics, plan: Plan) -> Floats:
    """Shape (steps, states): the chance of being in each state, for as long as episodes last."""
    presence = np.zeros((plan.horizon, len(model.starts)))
    presence[0] = model.starts
    return presence[: _spread(model, plan, presence)]


def _improved(model: Dynamics, plan: Plan) -> Plan:
    """Change the actions that have the highest policy gradient, for as long as that gains."""
    value, _ = follow(model, plan)
    for _ in range(_IMPROVEMENTS):
        gains, tolerance = np.zeros((2, *model.rewards.shape)), _NEGLIGIBLE * (1 + abs(value))
        _add_gains(model, plan, _presence(model, plan), np.zeros(plan.actions.shape), gains)
        gains = (gains * (model.visits > 0)).reshape(plan.actions.size, -1)
        best = gains.max(axis=1)
        order = np.argsort(-best, kind="stable")[: np.count_nonzero(best > tolerance)]
        for share in _SHARES_CHANGED if len(order) else ():
            actions, changed = plan.actions.copy(), order[: max(1, int(share * len(order)))]
            actions.flat[changed] = gains[changed].argmax(axis=1)
            if (new := follow(model, plan._replace(actions=actions))[0]) > value + tolerance:
                plan, value = plan._replace(actions=actions), new
                break
        else:
            break
    return plan


@inlined
def _ahead(model: Dynamics, state: int, action: int, values: Floats) -> float:
    """The expected value of the next state."""
    pair, total = state * model.rewards.shape[1] + action, 0.0
    for edge in range(model.firsts[pair], model.firsts[pair + 1]):
        if model.targets[edge] != ENDED:
            total += model.chances[edge] * values[model.targets[edge]]
    return total if model.visits[state, action] else float(values[state])


@kernel
def _iterate(
    model: Dynamics, rewards: Floats, discount: float, steps: int, values: Floats, results: Floats
) -> None:
    """Value iteration in place, which leaves each action's value in `results`."""
    for _ in range(steps):
        change = 0.0
        for state in range(len(values) - 1, -1, -1):  # later states were mostly found later
            best, is_known = -np.inf, False
            for action in range(rewards.shape[1]):
                is_known |= model.visits[state, action] > 0
            for action in range(rewards.shape[1]):
                result = rewards[state, action] + discount * _ahead(model, state, action, values)
                results[state, action] = result
                if model.visits[state, action] or result > 0 or not is_known:
                    best = max(best, result)
            change, values[state] = max(change, abs(best - values[state])), best
        if change < _NEGLIGIBLE:
            break


@kernel
def _spread(model: Dynamics, plan: Plan, presence: Floats) -> int:
    """Fill `presence` from its first row. Returns the number of rows that matter."""
    for step in range(1, len(presence)):
        total, policy = 0.0, plan.actions[int(step > plan.switch)]
        for state in range(len(policy)):
            chance, pair = presence[step - 1, state], state * model.rewards.shape[1] + policy[state]
            if chance == 0:
                continue
            total += chance
            if not model.visits[state, policy[state]]:
                presence[step, state] += chance
            for edge in range(model.firsts[pair], model.firsts[pair + 1]):
                if model.targets[edge] != ENDED:
                    presence[step, model.targets[edge]] += chance * model.chances[edge]
        if total < _NEGLIGIBLE:
            return step
    return len(presence)


@kernel
def _add_gains(
    model: Dynamics, plan: Plan, presence: Floats, values: Floats, gains: Floats
) -> None:
    """Go back from the last step, adding up each action's advantage wherever the plan leads."""
    for step in range(len(presence) - 1, -1, -1):
        now, later = values[step & 1], values[~step & 1]
        phase = int(step >= plan.switch)
        for state in range(len(now)):
            own = plan.actions[phase, state]
            now[state] = model.rewards[state, own] + _ahead(model, state, own, later)
            for action in range(gains.shape[2] if presence[step, state] else 0):
                result = model.rewards[state, action] + _ahead(model, state, action, later)
                gains[phase, state, action] += presence[step, state] * (result - now[state])
