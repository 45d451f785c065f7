"""What every search has: ask and tell, the best so far, and a state that can be stored."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from evolver.core.arrays import Arrays, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.core.rng import seeded
from evolver.genomes.fixed import Template
from evolver.genomes.forest import Forest
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.brackets import MAX_NODES
from evolver.languages.controller import Controller
from evolver.problems.base import Outcome, Problem, Request
from evolver.search.pareto import front_numbers

_MOST_CONTENDERS = 12

Result = TypeVar("Result")
Asking: TypeAlias = Generator[Request, Outcome, Result]
"""Work that yields requests, is sent the outcome of each, and then returns its result."""


class Generation(NamedTuple):
    """A finished generation's best and mean scores, and its mean number of nodes."""

    best: float
    mean: float
    size: float


class Part:
    """A search, or a piece of one, that names the attributes which a checkpoint holds."""

    GENOMES: ClassVar[tuple[str, ...]] = ()
    """Arrays of genomes. No two may share memory, as each is renumbered in place."""
    STATE: ClassVar[tuple[str, ...]] = ()
    """Other arrays, and numbers. Only an array's first dimension may change in length."""

    def check(self) -> None:
        """After a restore, raise ValueError if the attributes do not fit together."""


class Search(Part, ABC):
    """The base of all searches. A subclass writes `run_generation`, and names its state.

    A checkpoint holds the state after the last whole generation, so an unfinished one is simply
    played again on resuming.

    Args:
        problem: What scores the programs.
        language: The one of `problem.languages` to search in.
        seed: Fixes all that is drawn from `rng`.
        goal: The mean return that solves the problem, if one is known.

    Attributes:
        max_size: The most nodes in one tree. A checkpoint with a larger one is refused.
        forest: Holds all the search's trees.
        parts: Pieces with state of their own, such as an archive. Names must not clash.
        champion: The best genome so far, as an array of one. A subclass sets it at once.
        score: The champion's score.
        solved: Whether the champion reaches the goal.
        generation: The number of finished generations.
        candidates: The number of programs made for them.
        start: The program that it goes on from, if any.
        fixed: The parts of that which must stay.
        offered: Programs for the run's front, which the caller takes away between generations.

    Example:
        docs/extending.md has a whole search.
    """

    GENOMES: ClassVar[tuple[str, ...]] = ("champion",)
    STATE: ClassVar[tuple[str, ...]] = (
        "rng",
        "generation",
        "candidates",
        "score",
        "solved",
        "seed_matters",
    )

    champion: Ints
    max_size = MAX_NODES

    def __init__(
        self, problem: Problem, language: Vocabulary, seed: int, goal: float | None
    ) -> None:
        self.problem, self.language, self.goal = problem, language, goal
        self.forest: Forest[Any] = Forest(language)
        self.parts: list[Part] = [self]
        self.rng = seeded(seed)
        self.generation = self.candidates = 0
        self.score, self.solved, self.seed_matters = -np.inf, False, problem.seed_matters
        self.start: Controller | None = None
        self.fixed = Template(language)
        self.offered: list[Controller] = []
        self._work: Asking[Generation] | None = None
        self.settled: Arrays = {}
        """The named state, as it was after the last whole generation."""

    @abstractmethod
    def run_generation(self) -> Asking[Generation]:
        """Do one generation. Ask for scores at least once, by `yield from self.returns(...)`."""

    @property
    def is_polishing(self) -> bool:
        """Whether it has reached the goal, and needs more generations to shrink its champion."""
        return False

    def go_on_from(self, start: Controller) -> None:
        """Before the first generation, make a program the champion, and the source of others.

        Raises:
            EvolverError: It is of a form that this search does not make.
        """
        self.champion = self.genome_of(start)
        self.start, self.fixed = start, Template(self.language, start.program.trees)

    def genome_of(self, program: Controller) -> Ints:
        """Store a program as an array of one genome. A search that can go on from one writes it."""
        raise cannot_start(program, "it takes no start")

    def contenders(self) -> list[Controller]:
        """The best programs for their sizes that it holds now. See `best_for_their_size`."""
        return []

    def best_for_their_size(self, genomes: Ints, scores: Floats) -> list[Controller]:
        """Some of the programs that no other beats on both score and size, the best included."""
        sizes = self.sizes(genomes)
        rows = np.flatnonzero(front_numbers(-scores, sizes) == 0)
        rows = rows[np.argsort(-sizes[rows])][:: 1 + len(rows) // _MOST_CONTENDERS]
        return [self.controller(genome) for genome in genomes[rows]]

    def learn_that_seed_matters(self) -> None:
        """Between generations: what one episode had shown was luck, so the search goes on."""
        self.seed_matters, self.solved = True, False
        self.settle()

    def returns(self, genomes: Ints, cases: Ints) -> Asking[Floats]:
        """Ask for each genome's return on each case, in shape (genomes, cases)."""
        outcome = yield Request.every(self.forest, genomes, cases)
        return outcome.returns.reshape(len(genomes), len(cases))

    def sizes(self, genomes: Ints) -> Ints:
        """The number of nodes in each genome's program."""
        return self.forest.sizes(genomes)

    def reaches_goal(self, mean_return: float) -> bool:
        # The tolerance forgives the rounding of a sum of returns.
        return self.goal is not None and bool(mean_return >= self.goal - 1e-12 * abs(self.goal))

    def ask(self) -> Request:
        """The (program, case) pairs to score next. It gives the same until `tell` is called."""
        if self._work is None:
            if not self.settled:
                self.settle()
            work = self.run_generation()
            self._request, self._work = next(work), work
        return self._request

    def tell(self, returns: ArrayLike | Outcome) -> Generation | None:
        """Take the scores of the pairs that `ask` gave.

        Args:
            returns: A finite number for each pair, higher being better; or a problem's `Outcome`.

        Returns:
            `(best, mean, size)` if that ends a generation, and otherwise None.

        Raises:
            EvolverError: There are too few or too many numbers, or one is not finite.
        """
        request = self.ask()
        if not isinstance(returns, Outcome):
            told, asked = np.array(returns, np.float64), len(request.cases)
            if told.shape != (asked,) or not np.isfinite(told).all():
                raise EvolverError(
                    f"tell needs {asked} finite numbers, one for each pair asked for"
                )
            returns = Outcome(told, np.zeros(asked, np.int64), np.arange(len(request.genomes)))
        assert self._work
        try:
            self._request = self._work.send(returns)
        except StopIteration as end:
            summary: Generation = end.value
            self._work, self.generation = None, self.generation + 1
            self.settle()
            return summary
        return None

    @property
    def best(self) -> Controller:
        """The best program of the finished generations."""
        self.check_scored()
        return self.controller(self.settled["champion"][0])

    def check_scored(self) -> None:
        if not self.generation:
            raise EvolverError("no program has been scored yet")

    def controller(self, genome: Ints) -> Controller:
        """The program that one of its genomes stands for."""
        language = self.forest.language
        return Controller(language.program(self.forest, genome), language, trusted=True)

    def settle(self) -> None:
        """Between generations: drop unused trees, and note the state for the next checkpoint."""
        if living := self._living():
            self.forest.collect(living)
        self.settled = {
            name: np.array(getattr(part, name))
            for part in self.parts
            for name in part.GENOMES + part.STATE
        }

    def close(self) -> None:
        """Free its memory now. Its parts refer to one another, so Python would wait to do that."""
        for part in self.parts[::-1]:
            vars(part).clear()

    def state(self) -> Arrays:
        """The state after the last whole generation."""
        if not self.settled:
            self.settle()
        genomes = {name: self.settled[name].copy() for p in self.parts for name in p.GENOMES}
        trees = self.forest.compacted(list(genomes.values())) if genomes else {}
        return self.settled | trees | genomes

    def restore(self, state: Arrays) -> None:
        """Go on from `state`, in a new search. Raises KeyError or ValueError if it does not fit."""
        for name, fresh in self.state().items():
            stored = state[name]
            if (stored.dtype, stored.ndim, stored.shape[1:]) != (
                fresh.dtype,
                fresh.ndim,
                fresh.shape[1:],
            ):
                raise ValueError(f"its {name} does not fit the settings")
        for part in self.parts:
            for name in part.GENOMES + part.STATE:
                setattr(part, name, state[name] if state[name].ndim else state[name].item())
        if self.rng.shape != (1,) or len(self.champion) != 1:
            raise ValueError("it is incomplete")
        if living := self._living():
            self.forest.restore(state, living, self.max_size)
        for part in self.parts:
            part.check()
        self.settle()

    def _living(self) -> list[Ints]:
        return [getattr(part, name) for part in self.parts for name in part.GENOMES]


def answer(work: Asking[None], problem: Problem) -> None:
    """Have a problem score all that some work asks for."""
    with suppress(StopIteration):
        request = next(work)
        while True:
            request = work.send(problem.score([request])[0])


def cannot_start(program: Controller, cause: str) -> EvolverError:
    """The error for a start that does not suit a search."""
    form, count = program.program.combine, len(program.program.trees)
    shape = f"a cycle of {count}" if form == "cycle" else f"a program of the form {form}"
    return EvolverError(f"this method cannot go on from {shape}: {cause}")
