"""The method `linear`: tune a linear policy with CMA-ES, and prune it while its return holds.

A run goes through stages, each a run of CMA-ES until it stalls. The first tunes every weight. Each
of the next drops the terms that are missed least, and tunes the rest. When no more can go, the
search restarts with more offspring, every other time from the pruned policy.
"""

import math

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.problems.base import Outcome, Problem, Request, first_rows, has_failed
from evolver.search.base import Asking, Generation, cannot_start
from evolver.search.linear_policies import LinearPolicies
from evolver.search.proposals import ProposingSearch
from evolver.search.pruning import by_salience, dropping, pruned
from evolver.search.racing import fresh_seeds, standard_error
from evolver.search.scales import in_range
from evolver.search.settings import Settings
from evolver.search.strategy import Strategy

_MOST_INPUTS, _MOST_WEIGHTS = 400, 16_000  # past these, a generation's thinking takes seconds

_FIRST_STEPS = 0.5, 2.0  # the spread of an output, in half-ranges; restarts take turns
_BOLDNESS = 6  # times the first of those, at which most actions are at their bounds
_RETUNING_STEP = 0.1  # of the weights' own size
_SPARSENESS = 0.1  # a proposal loses about this share of what a sample loses against the mean
_FEAR_REMOVED = 0.9  # of a bonus for staying alive, and of a penalty for falling
_COMMON_FALLS = 0.25  # once fewer episodes end in one, the penalty counts in full
_MOST_SEEDS, _RELIABLE, _MEASURE_EVERY, _GENERATIONS_A_SEED = 8, (0.5, 0.8), 6, 40
_PATIENCE, _RETUNING_PATIENCE, _FLAT = 12, 9, 3
_PROGRESS = 0.02, 0.05  # the share of the return that a stretch must gain; and far from the goal
_VALIDATE_EVERY, _PLAYED_A_SEED = 5, 40
# On few seeds a lucky champion holds off better ones, so short episodes get more.
_VALIDATION_SEEDS, _VALIDATION_STEPS = (64, 256), 60_000
_OUTSTANDING = 4  # deviations above the champion, at which a single sample challenges it
# The share of the return that half the size is worth: short of the goal, and past it.
_PRICE = 0.02, 0.1
_FIRST_CUT, _MOST_FAILURES, _NEAR_GOAL = 0.3, 3, 0.25
_FEW_TERMS, _CUT_SEEDS, _CONTENDERS = 10, 4, 6
_MOST_TERMS_DROPPED = 256  # for the front: each inverts a matrix, at every checkpoint


