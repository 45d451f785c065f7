"""Play teams against a task's own opponent, or against each other in its two-sided form."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evolver.arrays import Floats, Ints
from evolver.chance import mix
from evolver.controllers.compiler import (
    Compiler,
    compile_genome,
    link_genome,
    most_words,
    new_table,
)
from evolver.controllers.table import BLOCK_MASK
from evolver.drivers import table_driver
from evolver.errors import EvolverError
from evolver.jit import kernel
from evolver.lanes import LanePool
from evolver.requests import Outcome, Request
from evolver.rollout import Driver, roll_out
from evolver.task import Task
from evolver.teams.language import TEAM, TeamLanguage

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
        genomes, sides = request.genomes, [request.players]
        if request.rivals is not None and request.opponents is not None:
            genomes = np.concatenate([genomes, request.rivals])
            sides.append(len(request.genomes) + request.opponents)
        table, addresses, keys = self._compile(request, genomes)

        played = places = np.arange(len(request.seeds))
        if self._joins:
            cases = np.stack([*(keys[side] for side in sides), request.seeds], axis=1)
            _, played, places = np.unique(cases, True, True, axis=0)
        lineups = np.hstack([addresses[side[played]] for side in sides])
        drivers = partial(_team_driver, table, len(self._language.player.sensors), lineups)
        returns, lengths = roll_out(self._pool(len(sides) == 2), request.seeds[played], drivers)
        return Outcome(returns[places], lengths[places], keys[: len(request.genomes)], len(played))

    def _compile(self, request: Request, genomes: Ints) -> tuple[Ints, Ints, Ints]:
        """A table, the address in it of each team's players, and each team's key."""
        forest, teams = request.forest, len(genomes)
        room = most_words(int(forest.sizes(genomes).sum()), teams * genomes.shape[1])
        if room > BLOCK_MASK // 2:
            raise EvolverError("the teams are too large to play; lower population or max_size")
        table = new_table(self._language.player, room)
        # Each tree of a `team` is a program by itself. Any other program is run by all.
        programs = genomes[:, :, np.newaxis] if forest.combine == TEAM else genomes[:, np.newaxis]
        addresses, keys = np.empty(programs.shape[:2], np.int64), np.zeros(teams, np.int64)
        _compile_teams(self._compiler, forest.store.nodes, programs.copy(), table, addresses, keys)
        return table, np.broadcast_to(addresses, (teams, self._language.players)), keys

    def _pool(self, both_sides: bool) -> LanePool:
        if both_sides not in self._pools:
            pool = LanePool(two_sided(self._task) if both_sides else self._task)
            pool.most = min(pool.most, _MOST_LANES)
            self._pools[both_sides] = pool
        return self._pools[both_sides]


@kernel
def _compile_teams(
    compiler: Compiler, nodes: Ints, programs: Ints, table: Ints, addresses: Ints, keys: Ints
) -> None:
    start = len(compiler.known)
    for team in range(len(programs)):
        for member in range(programs.shape[1]):
            key, top = compile_genome(compiler, nodes, programs[team, member], table, start)
            addresses[team, member] = link_genome(programs[team, member], table, start, top)
            keys[team], start = mix(keys[team] ^ key), top


def _team_driver(table: Ints, sensors: int, lineups: Ints, episodes: Ints, tally: Floats) -> Driver:
    """To the machine, every player of every match is a lane."""
    players = lineups[episodes].ravel()
    actions, start, advance = table_driver(table, sensors, players, np.arange(len(players)), tally)
    return Driver(
        actions.reshape(len(episodes), -1),
        lambda observations: start(observations.reshape(-1, sensors)),
        lambda observations, *results: advance(observations.reshape(-1, sensors), *results),
    )
