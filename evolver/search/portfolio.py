"""Several searches as one. Effort goes to whichever is gaining, and more to the one that leads."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Arrays, Floats, under
from evolver.core.errors import EvolverError
from evolver.languages.controller import Controller
from evolver.problems.base import Request
from evolver.search.base import Asking, Generation, Search
from evolver.search.climbers import rounding
from evolver.search.racing import fresh_seeds

_FAVOUR = 4  # the favourite may go so many times as long without a gain
_EFFORT_A_CANDIDATE = 100  # to make one and screen it, in the units of `Problem.effort`
_CHEAP_SEEDS, _COSTLY_SEEDS, _MOST_SEEDS = 512, 10, 1 << 14
_CLEAR_ERRORS, _SEEDS_FOR_A_TIE, _COMPARING_SHARE = 3, 80, 0.1
_OWN = "portfolio."


class Member(NamedTuple):
    search: Search
    prefix: str
    """Before the names of its state in a checkpoint. Only the first member's is empty."""
    delay: tuple[float, float] = (0, 0)
    """It begins once the favourite has spent this effort without a gain: where one seed will do,
    and where seeds matter."""
    weight: float = 1.0
    """How long it may go without a gain, beside the others."""


class Portfolio(Search):
    """A generation is one of a member. The champion is the favourite's.

    The favourite is the search that has reached the goal, or else whose champion does best on
    common seeds. If those cannot tell two apart, the smaller program leads. Where steps are
    costly, champions play few seeds at first, and more while the order is in doubt.

    It stores its members whole, under prefixes, and so has no `parts`.

    Attributes:
        validation: The common seeds.
        results: The champions' returns on them, in shape (seeds, members); NaN if not played.
        examined: A checksum of each champion that those are for.
        champion_sizes: Each champion's size, once simplified.
        records: Each member's best mean return on the first of the seeds.
        waited: Each member's effort since that last rose.
        credit: The effort that comparing on more seeds may take.
    """

    GENOMES = ()
    STATE = (
        *("favourite", "validation", "results", "examined", "champion_sizes"),
        *("records", "waited", "credit"),
    )

    def __init__(self, members: Sequence[Member], seed: int) -> None:
        first = members[0].search
        super().__init__(first.problem, first.language, seed, first.goal)
        self._plans, self.members = members, [member.search for member in members]
        self._first_seeds = _CHEAP_SEEDS if self.problem.has_cheap_steps else _COSTLY_SEEDS
        self.favourite = min(range(len(members)), key=lambda number: members[number].delay)
        self.validation = fresh_seeds(self, self._first_seeds)
        if not self.problem.has_cheap_steps:  # members play these for their scores anyway
            self.validation = np.arange(self._first_seeds)
        self.results = np.full((self._first_seeds, len(members)), np.nan)
        self.examined, self.champion_sizes, self.waited = np.zeros((3, len(members)), np.int64)
        self.records, self.credit = np.full(len(members), -np.inf), 0.0
        self.settle()

    @property
    def best(self) -> Controller:
        return self.members[int(self.settled["favourite"])].best

    @property
    def is_polishing(self) -> bool:
        return self.members[self.favourite].is_polishing

    def run_generation(self) -> Asking[Generation]:
        turn = self._whose_turn()
        member, before = self.members[turn], self.members[turn].candidates
        summary = yield from self._counted(turn, member.run_generation())
        self.waited[turn] += _EFFORT_A_CANDIDATE * (member.candidates - before)
        member.generation += 1
        self.offered, member.offered = self.offered + member.offered, []
        if member.seed_matters and not self.seed_matters:
            for other in self.members:
                other.seed_matters, other.solved = True, other.solved and other is member
            self.examined[:], self.records[:] = 0, -np.inf
        begun = [number for number, each in enumerate(self.members) if each.generation]
        if len(begun) > 1 or not self.problem.has_cheap_steps:
            yield from self._examine(begun, turn)
            yield from self._choose_favourite(begun)
        return summary._replace(best=self.members[self.favourite].score)

    def go_on_from(self, start: Controller) -> None:
        """The members that take it go first. With fixed parts, the others never begin."""
        takers, refusals = [], list[EvolverError]()
        for number, member in enumerate(self.members):
            try:
                member.go_on_from(start)
                takers.append(number)
            except EvolverError as refusal:
                is_alike = isinstance(start.language, type(member.language))
                refusals.insert(0 if is_alike else len(refusals), refusal)
        if not takers:
            raise refusals[0]  # that of a search in the start's language, if there is one
        self.favourite = min(takers, key=lambda number: self._plans[number].delay)
        self.start, self.fixed = start, self.members[self.favourite].fixed
        self._plans = [
            plan._replace(delay=(np.inf, np.inf)) if self.fixed and number not in takers else plan
            for number, plan in enumerate(self._plans)
        ]
        self.settle()

    def contenders(self) -> list[Controller]:
        return [
            each for member in self.members if member.generation for each in member.contenders()
        ]

    def learn_that_seed_matters(self) -> None:
        for member in self.members:
            member.learn_that_seed_matters()
        self.examined[:], self.records[:] = 0, -np.inf
        self.settle()

    def settle(self) -> None:
        for member in self.members:
            noted = [member.settled.get(name) for name in ("generation", "seed_matters")]
            if noted != [member.generation, member.seed_matters]:
                member.settle()
        self.settled = {name: np.array(getattr(self, name)) for name in self.STATE}
        favourite = self.members[self.favourite]
        self.forest, self.champion = favourite.forest, favourite.champion
        self.score, self.solved = favourite.score, favourite.solved
        self.seed_matters = favourite.seed_matters
        self.generation = sum(member.generation for member in self.members)
        self.candidates = sum(member.candidates for member in self.members)

    def close(self) -> None:
        for member in self.members:
            member.close()
        super().close()

    def state(self) -> Arrays:
        state = {_OWN + name: array for name, array in self.settled.items()}
        for search, prefix, *_ in self._plans:
            state |= {prefix + name: array for name, array in search.state().items()}
        return state

    def restore(self, state: Arrays) -> None:
        for search, prefix, *_ in self._plans:
            search.restore(under(prefix, state))
        for name, fresh in self.settled.items():
            stored, first = state[_OWN + name], int(name in ("validation", "results"))
            if (stored.dtype, stored.shape[first:]) != (fresh.dtype, fresh.shape[first:]):
                raise ValueError(f"its {name} does not fit the settings")
            setattr(self, name, stored if stored.ndim else stored.item())
        fits = self._first_seeds <= len(self.validation) == len(self.results)
        if not (fits and self.favourite in range(len(self.members)) and self.validation.min() >= 0):
            raise ValueError("its searches do not fit together")
        if self.members[0].generation and not self.members[self.favourite].generation:
            self.favourite = 0  # the others have joined a run that was stored without them
        self.settle()

    def _whose_turn(self) -> int:
        if self.is_polishing or not self.generation:
            return self.favourite
        turns = []
        for number, (search, _, delay, weight) in enumerate(self._plans):
            if search.generation:
                patience = weight * (_FAVOUR if number == self.favourite else 1)
                turns.append((self.waited[number] / patience, number != self.favourite, number))
            elif self.waited[self.favourite] >= delay[self.seed_matters]:
                return number
        return min(turns)[-1]

    def _counted(self, turn: int, work: Asking[Generation]) -> Asking[Generation]:
        """Do a search's work, and add up its effort."""
        try:
            request = next(work)
            while True:
                outcome = yield request
                self.waited[turn] += (effort := self.problem.effort(outcome.lengths))
                self.credit += _COMPARING_SHARE * effort
                request = work.send(outcome)
        except StopIteration as end:
            summary: Generation = end.value
            return summary

    def _examine(self, begun: list[int], turn: int) -> Asking[None]:
        """Score each new champion, and note whose search has gained."""
        for number in begun:
            if number != turn and self.examined[number]:
                continue
            member = self.members[number]
            if (checksum := _checksum(member)) == self.examined[number]:
                continue
            simple = member.controller(member.champion[0]).program.simplified()
            self.examined[number], self.champion_sizes[number] = checksum, simple.size
            self.results[:, number] = np.nan
            mean = (yield from self._returns(number, self._first_seeds)).mean()
            if mean > self.records[number] + rounding(mean):
                # A search that seldom wins gains easily at first, which must not stall the others.
                weight = 1 if number == self.favourite else min(1, self._plans[number].weight)
                self.waited[number] = (1 - weight) * self.waited[number]
            self.records[number] = max(self.records[number], mean)

    def _choose_favourite(self, begun: list[int]) -> Asking[None]:
        """Let each of the others meet the favourite."""
        for rival in begun:
            if rival == self.favourite:
                continue
            pair = sorted([rival, self.favourite])
            count = int(np.isfinite(self.results[:, pair]).all(axis=1).sum())
            while True:
                first = yield from self._returns(pair[0], count)
                gains = (yield from self._returns(pair[1], count)) - first
                error = gains.std() / count**0.5
                is_clear = abs(gains.mean()) > _CLEAR_ERRORS * error or not self.seed_matters
                if (
                    is_clear
                    or self.problem.has_cheap_steps
                    or self.credit < 0
                    or count >= _MOST_SEEDS
                ):
                    break
                count *= 2
            is_even = self.members[rival].solved == self.members[self.favourite].solved
            if is_even and error and not is_clear and count < _SEEDS_FOR_A_TIE:
                continue  # too few to tell a tie from a loss
            margin = error + rounding(max(first.mean(), first.mean() + gains.mean()))
            merits = [
                (self.members[n].solved, sign * gains.mean() >= -margin, -self.champion_sizes[n])
                for n, sign in zip(pair, (-1, 1), strict=True)
            ]
            self.favourite = pair[int(merits[1] > merits[0])]

    def _returns(self, number: int, count: int) -> Asking[Floats]:
        """A member's champion's returns on the first of the common seeds."""
        member = self.members[number]
        if (more := count - len(self.validation)) > 0:
            self.validation = np.append(self.validation, fresh_seeds(self, more))
            self.results = np.vstack([self.results, np.full((more, len(self.members)), np.nan)])
        if len(missing := np.flatnonzero(np.isnan(self.results[:count, number]))):
            seeds = self.validation[missing] if member.seed_matters else np.arange(1)
            outcome = yield Request.every(member.forest, member.champion, seeds)
            self.results[missing, number] = outcome.returns
            self.credit -= self.problem.effort(outcome.lengths)
        return self.results[:count, number]


def _checksum(search: Search) -> int:
    """That of its champion's text, and never 0."""
    champion = search.forest.language.program(search.forest, search.champion[0])
    return 1 + zlib.crc32(str(champion).encode())
