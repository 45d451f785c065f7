"""The student of formulas: DAgger with a linear policy, of fewer and fewer terms."""

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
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
_WHOLE_ROUNDS, _SEEDS, _STEPS = 4, 4, 1500
_CUT, _MOST_DEFEATS, _MOST_COMPARED = 0.2, 3, 500
_PENALTY, _CLIPPING_PASSES, _ITERATIONS = 1e-4, 4, 200
_CHANGES_PAY = 0.5  # they have to remove this share of the error, as they double the size


class LinearStudent(Student):
    """Each round fits a policy to the examples, which then plays for more. After the first few
    rounds it has fewer terms each time, until real returns miss them.

    Attributes:
        terms: How many the next fit may have, besides its constants; 0 for all.
        held_terms: How many the last fit had that was not defeated.
        best_text: The last policy that became the champion, or else the first.
        defeats: The pruned policies in a row that have not become the champion.
    """

    STATE = ("rounds", "terms", "held_terms", "best_text", "defeats")

    def __init__(self, search: ProposingSearch, room: Classroom) -> None:
        self._search, self._room, self._language = search, room, search.problem.language(Formulas)
        self.best_text = np.zeros(0, np.uint8)
        self.rounds = self.terms = self.held_terms = self.defeats = 0

    @property
    def is_done(self) -> bool:  # type: ignore[override]
        return self.defeats >= _MOST_DEFEATS

    @property
    def best(self) -> Controller:
        return self._search.read(self.best_text.tobytes().decode())

    def run_generation(self) -> Asking[Proposal | None]:
        search, room = self._search, self._room
        fits = _Fits(self._language, search, room.examples)
        terms = fits.pruned(fits.whole(), self.terms) if self.terms else fits.whole()
        self._program = fits.program(fits.weights(terms)[0], is_terse=bool(self.terms))
        self._count = int(terms[:, :-1].sum())
        seeds = fresh_seeds(search, room.seeds_for(PRICE, _SEEDS, _STEPS))
        yield from room.lesson(self._program, seeds)
        self.rounds, search.candidates = self.rounds + 1, search.candidates + 1
        return Proposal(self._program, PRICE, "usual" if self.terms else "brief")

    def hear(self, seeds: Ints, returns: Floats, has_won: bool) -> None:
        if has_won or self.rounds == 1:
            self.best_text = np.frombuffer(str(self._program).encode(), np.uint8)
        if self.terms and not has_won:  # the next fit knows where this one went wrong
            self.terms, self.defeats = (self.terms + self.held_terms) // 2, self.defeats + 1
        elif self.rounds >= _WHOLE_ROUNDS:
            self.held_terms, self.terms = (
                self._count,
                self._count - max(1, round(_CUT * self._count)),
            )
            self.defeats = 0 if self.terms > 0 else _MOST_DEFEATS

    def check(self) -> None:
        if self.rounds:
            _ = self.best


def blank(language: Formulas) -> str:
    """The formulas that ignore every input."""
    return f"({language.head}{' 0' * len(language.outputs)})"


