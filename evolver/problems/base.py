"""What passes between a search and whatever scores its genomes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from evolver.core.arrays import Floats, Ints
from evolver.genomes.forest import Forest
from evolver.languages.base import BaseLanguage
from evolver.languages.controller import BaseController


class Request(NamedTuple):
    """(genome, case) pairs to score: pair i is `genomes[players[i]]` on `seeds[i]`."""

    forest: Forest
    genomes: Ints
    players: Ints
    """Rows of `genomes`, in rising order."""
    seeds: Ints
    traced: bool = False
    """Whether the search would like to see each step of these episodes too."""
    rivals: Ints | None = None
    """In self-play, the genomes that play the other side."""
    opponents: Ints | None = None
    """In self-play, the row of `rivals` that each pair meets."""

    @classmethod
    def every(cls, forest: Forest, genomes: Ints, seeds: Ints) -> "Request":
        """Each genome on each seed, genome by genome."""
        players = np.arange(len(genomes)).repeat(len(seeds))
        return cls(forest, genomes, players, np.tile(seeds, len(genomes)))

    def pairs(self) -> Iterator[tuple[BaseController, int]]:
        """The pairs as controllers and seeds, for scoring them yourself."""
        controllers = self._controllers(self.genomes)
        for player, seed in zip(self.players.tolist(), self.seeds.tolist(), strict=True):
            yield controllers[player], seed

    def other_sides(self) -> list[BaseController]:
        """In self-play, the controller that each of the pairs meets."""
        if self.rivals is None or self.opponents is None:
            return []
        rivals = self._controllers(self.rivals)
        return [rivals[row] for row in self.opponents.tolist()]

    def _controllers(self, genomes: Ints) -> list[BaseController]:
        language = self.forest.language
        assert isinstance(language, BaseLanguage)
        return [language.controller(self.forest.program(genome)) for genome in genomes]


TRACE_ACTION, TRACE_REWARD, TRACE_READINGS = range(3)


class Traces(NamedTuple):
    """What `step` returned in some episodes, or in their first `lengths` steps if they are long."""

    steps: NDArray[np.float32]
    """[episode, step]: the action, its reward and the readings after it. Step 0 is the reset."""
    lengths: Ints

    def total(self, steps: int) -> Floats:
        """Each episode's return after its first `steps` steps."""
        rewards = self.steps[:, : steps + 1, TRACE_REWARD]
        played = np.arange(rewards.shape[1]) <= self.lengths[:, None]
        totals: Floats = np.where(played, rewards, 0).sum(axis=1, dtype=np.float64)
        return totals


FAILED = -1e30
"""The return of an episode where a formula overflowed or gave NaN: the worst, and safe to add."""


def has_failed(returns: Any) -> Any:
    """Whether a return, or a sum or mean of returns, includes a `FAILED` episode."""
    return returns <= FAILED / 1e6


class Outcome(NamedTuple):
    """The answer to a request."""

    returns: Floats
    lengths: Ints
    keys: Ints
    """One for each genome; equal keys mean equal behaviour."""
    simulated: int
    """The episodes that were really played."""
    traces: Traces | None = None


class Judge(Protocol):
    """Whatever answers requests. A task's language makes one."""

    def score(self, requests: Sequence[Request]) -> list[Outcome]: ...

    def close(self) -> None: ...
