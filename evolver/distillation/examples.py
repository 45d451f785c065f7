"""DAgger's aggregated data: the states that were reached, with advice and with a weight."""

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.rng import uniforms
from evolver.distillation.teacher import Episode
from evolver.search.base import Part
from evolver.spaces.action_space import Actions, next_allowed
from evolver.spaces.interface import Interface

_MOST_ROWS, _MOST_VALUES = 6000, 2_000_000
_MOST_AGO, _REMEMBERED_INPUTS, _MOST_HISTORIES = 4, 64, 256
_LEAST_CHANCE = 0.01  # all choices that are much less likely than this cost alike
_FLAWLESS_WEIGHT = 0.3  # that of a whole episode, where losing all the return would add 1
_LOOP_VISITS, _LOOP_COST = 4, 0.3


class Examples(Part):
    """Two things say how much a choice matters. A choice costs more the less likely the teacher is
    to make it, as in VIPER. And the return that an episode lost is blamed on the steps at which
    the program left the advice, which then weigh more.

    Attributes:
        lags: How many earlier observations a row has. Both this and `past_actions` are 0 for a
            teacher with no memory.
        past_actions: How many of the player's earlier actions a row has.
        rows: The observation, each earlier one, and the earlier actions' numbers; newest first.
            Before an episode's first action, that number is the count of the actions.
        advised, chances: As in an `Episode`.
        costs: Shape (rows, joint actions): the weighted cost of each.
    """

    STATE = ("rows", "advised", "chances", "weights", "costs")

    def __init__(self, interface: Interface, has_memory: bool) -> None:
        self._actions, self.entries = interface.action_entries, interface.inputs.size
        count, self.has_memory = self._actions.count, has_memory
        self.lags = min(_MOST_AGO, _REMEMBERED_INPUTS // self.entries) * has_memory
        self.past_actions = has_memory * sum(
            1 < count**ago <= _MOST_HISTORIES for ago in range(1, _MOST_AGO + 1)
        )
        width = self.entries * (1 + self.lags) + self.past_actions
        self.rows, self.costs, self.weights = (
            np.zeros((0, width)),
            np.zeros((0, count)),
            np.zeros(0),
        )
        self.advised = np.zeros((0, self._actions.ranges.shape[1]))
        self.chances = np.zeros((0, self._actions.mask_size))
        self._news: list[tuple[Floats, ...]] = []

    def note(self, episode: Episode, loss: float) -> None:
        """Take an episode that lost this share of the return, from the next `gather` on."""
        steps, actions = len(episode.inputs), self._actions
        weights, costs = np.full(steps, _FLAWLESS_WEIGHT / steps), np.zeros((steps, 0))
        taken = np.zeros(steps, np.int64)
        if actions.count:
            choices = (episode.taken - actions.ranges[0]).astype(np.int64)
            taken += np.ravel_multi_index(tuple(choices.T), actions.ranges[1].tolist())
            costs = _costs(actions, episode.chances, episode.allowed)
            # A teacher that escapes a loop only by chance sees nothing wrong with it.
            costs[np.arange(steps), taken] += _LOOP_COST * loss * _is_in_loop(episode.inputs)
            blame = costs[np.arange(steps), taken]
        else:
            blame = np.abs(episode.taken - episode.advised).sum(axis=1)
        weights += loss * blame / (blame.sum() or 1)
        rows = np.hstack(
            [episode.inputs[(np.arange(steps) - ago).clip(0)] for ago in range(1 + self.lags)]
            + [
                np.append(np.full(ago, actions.count), taken)[:steps, None]
                for ago in range(1, 1 + self.past_actions)
            ]
        )
        self._news.append(
            (rows, episode.advised, episode.chances, weights, weights[:, None] * costs)
        )

    def gather(self, rng: Ints) -> None:
        """Add what has been noted. Equal rows become one, and of too many a sample is kept."""
        if not self._news:
            return
        parts = [tuple(getattr(self, name) for name in self.STATE), *self._news]
        rows, advised, chances, weights, costs = map(np.concatenate, zip(*parts, strict=True))
        first, groups = distinct(np.hstack([rows, advised]))
        weights, costs = np.bincount(groups, weights), summed(groups, costs)
        most = min(_MOST_ROWS, _MOST_VALUES // (rows.shape[1] + 2 * costs.shape[1]))
        kept, factors = np.arange(len(first)), np.ones(len(first))
        if len(first) > most:  # priority sampling, which leaves every sum of weights unbiased
            priorities = weights / (1 - uniforms(rng, len(weights)))
            bar = np.sort(priorities)[-most - 1]
            kept, factors = np.flatnonzero(priorities > bar), np.maximum(1, bar / weights)
        self.rows, self.advised, self.chances = (a[first[kept]] for a in (rows, advised, chances))
        self.weights, self.costs = (weights * factors)[kept], (costs * factors[:, None])[kept]
        self._news = []

    def check(self) -> None:
        if len({len(getattr(self, name)) for name in self.STATE}) > 1:
            raise ValueError("its examples are incomplete")


def distinct(rows: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and each row's set."""
    numbers: dict[bytes, int] = {}
    groups = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows], np.int64)
    return np.unique(groups, return_index=True)[1], groups


def summed(groups: Ints, values: Floats) -> Floats:
    """The sum of each group's rows."""
    totals = np.zeros((groups.max(initial=-1) + 1, values.shape[1]))
    np.add.at(totals, groups, values)
    return totals


def _costs(actions: Actions, chances: Floats, allowed: Flags) -> Floats:
    """Shape (steps, joint actions): from 0 for the teacher's choice, to 1 for each entry that it
    would never choose. A forbidden action costs what the one that is taken in its place does."""
    places = actions.joint_rows - actions.ranges[0] + actions.mask_starts
    costs = np.log(chances + _LEAST_CHANCE)[:, places].sum(axis=2) / np.log(_LEAST_CHANCE)
    for step in np.flatnonzero(~allowed.all(axis=1)).tolist():
        flags = actions.joint_mask(allowed[step])
        costs[step] = costs[step, [next_allowed(choice, flags) for choice in range(len(flags))]]
    return np.asarray(costs - costs.min(axis=1, keepdims=True))


def _is_in_loop(inputs: Floats) -> Flags:
    """Whether each step's observation keeps coming back in the episode's second half."""
    groups = distinct(inputs)[1]
    visits = np.bincount(groups[len(groups) // 2 :], minlength=groups.max() + 1)
    return np.asarray(visits[groups] >= _LOOP_VISITS)
