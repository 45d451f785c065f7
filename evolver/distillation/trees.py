"""The student of trees and state machines: a hill climber whose edits the teacher suggests.

The examples say which edits are worth playing, and real returns alone say which are kept. So the
tree may leave its teacher wherever that pays, or costs nothing and saves nodes.
"""

import zlib
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers
from evolver.distillation import fitting
from evolver.distillation.classroom import Classroom, Proposal, Student
from evolver.distillation.examples import Examples
from evolver.distillation.fitting import Fitter
from evolver.distillation.teacher import certain_chances
from evolver.languages.controller import Controller
from evolver.languages.trees.language import Trees
from evolver.problems.base import Request
from evolver.search.base import Asking
from evolver.search.induction import Node
from evolver.search.proposals import ProposingSearch
from evolver.search.racing import fresh_seeds

PRICE = 0.005
_FIRST_LEAVES, _GROWTH, _MOST_FITS, _FITS_A_GENERATION = 3, 1.07, 66, 3
_LESSON_STEPS, _TRIAL_STEPS = 150, 1000
_REFITS, _CHILDREN = 8, 8
_TRAINING, _TRAINING_STEPS, _ADDED_SEEDS = 12, 3000, 24
_FRESH_SEEDS, _LESSON_SEEDS, _HARD_SEEDS, _TRIED_FAILURES = 4, 4, 3, 2
_FAILURE = 0.1  # of the span: an episode that loses more has gone wrong
_NEARLY = 0.02  # of the span: a fit that loses less is as good as the teacher
_CLEAR_LEAD = 0.05  # of the span, at which a climber is proposed before it stalls
_HOPE = 0.3  # the share of the parent's further losses that a racing child may count on avoiding
_PATIENCE, _LONGEST_CLIMB, _RESCUES = 3, 40, 4
_LARGE, _COPY_EVERY = 50, 8  # a climber of more nodes is copied in one of so many generations
_IDLE_ATTEMPTS, _IDLE_STEPS = 3, 100_000


class _Child(NamedTuple):
    root: Node
    text: str
    size: int
    cost: float


