"""Evolving teams, against a task's own opponent or by self-play.

A match is noisy, so a generation has two rounds, each on new cases. In the league every team
plays the same few, which ranks it as a parent. In the final the best play many more, and the
winner is the champion.

A population soon plays in one style, and never learns what other styles would punish. So it is
split into divisions, which meet in matches and never mate.
"""

from typing import ClassVar

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import integers, uniforms
from evolver.genomes.vocabulary import Vocabulary
from evolver.languages.teams.language import Teams
from evolver.languages.trees.language import Trees
from evolver.problems.base import Problem, Request
from evolver.problems.task import FIRST_UNSEEN_SEED
from evolver.search.base import Asking, Generation, Part
from evolver.search.gp import TreeBreeder
from evolver.search.population import PopulationSearch
from evolver.search.selection import fittest
from evolver.search.settings import Selection
from evolver.search.team_settings import SelfPlaySettings, TeamSettings


class TeamBreeder(TreeBreeder):
    """Crossover is between players of the same number, so that each evolves for its own place."""

    LANGUAGE: ClassVar[type[Vocabulary]] = Teams
    TAKE_TURNS = False
    settings: TeamSettings

    def random(self, count: int) -> Ints:
        """A team starts with its players alike, as random ones are rarely all of use."""
        genomes = super().random(count)
        genomes[:, 1:] = genomes[:, :1]
        return genomes

    def parents(self, how: Selection, genomes: Ints, fitness: Floats, count: int) -> Ints:
        """Some neighbours exchange a whole player before they mate."""
        parents, rng = super().parents(how, genomes, fitness, count), self.search.rng
        if parents.shape[1] > 1:
            rows = 2 * np.flatnonzero(uniforms(rng, len(parents) // 2) < self.settings.player_swap)
            who = integers(rng, parents.shape[1], len(rows))
            parents[rows, who], parents[rows + 1, who] = parents[rows + 1, who], parents[rows, who]
        return parents


class HomogeneousBreeder(TeamBreeder):
    """Breeds the one tree that all the players run."""

    LANGUAGE = Trees


class HallOfFame(Part):
    """The rivals of self-play: teams of today, and past title holders of each division in turn.

    A division's league is against its own teams, so in the final it meets rivals that it was not
    bred to beat. That picks the team that copes with strangers.
    """

    GENOMES = ("hall",)

    def __init__(self, search: "TeamSearch", settings: SelfPlaySettings) -> None:
        self._search, self._settings, self.hall = search, settings, search.unscored[:0].copy()

    def league_rivals(self) -> Ints:
        """For each division in turn, a rival for each case."""
        search, cases, drawn = self._search, self._settings.cases, []
        for number, rows in enumerate(search.divisions):
            past = self.hall[number :: len(search.divisions)]
            famous = round(self._settings.hall_share * cases) if len(past) else 0
            drawn += [self._draw(past, famous), self._draw(search.unscored[rows], cases - famous)]
        return np.concatenate(drawn)

    def final_rivals(self) -> Ints:
        """The whole population has more styles, and more odd ones, than the hall of fame."""
        return self._draw(self._search.unscored, self._settings.final_cases)

    def admit(self, holders: Ints) -> None:
        self.hall = np.concatenate([self.hall, holders])[-self._settings.hall * len(holders) :]

    def check(self) -> None:
        if len(self.hall) % self._settings.divisions:
            raise ValueError("its hall of fame does not fit its divisions")

    def _draw(self, teams: Ints, count: int) -> Ints:
        return teams[integers(self._search.rng, len(teams), count)]


class TeamSearch(PopulationSearch):
    """With the settings of self-play, the rivals come from a `HallOfFame`."""

    settings: TeamSettings

    def __init__(self, problem: Problem, settings: TeamSettings, seed: int) -> None:
        breeder = TeamBreeder if settings.trees > 1 else HomogeneousBreeder
        super().__init__(problem, settings, seed, breeder)
        self.divisions = np.array_split(np.arange(settings.population), settings.divisions)
        """The rows of each division. Its first is its title holder."""
        self.rivals = HallOfFame(self, settings) if isinstance(settings, SelfPlaySettings) else None
        self.parts += [self.rivals] if self.rivals else []

    def run_generation(self) -> Asking[Generation]:
        settings, divisions, teams = self.settings, self.divisions, self.unscored
        own_division = np.arange(len(divisions)).repeat([len(rows) for rows in divisions])
        league = yield from self._play(np.arange(len(teams)), settings.cases, own_division)
        self.population, self.scores = teams, league.sum(axis=1)
        self.candidates += len(teams)
        fitness = self.fitness()

        finalists = np.concatenate([r[self._qualifiers(league[r], fitness[r])] for r in divisions])
        final = yield from self._play(finalists, settings.final_cases, None)
        # In self-play, routs of weak rivals would hide a team's flaws: its worst third counts.
        counted = np.sort(final)[:, : max(1, final.shape[1] // 3)] if self.rivals else final
        merits = np.full(len(teams), -np.inf)
        merits[finalists] = counted.mean(axis=1)
        winner = merits[finalists].argmax()
        self.champion, mean = teams[[finalists[winner]]], float(final[winner].mean())
        self.score, self.solved = mean * settings.cases, self.reaches_goal(mean)

        holders = teams[[rows[merits[rows].argmax()] for rows in divisions]]
        if self.rivals:
            self.rivals.admit(holders)
        bred = (
            self.breeder.offspring(teams[r], fitness[r], len(r), elites=True) for r in divisions
        )
        self.unscored = np.concatenate(
            [self.keeping_fixed(each, teams[r]) for each, r in zip(bred, divisions, strict=True)]
        )
        if settings.elites:
            self.unscored[[rows[0] for rows in divisions]] = holders
        return Generation(self.score, self.scores.mean(), self.forest.sizes(teams).mean())

    def _play(self, rows: Ints, cases: int, divisions: Ints | None) -> Asking[Floats]:
        """Some teams' returns on new seeds: in the league of their `divisions`, or in the final."""
        seeds = np.tile(integers(self.rng, FIRST_UNSEEN_SEED, cases), len(rows))
        request = Request(self.forest, self.unscored, rows.repeat(cases), seeds)
        if self.rivals:
            rivals = (
                self.rivals.final_rivals() if divisions is None else self.rivals.league_rivals()
            )
            groups = np.zeros_like(rows) if divisions is None else divisions
            meets = (groups[:, None] * cases + np.arange(cases)).ravel()
            request = request._replace(rivals=Request(self.forest, rivals, meets, seeds))
        return (yield request).returns.reshape(len(rows), cases)

    def _qualifiers(self, results: Floats, fitness: Floats) -> Ints:
        """The rows of one division that go to the final."""
        order = fittest(fitness, len(fitness))
        if self.generation and self.settings.elites:  # the holder defends its title
            order = np.append(0, order)
        # Teams with the same result in every match are most likely alike: one stands for them.
        _, firsts = np.unique(results[order], return_index=True, axis=0)
        return np.sort(order[np.sort(firsts)[: self.settings.finalists]])
