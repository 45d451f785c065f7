"""Play teams against a task's own opponent, or against each other in its two-sided form."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.core.rng import mix
from evolver.drivers import table_driver
from evolver.genomes.forest import Forest
from evolver.languages.decisions.compiler import (
    Compiler,
    compile_genome,
    link_genome,
    most_words,
    new_table,
)
from evolver.languages.decisions.words import BLOCK_MASK
from evolver.languages.teams.language import TEAM, TeamLanguage
from evolver.problems.base import Outcome, Request
from evolver.problems.lanes import LanePool
from evolver.problems.rollout import Driver, roll_out
from evolver.problems.task import Task
from gym_gridagents.jit import kernel

# A lane holds many players, so fewer lanes fit a core's cache.
_MOST_LANES = 512


def two_sided(task: Task) -> Task:
    """The form of a task in which the caller plays both sides."""
    keywords = task.metadata.get("two_sided_kwargs")
    if keywords is None:
        raise EvolverError(
            f"teams cannot play each other in {task.name}: its metadata has no two_sided_kwargs"
        )
    both = Task.of(task, keywords)
    for name in ("observation_space", "action_space"):
        own, doubled = (getattr(getattr(each, name), "nvec", None) for each in (task, both))
        if own is None or not np.array_equal(np.tile(own, 2), np.asarray(doubled)):
            raise EvolverError(
                f"with {keywords}, the {name} of {task.name} must be one side's MultiDiscrete, "
                "twice over"
            )
    return both


class Side(NamedTuple):
    forest: Forest
    genomes: Ints
    rows: Ints
    """The team that plays each match."""


class TeamScorer:
    """A team's cases change every generation, so `cache` only joins equal pairs of one request."""

    def __init__(self, task: Task, language: TeamLanguage, cache: bool) -> None:
        self._task, self._language = task, language
        self._joins = cache and task.deterministic
        self._compiler = Compiler.of(language.player)
        self._pools: dict[bool, LanePool] = {}

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        return [self._score(request) for request in requests]

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _score(self, request: Request) -> Outcome:
        sides = [Side(request.forest, request.genomes, request.players)]
        if request.rivals is not None and request.opponents is not None:
            sides.append(Side(request.forest, request.rivals, request.opponents))
        return self.play(sides, request.seeds)

    def play(self, sides: Sequence[Side], seeds: Ints) -> Outcome:
        """A match for each seed, between two sides or of one against the task's opponent."""
        table, addresses, keys = self._compile(sides)
        played = places = np.arange(len(seeds))
        if self._joins:
            teams = [own[side.rows] for own, side in zip(keys, sides, strict=True)]
            _, played, places = np.unique(np.stack([*teams, seeds], axis=1), True, True, axis=0)
        lineups = np.hstack(
            [own[side.rows[played]] for own, side in zip(addresses, sides, strict=True)]
        )
        drivers = partial(_team_driver, table, len(self._language.player.sensors), lineups)
        returns, lengths = roll_out(self._pool(len(sides) == 2), seeds[played], drivers)
        return Outcome(returns[places], lengths[places], keys[0], len(played))

    def _compile(self, sides: Sequence[Side]) -> tuple[Ints, list[Ints], list[Ints]]:
        """A table and, for each side, its teams' keys and the addresses of their players."""
        room = sum(
            most_words(int(forest.sizes(genomes).sum()), genomes[..., 0].size)
            for forest, genomes, _ in sides
        )
        if room > BLOCK_MASK // 2:
            raise EvolverError("the teams are too large to play; lower population or max_size")
        table = new_table(self._language.player, room)
        top, addresses, keys = len(table) - room, [], []
        for forest, genomes, _ in sides:
            # Each tree of a `team` is a program by itself. Any other program is run by all.
            programs = np.expand_dims(genomes, 2 if forest.combine == TEAM else 1).copy()
            starts = np.empty(programs.shape[:2], np.int64)
            keys.append(np.zeros(len(genomes), np.int64))
            nodes = forest.store.nodes
            top = _compile_teams(self._compiler, nodes, programs, table, top, starts, keys[-1])
            addresses.append(np.broadcast_to(starts, (len(genomes), self._language.players)))
        return table, addresses, keys

    def _pool(self, both_sides: bool) -> LanePool:
        if both_sides not in self._pools:
            pool = LanePool(two_sided(self._task) if both_sides else self._task)
            pool.most = min(pool.most, _MOST_LANES)
            self._pools[both_sides] = pool
        return self._pools[both_sides]


@kernel
def _compile_teams(
    compiler: Compiler,
    nodes: Ints,
    programs: Ints,
    table: Ints,
    start: int,
    addresses: Ints,
    keys: Ints,
) -> int:
    for team in range(len(programs)):
        for member in range(programs.shape[1]):
            key, top = compile_genome(compiler, nodes, programs[team, member], table, start)
            addresses[team, member] = link_genome(programs[team, member], table, start, top)
            keys[team], start = mix(keys[team] ^ key), top
    return start


def _team_driver(table: Ints, sensors: int, lineups: Ints, episodes: Ints, tally: Floats) -> Driver:
    """To the machine, every player of every match is a lane."""
    players = lineups[episodes].ravel()
    actions, start, advance = table_driver(table, sensors, players, np.arange(len(players)), tally)
    return Driver(
        actions.reshape(len(episodes), -1),
        lambda observations: start(observations.reshape(-1, sensors)),
        lambda observations, *results: advance(observations.reshape(-1, sensors), *results),
    )
