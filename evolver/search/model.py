"""A tabular model of an environment, counted from the transitions that have been seen."""

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.problems.base import Outcome, first_rows
from evolver.search.base import Part
from evolver.search.planning import ENDED, Dynamics

_MOST_STATES, _MOST_VALUES, _MOST_PAIRS = 20_000, 2_000_000, 1_000_000
_LONGEST_DELAY, _DELAYS_TRIED, _MOST_DELAYED = 64, 512, 3
_ROWS_TRIED, _LEAST_EVIDENCE, _EXPLAINED = 20_000, 200, 0.25
_STATE_BITS = 16
_LARGEST = 1e300  # stands for any larger reading, as a program's tests have finite numbers


class Model(Part):
    """A state is an observation, with any earlier inputs that have been found to matter.

    Attributes:
        features: Shape (features, 2): each one's entry of the observation, and its steps ago.
        states: Each state's features, flat.
        starts: The episodes that began in each state.
        allowed: Shape (states, actions): what the environment's mask has allowed there.
        edges: In rising order, each (state, action, next state) that was seen, packed.
        counts: The times that each edge was taken.
        rewards: The sum of its rewards.
    """

    STATE = ("features", "states", "starts", "allowed", "edges", "counts", "rewards")

    edges: Ints
    starts: Floats
    counts: Floats
    rewards: Floats

    def __init__(self, entries: int, actions: int) -> None:
        self._entries, self._actions = entries, actions
        self.clear(np.column_stack([np.arange(entries), np.zeros(entries, np.int64)]))

    @property
    def table(self) -> Floats:
        """The states, in shape (states, features)."""
        return self.states.reshape(-1, len(self.features))

    def add(self, outcome: Outcome) -> None:
        """Count recorded episodes. Once the table is full, new states are passed over."""
        seen, firsts = outcome.transitions, first_rows(outcome.lengths)
        assert seen
        states = self._numbered(_read(seen.inputs, outcome.lengths, self.features))
        self.starts = self.starts + np.bincount(states[firsts] + 1, None, len(self.starts) + 1)[1:]
        if seen.allowed.shape[1] == self._actions:
            acted = states >= 0
            acted[firsts + outcome.lengths] = False  # no mask is read after an episode's last step
            rows, actions = np.nonzero(seen.allowed & acted[:, None])
            self.allowed[states[rows], actions] = True
        else:
            self.allowed[:] = True

        after = np.delete(np.arange(len(states)), firsts)
        after = after[(states[after - 1] >= 0) & ((states[after] >= 0) | seen.terminated[after])]
        targets = np.where(seen.terminated[after], ENDED, states[after])
        pairs = states[after - 1] * self._actions + seen.actions[after]
        edges = np.append(self.edges, pairs << _STATE_BITS | targets - ENDED)
        self.edges, places = np.unique(edges, return_inverse=True)
        self.counts = np.bincount(places, np.append(self.counts, np.ones(len(after)))).astype(float)
        self.rewards = np.bincount(places, np.append(self.rewards, seen.rewards[after])).astype(
            float
        )

    def dynamics(self) -> Dynamics:
        """The counts as chances and mean rewards."""
        pairs, shape = self.edges >> _STATE_BITS, self.allowed.shape
        visits = np.bincount(pairs, self.counts, self.allowed.size).astype(np.float64)
        rewards = np.bincount(pairs, self.rewards, self.allowed.size) / np.maximum(visits, 1)
        rewards[visits == 0] = min(0, np.quantile(rewards[visits > 0], 0.1)) if len(pairs) else 0
        # Good-Turing: starts that were seen only once tell how likely a new one is.
        unseen = np.count_nonzero(self.starts == 1) / max(self.starts.sum(), 4) / len(self.starts)
        starts = self.starts / self.starts.sum() + unseen * visits.reshape(shape).any(axis=1)
        return Dynamics(
            pairs.searchsorted(np.arange(self.allowed.size + 1)),
            (self.edges & (1 << _STATE_BITS) - 1) + ENDED,
            self.counts / visits[pairs],
            rewards.reshape(shape),
            visits.reshape(shape),
            starts / starts.sum(),
        )

    def remember_what_pays(self, outcome: Outcome) -> None:
        """If some earlier input explains these episodes' rewards, start again with it."""
        seen = outcome.transitions
        assert seen
        # Before its delay has passed, an earlier input would serve as a clock.
        steps = np.arange(len(seen.rewards)) - first_rows(outcome.lengths).repeat(
            outcome.lengths + 1
        )
        if not len(after := np.flatnonzero(steps > self.features[:, 1].max())[:_ROWS_TRIED]):
            return
        now = _read(seen.inputs, outcome.lengths, self.features)[after - 1]
        groups, rewards = _groups(np.column_stack([now, seen.actions[after]])), seen.rewards[after]
        errors = _left_out_errors(groups, rewards)
        is_open = (np.bincount(groups)[groups] > 3) & (errors > 1e-12 * np.mean(rewards**2))
        entries = np.flatnonzero((seen.inputs != seen.inputs[0]).any(axis=0))
        has_room = len(self.features) < self._entries + _MOST_DELAYED
        if not (has_room and len(entries) and is_open.sum() >= _LEAST_EVIDENCE):
            return
        longest = min(_LONGEST_DELAY, max(1, _DELAYS_TRIED // len(entries)), outcome.lengths.max())
        tried = np.array([(entry, ago + 1) for ago in range(longest) for entry in entries])
        left = [
            _left_out_errors(_groups(np.column_stack([groups, column])), rewards)[is_open].sum()
            for column in _read(seen.inputs, outcome.lengths, tried, after - 1).T
        ]
        if min(left) < (1 - _EXPLAINED) * errors[is_open].sum():
            self.clear(np.vstack([self.features, tried[np.argmin(left)]]))

    def check(self) -> None:
        states, (entries, ago) = len(self.starts), self.features.T
        fits = len(self.states) == states * len(self.features) and len(self.allowed) == states
        fits &= len(self.edges) == len(self.counts) == len(self.rewards)
        fits &= bool(np.isin(entries, range(self._entries)).all() and (ago >= 0).all())
        in_range = (self.edges >= 0) & (self.edges >> _STATE_BITS < self.allowed.size)
        in_range &= self.edges & (1 << _STATE_BITS) - 1 <= states
        if not (fits and in_range.all() and (np.diff(self.edges) > 0).all()):
            raise ValueError("its model is damaged")

    def clear(self, features: Ints) -> None:
        """Forget all counts, and read these features from now on."""
        self.features, self.edges = features, np.zeros(0, np.int64)
        self.states, self.starts, self.counts, self.rewards = np.zeros((4, 0))
        self.allowed: Flags = np.zeros((0, self._actions), bool)

    def _numbered(self, rows: Floats) -> Ints:
        """Each row's state, or -1 where there is no room for it."""
        known = len(self.starts)
        both = np.vstack([self.table, rows])
        groups = _groups(both)
        firsts = np.sort(np.unique(groups, return_index=True)[1])
        room = min(_MOST_STATES, _MOST_VALUES // rows.shape[1], _MOST_PAIRS // self._actions)
        firsts, numbers = firsts[: max(room, 1)], np.full(len(firsts), -1)
        numbers[groups[firsts]], added = np.arange(len(firsts)), len(firsts) - known
        self.states, self.starts = both[firsts].ravel(), np.append(self.starts, np.zeros(added))
        self.allowed = np.vstack([self.allowed, np.zeros((added, self._actions), bool)])
        return numbers[groups[known:]]


def _read(inputs: Floats, lengths: Ints, features: Ints, rows: Ints | None = None) -> Floats:
    """Features at some rows of recorded episodes. The first observation stands for earlier ones."""
    rows = np.arange(len(inputs)) if rows is None else rows
    firsts = first_rows(lengths).repeat(lengths + 1)[rows, None]
    values: Floats = inputs[np.maximum(rows[:, None] - features[:, 1], firsts), features[:, 0]]
    return values.clip(-_LARGEST, _LARGEST)


def _groups(rows: Floats) -> Ints:
    """A number for each row, the same for equal rows."""
    whole = np.ascontiguousarray(rows + 0.0)  # which makes -0.0 the same as 0.0
    return np.unique(whole.view(f"V{8 * rows.shape[1]}").ravel(), return_inverse=True)[1]


def _left_out_errors(groups: Ints, rewards: Floats) -> Floats:
    """Each reward's squared distance from the mean of the others in its group, or else of all."""
    others = np.bincount(groups)[groups] - 1
    means = (np.bincount(groups, rewards)[groups] - rewards) / np.maximum(others, 1)
    errors: Floats = (rewards - np.where(others, means, rewards.mean())) ** 2
    return errors
