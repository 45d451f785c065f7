"""Two searches as one. Effort goes to whichever is gaining, and more to the one that is ahead."""

import zlib

import numpy as np

from evolver.core.arrays import Arrays, under
from evolver.languages.controller import Controller
from evolver.problems.base import Problem
from evolver.search.base import Asking, Generation, Search
from evolver.search.climbers import rounding
from evolver.search.frontier import FrontierSearch
from evolver.search.machines import WIDEST_SENSOR, MachineSearch
from evolver.search.racing import fresh_seeds
from evolver.search.settings import FrontierSettings

# The first search's effort before the second begins: with one seed, and where seeds matter.
_HEAD_START = 240e6, 800e6
_FAVOUR = 4  # the favourite may go so many times as long without a gain
_EFFORT_A_CANDIDATE = 100  # to make one and screen it, in the units of `Problem.effort`
_VALIDATION_SEEDS = 512
_OWN, _SECOND = "portfolio.", "second."


def trees_and_machines(problem: Problem, settings: FrontierSettings, seed: int) -> Search:
    """The default search for discrete sensors. Trees go first, as they are the simpler."""
    trees = FrontierSearch(problem, settings, seed)
    widths = trees.forest.language.sensor_values
    if not (settings.machines and any(1 < width <= WIDEST_SENSOR for width in widths)):
        return trees
    return Portfolio(trees, MachineSearch(problem, settings, seed + 2**63), seed + 2**64)


class Portfolio(Search):
    """A generation is one of either search. The champion is the favourite's.

    The favourite is the search that has reached the goal, or else whose champion does better on
    seeds that neither trains on. If those cannot tell the two apart, the smaller program leads.

    It stores both searches whole, under prefixes, and so has no `parts`.

    Attributes:
        validation: Those seeds.
        results: Each champion's returns on them, in shape (seeds, 2).
        examined: A checksum of each champion that played them.
        champion_sizes: Each champion's size, once simplified.
        records: Each search's best mean return on them.
        waited: Each search's effort since that last rose.
    """

    GENOMES = ()
    STATE = (
        "favourite",
        "validation",
        "results",
        "examined",
        "champion_sizes",
        "records",
        "waited",
    )

    def __init__(self, first: Search, second: Search, seed: int) -> None:
        super().__init__(first.problem, first.forest.language, seed, first.goal)
        self.members, self.favourite = (first, second), 0
        self.validation, self.results = (
            fresh_seeds(self, _VALIDATION_SEEDS),
            np.zeros((_VALIDATION_SEEDS, 2)),
        )
        self.examined, self.champion_sizes, self.waited = np.zeros((3, 2), np.int64)
        self.records = np.full(2, -np.inf)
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
        member.generation, seed_matters = member.generation + 1, member.seed_matters
        if seed_matters and not self.seed_matters:
            self.members[1 - turn].seed_matters, self.members[1 - turn].solved = True, False
            self.examined[:], self.records[:] = 0, -np.inf
        if self.members[1].generation:
            yield from self._examine(turn, seed_matters)
        return summary._replace(best=self.members[self.favourite].score)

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
        self.forest, self.champion, self.score = (
            favourite.forest,
            favourite.champion,
            favourite.score,
        )
        self.solved, self.seed_matters = favourite.solved, favourite.seed_matters
        self.generation = sum(member.generation for member in self.members)
        self.candidates = sum(member.candidates for member in self.members)

    def close(self) -> None:
        for member in self.members:
            member.close()
        super().close()

    def state(self) -> Arrays:
        first, second = (member.state() for member in self.members)
        own = {_OWN + name: array for name, array in self.settled.items()}
        return first | own | {_SECOND + name: array for name, array in second.items()}

    def restore(self, state: Arrays) -> None:
        self.members[0].restore(state)
        self.members[1].restore(under(_SECOND, state))
        for name, fresh in self.settled.items():
            stored = state[_OWN + name]
            if (stored.dtype, stored.shape) != (fresh.dtype, fresh.shape):
                raise ValueError(f"its {name} does not fit the settings")
            setattr(self, name, stored if stored.ndim else stored.item())
        if (
            self.favourite not in (0, bool(self.members[1].generation))
            or (self.validation < 0).any()
        ):
            raise ValueError("its searches do not fit together")
        self.settle()

    def _whose_turn(self) -> int:
        if not self.members[1].generation:
            return int(self.waited[0] >= _HEAD_START[self.seed_matters])
        is_patient = self.waited[self.favourite] <= _FAVOUR * self.waited[1 - self.favourite]
        return self.favourite if is_patient or self.is_polishing else 1 - self.favourite

    def _counted(self, turn: int, work: Asking[Generation]) -> Asking[Generation]:
        """Do a search's work, and add up its effort."""
        try:
            request = next(work)
            while True:
                outcome = yield request
                self.waited[turn] += self.problem.effort(outcome.lengths)
                request = work.send(outcome)
        except StopIteration as end:
            summary: Generation = end.value
            return summary

    def _examine(self, turn: int, seed_matters: bool) -> Asking[None]:
        """Score each new champion, and choose the favourite."""
        for number, member in enumerate(self.members):
            if number != turn and self.examined[number]:
                continue
            champion = member.forest.language.program(member.forest, member.champion[0])
            if (checksum := 1 + zlib.crc32(str(champion).encode())) != self.examined[number]:
                seeds = self.validation if seed_matters else np.arange(1)
                (self.results[:, number],) = yield from member.returns(member.champion, seeds)
                simple = member.controller(member.champion[0]).program.simplified()
                self.examined[number], self.champion_sizes[number] = checksum, simple.size
        means = self.results.mean(axis=0)
        self.waited[means > self.records + rounding(means)] = 0
        self.records = np.maximum(self.records, means)
        margin = np.diff(self.results).std() / _VALIDATION_SEEDS**0.5 + rounding(means.max())
        merits = [
            (each.solved, mean >= means.max() - margin, -size)
            for each, mean, size in zip(self.members, means, self.champion_sizes, strict=True)
        ]
        self.favourite = int(merits[1] > merits[0])
