"""The search for state machines: many hill climbers, promoted while they do well.

A climber that stalls is promoted, to more seeds and more patience, if it beats most of the last
that stalled at its level. Otherwise it restarts, mostly from a damaged copy of a good climber. A
few more climbers only shrink the champion.
"""

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers, uniforms
from evolver.languages.controller import Controller
from evolver.languages.machines import variation as edits
from evolver.languages.machines.language import Machine, Machines
from evolver.languages.machines.leaves import leaf, without_links
from evolver.languages.trees.language import LoneTree, Trees
from evolver.problems.base import Problem, Request
from evolver.search.base import Asking, Generation, Search, cannot_start
from evolver.search.climbers import LEVELS, Climbers, ranks, rounding
from evolver.search.racing import fresh_seeds, holds_goal, score_of_one_episode
from evolver.search.settings import Settings

WIDEST_SENSOR = 64
"""A machine reads no sensor with more values: one branch on it would take too long to tune."""

_GROWING_WEIGHTS = {
    **dict.fromkeys((edits.ACTION, edits.TARGET, edits.BOTH, edits.START, edits.HOIST), 1),
    edits.SPLIT: 2,
    edits.COPY: 2,
    edits.INSERT: 3,
    edits.NEW: 8,
}
_CUTS = np.array([edits.ACTION, edits.START, *[edits.TARGET, edits.HOIST, edits.MERGE] * 2])
_GROWING = edits.Style(np.repeat([*_GROWING_WEIGHTS], [*_GROWING_WEIGHTS.values()]), 1, 0.5)
_SHRINKING, _DAMAGE = edits.Style(_CUTS, 1, 0.5), edits.Style(_CUTS, 3, 0.0)
_NEW_STATE, _FIRST_STATES = edits.Style(np.array([edits.NEW]), 1, 0.0), 4

_MAX_STATES, _MAX_ROWS, _LARGEST_START = 48, 80, 800
_GROWERS, _SHRINKERS = np.arange(32), np.arange(32, 36)
_OFFSPRING, _ONE_SEED_OFFSPRING, _SHRINKING_OFFSPRING = 32, 64, 128
_SCREENED, _OPENING_SHARE = 4, 20
_LEAST_OPENING = 25  # in a shorter episode, playing a child costs little more than making it
_SEEDS, _HARD_SEEDS = 1024, 4
_PATIENCE, _SHRINKING_PATIENCE = 3, 8  # the first doubles with each level
_REMEMBERED, _PROMOTED_RANK = 12, 3
_COPIES, _RIVALS = 0.75, 4
# Short of the goal, one generation in so many shrinks a champion that has stood for so long.
_SHRINK_EVERY, _SETTLED_AFTER = 4, 16
_MOST_POLISHING = 100


