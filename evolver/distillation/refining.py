"""The student that needs no teacher: a method of evolution, going on from a fitted program."""

from contextlib import suppress

import numpy as np

from evolver.core.arrays import Arrays
from evolver.core.errors import EvolverError
from evolver.distillation import formulas, trees
from evolver.distillation.classroom import Proposal, Student
from evolver.distillation.lessons import Lessons
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.methods.catalogue import find_method
from evolver.methods.portfolios import as_stored
from evolver.problems.base import Problem
from evolver.search.base import Asking, Search
from evolver.search.proposals import ProposingSearch

_GENERATIONS_A_PROPOSAL = 8
_FRUGAL = {"values": False, "linear": False, "brood": 32, "validation": 64}


class Refiner(Student):
    """It runs the default method for its start's language, once it has been given a start.

    A generation is either one of that method or a proposal, so that a checkpoint never holds the
    one without the other.

    Attributes:
        start_text, proposed_text: As bytes.
        aim: The mean return past which the method only shrinks; NaN for none.
        waiting: The generations since the last proposal.
    """

    STATE = ("start_text", "proposed_text", "aim", "waiting")

    def __init__(self, search: ProposingSearch, problem: Lessons, seed: int) -> None:
        self._outer, self._problem, self._seed = search, problem, seed
        self.start_text = self.proposed_text = np.zeros(0, np.uint8)
        self.aim, self.waiting = np.nan, 0
        self.search: Search | None = None

    @property
    def is_done(self) -> bool:  # type: ignore[override]
        return self._has_finished and not self._news

    def begin(self, start: Controller, aim: float | None) -> None:
        """Nothing begins if the method cannot take this start, as for a very large machine."""
        self.aim = np.nan if aim is None else aim
        with suppress(EvolverError):
            self.search = self._new_search(self._problem, start)
            self.start_text = self.proposed_text = np.frombuffer(str(start).encode(), np.uint8)

    def run_generation(self) -> Asking[Proposal | None]:
        search, is_due = self.search, self.waiting >= _GENERATIONS_A_PROPOSAL
        assert search
        if (is_due or self._has_finished) and (program := self._news):
            self.proposed_text, self.waiting = np.frombuffer(str(program).encode(), np.uint8), 0
            is_formula = isinstance(program.language, Formulas)
            return Proposal(program, formulas.PRICE if is_formula else trees.PRICE)
        before = search.candidates
        while not search.tell((yield search.ask())):
            pass
        self._outer.offered, search.offered = self._outer.offered + search.offered, []
        self._outer.candidates += search.candidates - before
        self.waiting += 1
        return None

    def search_state(self) -> Arrays:
        if not self.search:
            return {}
        return self.search.state() | {"language": np.array(self.search.language.names)}

    def restore_search(self, state: Arrays) -> None:
        if len(self.start_text):
            start = self._outer.read(self.start_text.tobytes().decode())
            self.search = self._new_search(as_stored(self._problem, state), start)
            self.search.restore(state)

    @property
    def _has_finished(self) -> bool:
        return bool(self.search and self.search.solved and not self.search.is_polishing)

    @property
    def _news(self) -> Controller | None:
        """The method's champion, unless that has been proposed, or is the run's already."""
        if not (self.search and self.search.generation):
            return None
        program = self.search.best.simplified()
        is_old = str(program).encode() == self.proposed_text.tobytes()
        return None if is_old or program.text.encode() == self._outer.text.tobytes() else program

    def _new_search(self, problem: Problem, start: Controller) -> Search:
        method, goal = find_method(start.language.default_method), float(self.aim)
        given = {"start": str(start), "goal": None if np.isnan(goal) else goal}
        given |= _FRUGAL if "values" in method.settings.model_fields else {}
        settings = method.settings_for(self._problem.task, given)
        # A user's start gives way to no smaller program that is a little worse. This one should.
        update = {"start": None, "cases": self._outer.settings.cases}
        search = method.search(
            problem.covering(start), settings.model_copy(update=update), self._seed
        )
        search.go_on_from(start)
        return search
