"""Score the requests of many searches in one batch of lanes, behind an exact cache."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolver.core.arrays import Ints
from evolver.core.rng import mix
from evolver.drivers import table_driver, tracing_driver
from evolver.genomes.nodes import prefetch_trees
from evolver.languages.decisions.compiler import (
    Compiler,
    compile_genome,
    link_genome,
    most_words,
    new_table,
)
from evolver.languages.decisions.language import of_sensors
from evolver.problems.base import TRACE_READINGS, Outcome, Request, Traces
from evolver.problems.lanes import LanePool
from evolver.problems.rollout import roll_out
from evolver.problems.task import Task
from gym_gridagents.jit import kernel

_CACHE_SLOTS = 1 << 19
_TABLE_WORDS = 1 << 21
_TRACE_VALUES = 1 << 14  # for one episode

# A cache slot and an answer end alike. A length of 0 marks an empty slot, and -1 - i an episode
# that lane i is about to play. The return is a float's bits.
_RETURN, _LENGTH, _KEY, _SLOT_WORDS = 0, 1, 2, 4
_CONTROLLER, _SEED, _EPISODE_KEY = range(3)
_LANES_USED, _TABLE_TOP = range(2)


class _Plan(NamedTuple):
    """The episodes that have to be played."""

    table: Ints
    lanes: Ints
    counts: Ints


class Scorer:
    """Turns requests into outcomes by playing a task. Outcomes do not depend on the cache."""

    def __init__(self, task: Task, cache: bool = True) -> None:
        self._language = of_sensors(task.language)
        self._pool = LanePool(task, self._language)
        self._compiler = Compiler.of(self._language)
        self._table = new_table(self._language, _TABLE_WORDS)
        slots = _CACHE_SLOTS if cache and task.deterministic else 0
        self._cache = np.zeros((slots, _SLOT_WORDS), np.int64)

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        try:
            return self._score(requests)
        except BaseException:
            self._cache[self._cache[:, _LENGTH] < 0] = 0  # episodes that were never played
            raise

    def close(self) -> None:
        self._pool.close()

    def _score(self, requests: Sequence[Request]) -> list[Outcome]:
        ends = list(accumulate((len(request.seeds) for request in requests), initial=0))
        answers = np.empty((2, ends[-1]), np.int64)
        played = np.empty((2, ends[-1]), np.int64)
        sensors = len(self._language.sensors)
        plan = _Plan(self._table, np.empty((3, ends[-1]), np.int64), np.array([0, sensors]))
        outcomes, unplayed = [], 0
        # A cached episode has no trace, so a traced batch plays every pair, in order.
        traced = any(request.traced for request in requests)
        cache = self._cache[:0] if traced else self._cache
        log = self._log(ends[-1] if traced else 0)

        def play_planned() -> None:
            nonlocal unplayed
            lanes = slice(unplayed, plan.counts[_LANES_USED])
            compiled = plan.table, sensors, plan.lanes[_CONTROLLER, lanes]
            drivers = (
                partial(tracing_driver, *compiled, log[lanes])
                if traced
                else partial(table_driver, *compiled)
            )
            seeds = plan.lanes[_SEED, lanes]
            returns, played[_LENGTH, lanes] = roll_out(self._pool, seeds, drivers)
            played[_RETURN, lanes] = returns.view(np.int64)
            unplayed, plan.counts[_TABLE_TOP] = lanes.stop, sensors

        for request, start, end in zip(requests, ends, ends[1:], strict=False):
            forest, genomes = request.forest, request.genomes
            room = most_words(int(forest.sizes(genomes).max()), genomes.shape[1])
            if sensors + room > len(plan.table):
                play_planned()
                plan = plan._replace(table=new_table(self._language, room))
            returns, lengths = answers[:, start:end]
            keys = np.zeros(len(genomes), np.int64)
            pair, lanes_before = 0, int(plan.counts[_LANES_USED])
            while end - start > (
                pair := _plan(
                    plan, cache, self._compiler, forest.store.nodes, genomes,
                    request.players, request.seeds, pair, room, returns, lengths, keys,
                )
            ):  # fmt: skip
                play_planned()
            simulated = int(plan.counts[_LANES_USED]) - lanes_before
            outcomes.append(Outcome(returns.view(np.float64), lengths, keys, simulated))
        play_planned()
        _settle(cache, plan.lanes[_EPISODE_KEY, :unplayed], played, answers)
        for index, request in enumerate(requests):
            if request.traced:
                lengths = np.minimum(outcomes[index].lengths, log.shape[1] - 1)
                traces = Traces(log[ends[index] : ends[index + 1]], lengths)
                outcomes[index] = outcomes[index]._replace(traces=traces)
        return outcomes

    def _log(self, episodes: int) -> NDArray[np.float32]:
        width = TRACE_READINGS + len(self._language.sensors)
        steps = min(self._pool.task.step_limit, _TRACE_VALUES // width)
        return np.empty((episodes, steps + 1, width), np.float32)


@kernel
def _plan(
    plan: _Plan,
    cache: Ints,
    compiler: Compiler,
    nodes: Ints,
    genomes: Ints,
    players: Ints,
    seeds: Ints,
    pair: int,
    room: int,
    returns: Ints,
    lengths: Ints,
    keys: Ints,
) -> int:
    """Answer pairs from the cache or give them lanes. Returns the pair at which room ran out."""
    table, counts = plan.table, plan.counts
    while pair < len(players) and counts[_TABLE_TOP] + room <= len(table):
        player, start, controller = players[pair], counts[_TABLE_TOP], -1
        prefetch_trees(nodes, genomes, player + 1)
        keys[player], top = compile_genome(compiler, nodes, genomes[player], table, start)
        while pair < len(players) and players[pair] == player:
            key = mix(keys[player] ^ mix(seeds[pair]))
            slot = key & (len(cache) - 1)
            if len(cache) and cache[slot, _KEY] == key and cache[slot, _LENGTH] != 0:
                returns[pair], lengths[pair] = cache[slot, _RETURN], cache[slot, _LENGTH]
            else:
                if controller < 0:  # else the next genome's words overwrite this one's
                    controller = link_genome(genomes[player], table, start, top)
                    counts[_TABLE_TOP] = top
                lane = counts[_LANES_USED]
                counts[_LANES_USED] += 1
                plan.lanes[_CONTROLLER, lane] = controller
                plan.lanes[_SEED, lane] = seeds[pair]
                plan.lanes[_EPISODE_KEY, lane] = key
                lengths[pair] = -1 - lane
                if len(cache):
                    cache[slot, _KEY], cache[slot, _LENGTH] = key, -1 - lane
            pair += 1
    return pair


@kernel
def _settle(cache: Ints, episode_keys: Ints, played: Ints, answers: Ints) -> None:
    """Put the played episodes' results into the answers and cache slots that wait for them."""
    for pair in range(answers.shape[1]):
        lane = -1 - answers[_LENGTH, pair]
        if lane >= 0:
            answers[_RETURN, pair] = played[_RETURN, lane]
            answers[_LENGTH, pair] = played[_LENGTH, lane]
    for lane in range(len(episode_keys) if len(cache) else 0):
        slot = episode_keys[lane] & (len(cache) - 1)
        if cache[slot, _LENGTH] == -1 - lane:
            cache[slot, _RETURN] = played[_RETURN, lane]
            cache[slot, _LENGTH] = played[_LENGTH, lane]
