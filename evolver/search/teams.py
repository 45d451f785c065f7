"""Evolving teams, against a task's own opponent or by self-play.

A match is noisy, so a generation has two rounds, each on new cases. In the league every team
plays the same few, which ranks it as a parent. In the final the best play many more, and the
winner is the champion.

A population soon plays in one style, and never learns what other styles would punish. So it is
split into divisions, which meet in matches and never mate.
"""

from collections.abc import Mapping

import numpy as np

from evolver.core import rng as chance
from evolver.core.arrays import Floats, Ints
from evolver.languages.teams.language import TEAM
from evolver.problems.base import Request
from evolver.problems.task import FIRST_UNSEEN_SEED, Task
from evolver.search.base import Generation
from evolver.search.gp import GPSearch
from evolver.search.selection import fittest
from evolver.search.settings import Selection
from evolver.teams.settings import SelfPlaySettings, TeamSettings


class TeamSearch(GPSearch):
    """Crossover is between players of the same number, so that each evolves for its own place."""

    STATE = (*GPSearch.STATE, "cases", "finalists")
    COMBINE = TEAM

    settings: TeamSettings

    def __init__(self, task: Task, settings: TeamSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.divisions = np.array_split(np.arange(settings.population), settings.divisions)
        """The rows of each division. Its first is its title holder."""
        self.finalists = np.zeros(0, np.int64)
        """Rows of the brood; none during the league."""
        self._draw_cases(settings.cases)

    def _random(self, count: int) -> Ints:
        """A team starts with its players alike: they are rarely all of use by chance."""
        genomes = super()._random(count)
        genomes[:, 1:] = genomes[:, :1]
        return genomes

    def _draw_cases(self, count: int) -> None:
        self.cases = chance.integers(self.rng, FIRST_UNSEEN_SEED, count)

    def ask(self) -> Request:
        rows = self.finalists if len(self.finalists) else np.arange(len(self.brood))
        seeds = np.tile(self.cases, len(rows))
        return Request(self.forest, self.brood, rows.repeat(len(self.cases)), seeds)

    def _learn(self, returns: Floats) -> Generation | None:
        results = returns.reshape(-1, len(self.cases))
        if len(self.finalists):
            return self._close_final(results)
        self._close_league(results)
        return None

    def _close_league(self, results: Floats) -> None:
        self.population, self.scores = self.brood, results.sum(axis=1)
        self.candidates += len(results)
        fitness = self._fitness()
        self.finalists = np.concatenate(
            [rows[self._qualifiers(results[rows], fitness[rows])] for rows in self.divisions]
        )
        self._draw_cases(self.settings.final_cases)

    def _qualifiers(self, results: Floats, fitness: Floats) -> Ints:
        order = fittest(fitness, len(fitness))
        if self.generation and self.settings.elites:  # the holder defends its title
            order = np.append(0, order)
        # Teams with the same result in every match are most likely alike: one stands for them.
        _, firsts = np.unique(results[order], return_index=True, axis=0)
        return np.sort(order[np.sort(firsts)[: self.settings.finalists]])

    def _close_final(self, results: Floats) -> Generation:
        settings = self.settings
        merits = np.full(settings.population, -np.inf)
        merits[self.finalists] = self._merits(results)
        holders = self.population[[rows[merits[rows].argmax()] for rows in self.divisions]]
        self._honour(holders)
        winner = merits[self.finalists].argmax()
        self.champion, mean = self.population[[self.finalists[winner]]], results[winner].mean()
        self.score, self.solved = float(mean) * settings.cases, self.reaches_goal(float(mean))
        sizes = self.forest.sizes(self.population)
        self.finalists, self.cases = self.finalists[:0], self.cases[: settings.cases]
        self.brood = self._offspring(self._fitness(), settings.population, elites=True)
        if settings.elites:
            self.brood[[rows[0] for rows in self.divisions]] = holders
        self._draw_cases(settings.cases)
        return Generation(self.score, float(self.scores.mean()), float(sizes.mean()))

    def _merits(self, results: Floats) -> Floats:
        """What ranks the finalists."""
        means: Floats = results.mean(axis=1)
        return means

    def _honour(self, holders: Ints) -> None:
        """Take note of each division's best team."""

    def _offspring(self, fitness: Floats, count: int, elites: bool) -> Ints:
        settings, genomes = self.settings, self.population
        return np.concatenate(
            [
                self._breed(settings, genomes[rows], fitness[rows], len(rows), elites, 0.0)
                for rows in self.divisions
            ]
        )

    def _select(self, how: Selection, genomes: Ints, fitness: Floats, count: int) -> Ints:
        """Parents, of which neighbours mate, after some have exchanged a whole player."""
        parents = super()._select(how, genomes, fitness, count)
        if parents.shape[1] > 1:
            swaps = chance.uniforms(self.rng, count // 2) < self.settings.player_swap
            rows = 2 * np.flatnonzero(swaps)
            who = chance.integers(self.rng, parents.shape[1], len(rows))
            parents[rows, who], parents[rows + 1, who] = parents[rows + 1, who], parents[rows, who]
        return parents

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        settings, in_final = self.settings, len(self.finalists) > 0
        if (
            len(self.cases) != (settings.final_cases if in_final else settings.cases)
            or (self.cases < 0).any()
            or not np.isin(self.finalists, np.arange(len(self.population))).all()
        ):
            raise ValueError("its matches do not fit the settings")


class SelfPlaySearch(TeamSearch):
    """Competitive fitness: a case is a seed and a rival, from the brood or the hall of fame.

    A division's league is against its own teams, so in the final it meets rivals that it was not
    bred to beat. That picks the team that copes with strangers.
    """

    GENOMES = (*TeamSearch.GENOMES, "hall", "rivals")

    settings: SelfPlaySettings

    def _start(self, brood: Ints) -> None:
        super()._start(brood)
        self.hall = brood[:0].copy()
        """Past title holders: one of each division in turn."""

    def _draw_cases(self, count: int) -> None:
        super()._draw_cases(count)
        if len(self.finalists):
            # The whole brood has more styles, and more odd ones, than the hall of fame.
            self.rivals = self._draw_rivals(self.hall[:0], self.brood)
            return
        self.rivals = np.concatenate(
            [
                self._draw_rivals(self.hall[number :: len(self.divisions)], self.brood[rows])
                for number, rows in enumerate(self.divisions)
            ]
        )

    def _draw_rivals(self, past: Ints, present: Ints) -> Ints:
        famous = round(self.settings.hall_share * len(self.cases)) if len(past) else 0
        counts = famous, len(self.cases) - famous
        return np.concatenate(
            [
                teams[chance.integers(self.rng, len(teams), count)]
                for teams, count in zip((past, present), counts, strict=True)
            ]
        )

    def ask(self) -> Request:
        request = super().ask()
        opponents = np.arange(len(request.seeds)) % len(self.cases)
        if not len(self.finalists):
            firsts = np.arange(len(self.divisions)) * len(self.cases)
            opponents += firsts.repeat([len(rows) * len(self.cases) for rows in self.divisions])
        return request._replace(rivals=self.rivals, opponents=opponents)

    def _merits(self, results: Floats) -> Floats:
        """The mean of the worst third: routs of weak rivals would hide a team's flaws."""
        return super()._merits(np.sort(results)[:, : max(1, results.shape[1] // 3)])

    def _honour(self, holders: Ints) -> None:
        self.hall = np.concatenate([self.hall, holders])[-self.settings.hall * len(holders) :]

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        groups = 1 if len(self.finalists) else len(self.divisions)
        if len(self.rivals) != groups * len(self.cases) or len(self.hall) % len(self.divisions):
            raise ValueError("its rivals do not fit its matches")