class LinearSearch(ProposingSearch):
    """Selection may ignore what pays for merely staying alive. Every score is the plain return.

    Attributes:
        terms: The weights that this stage tunes.
        kept_weights: The last policy that was crowned, from which pruning goes on.
        curve: For each generation of this stage, halfway from the median fitness to the best.
        seeds: The seeds of a generation. Each has a group of offspring of its own.
        reliability: The share of the spread of means on so many seeds that is not luck, smoothed.
        cut: The share of the terms that a stage drops; 0 in a restart's first stage.
        failures: The stages since the last restart whose pruning did not hold.
        crowned: Whether this stage has made a champion.
        credit: The training episodes since the last challenge, of `played` in all.
        bonus: What selection takes off each step's reward.
        needs_memory: Whether the observations seem to hide motion.
    """

    STATE = (
        *ProposingSearch.STATE,
        *("terms", "kept_weights", "curve", "seeds", "reliability", "cut", "failures"),
        *("crowned", "credit", "played", "restarts", "bonus", "needs_memory"),
    )

    curve: Floats
    seeds: float
    reliability: float
    cut: float
    failures: int
    crowned: bool

    def __init__(self, problem: Problem, settings: Settings, seed: int) -> None:
        language = problem.language(Formulas)
        if not _has_choice(language):
            raise EvolverError("the environment has one action only, so there is nothing to tune")
        blank = f"({language.head}{' 0' * len(language.outputs)})"
        super().__init__(problem, language, settings, seed, blank)
        self.policies, self.strategy = LinearPolicies(language, self.read), Strategy()
        self.parts += [self.policies, self.strategy]
        self.restarts = self.credit = self.played = 0
        self.bonus, self.needs_memory = 0.0, False
        self._restart()
        self.kept_weights = np.zeros(self.terms.shape)

    @property
    def is_polishing(self) -> bool:
        # With no return to spare, no cut holds, so a large policy gets a stage to gain some.
        is_whole = self._kept_terms > max(_FEW_TERMS, (1 - _FIRST_CUT) * self.terms[:, :-1].sum())
        return self.solved and bool(self.cut or (is_whole and self.restarts == 1))

    def run_generation(self) -> Asking[Generation]:
        if self.start and not self.generation:
            return (yield from self._take_up(self.start))
        if not self.curve.size and self.cut:
            yield from self._prune()
        samples, outcome, returns = yield from self._played_offspring()
        means, bold = returns.mean(axis=-1).ravel(), np.zeros(0)
        if not self.generation:
            self._look_at(outcome)
            bold = yield from self._played_boldly(samples, outcome)
        is_bold = bold.size > 0 and _best_quarter(bold) > _best_quarter(means)
        shaped = self._shaped(outcome).reshape(returns.shape)
        gains = (shaped - shaped.mean(axis=1, keepdims=True)).reshape(len(samples), -1)
        self._adapt_seeds(gains)
        self.strategy.learn(samples, fitness := gains.mean(axis=1))
        levels = np.quantile(shaped.mean(axis=-1), [0.5, 1], axis=1)
        self.curve = np.append(self.curve, levels.mean())
        self.candidates, self.credit = self.candidates + len(samples), self.credit + returns.size
        self.played += returns.size

        is_over = self._has_stalled(is_flat=not np.ptp(fitness))
        tried = np.vstack([samples, _BOLDNESS * samples[: len(bold)]])
        length = max(1, outcome.lengths.mean())
        self._most_seeds = int(np.clip(_VALIDATION_STEPS / length, *_VALIDATION_SEEDS))
        yield from self._challenge_if_due(tried, np.append(means, bold), is_over)
        if outcome.transitions:  # not while pruning, which needs the scales to stay put
            self.policies.observe(outcome)
        size = int(self.terms.sum()) * 4
        if is_over or (self.crowned and self.solved):
            self._next_stage()
        elif not self.generation and (self.needs_memory or is_bold):
            self._restart(boldness=_BOLDNESS if is_bold else 1)
        mean = returns[~has_failed(returns)].mean() if not has_failed(returns.max()) else self.score
        return Generation(self.score, mean * self.settings.cases, size)

    def go_on_from(self, start: Controller) -> None:
        if not isinstance(start.language, Formulas) or self.policies.plain_weights(start) is None:
            raise cannot_start(start, "it takes weighted sums of the inputs, and of their changes")
        super().go_on_from(start)

    def contenders(self) -> list[Controller]:
        """The champion with fewer terms, not tuned again."""
        if self._kept_terms > _MOST_TERMS_DROPPED:
            return []
        order = by_salience(self.policies, self.kept_weights)[:-1].tolist()
        steps = dropping(self.policies, self.kept_weights, order)[:0:-1]
        return [
            self.policies.program(each, True) for each in steps[:: 1 + len(steps) // _CONTENDERS]
        ]

    def check(self) -> None:
        super().check()
        fits = self.terms.shape == self.kept_weights.shape == self.policies.all_terms(True).shape
        if not (fits and self.terms.sum() == self.strategy.dimension and 0 < self.seeds < 1000):
            raise ValueError("its weights do not fit its policy")

    @property
    def _kept_terms(self) -> int:
        return int(np.count_nonzero(self.kept_weights[:, :-1]))

    @property
    def _may_prune(self) -> bool:
        return self.failures < _MOST_FAILURES * (1 + self._insists) and self._kept_terms > 1

    @property
    def _insists(self) -> bool:
        """At the goal only size is left to gain, so a large policy gets more and longer tries."""
        return self.solved and self._kept_terms > _FEW_TERMS

    @property
    def _is_stuck(self) -> bool:
        """Far from the goal, an early try has most likely found a poor local optimum."""
        if self.goal is None or self.restarts >= 2 or self.solved or not self.champion_returns.size:
            return False
        return bool(self.goal - self.champion_returns.mean() > _NEAR_GOAL * abs(self.goal))

    def _take_up(self, start: Controller) -> Asking[Generation]:
        """Scale the inputs by the start's own episodes, and tune its weights from there."""
        yield from self.score_start()
        request = Request.every(start.forest, start.genome[None], fresh_seeds(self, _CUT_SEEDS))
        outcome = yield request._replace(recorded=True)
        if outcome.transitions:
            self.policies.observe(outcome)
        self._look_at(outcome)
        plain = self.policies.plain_weights(start)
        assert plain is not None
        self.kept_weights, self.candidates = self.policies.standardised(plain), 1
        self.needs_memory |= bool(self.kept_weights[~self.policies.all_terms(False)].any())
        self._restart(self.kept_weights)
        self.crowned = True
        if self.solved or not self.settings.start:  # a fitted start has had all its weights tuned
            self._next_stage()
        return Generation(self.score, self.score, start.size)

    def _weights(self, vectors: Floats) -> Floats:
        weights = np.zeros((*vectors.shape[:-1], *self.terms.shape))
        weights[..., self.terms] = vectors
        return weights

    def _played_offspring(self) -> Asking[tuple[Floats, Outcome, Floats]]:
        """Sample and play a generation, in groups that each share a fresh seed.

        More offspring average out luck as well as more seeds for each would, and explore more.
        Now and then a group plays two seeds, which shows how much is luck.

        Returns:
            The samples, their outcome, and their returns as (groups, offspring, seeds).
        """
        each = 1 + (self.seed_matters and self.generation % _MEASURE_EVERY == 1)
        groups = max(1, round(self.seeds) // each) if self.seed_matters else 1
        size = _offspring(self.strategy.dimension, 0 if self.cut else self.restarts)
        samples = self.strategy.sample(self.rng, groups * size)
        self._last_seeds = fresh_seeds(self, groups * each).reshape(groups, each)
        forest, genomes = self.policies.genomes(self._weights(samples), self.terms)
        rows, seeds = np.arange(len(samples)).repeat(each), self._last_seeds.repeat(size, axis=0)
        outcome = yield Request(forest, genomes, rows, seeds.ravel(), recorded=not self.cut)
        return samples, outcome, outcome.returns.reshape(groups, size, each)

    def _look_at(self, outcome: Outcome) -> None:
        """See whether every step pays alike at first, and whether an observation hides motion."""
        if not outcome.transitions:  # the caller is scoring by itself
            return
        starts = first_rows(outcome.lengths)
        if np.median(outcome.lengths) < self.problem.step_limit:
            pay = np.quantile(outcome.transitions.rewards[starts + 1], 0.1)
            self.bonus = _FEAR_REMOVED * max(0.0, float(pay))
        self.needs_memory = _hides_motion(self.policies.features_of(outcome), starts)

    def _shaped(self, outcome: Outcome) -> Floats:
        """What selection goes by. Standing still would be a local optimum of the plain returns.

        Without its penalty, falling at once can be the best policy, so restarts take turns.
        """
        shaped = outcome.returns - self.bonus * outcome.lengths
        if (seen := outcome.transitions) and not self.restarts % 2:
            last = first_rows(outcome.lengths) + outcome.lengths
            penalties = seen.terminated[last] * seen.rewards[last].clip(max=0)
            shaped -= _FEAR_REMOVED * penalties * (np.mean(penalties < 0) >= _COMMON_FALLS)
        return np.asarray(shaped)

    def _played_boldly(self, samples: Floats, timid: Outcome) -> Asking[Floats]:
        """Where nothing ends an episode early, the mean returns with much larger weights."""
        if np.median(timid.lengths) < self.problem.step_limit:
            return np.zeros(0)
        larger = self.policies.genomes(self._weights(_BOLDNESS * samples), self.terms)
        outcome = yield Request.every(*larger, self._last_seeds.ravel())
        means: Floats = outcome.returns.reshape(len(samples), -1).mean(axis=1)
        return means

    def _adapt_seeds(self, scores: Floats) -> None:
        """Play more seeds while the ranking is mostly luck, and fewer while it is clear."""
        count = scores.shape[1]
        if count < 2 or not (spread := scores.mean(axis=1).var()):
            return
        luck = scores.var(axis=1, ddof=1).mean()
        merit = max(0.0, spread - luck / count)
        now = merit / (merit + luck / round(self.seeds))
        self.reliability += (float(now) - self.reliability) / 3
        change = int(self.reliability < _RELIABLE[0]) - int(self.reliability > _RELIABLE[1])
        most = min(_MOST_SEEDS, 2 + len(self.curve) / _GENERATIONS_A_SEED + 2 * bool(self.cut))
        self.seeds = float(np.clip(self.seeds * 1.25**change, 1, most))

    def _has_stalled(self, is_flat: bool) -> bool:
        """Whether the last stretch of the curve is clearly little above the one before it."""
        if is_flat and len(self.curve) >= _FLAT and not np.ptp(self.curve[-_FLAT:]):
            return True
        retuning = round(_RETUNING_PATIENCE * (1 + self._insists * self.failures / 2))
        span = retuning if self.cut else _PATIENCE + min(self.strategy.dimension, 40)
        if len(self.curve) < 2 * span:
            return False
        span = max(span, len(self.curve) // 4)
        earlier, lately = self.curve[-2 * span :].reshape(2, span)
        # Without the pay for staying alive, the curve's own level makes any crawl look large.
        held = self.champion_returns.mean() if self.champion_returns.size else 0.0
        enough = _PROGRESS[self._is_stuck] * max(abs(lately.mean()), abs(held))
        return bool(lately.mean() - earlier.mean() + standard_error(lately - earlier) <= enough)

    def _challenge_if_due(self, samples: Floats, means: Floats, is_over: bool) -> Asking[None]:
        """Keep the champion current, at a small share of the episodes."""
        held = self.champion_returns
        if not held.size or means.max() > held.mean() + _OUTSTANDING * held.std():
            yield from self._propose(samples[means.argmax()])
        if not self.champion_returns.size:  # that one failed, and a run needs a score
            yield from self.challenge(self._champion, 0, 0)
        is_due = self.credit >= _VALIDATE_EVERY * min(self.validated, self._most_seeds)
        if held.size and (is_over or is_due or np.median(means) > held.mean() + held.std()):
            self.credit = 0
            is_weight = ~np.broadcast_to(self.policies.constants, self.terms.shape)[self.terms]
            yield from self._propose(self.strategy.sparse_mean(is_weight, _SPARSENESS))

    def _propose(self, vector: Floats) -> Asking[None]:
        weights = self._weights(vector)
        seeds = min(self._most_seeds, self.played // _PLAYED_A_SEED)
        held = abs(self.champion_returns.mean()) if self.champion_returns.size else 0.0
        program, price = self.policies.program(weights, bool(self.cut)), held * _PRICE[self.solved]
        if (yield from self.challenge(program, seeds, price)):
            self.kept_weights, self.crowned = weights, True

    def _next_stage(self) -> None:
        if self.cut and not self.crowned:
            is_least = self.cut * self._kept_terms < 1.5
            self.offered.append(self.policies.program(self._weights(self.strategy.mean), True))
            self.cut = (_FIRST_CUT if is_least and self._insists else self.cut) / 2
            self.failures += 1 + int(is_least and not self._insists)
        if self._may_prune and (self.cut or (self.crowned and not self._is_stuck)):
            self.cut, self.crowned, self.curve = self.cut or _FIRST_CUT, False, np.zeros(0)
        else:
            goes_on = bool(self.cut) and not self.restarts % 2
            self.restarts += 1
            self._restart(self.kept_weights if goes_on else None)

    def _restart(self, weights: Floats | None = None, boldness: float = 1) -> None:
        """Tune all the terms, from these weights or from 0.

        Every third restart makes the other choice about memory.
        """
        if not (self.restarts or self.start):
            self.policies.forget(self.problem.typical_inputs())
        self.terms = self.policies.all_terms(self.needs_memory != (self.restarts % 3 == 2))
        self.cut, self.failures, self.crowned, self.curve = 0.0, 0, False, np.zeros(0)
        self.seeds, self.reliability = 1.0, float(np.mean(_RELIABLE))
        step = boldness * _FIRST_STEPS[self.restarts % 2] / np.sqrt(self.terms.sum(axis=1).max())
        mean = np.zeros(self.terms.sum()) if weights is None else weights[self.terms]
        step = _retuning_step(mean) if mean.any() else float(step)
        self.strategy.start(mean, step)

    def _prune(self) -> Asking[None]:
        def means(variants: Floats, terms: Flags) -> Asking[Floats]:
            seeds = fresh_seeds(
                self, max(round(self.seeds), _CUT_SEEDS) if self.seed_matters else 1
            )
            outcome = yield Request.every(*self.policies.genomes(variants, terms), seeds)
            return np.asarray(outcome.returns.reshape(len(variants), -1).mean(axis=1))

        spare = None if self.failures else _PRICE[0]
        weights, self.terms = yield from pruned(
            self.policies, self.kept_weights, self.cut, spare, means
        )
        vector = weights[self.terms]
        self.strategy.start(vector, _retuning_step(vector))


def suits(language: Formulas) -> bool:
    """Whether the default method should try a linear policy."""
    inputs = len(language.inputs)
    is_small = inputs <= _MOST_INPUTS and inputs * len(language.outputs) <= _MOST_WEIGHTS
    return is_small and _has_choice(language) and not language.interface.inputs.reads_text


def _has_choice(language: Formulas) -> bool:
    """Whether any weight can change an action."""
    return len(language.outputs) > len(language.blocks)


def _retuning_step(weights: Floats) -> float:
    return max(_RETUNING_STEP * float(np.sqrt(np.mean(weights**2))), 1e-9)


def _best_quarter(means: Floats) -> float:
    return float(np.sort(means)[-len(means) // 4 :].mean())


def _offspring(dimension: int, restarts: int) -> int:
    """Half as many again as CMA-ES's own default, rising with each restart. Even, for two cores."""
    return 2 * round(0.75 * (4 + 3 * math.log(dimension)) * 1.4 ** min(restarts, 6))


def _hides_motion(features: Floats, starts: Ints) -> bool:
    """Whether some input's next change follows from the last changes, and not from the inputs."""
    inputs = features.shape[1] // 2
    rows = np.setdiff1d(np.arange(len(features) - 1), np.concatenate([starts, starts - 1]))
    if len(rows) < 10 * inputs or not in_range(features).all():
        return False
    known, changes = features[rows] - features[rows].mean(axis=0), features[rows + 1, inputs:]
    changes = changes - changes.mean(axis=0)
    errors = [
        np.square(changes - part @ np.linalg.lstsq(part, changes)[0]).sum(axis=0)
        for part in (known[:, :0], known[:, :inputs], known)
    ]
    is_hidden = (errors[1] > errors[0] / 100) & (errors[2] < errors[1] / 4)
    return bool(is_hidden.mean() > 0.6)
