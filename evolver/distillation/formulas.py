"""The student of formulas: DAgger with a linear policy."""

import warnings

import numpy as np

from evolver.core.arrays import Floats
from evolver.distillation.classroom import Classroom, Proposal, Student
from evolver.distillation.examples import Examples
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.search.base import Asking
from evolver.search.linear_policies import LinearPolicies
from evolver.search.proposals import ProposingSearch
from evolver.search.racing import fresh_seeds
from evolver.search.scales import in_range
from evolver.spaces.actions import LARGEST, POSITIVE

PRICE = 0.02
_ROUNDS, _SEEDS, _STEPS = 8, 4, 1500
_PENALTY, _CLIPPING_PASSES = 1e-4, 4
_NEGLIGIBLE = 0.02  # of an output's largest weight
_CHANGES_PAY = 0.5  # they have to remove this share of the error, as they double the size


class LinearStudent(Student):
    """Each round fits a policy to the examples, which then plays for more.

    Attributes:
        best_text: The policy that has done best in its own lessons, with the mean `best_mean`.
    """

    STATE = ("rounds", "best_text", "best_mean")

    def __init__(self, search: ProposingSearch, room: Classroom) -> None:
        self._search, self._room, self._language = search, room, search.problem.language(Formulas)
        self.rounds, self.best_text, self.best_mean = 0, np.zeros(0, np.uint8), -np.inf

    @property
    def is_done(self) -> bool:  # type: ignore[override]
        return self.rounds >= _ROUNDS

    @property
    def best(self) -> Controller:
        return self._search.read(self.best_text.tobytes().decode())

    def run_generation(self) -> Asking[Proposal | None]:
        search, room = self._search, self._room
        program = _Fitted(self._language, search.read).to(room.examples)
        seeds = fresh_seeds(search, room.seeds_for(PRICE, _SEEDS, _STEPS))
        mean = float((yield from room.lesson(program, seeds)).returns.mean())
        self.rounds, search.candidates = self.rounds + 1, search.candidates + 1
        if mean >= self.best_mean:
            self.best_text, self.best_mean = np.frombuffer(str(program).encode(), np.uint8), mean
        return Proposal(self.best, PRICE) if self.is_done or self.rounds == 1 else None

    def check(self) -> None:
        if self.rounds:
            _ = self.best


def blank(language: Formulas) -> str:
    """The formulas that ignore every input."""
    return f"({language.head}{' 0' * len(language.outputs)})"


class _Fitted(LinearPolicies):
    """Logistic regression on the chances of each discrete entry, and ridge for a `Box`."""

    def to(self, examples: Examples) -> Controller:
        encoded, count = self._language.interface.inputs.encoded, examples.entries
        now = encoded(examples.rows[:, :count])
        before = encoded(examples.rows[:, count : 2 * count]) if examples.lags else now
        with np.errstate(over="ignore", invalid="ignore"):
            features = np.hstack([now, now - before])
        self.forget(now[:1])
        self._add(features)
        mean, factors = self._standard()
        scaled = np.where(in_range(features), features - mean, 0) * factors
        plain = np.arange(len(factors)) < now.shape[1]
        weights, error = self._weights(examples, scaled, plain & (factors > 0))
        if examples.lags:
            richer, less = self._weights(examples, scaled, factors > 0)
            weights = richer if less < _CHANGES_PAY * error else weights
        return self.program(weights, is_terse=False)

    def _weights(
        self, examples: Examples, scaled: Floats, used: np.ndarray
    ) -> tuple[Floats, float]:
        """The weights on some of the features, and how far they are from the advice."""
        outputs, shares = (
            self._language.interface.outputs,
            examples.weights / examples.weights.sum(),
        )
        rows = np.column_stack([scaled[:, used], np.ones(len(scaled))])
        fitted, error = np.zeros((outputs.size, rows.shape[1])), 0.0
        for number, (rule, first, _, count, start) in enumerate(outputs.entries):
            if rule in (LARGEST, POSITIVE):
                chances = examples.chances[:, start : start + count]
                logits = _logistic(rows, chances, shares)
                fitted[first : first + (count if rule == LARGEST else 1)] = logits[
                    rule == POSITIVE :
                ]
                error += shares @ ((rows @ logits.T).argmax(axis=1) != chances.argmax(axis=1))
            else:
                middle, reach = self._middle[first], self._reach[first]
                low, high = (outputs.bounds[:, number] - middle) / reach
                targets = (examples.advised[:, number] - middle) / reach
                fitted[first] = _clipped_ridge(rows, targets, shares, low, high)
                error += shares @ np.abs((rows @ fitted[first]).clip(low, high) - targets)
        sizes = np.abs(fitted[:, :-1])
        fitted[:, :-1][sizes < _NEGLIGIBLE * sizes.max(axis=1, keepdims=True, initial=0)] = 0
        weights = np.zeros((outputs.size, len(used) + 1))
        weights[:, np.append(used, True)] = fitted
        return weights, error


def _logistic(rows: Floats, chances: Floats, shares: Floats) -> Floats:
    """Shape (values, columns): each value's logit, less the first value's."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    if (count := chances.shape[1]) == 1:
        return np.zeros((1, rows.shape[1]))
    weights = shares[:, None] * chances
    is_telling = (chances > 1e-3) | (np.arange(len(rows)) == 0)[:, None]  # every value must occur
    places, values = np.nonzero(is_telling)
    learner = LogisticRegression(C=1 / _PENALTY, fit_intercept=False, max_iter=200)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        logits = learner.fit(rows[places], values, weights[is_telling] + 1e-12).coef_
    return np.vstack([0 * logits, logits]) if count == 2 else np.asarray(logits - logits[0])


def _clipped_ridge(
    rows: Floats, targets: Floats, shares: Floats, low: float, high: float
) -> Floats:
    """Where the teacher is at a bound, any output past that bound is right."""
    from sklearn.linear_model import Ridge

    learner, is_bound = Ridge(_PENALTY, fit_intercept=False), (targets <= low) | (targets >= high)
    is_right = np.zeros(len(rows), bool)
    for _ in range(_CLIPPING_PASSES):
        outputs = learner.fit(rows, targets, np.where(is_right, 1e-12, shares)).predict(rows)
        is_right = is_bound & np.isclose(outputs.clip(low, high), targets)
    return np.asarray(learner.coef_)
