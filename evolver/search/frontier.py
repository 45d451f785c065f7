"""The default method: edit the smallest program known for each level of score.

A generation proposes many children, screens them by experience, and races the chosen ones
against their parents on more and more of the training seeds. Where seeds matter, a new leader
then meets the champion on fresh ones, and an overfitted leader makes the training set grow.
The size cap rises as an attempt goes on, and an attempt that stalls makes way for a new one.
"""

from collections.abc import Mapping

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.genomes.creation import Grammar, random_genomes
from evolver.genomes.nodes import PERIOD
from evolver.languages.decisions.language import of_sensors
from evolver.languages.trees.edits import edited
from evolver.problems.base import Request, Traces
from evolver.problems.task import Task
from evolver.search.archives import climb
from evolver.search.base import Generation
from evolver.search.experience import KNOWN, Experience
from evolver.search.racing import RACE, RETRAIN, RacingSearch
from evolver.search.selection import roulette
from evolver.search.settings import FrontierSettings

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


class FrontierSearch(RacingSearch):
    GENOMES = (*RacingSearch.GENOMES, "archive")
    STATE = (
        *RacingSearch.STATE,
        *("openings", "fresh", "parents", "lead", "tried", "tried_at_lead", "attempt"),
    )
    SEEDS = ("training", "fresh")
    SEED_STRIDE = 3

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
        return super().ask()._replace(traced=self._traced and self.phase == RACE)

    def _observe(self, traces: Traces) -> None:
        self._traces = traces
        self._experience.note_episodes(traces)

    def _summary(self) -> Generation:
        mean = self._means().mean() * len(self.cases)
        return Generation(self.score, mean, self._sizes(self.archive).mean())

    def _move_on(self) -> None:
        stalled = self.tried - self.tried_at_lead
        if stalled > max(
            self.tried_at_lead, self.settings.patience * _PATIENCE_GROWTH**self.attempt
        ):
            self.attempt += 1
            self._start_attempt()
        else:
            self._propose()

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
        self._start_race(brood)
        self.parents = parents
        self.tried += len(brood)

    def _propose(self) -> None:
        """Thin out the archive, and choose the children to try next."""
        settings, rng = self.settings, self.rng
        sizes, measures = self._sizes(self.archive), [self._means(), self.openings]
        kept, weights = climb(self._niches(), np.array(measures[: 1 + self._traced]), sizes)
        self.archive, self.openings = self.archive[kept], self.openings[kept]
        self.returns = self._table()[kept].ravel()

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

    def _heat_end(self, played: int) -> int:
        total = len(self.training)
        return max(2, total // 8, played * _RACE_GROWTH) if len(self.parents) else total

    def _qualify(self, totals: Floats, places: Ints) -> Ints:
        """Children that beat their parents go on. After the first heat, a tie takes no growth."""
        gain = totals - self._table()[self.parents][:, places].sum(axis=1)
        no_larger = self._sizes(self.brood) <= self._sizes(self.archive)[self.parents]
        first_heat = not len(self.brood_returns)
        going = np.flatnonzero((gain > 0) | ((gain == 0) & (no_larger | first_heat)))
        self.parents = self.parents[going]
        return going

    def _admit(self, returns: Floats) -> None:
        openings = np.zeros(len(returns))
        if self._traces is not None:
            openings = self._traces.total(self._opening)
            self._traces = None
        self.archive = np.concatenate([self.archive, self.brood])
        self.returns = np.concatenate([self.returns, returns.ravel()])
        self.openings = np.concatenate([self.openings, openings])

    def _challenge(self) -> bool:
        leader = self._leader()
        lead = self._means()[leader], -self._sizes(self.archive)[leader]
        if lead <= tuple(self.lead):
            return False
        if lead[0] > self.lead[0]:
            self.tried_at_lead = self.tried
        self.lead = np.array(lead)
        if self.task.seed_matters:
            self.fresh = self._fresh_seeds(self.settings.validation)
        elif (lead[0] * len(self.cases), lead[1]) > (self.score, -self._sizes(self.champion)[0]):
            self._crown(lead[0] * len(self.cases))
            self.solved = bool(self.reaches_goal(lead[0]))
        return self.task.seed_matters

    def _to_validate(self) -> tuple[Ints, Ints]:
        rivals = np.concatenate([self.archive[[self._leader()]], self.champion])
        return rivals, np.concatenate([self.cases, self.fresh])

    def _validate(self, returns: Floats) -> bool:
        on_cases, (leaders, champions) = np.hsplit(returns.reshape(2, -1), [len(self.cases)])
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
        self.phase, self.fresh = RETRAIN, np.concatenate([worst, self._fresh_seeds(count // 4)])
        return True

    def _to_retrain(self) -> tuple[Ints, Ints]:
        return self.archive, self.fresh

    def _retrain(self, returns: Floats) -> None:
        self.returns = np.hstack([self._table(), returns.reshape(len(self.archive), -1)]).ravel()
        self.training = np.concatenate([self.training, self.fresh])
        self.lead = np.array([self._means().max(), -np.inf])  # the leader has yet to be validated

    def _crown(self, score: float) -> None:
        self.champion, self.score = self.archive[[self._leader()]], float(score)

    def _leader(self) -> int:
        return int(np.lexsort((self._sizes(self.archive), -self._means()))[0])

    def _table(self) -> Floats:
        return self.returns.reshape(-1, len(self.training))

    def _means(self) -> Floats:
        means: Floats = self._table().mean(axis=1)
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

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self._experience.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self._experience.restore(state)
        entries = len(self.archive)
        if (
            (len(self.returns), len(self.openings)) != (entries * len(self.training), entries)
            or len(self.parents) not in (0, len(self.brood))
            or not np.isin(self.parents, np.arange(entries)).all()
            or len(self.lead) != 2
        ):
            raise ValueError("its archive is incomplete")
