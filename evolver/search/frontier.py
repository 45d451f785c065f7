"""The method `frontier`: edit the smallest program known for each level of score.

A generation proposes many children, screens them by the record of what was tried, and races the
chosen ones against their parents. Where seeds matter, a new leader then meets the champion on
fresh seeds, and an overfitted leader makes the training set grow. The size cap rises over time,
and the search restarts when it stalls.
"""

from collections.abc import Callable

import numpy as np

from evolver.core.arrays import Arrays, Floats, Ints
from evolver.genomes.creation import Grammar, random_genomes
from evolver.languages.controller import Controller
from evolver.languages.decisions.words import FOREVER, PERIOD
from evolver.languages.trees.language import Cycle, LoneTree, Trees, with_periods
from evolver.languages.trees.variation import edited
from evolver.problems.base import Problem, Traces
from evolver.search.archives import Archive, CellArchive
from evolver.search.base import Asking, Generation, Search, cannot_start
from evolver.search.experience import KNOWN, Experience
from evolver.search.racing import Finishers, fresh_seeds, holds_goal, race, score_of_one_episode
from evolver.search.settings import FrontierSettings

_FIRST_CHILDREN, _TRIED_PER_CHILD = 32, 128
_OPENING_SHARE = 10
_LEAST_PATIENCE = 32
_FIRST_CAP = 10
_PATIENCE_GROWTH = 1.5
_MOST_TRAINING = 1024
_RACE_GROWTH, _SEED_STRIDE = 4, 3
_OVERFIT_ERRORS = 3
_CONFIRMATION = 4
_TURN_EDITS = 0.1


