"""Hill climbers, each of which races its own children on its own number of seeds."""

from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.rng import uniforms
from evolver.problems.base import Request
from evolver.search.base import Asking, Part, Search

LEVELS = 7
_FIRST_SEEDS, _GROWTH = 16, 4  # each level, and each round of a race, multiplies the seeds
_TIE_SEEDS = 64  # past these, a child that is level with its parent has to be smaller
_ROUNDING = 1e-9


class Climbers(Part):
    """A climber is one program, which a child replaces if it does no worse.

    Attributes:
        climbers: The genomes.
        seeds: A climber trains on the first of these, and on more at each level.
        returns: Shape (seeds, climbers).
        means: Each climber's mean return on its seeds, or -inf if it has yet to play them.
        levels: Each climber's level.
        stalled: Each climber's generations since its last gain.
    """

    GENOMES = ("climbers",)
    STATE = ("seeds", "returns", "means", "levels", "stalled")

    def __init__(self, search: Search, genomes: Ints, seeds: Ints) -> None:
        self._search, self.climbers = search, genomes
        self.levels, self.stalled = np.zeros((2, len(genomes)), np.int64)
        self.train_on(seeds)

    def train_on(self, seeds: Ints) -> None:
        """Take other seeds, which every climber has yet to play."""
        self.seeds, self.returns = seeds, np.zeros((len(seeds), len(self.climbers)))
        self.means = np.full(len(self.climbers), -np.inf)

    @property
    def counts(self) -> Ints:
        """How many seeds each climber trains on."""
        return np.minimum(len(self.seeds), _FIRST_SEEDS * _GROWTH**self.levels)

    def race(self, children: Ints, parents: Ints, must_shrink: bool) -> Asking[None]:
        """Play children on more and more of their parents' seeds. The winners replace them.

        Args:
            children: Genomes. A climber that has yet to play has itself as its only child.
            parents: Each child's climber, in rising order.
            must_shrink: Take the smallest child that is no worse, in place of the best.
        """
        search, counts, tolerance = self._search, self.counts, rounding(self.means)
        starts = (uniforms(search.rng, len(counts)) * counts).astype(np.int64)
        growth = search.sizes(children) - search.sizes(self.climbers)[parents]
        played, gains = np.zeros((len(children), 0)), np.zeros(len(children))
        offspring = np.bincount(parents).max()
        while len(children):
            done = played.shape[1]
            rows, columns = np.nonzero(np.arange(done, done * _GROWTH or 1) < counts[parents, None])
            places = (starts[parents[rows]] + done + columns) % counts[parents[rows]]
            outcome = yield Request(search.forest, children, rows, self.seeds[places])
            played = np.hstack([played, np.zeros((len(children), columns.max() + 1))])
            played[rows, done + columns] = outcome.returns
            gains += np.bincount(rows, outcome.returns - self.returns[places, parents[rows]])
            gains[np.abs(gains) <= tolerance[parents]] = 0

            done = played.shape[1]
            finished = done >= counts[parents]
            tie_will_do = finished | (done < _TIE_SEEDS) | (growth < 0)
            fit = (gains >= 0) & (tie_will_do | ((gains > 0) & (not must_shrink)))
            fit = fit & ((growth <= 0) | (not must_shrink)) | (self.means[parents] == -np.inf)
            order = ranks(parents, np.where(fit, growth if must_shrink else -gains, np.inf))
            for child in np.flatnonzero(fit & finished & (order == 0)).tolist():
                row = parents[child]
                returns = np.roll(played[child, : counts[row]], starts[row])
                if returns.mean() > self.means[row] + tolerance[row] or (
                    must_shrink and growth[child]
                ):
                    self.stalled[row] = 0
                self.climbers[row], self.means[row] = children[child], returns.mean()
                self.returns[: len(returns), row] = returns
            going: Flags = fit & ~finished & (order < max(1, offspring / (2 * done)))
            children, parents, growth = children[going], parents[going], growth[going]
            played, gains = played[going], gains[going]

    def check(self) -> None:
        lengths = {*map(len, (self.climbers, self.means, self.levels, self.stalled))}
        fits = lengths == {self.returns.shape[1]} and 0 < len(self.seeds) == len(self.returns)
        if not (fits and (self.seeds >= 0).all() and np.isin(self.levels, range(LEVELS)).all()):
            raise ValueError("its climbers do not fit their seeds")


def rounding(means: Any) -> Any:
    """How far a return may lie from each of these and count as equal, as sums round differently."""
    return _ROUNDING * np.abs(np.where(np.isfinite(means), means, 0))


def ranks(groups: Ints, keys: Floats) -> Ints:
    """Each item's place in its group, lowest key first. The groups are in rising order."""
    places = np.empty(len(keys), np.int64)
    places[np.lexsort((keys, groups))] = np.arange(len(keys)) - groups.searchsorted(groups)
    return places
