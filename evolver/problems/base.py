"""What passes between a search and the problem that scores its programs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from evolver.core.arrays import Flags, Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.base import Language
from evolver.languages.batched import TRACE_REWARD
from evolver.languages.controller import Controller

Kind = TypeVar("Kind", bound=Vocabulary)

_ALL_WHOLE = 2**53  # no float past this has a fraction, so having none tells nothing

FAILED = -1e30
"""The return of an episode where a formula overflowed or gave NaN: the worst, and safe to add."""


def has_failed(returns: Any) -> Any:
    """Whether a return, or a sum or mean of returns, includes a `FAILED` episode."""
    return returns <= FAILED / 1e6


class Request(NamedTuple):
    """(program, case) pairs to score: pair i is `genomes[rows[i]]` on `cases[i]`."""

    forest: Forest[Any]
    genomes: Ints
    rows: Ints
    cases: Ints
    """For an environment, the episodes' seeds."""
    traced: bool = False
    """Whether the search would like to see each step of these episodes too."""
    rivals: "Request | None" = None
    """In a match, the other side of each pair."""
    steps: int | None = None
    """If given, episodes may be cut after so many steps: the search only screens by them."""
    recorded: bool = False
    """Whether the search would like these episodes' `Transitions`."""
    noise: float = 0.0
    """In recorded episodes, the chance of a random action in place of the program's."""

    @classmethod
    def every(
        cls, forest: Forest[Any], genomes: Ints, cases: Ints, traced: bool = False
    ) -> "Request":
        """Each genome on each case, genome by genome."""
        rows = np.arange(len(genomes)).repeat(len(cases))
        return cls(forest, genomes, rows, cases[None].repeat(len(genomes), axis=0).ravel(), traced)

    def pairs(self) -> Iterator[tuple[Controller, int]]:
        """The pairs as controllers and seeds, for scoring them yourself."""
        language = self.forest.language
        programs = (language.program(self.forest, genome) for genome in self.genomes)
        controllers = [Controller(program, language, trusted=True) for program in programs]
        for row, seed in zip(self.rows.tolist(), self.cases.tolist(), strict=True):
            yield controllers[row], seed

    def other_sides(self) -> list[Controller]:
        """In self-play, the controller that each of the pairs meets."""
        return [rival for rival, _ in self.rivals.pairs()] if self.rivals else []


class Traces(NamedTuple):
    """What `step` returned in some episodes, or in their first `lengths` steps if they are long."""

    steps: NDArray[np.float32]
    """As `Log.trace`."""
    lengths: Ints

    def total(self, steps: int) -> Floats:
        """Each episode's return after its first `steps` steps."""
        rewards = self.steps[:, : steps + 1, TRACE_REWARD]
        played = np.arange(rewards.shape[1]) <= self.lengths[:, None]
        totals: Floats = np.where(played, rewards, 0).sum(axis=1, dtype=np.float64)
        return totals


class Transitions(NamedTuple):
    """Whole episodes, one after another. Each has a row for its reset and one for each step."""

    inputs: Floats
    """Shape (rows, entries): the observations."""
    allowed: Flags
    """Shape (rows, joint actions): which of them are allowed. No columns without masks."""
    actions: Ints
    """The number of the joint action that led to a row. It is 0 where there are none."""
    rewards: Floats
    terminated: Flags

    @classmethod
    def joined(cls, parts: Sequence["Transitions"]) -> "Transitions":
        width = max(part.allowed.shape[1] for part in parts)
        whole = (  # an episode that showed no mask allowed everything
            p if p.allowed.size else p._replace(allowed=np.ones((len(p.inputs), width), bool))
            for p in parts
        )
        return cls(*map(np.concatenate, zip(*whole, strict=True)))


def first_rows(lengths: Ints) -> Ints:
    """Where each episode starts in `Transitions`."""
    return np.cumsum(lengths + 1) - lengths - 1


class Outcome(NamedTuple):
    """The answer to a request."""

    returns: Floats
    """One for each pair. Higher is better."""
    lengths: Ints
    """Each pair's steps, or 0 where they are not known."""
    keys: Ints
    """One for each genome; equal keys mean equal behaviour."""
    simulated: int = 0
    """The episodes that were really played."""
    traces: Traces | None = None
    transitions: Transitions | None = None


class Problem(ABC):
    """Whatever scores programs. A search reads its attributes; only the run loop calls `score`."""

    languages: Sequence[Vocabulary]
    """The languages that its programs can be written in."""
    step_limit = 1
    """The most steps in an episode."""
    has_cheap_steps = True
    """Whether many episodes play side by side, so that playing costs little beside thinking."""
    seed_matters = True
    """Whether a program's score can differ from one case to another, as far as is known."""
    seed_matters_is_certain = True
    """False if `seed_matters` is a guess, which a search should check as it goes."""

    _stored: tuple[Sequence[str], bool] | None = None
    _start: Controller | None = None

    def language(self, kind: type[Kind]) -> Kind:
        """Its language of this class."""
        return next(each for each in self.languages if isinstance(each, kind))

    def search_language(self, kind: type[Kind]) -> Kind:
        """The same, with any further symbols that a search needs."""
        plain, stored = self.language(kind), self._stored
        language = plain.as_stored(stored[0]) if stored else plain.for_search(self.observed_inputs)
        start = self._start
        if start and isinstance(language, Language) and language.kind == start.language.kind:
            return language.covering(start.program)
        return language

    def covering(self, start: Controller) -> Self:
        """For a search that goes on from a program, and so needs its tests and earlier inputs."""
        twin = copy.copy(self)
        twin._start = start
        return twin

    def has_whole_inputs(self) -> bool:
        """Whether every input that has been observed is a whole number, or infinite."""
        if self._stored:
            return self._stored[1]
        inputs = np.nan_to_num(self.observed_inputs(), posinf=0, neginf=0)
        return bool((np.abs(inputs) < _ALL_WHOLE).all() and not np.any(inputs % 1))

    def as_stored(self, symbols: Sequence[str], has_whole_inputs: bool) -> Self:
        """For a resumed search: with its run's first answers, which random play may not repeat."""
        twin = copy.copy(self)
        twin._stored = symbols, has_whole_inputs
        return twin

    def effort(self, lengths: Ints) -> int:
        """A measure of the work that pairs of these lengths take, the same on every machine."""
        return len(lengths)

    @abstractmethod
    def typical_inputs(self) -> Floats:
        """Inputs that programs really get, with a row for each example."""

    def observed_inputs(self) -> Floats:
        """The same examples, with a column for each entry: categories are not made one-hot."""
        return self.typical_inputs()

    @abstractmethod
    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        """Answer the requests of one or many searches."""

    def close(self) -> None:  # noqa: B027  (a dataset holds nothing to free)
        """Free whatever scoring has opened."""
