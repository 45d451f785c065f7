"""The default method: edit the smallest program known for each level of score.

A generation proposes many children, screens them by experience, and races the chosen ones
against their parents on more and more of the training seeds. Where seeds matter, a new leader
then meets the champion on fresh ones, and an overfitted leader makes the training set grow.
The size cap rises as an attempt goes on, and an attempt that stalls makes way for a new one.
"""

from collections.abc import Mapping

import numpy as np

from evolver import chance
from evolver.arrays import Floats, Ints
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.edits import edited
from evolver.genomes.nodes import PERIOD
from evolver.language import of_sensors
from evolver.requests import Request, Traces
from evolver.search.base import Generation, Search
from evolver.search.experience import KNOWN, Experience
from evolver.search.ladders import climb
from evolver.search.selection import roulette
from evolver.search.settings import FrontierSettings
from evolver.task import Task

_RACE, _VALIDATE, _RETRAIN = range(3)
_FIRST_FRESH_SEED = 2**32
_FIRST_BROOD, _TRIED_PER_CHILD = 32, 128
_OPENING_SHARE = 10
_LEAST_PATIENCE = 32
_FIRST_CAP = 10
_PATIENCE_GROWTH = 1.5
_MOST_TRAINING = 1024
_RACE_GROWTH = 4
_OVERFIT_ERRORS = 3
_CONFIRMATION = 4
_TURN_EDITS = 0.1