class MachineSearch(Search):
    """The champion has the best mean return on all the climbers' seeds."""

    STATE = (*Search.STATE, "champion_returns", "since_gain", "recent_means", "records")

    def __init__(self, problem: Problem, settings: Settings, seed: int) -> None:
        language = problem.search_language(Machines)
        super().__init__(problem, language, seed, settings.goal)
        self.settings = settings
        widest = max((n for n in language.sensor_values if n <= WIDEST_SENSOR), default=0)
        self._editor = edits.Editor.of(language, max(_MAX_ROWS, 3 * (1 + widest)), WIDEST_SENSOR)
        self.max_size, self.champion = 2 * self._editor.max_rows, self._lone_actions(1)
        genomes = self.champion.repeat(len(_GROWERS) + len(_SHRINKERS), axis=0)
        self.climbers = Climbers(self, genomes, np.arange(1))
        self.parts.append(self.climbers)
        self.since_gain = 0
        """The generations since a champion last did better, or since the goal was reached."""
        self._forget_returns()

    @property
    def is_polishing(self) -> bool:
        return self.solved and self.since_gain < _MOST_POLISHING and self._may_shrink

    def run_generation(self) -> Asking[Generation]:
        group, self.since_gain = self.climbers, self.since_gain + 1
        if self.seed_matters and len(group.seeds) == 1:
            group.train_on(fresh_seeds(self, _SEEDS))
            self._forget_returns()
        if not self.generation:
            self._restart(_GROWERS)
        if self.start and not self.generation:
            start = group.climbers[_GROWERS[::2]] = self.genome_of(self.start)
            (returns,) = yield from self.returns(start, group.seeds)
            yield from self._crown_if_better(start, returns)
        is_due = self.since_gain >= _SETTLED_AFTER and self.generation % _SHRINK_EVERY == 0
        shrinks = self.is_polishing or (is_due and self._may_shrink)
        rows = _SHRINKERS if shrinks else _GROWERS
        children, parents = yield from self._children(rows, shrinks)
        yield from group.race(children, parents, shrinks)
        yield from self._challenge(rows)
        mean, size = group.means[rows].mean(), self.sizes(group.climbers[rows]).mean()
        group.stalled[rows] += 1
        if not shrinks:
            self._promote_or_restart()
        return Generation(self.score, mean * self.settings.cases, size)

    def go_on_from(self, start: Controller) -> None:
        super().go_on_from(start)
        rows = self._editor.max_rows + start.size
        self._editor = edits.Editor.of(self.forest.language, rows, WIDEST_SENSOR)
        self.max_size = 2 * rows

    def genome_of(self, program: Controller) -> Ints:
        start = program.program
        if not isinstance(start, Machine):
            raise cannot_start(program, "it takes a state machine")
        if len(start.trees) > _MAX_STATES or start.size > _LARGEST_START:
            raise cannot_start(program, f"it takes {_MAX_STATES} states and {_LARGEST_START} nodes")
        own = self.forest.language.genome(self.forest, start)
        return np.concatenate([own, own[:1].repeat(_MAX_STATES - len(own), axis=0)])[None]

    def contenders(self) -> list[Controller]:
        has_played = self.climbers.means > -np.inf
        genomes, means = self.climbers.climbers[has_played], self.climbers.means[has_played]
        return self.best_for_their_size(genomes, means)

    def controller(self, genome: Ints) -> Controller:
        """A machine that needs only one state is a plain tree."""
        machine = super().controller(genome)
        if len(states := machine.program.simplified().trees) > 1:
            return machine
        return Controller(LoneTree((without_links(states[0]),)), self.problem.language(Trees))

    def check(self) -> None:
        genomes, language = (
            np.concatenate([self.champion, self.climbers.climbers]),
            self.forest.language,
        )
        fits = len(self.champion_returns) == len(self.climbers.seeds)
        if not (fits and len(self.recent_means) == len(self.records) == LEVELS):
            raise ValueError("its machines do not fit their seeds")
        if self.sizes(genomes).max() > self.max_size:
            raise ValueError("a machine is too large")
        for genome in genomes:  # edits trust each to be a machine, which reading it back shows
            Controller(language.program(self.forest, genome), language)

    @property
    def _may_shrink(self) -> bool:
        return bool(self.climbers.stalled[_SHRINKERS].min() <= _SHRINKING_PATIENCE)

    def _forget_returns(self) -> None:
        self.champion_returns = np.full(len(self.climbers.seeds), -np.inf)
        self.recent_means = np.full((LEVELS, _REMEMBERED), -np.inf)
        """For each level, the mean returns of the last climbers that stalled there."""
        self.records = np.full(LEVELS, -np.inf)
        """For each level, the best mean return that has earned a challenge."""

    def _lone_actions(self, count: int) -> Ints:
        names = self.forest.language.actions
        roots = [
            self.forest.plant(leaf(names[n], 0)) for n in integers(self.rng, len(names), count)
        ]
        return np.array(roots, np.int64).reshape(-1, 1, 1).repeat(_MAX_STATES, axis=1)

    def _edited(self, parents: Ints, style: edits.Style) -> Ints:
        return edits.edited(self.forest, self._editor, style, self.rng, parents)

    def _children(self, rows: Ints, shrinks: bool) -> Asking[tuple[Ints, Ints]]:
        """Genomes and their climbers. Where one seed will do, their first steps screen them."""
        group, opening = self.climbers, self.problem.step_limit // _OPENING_SHARE
        screens = opening >= _LEAST_OPENING and not (shrinks or self.seed_matters)
        racing = _OFFSPRING if self.seed_matters else _ONE_SEED_OFFSPRING
        offspring = _SHRINKING_OFFSPRING if shrinks else racing * (_SCREENED if screens else 1)
        parents = rows.repeat(np.where(group.means[rows] == -np.inf, 1, offspring))
        children, has_played = group.climbers[parents], group.means[parents] > -np.inf
        children[has_played] = self._edited(
            children[has_played], _SHRINKING if shrinks else _GROWING
        )
        self.candidates += len(children)
        if not screens:
            return children, parents
        outcome = yield Request.every(self.forest, children, group.seeds)._replace(steps=opening)
        going = ranks(parents, -outcome.returns) < racing
        return children[going], parents[going]

    def _challenge(self, rows: Ints) -> Asking[None]:
        """Try as champion the best climber that has all the seeds, and a new best of a level."""
        group, held = self.climbers, self.champion_returns.mean()
        bars = np.maximum(self.records[group.levels[rows]], held)
        bars += rounding(bars)
        is_whole = group.counts[rows] == len(group.seeds)
        if len(hopefuls := rows[~is_whole & (group.means[rows] > bars)]):
            row = hopefuls[group.means[hopefuls].argmax()]
            self.records[group.levels[row]] = group.means[row]
            (returns,) = yield from self.returns(group.climbers[[row]], group.seeds)
            yield from self._crown_if_better(group.climbers[[row]], returns)
        if len(whole := rows[is_whole]):
            top = group.means[whole].max()
            best = whole[group.means[whole] >= top - rounding(top)]
            row = best[self.sizes(group.climbers[best]).argmin()]
            yield from self._crown_if_better(group.climbers[[row]], group.returns[:, row].copy())

    def _crown_if_better(self, genome: Ints, returns: Floats) -> Asking[None]:
        group, cases, mean = self.climbers, self.settings.cases, float(returns.mean())
        gain, size = mean - self.champion_returns.mean(), self.sizes(genome)[0]
        is_better, is_smaller = gain > rounding(mean), size < self.sizes(self.champion)[0]
        if not (is_better or (is_smaller and gain >= -rounding(mean))):
            return
        solves = self.reaches_goal(mean)
        if solves and self.seed_matters:
            solves = yield from self._confirm(genome, returns)
        if self.solved and not solves:
            return
        if self.seed_matters:
            self.score = float((yield from self.returns(genome, np.arange(cases))).sum())
        else:
            self.score = yield from score_of_one_episode(self, genome, mean, cases)
            solves = solves and not self.seed_matters  # it may just have turned out to
        self.since_gain = self.since_gain if self.solved or not (is_better or solves) else 0
        self.champion, self.champion_returns, self.solved = genome, returns, solves
        group.climbers[_SHRINKERS], group.returns[:, _SHRINKERS] = genome, returns[:, None]
        group.means[_SHRINKERS], group.stalled[_SHRINKERS] = returns.mean(), 0
        group.levels[_SHRINKERS] = LEVELS - 1

    def _confirm(self, genome: Ints, returns: Floats) -> Asking[bool]:
        """Whether the goal holds on fresh seeds. If not, the worst join the seeds and `returns`."""
        group, seeds = self.climbers, fresh_seeds(self, _SEEDS)
        (fresh,) = yield from self.returns(genome, seeds)
        if self.reaches_goal(fresh.mean()):
            return (yield from holds_goal(self, genome))
        worst = np.argsort(fresh, kind="stable")[:_HARD_SEEDS]
        places = _SEEDS // 2 + integers(self.rng, _SEEDS // 2, _HARD_SEEDS)
        group.seeds[places], returns[places] = seeds[worst], fresh[worst]
        both = np.concatenate([self.champion, group.climbers])
        replayed = yield from self.returns(both, group.seeds[places])
        self.champion_returns[places], group.returns[places] = replayed[0], replayed[1:].T
        whole = (group.counts == _SEEDS) & (group.means > -np.inf)
        group.means[whole] = group.returns[:, whole].mean(axis=0)
        return False

    def _promote_or_restart(self) -> None:
        group, restarting = self.climbers, []
        for row in _GROWERS.tolist():
            level, mean = group.levels[row], group.means[row]
            at_goal = self.reaches_goal(mean)
            if not (at_goal or group.stalled[row] > _PATIENCE << level):
                continue
            beaten = (
                np.count_nonzero(self.recent_means[level] >= mean - rounding(mean))
                >= _PROMOTED_RANK
            )
            self.recent_means[level] = np.append(self.recent_means[level, 1:], mean)
            if level == LEVELS - 1 or (beaten and not at_goal):
                restarting.append(row)
            else:
                group.levels[row], group.stalled[row] = level + 1, 0
                group.means[row] = -np.inf
        if restarting:
            self._restart(np.array(restarting))

    def _restart(self, rows: Ints) -> None:
        group = self.climbers
        is_copy = uniforms(self.rng, len(rows)) < _COPIES * bool(self.generation)
        rivals = integers(self.rng, len(_GROWERS), int(is_copy.sum()), _RIVALS)
        winners = rivals[np.arange(len(rivals)), group.means[rivals].argmax(axis=1)]
        group.climbers[rows[is_copy]] = self._edited(group.climbers[winners], _DAMAGE)
        novices = self._lone_actions(int((~is_copy).sum()))
        for _ in range(_FIRST_STATES):
            novices = self._edited(novices, _NEW_STATE)
        group.climbers[rows[~is_copy]] = novices
        group.means[rows], group.levels[rows], group.stalled[rows] = -np.inf, 0, 0