class TreeStudent(Student):
    """An attempt begins with plain DAgger, which fits larger and larger trees until one does as
    well as the teacher. That tree then climbs until it stalls, and is proposed.

    Attributes:
        tree: The climber, `packed`. During DAgger, the best fit.
        fits, least_loss: DAgger's fits so far, and what the best loses against the teacher.
        best_tree: The last that became the champion.
        proposed_mean: The climber's mean return when it was last proposed.
        seeds: The training seeds. Any on which a climber is seen to fail join them.
        known: The climber's return on each; NaN if it has yet to play there.
        bests: The best return that any tree has had on each.
        knockouts: How many children each has put out. Those that put out most are played first.
        tried: Checksums of the programs that this attempt has played.
        cut: The steps after which a training episode is taken to be in a loop; 0 for never.
        stalled: The generations since the climber last gained, of `climbed` in all.
        rescues: How often this attempt has gone on because validation found failures.
        idle: The attempts in a row that have made no champion. They took `idle_steps`.
    """

    STATE = (
        *("tree", "best_tree", "seeds", "known", "bests", "knockouts", "tried", "cut"),
        *("fits", "least_loss", "proposed_mean", "stalled", "climbed", "rescues"),
        *("attempts", "idle", "idle_steps"),
    )

    tree: Floats
    proposed_mean: float
    least_loss: float
    fits: int
    stalled: int
    climbed: int
    rescues: int

    def __init__(self, search: ProposingSearch, room: Classroom) -> None:
        self._search, self._room, self._language = search, room, search.problem.language(Trees)
        self._features = fitting.features_of(room.examples, self._language)
        self.seeds, self.knockouts = np.zeros((2, 0), np.int64)
        self.bests: Floats = np.zeros(0)
        self.best_tree: Floats = np.zeros((0, 3))
        self.cut = self.attempts = self.idle = self.idle_steps = 0
        self._restart()

    @property
    def is_done(self) -> bool:  # type: ignore[override]
        return self.idle >= (_IDLE_ATTEMPTS if self.idle_steps < _IDLE_STEPS else 1)

    def run_generation(self) -> Asking[Proposal | None]:
        search, room = self._search, self._room
        if not len(self.seeds):
            self._add_seeds(fresh_seeds(search, self._training))
            self.cut = 3 * int(np.quantile(room.teacher_lengths, 0.75)) + 20
        self._fitter = Fitter(room.examples, self._language, self._remembers, search.rng)
        if self.fits < _MOST_FITS:
            yield from self._imitate()
            return None
        self._climber = self._child(fitting.unpacked(self.tree.tolist()))
        yield from self._look_for_failures()
        is_due = self.climbed % _COPY_EVERY == 0 and self._climber.size > _LARGE
        self.stalled, self.climbed = self.stalled + 1, self.climbed + 1
        children = (yield from self._copies()) if is_due else self._children()
        for child in sorted(children, key=lambda child: child.size):
            if self._may_pay(child):
                yield from self._race(child)
        self.tree = fitting.packed(self._climber.root)
        return self._proposal()

    def hear(self, seeds: Ints, returns: Floats, has_won: bool) -> None:
        if has_won:
            self.best_tree, self.idle, self.idle_steps = self.tree, -1, 0
        if not self._is_over:
            return
        is_overfitted = returns.mean() < self.known.mean()
        if is_overfitted and self._add_failures(seeds, returns) and self.rescues < _RESCUES:
            self.rescues, self.stalled = self.rescues + 1, 0
            self.climbed = min(self.climbed, _LONGEST_CLIMB - _COPY_EVERY)
        else:
            self._end_attempt()

    def go_on_from_best(self, seeds: Ints, returns: Floats) -> None:
        """Climb again from the last champion, if these returns of its show failures."""
        if self._add_failures(seeds, returns) and len(self.best_tree):
            self._restart()
            self.tree, self.fits = self.best_tree, _MOST_FITS

    def check(self) -> None:
        lengths = {*map(len, (self.seeds, self.known, self.bests, self.knockouts))}
        if len(lengths) > 1 or (self.seeds < 0).any():
            raise ValueError("its tree does not fit its seeds")
        for tree in filter(len, (self.tree, self.best_tree)):
            root = fitting.unpacked(tree.tolist())
            self._search.read(str(fitting.program_of(root, self._features, self._language.actions)))

    @property
    def _training(self) -> int:
        """The number of training seeds at first."""
        least = self._room.seeds_in(_TRIAL_STEPS, _TRAINING)
        return self._room.seeds_for(_FAILURE, least, _TRAINING_STEPS)

    @property
    def _losses(self) -> Floats:
        """What the climber may be missing on each seed."""
        usual = max(float(np.median(self.bests)), self._room.usual)
        return np.maximum(self.bests, usual) - self.known

    @property
    def _is_flawless(self) -> bool:
        """Whether there is nothing left to gain but a smaller size."""
        goal = self._search.settings.goal
        is_short = goal is not None and self.known.mean() < goal
        return bool(self._losses.mean() <= PRICE * self._room.span and not is_short)

    @property
    def _remembers(self) -> bool:
        """With a teacher that remembers, every other attempt may remember too."""
        return bool(self.attempts % 2 or (self.tree[:, 0] >= self._room.examples.entries).any())

    @property
    def _is_over(self) -> bool:
        return self.stalled >= _PATIENCE or self.climbed >= _LONGEST_CLIMB

    def _proposal(self) -> Proposal | None:
        """The climber, if it has stalled or is plainly worth more than the champion."""
        search, mean, span = self._search, float(self.known.mean()), self._room.span
        lead, program = mean - search.champion_returns.mean(), search.read(self._climber.text)
        if self._is_over and lead < -_FAILURE * span:
            self._end_attempt()
        elif self._is_over:
            return Proposal(program, PRICE, "full" if self._is_flawless else "usual")
        elif min(lead, mean - self.proposed_mean) > _CLEAR_LEAD * span:
            self.proposed_mean = mean
            return Proposal(program, PRICE, "brief")
        return None

    def _end_attempt(self) -> None:
        self.attempts, self.idle = self.attempts + 1, self.idle + 1
        self._restart()

    def _restart(self) -> None:
        self.tree, self.tried = np.zeros((0, 3)), np.zeros(0, np.int64)
        self.known: Floats = np.full(len(self.seeds), np.nan)
        self.proposed_mean, self.least_loss = -np.inf, np.inf
        self.fits = self.stalled = self.climbed = self.rescues = 0

    def _add_failures(self, seeds: Ints, returns: Floats) -> bool:
        """Train on the worst of some validation seeds too, if they went wrong."""
        worst = np.argsort(returns, kind="stable")[:_HARD_SEEDS]
        failed = seeds[worst[returns[worst] < np.median(returns) - _FAILURE * self._room.span]]
        if len(failed := failed[~np.isin(failed, self.seeds)]):
            self._add_seeds(failed)
        return bool(len(failed))

    def _add_seeds(self, seeds: Ints) -> None:
        """Past a limit, the old seeds that have put out the fewest children go."""
        most = self._training + _ADDED_SEEDS
        kept = np.argsort(-self.knockouts, kind="stable")[: most - len(seeds)]
        first = 1 + int(self.knockouts.mean()) if len(kept) else 0
        self.seeds = np.append(self.seeds[kept], seeds)
        self.knockouts = np.append(self.knockouts[kept], np.full(len(seeds), first))
        self.known = np.append(self.known[kept], np.full(len(seeds), np.nan))
        self.bests = np.append(self.bests[kept], np.full(len(seeds), -np.inf))

    def _imitate(self) -> Asking[None]:
        """Each fit has a few lessons, and more for as long as it may be as good as the teacher."""
        room, search, teachers = self._room, self._search, self._room.teacher_returns
        batch, trials = room.seeds_in(_LESSON_STEPS), room.seeds_in(_TRIAL_STEPS, _TRAINING)
        allowed = teachers.std() * np.sqrt(trials) + _NEARLY * room.span * trials
        for _ in range(_FITS_A_GENERATION):
            leaves = round(_FIRST_LEAVES * _GROWTH**self.fits)
            child = self._child(min(map(self._fitter.whole, [leaves] * 2), key=self._fitter.cost))
            program, played, lost = search.read(child.text), 0, 0.0
            self.fits, search.candidates = self.fits + 1, search.candidates + 1
            while played < trials and lost <= allowed:
                returns = yield from self._play(program, fresh_seeds(search, batch), True)
                played, lost = played + batch, lost + float((teachers.mean() - returns).sum())
            if (loss := (lost + room.span) / played) < self.least_loss:  # few episodes show little
                self.tree, self.least_loss = fitting.packed(child.root), loss
            if lost <= allowed:
                self.tree, self.fits = fitting.packed(child.root), _MOST_FITS
                return

    def _look_for_failures(self) -> Asking[None]:
        """The climber plays a few fresh seeds, and has a lesson where it does worst."""
        search, program = self._search, self._search.read(self._climber.text)
        if search.seed_matters and np.isfinite(self.known).all():
            seeds = fresh_seeds(search, self._room.seeds_in(_LESSON_STEPS, _FRESH_SEEDS))
            returns = yield from self._play(program, seeds, False)
            if returns.min() < self.known.mean() - _FAILURE * self._room.span:
                self._add_seeds(seeds[[returns.argmin()]])
        if len(new := np.flatnonzero(np.isnan(self.known))):
            self.known[new] = yield from self._play(program, self.seeds[new], False)
            self.bests = np.maximum(self.bests, self.known)
        yield from self._play(program, self.seeds[[self._losses.argmax()]], True)

    def _child(self, root: Node) -> _Child:
        program = fitting.program_of(root, self._features, self._language.actions)
        return _Child(root, str(program), program.size, self._fitter.cost(root))

    def _children(self) -> list[_Child]:
        """Of each kind of edit, the untried ones that follow the teacher best."""
        fitter, root = self._fitter, self._climber.root
        leaves = 1 + fitting.count_tests(root)
        least, most = leaves * 2 // 3, 2 * leaves + 4
        if self._is_flawless:
            least, most = leaves // 3, leaves
        sizes = max(2, least) + integers(self._search.rng, max(1, most - least), 2)
        kinds = [
            (2, map(fitter.whole, sizes.tolist())),
            (3, sorted((fitter.refitted(root) for _ in range(_REFITS)), key=fitter.cost)),
            (1, [fitter.changed(root)]),
            (_CHILDREN, fitter.cuts(root)),
        ]
        children, seen = list[_Child](), {_checksum(self._climber.text), *self.tried.tolist()}
        for count, roots in kinds:
            room = min(len(children) + count, _CHILDREN)
            for child in map(self._child, roots):
                if self._may_pay(child) and (key := _checksum(child.text)) not in seen:
                    seen.add(key)
                    children.append(child)
                if len(children) >= room:
                    break
        self._search.candidates += len(children)
        return children

    def _copies(self) -> Asking[list[_Child]]:
        """Trees that act as the climber does wherever it goes. Most of a large fit is for states
        that only worse trees have reached."""
        search, room = self._search, self._room
        seeds = np.append(self.seeds, fresh_seeds(search, room.seeds_in(_TRAINING_STEPS)))
        outcome = yield from room.lesson(search.read(self._climber.text), seeds, self.cut or None)
        own = Examples(self._language.interface, room.examples.has_memory)
        for episode in outcome.episodes:
            taken = certain_chances(self._language.interface.action_entries, episode.taken)
            own.note(episode._replace(chances=taken, advised=episode.taken), 0.0)
        own.gather(search.rng)
        fitter = Fitter(own, self._language, self._remembers, search.rng)
        fits = sorted((fitter.exact() for _ in range(_REFITS)), key=fitting.count_tests)
        return [self._child(root) for root in (*fits[:2], fitter.tidied(self._climber.root))]

    def _may_pay(self, child: _Child) -> bool:
        return child.size < self._climber.size or not self._is_flawless

    def _needed_gain(self, child: _Child) -> float:
        """In total return. It is the price of the change of size, but the goal comes first."""
        count, goal = len(self.known), self._search.settings.goal
        price = PRICE * self._room.span * count * float(np.log2(child.size / self._climber.size))
        if goal is None:
            return price
        missing = goal * count - float(self.known.sum())
        return min(price, missing) if missing > 0 else max(price, missing)

    def _race(self, child: _Child) -> Asking[None]:
        """Play a child for as long as it may replace the climber, the most telling seeds first."""
        program, parent, span = self._search.read(child.text), self._climber, self._room.span
        self.tried, losses = np.append(self.tried, _checksum(child.text)), self._losses
        needed, is_failure = self._needed_gain(child), losses > _FAILURE * span
        order = np.lexsort((-self.knockouts, ~is_failure))
        # Failures are the longest episodes, so a tie with a parent that has many is not worth them.
        must_gain_by = _TRIED_FAILURES if is_failure.sum() > _TRIED_FAILURES else np.inf
        returns, played = self.known.copy(), 0
        while played < len(order):
            places = order[played : max(1, 2 * played)]
            is_lesson, played = played < _LESSON_SEEDS, played + len(places)
            returns[places] = yield from self._play(program, self.seeds[places], is_lesson)
            self.bests, gains = np.maximum(self.bests, returns), returns - self.known
            is_behind = gains.sum() + _HOPE * losses[order[played:]].sum() < needed - 1e-9 * span
            if is_behind or (played >= must_gain_by and gains.sum() <= 0):
                if gains[worst := places[gains[places].argmin()]] < 0:
                    self.knockouts[worst] += 1
                if not is_lesson and gains[worst] < -_FAILURE * span:
                    yield from self._play(program, self.seeds[[worst]], True)
                return
        merit = gains.sum() - needed
        if merit > 1e-9 * span or (child.size, child.cost) < (parent.size, parent.cost):
            if child.size < parent.size or gains.mean() > PRICE * span:
                self.stalled = 0
            self._climber, self.known = child, returns

    def _play(self, program: Controller, seeds: Ints, is_lesson: bool) -> Asking[Floats]:
        """Episodes that last far longer than the teacher's are cut, unless that is seen to pay."""
        if is_lesson:
            outcome = yield from self._room.lesson(program, seeds, self.cut or None)
            lengths = np.array([len(episode.inputs) for episode in outcome.episodes])
            returns = outcome.returns
        else:
            request = Request.every(program.forest, program.genome[None], seeds)
            returns, lengths, *_ = yield request._replace(steps=self.cut or None)
        self.idle_steps += int(lengths.sum())
        if (returns[lengths == self.cut] > np.median(self._room.teacher_returns)).any():
            self.cut = 0
        return returns


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())