class FrontierSearch(Search):
    GENOMES = (*Search.GENOMES, "archive", "brood")
    STATE = (
        *Search.STATE,
        *("phase", "training", "returns", "openings", "fresh"),
        *("parents", "brood_returns", "lead", "tried", "tried_at_lead", "attempt"),
    )

    def __init__(self, task: Task, settings: FrontierSettings, seed: int) -> None:
        super().__init__(task, settings, seed, "cycle")
        self.settings = settings
        language = self.forest.language
        self.grammar = Grammar.of(language, settings.progn, settings.max_depth, settings.max_size)
        self._widest = int(language.arities[self.grammar.functions].max())
        self._opening = max(1, task.step_limit // _OPENING_SHARE)
        self._traced = not task.seed_matters
        patience = max(_LEAST_PATIENCE, self._opening)
        self._experience = Experience(self.forest, 2 * settings.max_size, patience, self._traced)
        self._traces: Traces | None = None
        self.training = (
            self._fresh_seeds(settings.training) if task.seed_matters else self.cases[:1]
        )
        self.fresh = self.cases[:0]
        self.attempt = 0
        self._start_attempt()
        self.champion = self.brood[:1].copy()

    @property
    def max_tree_size(self) -> int:
        return self.settings.max_size

    def ask(self) -> Request:
        if self.phase == _RACE:
            request = Request.every(self.forest, self.brood, self.training[self._heat()])
            return request._replace(traced=self._traced)
        if self.phase == _VALIDATE:
            rivals = np.concatenate([self.archive[[self._leader()]], self.champion])
            return Request.every(self.forest, rivals, np.concatenate([self.cases, self.fresh]))
        return Request.every(self.forest, self.archive, self.fresh)

    def _observe(self, traces: Traces) -> None:
        self._traces = traces
        self._experience.note_episodes(traces)

    def _learn(self, returns: Floats) -> Generation | None:
        if self.phase == _RACE:
            if self._race(returns.reshape(len(self.brood), -1)) or self._challenge():
                return None
        elif self.phase == _VALIDATE:
            if self._validate(returns.reshape(2, -1)):
                return None
        else:
            self._retrain(returns.reshape(len(self.archive), -1))
        means = self._means()
        sizes = self._sizes(self.archive)
        summary = Generation(self.score, means.mean() * len(self.cases), sizes.mean())
        stalled = self.tried - self.tried_at_lead
        if stalled > max(
            self.tried_at_lead, self.settings.patience * _PATIENCE_GROWTH**self.attempt
        ):
            self.attempt += 1
            self._start_attempt()
        else:
            self._propose()
        return summary

    def _start_attempt(self) -> None:
        self._experience.forget()
        self.tried = self.tried_at_lead = 0
        self.lead = np.array([-np.inf, 0])
        """The mean return and the negated size of this attempt's best."""
        first = random_genomes(
            self.forest, self.grammar, self.rng, _FIRST_BROOD, 2, "grow", range(1, 2)
        )
        self.archive, self.returns, self.openings = first[:0].copy(), np.zeros(0), np.zeros(0)
        self._enter(first, np.zeros(0, np.int64))
        self.candidates += len(first)

    def _enter(self, brood: Ints, parents: Ints) -> None:
        self.phase, self.brood, self.parents = _RACE, brood, parents
        self.brood_returns = np.zeros(0)
        self.tried += len(brood)

    def _propose(self) -> None:
        """Thin out the archive, and choose the children to try next."""
        settings, rng = self.settings, self.rng
        sizes, measures = self._sizes(self.archive), [self._means(), self.openings]
        kept, weights = climb(self._niches(), np.array(measures[: 1 + self._traced]), sizes)
        self.archive, self.openings = self.archive[kept], self.openings[kept]
        self.returns = self.returns.reshape(-1, len(self.training))[kept].ravel()

        wanted, count = settings.brood, 2 * settings.brood
        if self._traced:  # small broods at first, since each episode informs the next screening
            wanted = min(wanted, max(_FIRST_BROOD, self.tried // _TRIED_PER_CHILD))
            count = wanted * settings.screening
        parents = roulette(weights, count, rng)
        cap = _FIRST_CAP + self._widest * (2 + self.tried / settings.growth)
        cycles = settings.cycles and (self.attempt + 1) % settings.cycles == 0
        turns = _TURN_EDITS if cycles else 0.0
        children = edited(
            self.forest,
            self.grammar,
            rng,
            self.archive[parents],
            int(cap),
            self.task.step_limit,
            turns,
        )
        keys, waits = self._experience.screen(children)
        self.candidates += count

        order = np.argsort(waits, kind="stable")
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])][:wanted]
        chosen = order[: max(1, np.count_nonzero(waits[order] < KNOWN))]
        self._experience.note_programs(keys[chosen])
        self._enter(children[chosen], parents[chosen])
        self.tried += wanted - len(chosen)  # so that an exhausted cap still rises

    def _heat(self) -> Ints:
        """The training seeds that the brood plays next. Each generation starts at another."""
        played, total = len(self.brood_returns) // len(self.brood), len(self.training)
        end = min(total, max(2, total // 8, played * _RACE_GROWTH)) if len(self.parents) else total
        return self._seed_order()[played:end]

    def _seed_order(self) -> Ints:
        return (np.arange(len(self.training)) + 3 * self.generation) % len(self.training)

    def _race(self, heat: Floats) -> bool:
        """Take a heat's returns. Returns whether another heat follows."""
        returns = np.hstack([self.brood_returns.reshape(len(heat), -1), heat])
        played, order = returns.shape[1], self._seed_order()
        if played < len(self.training):
            theirs = self.returns.reshape(len(self.archive), -1)[self.parents][:, order[:played]]
            gain = returns.sum(axis=1) - theirs.sum(axis=1)
            no_larger = self._sizes(self.brood) <= self._sizes(self.archive)[self.parents]
            going = (gain > 0) | ((gain == 0) & (no_larger | (played == heat.shape[1])))
            if going.any():
                self.brood, self.parents = self.brood[going], self.parents[going]
                self.brood_returns = returns[going].ravel()
            return bool(going.any())
        openings = np.zeros(len(returns))
        if self._traces is not None:
            openings = self._traces.total(self._opening)
            self._traces = None
        self.archive = np.concatenate([self.archive, self.brood])
        self.returns = np.concatenate([self.returns, returns[:, np.argsort(order)].ravel()])
        self.openings = np.concatenate([self.openings, openings])
        return False

    def _challenge(self) -> bool:
        """Let a new leader challenge the champion. Returns whether that takes validation."""
        leader = self._leader()
        lead = self._means()[leader], -self._sizes(self.archive)[leader]
        if lead <= tuple(self.lead):
            return False
        if lead[0] > self.lead[0]:
            self.tried_at_lead = self.tried
        self.lead = np.array(lead)
        if self.task.seed_matters:
            self.phase, self.fresh = _VALIDATE, self._fresh_seeds(self.settings.validation)
        elif (lead[0] * len(self.cases), lead[1]) > (self.score, -self._sizes(self.champion)[0]):
            self._crown(lead[0] * len(self.cases))
            self.solved = bool(self.reaches_goal(lead[0]))
        return self.phase == _VALIDATE

    def _validate(self, returns: Floats) -> bool:
        """Take the leader's and the champion's returns. Returns whether another phase follows."""
        on_cases, (leaders, champions) = np.hsplit(returns, [len(self.cases)])
        holder = champions.mean(), -self._sizes(self.champion)[0]
        if self.score == -np.inf or (leaders.mean(), self.lead[1]) >= holder:
            self._crown(on_cases[0].sum())
        at_goal = bool(self.reaches_goal(max(leaders.mean(), champions.mean())))
        if at_goal and len(self.fresh) == self.settings.validation:
            self.fresh = self._fresh_seeds(_CONFIRMATION * len(self.fresh))
            return True
        self.solved = at_goal
        count = len(self.training)
        error = leaders.std() / np.sqrt(count)
        overfitted = self.lead[0] - leaders.mean() > _OVERFIT_ERRORS * error
        misled = self.reaches_goal(self.lead[0]) and not at_goal
        if not (overfitted or misled) or count >= _MOST_TRAINING:
            return False
        worst = self.fresh[np.argsort(leaders, kind="stable")[:2]]
        self.phase, self.fresh = _RETRAIN, np.concatenate([worst, self._fresh_seeds(count // 4)])
        return True

    def _retrain(self, returns: Floats) -> None:
        self.returns = np.hstack([self.returns.reshape(len(returns), -1), returns]).ravel()
        self.training = np.concatenate([self.training, self.fresh])
        self.lead = np.array([self._means().max(), -np.inf])  # the leader has yet to be validated

    def _crown(self, score: float) -> None:
        self.champion, self.score = self.archive[[self._leader()]], float(score)

    def _leader(self) -> int:
        return int(np.lexsort((self._sizes(self.archive), -self._means()))[0])

    def _means(self) -> Floats:
        means: Floats = self.returns.reshape(-1, len(self.training)).mean(axis=1)
        return means

    def _sizes(self, genomes: Ints) -> Ints:
        trees = self.forest.sizes(genomes.reshape(-1, 1, 2)).reshape(-1, 2)
        sizes: Ints = trees[:, 1] + trees[:, 0] * (genomes[:, 1, PERIOD] > 0)
        return sizes

    def _niches(self) -> Ints:
        """The sensor at a program's root, which small edits seldom change for the better."""
        language = of_sensors(self.forest.language)
        sensor = self.forest.root_symbols(self.archive[:, 1]) - len(language.actions)
        chosen = (sensor >= 0) & (sensor < len(language.sensors)) & (len(language.sensors) > 1)
        return np.where(chosen, sensor + 1, 0)

    def _fresh_seeds(self, count: int) -> Ints:
        return _FIRST_FRESH_SEED + chance.integers(self.rng, 2**52, count)

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self._experience.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self._experience.restore(state)
        entries = len(self.archive)
        if (len(self.returns), len(self.openings)) != (entries * len(self.training), entries):
            raise ValueError("its archive is incomplete")
        self.ask()
