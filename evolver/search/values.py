"""The method `values`: explore, plan on the transitions seen, and write the plan as a small tree.

It suits observations that come round again, so that a table can count what follows each. The
model only proposes: a tree becomes the champion by real episodes.
"""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.genomes.tree import Tree
from evolver.languages.controller import Controller
from evolver.languages.trees.language import Trees
from evolver.problems.base import Outcome, Problem, Request
from evolver.search.base import Asking, Generation
from evolver.search.induction import Feature, Induction
from evolver.search.model import Model
from evolver.search.planning import (
    Dynamics,
    Plan,
    best_plan,
    cautious,
    follow,
    novel_plan,
    timed_plan,
)
from evolver.search.proposals import ProposingSearch
from evolver.search.racing import fresh_seeds
from evolver.search.settings import Settings

_LONGEST_HORIZON = 1000
# A generation's steps are a share of all so far, so that thinking stays a small part of the time.
_GROWTH, _MOST_STEPS, _MOST_EPISODES = 0.35, 60_000, 8192
_MOST_READINGS = 20_000_000  # in a generation, which holds them all in memory several times over
_NOISE_EXPLORING, _NOISE_NEAR_BEST = 0.25, 0.05
_FITS, _PRUNINGS, _OFFERED, _SHARE_OF_TESTS, _OFF_PATH = 8, 16, 8, 0.6, 1e-3
_TESTS_IN_ALL_FITS = 8000  # an image has so many that one fit is slow, and no budget can cut it
_PRICE = 0.004  # of the mean return, or of twice the deviation, for a tree of half the size
_PATIENCE, _RESTART_SHRINK = 4, 16
_VALIDATION_SHARE, _POLISHING = 0.25, 3


