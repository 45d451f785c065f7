"""The search of a distillation: students propose programs, and real episodes judge them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from evolver.core.arrays import Arrays, Floats, Ints, under
from evolver.distillation import formulas
from evolver.distillation.classroom import Classroom, Proposal, Student
from evolver.distillation.examples import Examples
from evolver.distillation.formulas import LinearStudent
from evolver.distillation.lessons import Lessons
from evolver.distillation.refining import Refiner
from evolver.distillation.settings import DistillSettings
from evolver.distillation.trees import TreeStudent
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.languages.trees.language import Trees
from evolver.methods.portfolios import has_categories
from evolver.problems.base import Outcome
from evolver.search.base import Asking, Generation
from evolver.search.linear import suits
from evolver.search.proposals import ProposingSearch
from evolver.search.racing import confirm_goal, standard_error

TREES, LINEAR, REFINER = range(3)
_REFINER = "refiner."
_FAVOUR = 6  # the student that made the champion gets so many times the steps of another
_IMITATION_STEPS = 400_000  # after these, trees that still shrink no longer put off the goal
_REFINING_STEPS = 500_000  # with no gain in these, a formula that has reached its goal is final
_REFINING_STEPS_A_NODE = 25_000  # a large one waits longer, as its cuts need more tuning
_PRICE_PAST_AIM = 0.1
_BRIEF_SEEDS, _BRIEF_STEPS = 16, 1000
_VALIDATION_SEEDS, _VALIDATION_STEPS = (64, 256), 30_000
_PRECISION, _TOLERANCE = 0.005, 0.02  # of the span: for a validation, and below the teacher


class Distillation(ProposingSearch):
    """Generation 0 scores a program that ignores its inputs, and in generation 1 the teacher plays.
    Each later one is a student's.

    Confirming a goal takes many episodes, so there is no goal until imitation has done what it can.

    Args:
        has_memory: As for the `Teacher`.

    Attributes:
        spent: The steps that each student has had.
        maker: The student that made the champion.
        won_at: The refiner's steps when the champion last changed.
        has_imitated: Whether the goal is in force.
        fits_formulas: Whether the inputs or actions are quantities, as far as random play showed.
    """

    STATE = (*ProposingSearch.STATE, "spent", "maker", "won_at", "has_imitated", "fits_formulas")
    problem: Lessons
    settings: DistillSettings

    def __init__(
        self, problem: Lessons, settings: DistillSettings, seed: int, has_memory: bool
    ) -> None:
        trees = next((each for each in problem.languages if isinstance(each, Trees)), None)
        language = trees or problem.language(Formulas)
        blank = trees.actions[0] if trees else formulas.blank(problem.language(Formulas))
        super().__init__(problem, language, settings, seed, blank)
        self.room = Classroom(self, Examples(language.interface, has_memory))
        self.refiner = Refiner(self, problem, seed + 2**62)
        self.students: dict[int, Student] = {REFINER: self.refiner}
        if trees:
            self.students[TREES] = TreeStudent(self, self.room)
        if any(isinstance(each, Formulas) for each in problem.languages):
            self.students[LINEAR] = LinearStudent(self, self.room)
        self.parts += [self.room, self.room.examples, *self.students.values()]
        self.fits_formulas = not trees or (
            LINEAR in self.students
            and suits(problem.language(Formulas))
            and not has_categories(problem)
        )
        self.spent, self.goal, self.has_imitated = np.zeros(3, np.int64), None, False
        self.maker = self._turn = TREES if trees else LINEAR
        self.won_at = 0
        self._heard: list[tuple[Ints, Floats]] = []
        self._proposed: Controller | None = None

    @property
    def is_polishing(self) -> bool:
        if not self.solved:
            return False
        is_shrinking = self.maker != TREES and self.fits_formulas and not self.refiner.is_done
        patience = max(_REFINING_STEPS, _REFINING_STEPS_A_NODE * self._champion.size)
        is_shrinking &= self.spent[REFINER] - self.won_at < patience
        is_behind = self.settings.match_teacher and self.champion_returns.mean() < self._teachers
        return bool(is_shrinking or is_behind)

    def run_generation(self) -> Asking[Generation]:
        room, cases = self.room, self.settings.cases
        if not self.generation:
            yield from self.challenge(self._champion, 0, 0)
            return Generation(self.score, self.score, self._champion.size)
        if not room.has_begun:
            may_sample, budget = self.problem.teacher.may_sample, self.settings.steps
            yield from room.watch_teacher(self._champion, self.score / cases, may_sample, budget)
            room.examples.gather(self.rng)
            self.spent[:] = 0
            return Generation(self.score, room.teacher_returns.mean() * cases, self._champion.size)
        if self._has_imitated_enough:
            self._turn = self.maker
            yield from self._take_up_goal()
        else:
            self._turn = self._whose_turn()
            if proposal := (yield from self.students[self._turn].run_generation()):
                yield from self._judge(proposal)
        room.examples.gather(self.rng)
        self._begin_refining_if_due()
        return Generation(self.score, self.champion_returns.mean() * cases, self._champion.size)

    def tell(self, returns: ArrayLike | Outcome) -> Generation | None:
        if isinstance(returns, Outcome):
            self.spent[self._turn] += returns.lengths.sum()
        return super().tell(returns)

    def contenders(self) -> list[Controller]:
        refining = self.refiner.search
        return refining.contenders() if refining and refining.generation else []

    def state(self) -> Arrays:
        inner = self.refiner.search_state()
        return super().state() | {_REFINER + name: array for name, array in inner.items()}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self.refiner.restore_search(under(_REFINER, state))

    def check(self) -> None:
        super().check()
        if len(self.spent) != 3 or self.maker not in self.students:
            raise ValueError("its students do not fit together")
        self.goal = self._goal if self.has_imitated else None

    @property
    def _teachers(self) -> float:
        """The least mean return that counts as the teacher's score."""
        returns = self.room.teacher_returns
        return float(returns.mean() - standard_error(returns) - _TOLERANCE * self.room.span)

    @property
    def _goal(self) -> float | None:
        """The task's, or else the score of a teacher that has learnt something."""
        if self.settings.goal is not None or not self.settings.match_teacher:
            return self.settings.goal
        return self._teachers if self._teachers > self.room.floor else None

    @property
    def _aim(self) -> float | None:
        """The mean return that surely reaches the goal and the teacher, if there is either."""
        returns, aims = self.room.teacher_returns, [self.settings.goal]
        if self.settings.match_teacher and self._teachers > self.room.floor:
            aims.append(min(returns.mean() + standard_error(returns), returns.max()))
        return max((aim for aim in aims if aim is not None), default=None)

    @property
    def _has_imitated_enough(self) -> bool:
        trees = self.students.get(TREES)
        has_waited = isinstance(trees, TreeStudent) and not trees.attempts
        has_waited &= self.maker == TREES or self.spent[TREES] < _IMITATION_STEPS // 4
        is_idle = self.students[self.maker].is_done or self.maker == REFINER
        is_idle = is_idle or self.spent[TREES] >= _IMITATION_STEPS
        return is_idle and not (self.has_imitated or has_waited or self._is_fitting_formulas)

    @property
    def _is_fitting_formulas(self) -> bool:
        return self.fits_formulas and not self.students[LINEAR].is_done

    def _whose_turn(self) -> int:
        if self._is_fitting_formulas:
            return LINEAR
        turns = [TREES] if TREES in self.students else []
        if self.refiner.search and not (turns and self.refiner.is_done):
            turns.append(REFINER)
        favourite = REFINER if self.maker == LINEAR else self.maker
        return min(turns, key=lambda turn: self.spent[turn] / (_FAVOUR if turn == favourite else 1))

    def _judge(self, proposal: Proposal) -> Asking[None]:
        room, program = self.room, proposal.program
        most = brief = room.seeds_in(_BRIEF_STEPS, _BRIEF_SEEDS)
        if proposal.validation != "brief":
            least = min(
                room.seeds_in(_VALIDATION_STEPS, _VALIDATION_SEEDS[0]), _VALIDATION_SEEDS[1]
            )
            wanted = room.seeds_for(_PRECISION, least, _VALIDATION_STEPS)
            # Early on, validating must not take most of the steps.
            most = min(wanted, room.seeds_in(int(self.spent.sum()) // 3, 2 * brief))
        self._proposed, self._heard = program, []
        self.offered.append(program)
        if has_won := (yield from self.challenge(program, most, self._price(proposal))):
            self.maker, self.won_at = self._turn, int(self.spent[REFINER])
        # A clear win takes too few seeds to tell how good the new champion is.
        is_full = proposal.validation == "full" and program.text == self._champion.text
        if (played := len(self.champion_returns)) < (count := most if is_full else brief):
            more = yield from self._play(self._champion, played, count)
            self.champion_returns = np.append(self.champion_returns, more.returns)
        room.ceiling = max(room.ceiling, float(self.champion_returns.mean()))
        self.students[self._turn].hear(*self._all_heard(), has_won)

    def _price(self, proposal: Proposal) -> float:
        """The return that is worth giving up for a program of half the size."""
        returns, span, goal = self.champion_returns, self.room.span, self.settings.goal
        price, aim = proposal.price * span, self._aim
        halvings = np.log2(self._champion.size / proposal.program.size)
        if self._turn != TREES and aim is not None and (spare := returns.mean() - aim) > 0:
            # A formula's last points of return cost many terms, so what lies above the aim may go.
            spare = (spare - standard_error(returns)) / halvings if halvings > 0 else np.inf
            price = float(np.clip(spare, price, _PRICE_PAST_AIM * span))
        if goal is not None:  # no saving is worth missing it
            price = min(price, abs(returns.mean() - goal) / 2)
        return price

    def _take_up_goal(self) -> Asking[None]:
        """See whether the champion holds the goal. Where it fails, the trees have more to learn."""
        self.goal, self.has_imitated = self._goal, True
        self._proposed, self._heard = self._champion, []
        play: Callable[[int, int], Asking[Outcome]] = partial(self._play, self._champion)
        played = len(self.champion_returns) * self.seed_matters
        outcome = yield from play(played, played + 1)
        returns = np.append(self.champion_returns[:played], outcome.returns)
        self.solved = self.reaches_goal(returns.mean())
        if self.seed_matters:
            length = self.room.length
            returns, self.solved = yield from confirm_goal(self, play, returns, length)
        self.champion_returns = returns
        if isinstance(trees := self.students[self.maker], TreeStudent) and not self.solved:
            trees.go_on_from_best(self.validation_seed + np.arange(len(returns)), returns)

    def _begin_refining_if_due(self) -> None:
        """Formulas are always tuned and pruned. Trees are evolved only if they miss the goal."""
        if self.refiner.search or self._is_fitting_formulas:
            return
        if isinstance(linear := self.students.get(LINEAR), LinearStudent) and self.fits_formulas:
            start = linear.best
        elif self.has_imitated:
            start = self._champion
        else:
            return
        self.refiner.begin(start, self._aim)
        if self.refiner.search:
            self.spent[REFINER] = self.won_at = int(self.spent[TREES]) // _FAVOUR

    def _play(self, program: Controller, start: int, end: int) -> Asking[Outcome]:
        outcome = yield from super()._play(program, start, end)
        if program is self._proposed:
            self._heard.append((self.validation_seed + np.arange(start, end), outcome.returns))
        return outcome

    def _all_heard(self) -> tuple[Ints, Floats]:
        """The last proposal's validation seeds and returns. The champion plays none again."""
        if not self._heard:
            returns = self.champion_returns
            return self.validation_seed + np.arange(len(returns)), returns
        seeds, returns = map(np.concatenate, zip(*self._heard, strict=True))
        return seeds, returns