class _Fits(LinearPolicies):
    """Logistic regression on the chances of each discrete entry, and ridge for a `Box`."""

    def __init__(self, language: Formulas, search: ProposingSearch, examples: Examples) -> None:
        super().__init__(language, search.read)
        encoded, count = language.interface.inputs.encoded, examples.entries
        now = encoded(examples.rows[:, :count])
        before = encoded(examples.rows[:, count : 2 * count]) if examples.lags else now
        with np.errstate(over="ignore", invalid="ignore"):
            features = np.hstack([now, now - before])
        self.forget(now[:1])
        self._add(features)
        mean, factors = self._standard()
        scaled = np.where(in_range(features), features - mean, 0) * factors
        self._rows, self._varies = (
            np.column_stack([scaled, np.ones(len(now))]),
            np.append(factors > 0, True),
        )
        self._examples, self._shares = examples, examples.weights / examples.weights.sum()

    def whole(self) -> Flags:
        """All the terms; those of the inputs' changes too, if they pay."""
        plain, rich = (
            self.all_terms(with_changes) & self._varies for with_changes in (False, True)
        )
        pays = self._examples.lags and self.weights(rich)[1] < _CHANGES_PAY * self.weights(plain)[1]
        return np.asarray(rich if pays else plain)

    def pruned(self, terms: Flags, count: int) -> Flags:
        """All but `count` of the terms go, those first that the fit misses least.

        This is Optimal Brain Surgeon. Where that would be slow, the smallest weights go first.
        """
        weights, terms = self.weights(terms)[0], terms.copy()
        sizes = np.where(self.constants, np.inf, np.where(terms, np.abs(weights), -np.inf))
        terms.flat[np.argsort(-sizes, axis=None)[len(terms) + max(count, _MOST_COMPARED) :]] = False
        if terms[:, :-1].sum() <= count:
            return terms
        places, inverse = np.flatnonzero(terms), np.linalg.inv(self._curvature(weights, terms))
        vector, may_go = weights[terms], ~np.broadcast_to(self.constants, terms.shape)[terms]
        while may_go.sum() > count:
            left = np.flatnonzero(may_go)
            term = left[(vector[left] ** 2 / inverse[left, left]).argmin()]
            change = inverse[term] / inverse[term, term]
            vector, inverse = (
                vector - vector[term] * change,
                inverse - np.outer(inverse[term], change),
            )
            may_go[term] = terms.flat[places[term]] = False
        return terms

    def _curvature(self, weights: Floats, terms: Flags) -> Floats:
        """The second derivatives of the fit's loss, by each pair of the terms."""
        from scipy.special import expit, softmax

        outputs, columns = np.nonzero(terms)
        values, rows = self._rows @ weights.T, self._rows[:, columns]
        slopes, rivals = np.ones(values.shape), np.zeros((len(outputs),) * 2)
        for rule, first, _, count, _ in self._language.interface.outputs.entries:
            if rule == POSITIVE:
                slopes[:, first] = expit(values[:, first]) * expit(-values[:, first])
            elif rule == LARGEST:
                slopes[:, first : first + count] = softmax(values[:, first : first + count], axis=1)
                own = np.flatnonzero((first <= outputs) & (outputs < first + count))
                pulls = rows[:, own] * slopes[:, outputs[own]]
                rivals[np.ix_(own, own)] = (pulls.T * self._shares) @ pulls
        alone = (
            ((rows * slopes[:, outputs]).T * self._shares) @ rows * (outputs[:, None] == outputs)
        )
        return np.asarray(alone - rivals + _PENALTY * np.eye(len(outputs)))

    def weights(self, terms: Flags) -> tuple[Floats, float]:
        """The best weights on these terms, and how far they are from the advice."""
        outputs, examples, rows = self._language.interface.outputs, self._examples, self._rows
        weights, error = np.zeros(terms.shape), 0.0
        for number, (rule, first, _, count, start) in enumerate(outputs.entries):
            if rule in (LARGEST, POSITIVE):
                own = slice(first, first + (count if rule == LARGEST else 1))
                chances = examples.chances[:, start : start + count]
                # A binary entry is a choice between a logit of 0 and its output.
                free = np.vstack(
                    [np.zeros((int(rule == POSITIVE), rows.shape[1]), bool), terms[own]]
                )
                logits = _logistic(rows, chances, self._shares, free)
                weights[own] = logits[rule == POSITIVE :]
                error += self._shares @ ((rows @ logits.T).argmax(axis=1) != chances.argmax(axis=1))
            else:
                middle, reach, used = self._middle[first], self._reach[first], terms[first]
                low, high = (outputs.bounds[:, number] - middle) / reach
                targets = (examples.advised[:, number] - middle) / reach
                weights[first, used] = _ridge(rows[:, used], targets, self._shares, low, high)
                error += self._shares @ np.abs((rows @ weights[first]).clip(low, high) - targets)
        return weights, error


def _logistic(rows: Floats, chances: Floats, shares: Floats, free: Flags) -> Floats:
    """The weights of each value's logit, which are 0 where they are not `free`.

    scikit-learn's takes neither such a mask nor probabilities as targets.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    weights = np.zeros(free.shape)

    def loss(vector: Floats) -> tuple[float, Floats]:
        weights[free] = vector
        logs = log_softmax(weights @ rows.T, axis=0)
        gradient = ((np.exp(logs) - chances.T) * shares) @ rows
        entropy = -float((chances.T * logs).sum(axis=0) @ shares)
        return entropy + _PENALTY * float(vector @ vector) / 2, gradient[free] + _PENALTY * vector

    if free.any():
        options = {"maxiter": _ITERATIONS}
        weights[free] = minimize(
            loss, weights[free], jac=True, method="L-BFGS-B", options=options
        ).x
    return weights


def _ridge(rows: Floats, targets: Floats, shares: Floats, low: float, high: float) -> Floats:
    """Where the teacher is at a bound, any output past that bound is right."""
    from sklearn.linear_model import Ridge

    learner, is_bound = Ridge(_PENALTY, fit_intercept=False), (targets <= low) | (targets >= high)
    is_right = np.zeros(len(rows), bool)
    for _ in range(_CLIPPING_PASSES):
        outputs = learner.fit(rows, targets, np.where(is_right, 1e-12, shares)).predict(rows)
        is_right = is_bound & np.isclose(outputs.clip(low, high), targets)
    return np.asarray(learner.coef_)