class FrontierSearch(Search):
    """Its genomes are cycles of two trees, most of which stand for a lone tree."""

    STATE = (*Search.STATE, "lead", "tried", "tried_at_lead", "restarts")

    def __init__(
        self,
        problem: Problem,
        settings: FrontierSettings,
        seed: int,
        archive: Callable[[Search, Ints], Archive] = CellArchive,
    ) -> None:
        language = problem.search_language(Trees)
        super().__init__(problem, language, seed, settings.goal)
        self.settings, self.max_size = settings, settings.max_size
        self._grammar = Grammar.of(language, settings.progn, settings.max_depth, settings.max_size)
        self._opening = max(1, problem.step_limit // _OPENING_SHARE)
        patience = max(_LEAST_PATIENCE, self._opening)
        self._experience = Experience(
            self.forest, 2 * self.max_size, patience, not self.seed_matters
        )
        self._news: tuple[Ints, Traces | None] | None = None
        """The last generation's keys and traces, which join the experience once it is whole."""
        self.champion = self._random(1)
        training = fresh_seeds(self, settings.training) if self.seed_matters else np.arange(1)
        self.archive = archive(self, training)
        self.parts.append(self.archive)
        self.restarts = self.tried = self.tried_at_lead = 0
        self.lead = np.array([-np.inf, 0])
        """The mean return and the negated size of the best program since the last restart."""

    def run_generation(self) -> Asking[Generation]:
        archive = self.archive
        children, parents, keys = self._propose()
        finishers = yield from self._race(children, parents)
        traces = finishers.traces
        archive.add(
            children[finishers.rows], finishers.returns, traces and traces.total(self._opening)
        )
        yield from self._challenge()
        summary = Generation(
            self.score, archive.means.mean() * self.settings.cases, archive.sizes.mean()
        )
        self._news = keys, traces
        self._restart_if_stalled()
        return summary

    def genome_of(self, program: Controller) -> Ints:
        start = program.program
        if not (isinstance(start, LoneTree | Cycle) and len(start.trees) <= 2):
            raise cannot_start(program, "it takes a tree, or a cycle of two; gp-cn takes any cycle")
        roots = np.resize([self.forest.plant(tree) for tree in start.trees], (1, 2, 1))
        return with_periods(roots, start.periods if any(start.periods) else (0, FOREVER))

    def contenders(self) -> list[Controller]:
        return self.best_for_their_size(self.archive.archive, self.archive.means)

    def settle(self) -> None:
        if self._news:
            self._experience.note(*self._news)
        if not len(self.archive.archive):  # it has restarted
            self._experience.forget()
        self._news = None
        super().settle()

    def sizes(self, genomes: Ints) -> Ints:
        trees = self.forest.sizes(genomes.reshape(-1, 1, 2)).reshape(-1, 2)
        sizes: Ints = trees[:, 1] + trees[:, 0] * (genomes[:, 0, PERIOD] > 0)
        return sizes

    def state(self) -> Arrays:
        return super().state() | self._experience.state()

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self._experience.restore(state)

    def check(self) -> None:
        if len(self.lead) != 2:
            raise ValueError("it is incomplete")

    def _random(self, count: int) -> Ints:
        trees = random_genomes(self.forest, self._grammar, self.rng, count, 2, "grow", range(1, 2))
        return with_periods(trees, (0, FOREVER))

    def _propose(self) -> tuple[Ints, Ints, Ints]:
        """The children to race, their parents' rows in the archive, and their keys."""
        settings, archive, none = self.settings, self.archive, np.zeros(0, np.int64)
        # Every other restart leaves the user's start, unless that has fixed parts.
        start = self.start if self.fixed or not self.restarts % 2 else None
        if not len(archive.archive):
            first = self.genome_of(start) if start else self._random(_FIRST_CHILDREN)
            self.candidates, self.tried = self.candidates + len(first), _FIRST_CHILDREN
            return first, none, none
        wanted, count = settings.brood, 2 * settings.brood
        if not self.seed_matters:  # few at first, since each episode informs the next screening
            wanted = min(wanted, max(_FIRST_CHILDREN, self.tried // _TRIED_PER_CHILD))
            count = wanted * settings.screening
        parents = archive.select(count)
        widest = self._grammar.arities[self._grammar.functions].max()
        cap = int(_FIRST_CAP + widest * (2 + self.tried / settings.growth))
        cap += start.size if start else 0
        cycles = settings.cycles and (self.restarts + 1) % settings.cycles == 0 and not self.fixed
        limit, turns = self.problem.step_limit, _TURN_EDITS if cycles else 0.0
        genomes = archive.archive[parents]
        children = edited(self.forest, self._grammar, self.rng, genomes, cap, limit, turns)
        children = self.fixed.enforced(self.forest, children, genomes)
        keys, waits = self._experience.screen(children, replay=not self.seed_matters)

        order = np.argsort(waits, kind="stable")
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])][:wanted]
        chosen = order[: max(1, np.count_nonzero(waits[order] < KNOWN))]
        self.candidates += count
        self.tried += wanted  # even if fewer are new, so that an exhausted cap still rises
        return children[chosen], parents[chosen], keys[chosen]

    def _race(self, children: Ints, parents: Ints) -> Asking[Finishers]:
        archive, total = self.archive, len(self.archive.training)
        first_round = max(2, total // 8) if len(parents) else total

        def beat_their_parents(rows: Ints, totals: Floats, places: Ints) -> Ints:
            """A tie is enough in the first round, and later only for a child that is no larger."""
            gain = totals - archive.table[parents[rows]][:, places].sum(axis=1)
            no_larger = self.sizes(children[rows]) <= archive.sizes[parents[rows]]
            tie_will_do = no_larger | (len(places) == first_round)
            return np.flatnonzero((gain > 0) | ((gain == 0) & tie_will_do))

        order = (np.arange(total) + _SEED_STRIDE * self.generation) % total
        return race(
            self, children, archive.training, order,
            lambda played: max(first_round, played * _RACE_GROWTH),
            beat_their_parents, traced=not self.seed_matters,
        )  # fmt: skip

    def _challenge(self) -> Asking[None]:
        """If the archive has a new leader, see whether it beats the champion."""
        archive, cases, row = self.archive, self.settings.cases, self.archive.leader
        leader, lead = archive.archive[[row]], (archive.means[row], -archive.sizes[row])
        if lead <= tuple(self.lead):
            return
        if lead[0] > self.lead[0]:
            self.tried_at_lead = self.tried
        self.lead = np.array(lead)
        holder = self.score, -self.sizes(self.champion)[0]
        if not self.seed_matters and (lead[0] * cases, lead[1]) > holder:
            self.score = yield from score_of_one_episode(self, leader, float(lead[0]), cases)
            self.champion, self.solved = leader, self.reaches_goal(lead[0])
        if self.seed_matters:
            yield from self._validate(leader)

    def _validate(self, leader: Ints) -> Asking[None]:
        """The leader and the champion play fresh seeds, and more of them to confirm the goal."""
        settings, archive = self.settings, self.archive
        for count in settings.validation, _CONFIRMATION * settings.validation:
            seeds, rivals = fresh_seeds(self, count), np.concatenate([leader, self.champion])
            returns = yield from self.returns(rivals, np.append(np.arange(settings.cases), seeds))
            on_cases, (leaders, champions) = np.hsplit(returns, [settings.cases])
            holder = champions.mean(), -self.sizes(self.champion)[0]
            if self.score == -np.inf or (leaders.mean(), self.lead[1]) >= holder:
                self.champion, self.score = leader.copy(), float(on_cases[0].sum())
            self.solved = self.reaches_goal(max(leaders.mean(), champions.mean()))
            if not self.solved:
                break
        self.solved = self.solved and (yield from holds_goal(self, self.champion))
        count = len(archive.training)
        overfitted = self.lead[0] - leaders.mean() > _OVERFIT_ERRORS * leaders.std() / count**0.5
        misled = self.reaches_goal(self.lead[0]) and not self.solved
        if (overfitted or misled) and count < _MOST_TRAINING:
            worst = seeds[np.argsort(leaders, kind="stable")[:2]]
            yield from archive.add_seeds(np.append(worst, fresh_seeds(self, count // 4)))
            self.lead = np.array([archive.means.max(), -np.inf])  # so that it is validated again

    def _restart_if_stalled(self) -> None:
        patience = self.settings.patience * _PATIENCE_GROWTH**self.restarts
        if self.tried - self.tried_at_lead > max(self.tried_at_lead, patience):
            self.restarts, self.tried_at_lead = self.restarts + 1, 0
            self.lead = np.array([-np.inf, 0])
            self.offered += self.contenders()
            self.archive.clear()