class ValueSearch(ProposingSearch):
    """Half of the steps go where the model knows least, and half near the best that it knows.

    Attributes:
        explored: The steps so far, less after a restart, in `explorations` episodes.
        unchanged: The generations since the goal was reached, or a champion there last shrank.
        failures: The generations in a row whose proposals have all lost in real episodes.
    """

    STATE = (
        *ProposingSearch.STATE,
        "explored",
        "explorations",
        "unchanged",
        "failures",
        "restarts",
    )

    def __init__(self, problem: Problem, settings: Settings, seed: int) -> None:
        self._trees = trees = problem.language(Trees)
        super().__init__(problem, trees, settings, seed, trees.actions[0])
        self.model = Model(trees.interface.inputs.size, len(trees.actions))
        self.parts.append(self.model)
        self._horizon = min(problem.step_limit, _LONGEST_HORIZON)
        self.explored = self.explorations = self.unchanged = self.failures = self.restarts = 0

    @property
    def is_polishing(self) -> bool:
        return self.solved and self.unchanged < _POLISHING

    def run_generation(self) -> Asking[Generation]:
        yield from self.score_start()
        most = min(_MOST_STEPS, _MOST_READINGS / len(self.model.features))
        steps = min(_GROWTH * self.explored, most) / 2
        count = int(np.clip(steps * self.explorations / max(self.explored, 1), 2, _MOST_EPISODES))
        for number, (program, noise) in enumerate(self._explorers()):
            outcome = yield from self._explore(program, count, noise, looks_back=not number)
        was_solved, size = self.solved, self._champion.size
        yield from self._propose(int(_VALIDATION_SHARE * 2 * count))
        has_gained = self._champion.size < size or not was_solved
        self.unchanged = 0 if has_gained else self.unchanged + 1
        return Generation(self.score, outcome.returns.mean() * self.settings.cases, program.size)

    def _explorers(self) -> list[tuple[Controller, float]]:
        """Programs, each with its share of random actions."""
        if not len(self.model.edges):
            return [(self._champion, 1.0)]
        dynamics, induction, best = self.model.dynamics(), self._induction(), self._champion
        if self.generation % 2:
            best = self._exactly(induction, best_plan(dynamics, self._horizon)[0].actions[0])
        curious = self._exactly(induction, novel_plan(dynamics, self.model.allowed))
        return [(curious, _NOISE_EXPLORING), (best, _NOISE_NEAR_BEST)]

    def _propose(self, seeds: int) -> Asking[None]:
        """If the model's choice fails in real episodes, try one that counts on no luck."""
        returns = self.champion_returns if self.champion_returns.size else np.zeros(1)
        # A larger tree has to gain more than the model's own noise, which it would fit.
        noise = returns.std() / np.sqrt(self.explorations)
        price = max(_PRICE * 2 * returns.std(), _PRICE * abs(returns.mean()), noise)
        if not len(self.model.edges):
            yield from self.challenge(self._champion, seeds, price)
            return
        program = self._proposal(dynamics := self.model.dynamics(), price)
        is_new = program.text != self._champion.text
        holds = (yield from self.challenge(program, seeds, price, trusted=True)) or not is_new
        if not holds:
            program = self._proposal(cautious(dynamics, self._horizon), price)
            holds = yield from self.challenge(program, seeds, price)
        self.failures = 0 if holds or self.solved else self.failures + 1
        if self.failures >= _PATIENCE + self.restarts:  # a model that knows less may mislead less
            self.model.clear(self.model.features)
            self.explored, self.explorations = (
                self.explored // _RESTART_SHRINK,
                self.explorations // _RESTART_SHRINK + 1,
            )
            self.failures, self.restarts = 0, self.restarts + 1

    def _explore(
        self, program: Controller, count: int, noise: float, looks_back: bool
    ) -> Asking[Outcome]:
        request = Request.every(program.forest, program.genome[None], fresh_seeds(self, count))
        outcome = yield request._replace(recorded=True, noise=noise)
        self.explored, self.explorations = (
            self.explored + int(outcome.lengths.sum()),
            self.explorations + count,
        )
        self.candidates += 1
        if outcome.transitions:  # a caller who scores by itself has none to give
            if looks_back and self.generation % 3 == 0:
                self.model.remember_what_pays(outcome)
            self.model.add(outcome)
        return outcome

    def _induction(self) -> Induction:
        trees, features = self._trees, []
        for entry, ago in self.model.features.tolist():
            first, count = trees.interface.inputs.ranges[:, entry].tolist()
            prefix = "" if not ago else "prev-" if ago == 1 else f"prev{ago}-"
            features.append(Feature(prefix + trees.sensors[entry], range(first, first + count)))
        return Induction(self.model.table, features, trees.actions)

    def _exactly(self, induction: Induction, policy: Ints) -> Controller:
        fit = induction.fit(1.0 * (policy[:, None] != np.arange(len(self._trees.actions))), 0)
        return self.read(str(fit.tree(fit.prunings(2)[0])))

    def _proposal(self, dynamics: Dynamics, price: float) -> Controller:
        """A tree, or a cycle of two where a change of plan near the end is worth their size."""
        induction, (plan, values) = self._induction(), best_plan(dynamics, self._horizon)
        timed = timed_plan(dynamics, plan) if self._horizon == self.problem.step_limit else plan
        if follow(dynamics, timed)[0] <= follow(dynamics, plan)[0] + price + 1e-9:
            return self.read(str(self._fitted(induction, dynamics, plan, values, 0, price)[0]))
        early, timed = self._fitted(induction, dynamics, timed, values, 0, price / 2)
        late, _ = self._fitted(induction, dynamics, timed, values, 1, price / 2)
        rest = timed.horizon - timed.switch
        return self.read(f"(cycle (for {timed.switch} {early}) (for {rest} {late}))")

    def _fitted(
        self,
        induction: Induction,
        dynamics: Dynamics,
        plan: Plan,
        values: Floats,
        phase: int,
        price: float,
    ) -> tuple[Tree, Plan]:
        """For one phase of a plan, the tree with the best return in the model, less its price.

        As in VIPER, each fit weighs the states by how often the plan and the last trees get there.
        """
        # Either way, as the plan's action may not be the best one under a discount.
        losses = np.abs(values[np.arange(len(values)), plan.actions[phase], None] - values)
        value, visits = follow(dynamics, plan)
        price, merits = price + 1e-9 * (1 + abs(value)), []
        fits = min(_FITS, 1 + _TESTS_IN_ALL_FITS // induction.columns.shape[1])
        for number, seed in enumerate(integers(self.rng, 2**31, fits).tolist()):
            weights = visits[phase] + _OFF_PATH * visits[visits > 0].min(initial=1)
            fit = induction.fit(weights[:, None] * losses, seed, _SHARE_OF_TESTS if number else 1.0)
            for splits in fit.prunings(_PRUNINGS):
                value, reached = follow(dynamics, fitted := plan.taking(phase, fit.choices(splits)))
                merit = value - price * np.log2(1 + 2 * splits.sum())
                merits.append((merit, fit, splits, fitted, reached))
            _, fit, splits, fitted, reached = max(merits, key=lambda each: each[0])
            visits = (visits + reached) / 2
        self.candidates += len(merits)
        if plan.switch == plan.horizon:
            self.offered += (self.read(str(fit.tree(each))) for each in fit.prunings(_OFFERED))
        return fit.tree(splits), fitted
