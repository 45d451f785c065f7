"""Archives: which programs a racing search keeps, and which of them it breeds from."""

from abc import ABC, abstractmethod

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.search.base import Asking, Part, Search
from evolver.search.pareto import front_numbers
from evolver.search.selection import roulette, tournament

_CELLS = 48
_RANK_POWER = 2.5
_TOURNAMENT_SIZE = 3


class Archive(Part, ABC):
    """Programs with their returns on the training seeds.

    A new kind writes `select`, and is handed to `FrontierSearch` or `FormulaSearch`.

    Attributes:
        archive: The genomes.
        training: The training seeds.
        returns: Each genome's return on each training seed, flat.
        openings: Each genome's return early in its episode, where that is known.
    """

    GENOMES = ("archive",)
    STATE = ("training", "returns", "openings")

    def __init__(self, search: Search, training: Ints) -> None:
        self.search, self.training = search, training
        self.clear()

    def clear(self) -> None:
        self.archive = self.search.champion[:0].copy()
        self.returns, self.openings = np.zeros((2, 0))

    @abstractmethod
    def select(self, count: int) -> Ints:
        """Drop the programs that are not worth keeping, and pick `count` rows as parents."""

    @property
    def table(self) -> Floats:
        """The returns, in shape (genomes, training seeds)."""
        return self.returns.reshape(-1, len(self.training))

    @property
    def means(self) -> Floats:
        means: Floats = self.table.mean(axis=1)
        return means

    @property
    def sizes(self) -> Ints:
        return self.search.sizes(self.archive)

    @property
    def leader(self) -> int:
        """The row with the best mean return, and of equals the smallest."""
        return int(np.lexsort((self.sizes, -self.means))[0])

    def add(self, genomes: Ints, returns: Floats, openings: Floats | None = None) -> None:
        """Take in genomes, with returns of shape (genomes, training seeds)."""
        self.archive = np.concatenate([self.archive, genomes])
        self.returns = np.append(self.returns, returns)
        self.openings = np.append(
            self.openings, np.zeros(len(genomes)) if openings is None else openings
        )

    def keep(self, rows: Ints) -> None:
        self.archive, self.openings = self.archive[rows], self.openings[rows]
        self.returns = self.table[rows].ravel()

    def add_seeds(self, seeds: Ints) -> Asking[None]:
        """Grow the training set, and have every program play the new seeds."""
        returns = yield from self.search.returns(self.archive, seeds)
        self.returns = np.hstack([self.table, returns]).ravel()
        self.training = np.concatenate([self.training, seeds])

    def check(self) -> None:
        entries, seeds = len(self.archive), len(self.training)
        fits = (len(self.returns), len(self.openings)) == (entries * seeds, entries)
        if not (fits and seeds and (self.training >= 0).all()):
            raise ValueError("its archive does not fit its seeds")


class ParetoArchive(Archive):
    """The best non-dominated fronts of return against size, as in NSGA-II."""

    def __init__(self, search: Search, training: Ints, capacity: int) -> None:
        super().__init__(search, training)
        self._capacity = capacity

    def add(self, genomes: Ints, returns: Floats, openings: Floats | None = None) -> None:
        super().add(genomes, returns, openings)
        losses = -self.means
        self.keep(np.lexsort((losses, front_numbers(losses, self.sizes)))[: self._capacity])

    def select(self, count: int) -> Ints:
        return tournament(self.means, count, _TOURNAMENT_SIZE, self.search.rng)


class CellArchive(Archive):
    """MAP-Elites with cells by score, each holding the smallest program that reaches it.

    Each sensor at the root has cells of its own, as small edits seldom mend a wrong first question.
    Where the seed changes nothing, more cells rank the openings, to keep good starters.
    """

    def select(self, count: int) -> Ints:
        search, language = self.search, self.search.forest.language
        sensor = search.forest.root_symbols(self.archive[:, -1]) - len(language.actions)
        is_sensor = (sensor >= 0) & (sensor < len(language.sensors)) & (len(language.sensors) > 1)
        measures = np.array([self.means] if search.seed_matters else [self.means, self.openings])
        kept, weights = cell_elites(np.where(is_sensor, sensor + 1, 0), measures, self.sizes)
        self.keep(kept)
        return roulette(weights, count, search.rng)


def cell_elites(niches: Ints, measures: Floats, sizes: Ints) -> tuple[Ints, Floats]:
    """Keep the smallest program in each cell, and of equals the last, so that plateaus are crossed.

    Each niche has a row of cells for each measure, which divides that measure's range evenly.

    Args:
        niches: Shape (programs,).
        measures: Shape (measures, programs). Higher is better.
        sizes: Shape (programs,).

    Returns:
        The programs that stay, and each one's weight as a parent. All rows of cells weigh the
        same; within one, higher cells and smaller programs weigh more.
    """
    count = len(sizes)
    rows = np.concatenate([niches * len(measures) + each for each in range(len(measures))])
    _, rows = np.unique(rows, return_inverse=True)
    values, programs = measures.ravel(), np.tile(np.arange(count), len(measures))
    low, high = np.full((2, rows.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, rows, values)
    np.maximum.at(high, rows, values)
    span = np.where(high > low, high - low, 1)
    # Only the very best reaches the top cell, so that it is never lost.
    cells = rows * (_CELLS + 1) + ((values - low[rows]) / span[rows] * _CELLS).astype(int)

    order = np.lexsort((-programs, -values, sizes[programs], cells))
    kept = order[np.diff(cells[order], prepend=-1) != 0]
    rows, programs = rows[kept], programs[kept]
    ranks = np.arange(len(kept)) - np.searchsorted(rows, rows) + 1
    weights = ranks**_RANK_POWER / sizes[programs]
    shares = np.zeros(count)
    np.add.at(shares, programs, weights / np.bincount(rows, weights)[rows])
    return np.flatnonzero(shares), shares[shares > 0]
