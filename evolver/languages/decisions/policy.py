"""Decision programs as a batched policy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.core.rng import combine
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import prefetch_trees
from evolver.languages.batched import (
    TRACE_ACTION,
    TRACE_INPUTS,
    TRACE_REWARD,
    Act,
    Advance,
    BatchedPolicy,
    Log,
)
from evolver.languages.decisions.compiler import Compiler, compile_genome, most_words, new_table
from evolver.languages.decisions.interpreter import (
    ACTION,
    act_lanes,
    blank_state,
    count_lanes,
    memory_of,
    restart_lanes,
    start_lanes,
    steps_taken,
)
from evolver.languages.decisions.symbols import DecisionSymbols
from evolver.languages.decisions.words import BLOCK_MASK
from evolver.languages.derived import Deriver
from evolver.languages.tally import MISFIT, add_up
from evolver.spaces.action_space import next_allowed
from gym_gridagents.jit import kernel

_INT64 = np.dtype(np.int64)


class DecisionPolicy(BatchedPolicy):
    """To the interpreter, every player of every episode is a lane."""

    def __init__(self, language: DecisionSymbols, label_leaves: bool = False) -> None:
        self._language, self._inputs = language, language.interface.inputs
        self._players = language.interface.players or 1
        self._is_team = language.interface.players is not None
        self._actions = language.interface.action_entries
        is_own_number = self._actions.is_one_choice and not self._actions.ranges[0, 0]
        self._joint = None if label_leaves or is_own_number else self._actions.joint
        """The environment's action for each of the language's, where they differ."""
        self._derives = bool(language.derived) or not self._inputs.ranges[1].all()
        self._is_direct = not (self._derives or self._inputs.ranges[0].any())
        """Whether an array of integers that is observed holds the readings as they are."""
        self._deriver = Deriver(language.derived)
        self.most_lanes = min(self.most_lanes, self._deriver.most_lanes)
        values = map(language.values_of, language.sources)
        self._ranges = np.array([(each.start, len(each)) for each in values], np.int64)
        self._compiler = Compiler.of(language, label_leaves)
        self._table, self.traced_inputs = new_table(language, 0), len(language.sensors)
        if self._is_team:  # a match has two teams, so fewer fit a core's cache
            self.most_lanes = max(1, self.most_lanes // (2 * self._players))

    def load(self, groups: Sequence[tuple[Forest[Any], Ints]]) -> Ints:
        top = len(self._language.sensors)
        room = sum(most_words(int(f.sizes(g).sum()), len(g) * g.shape[1]) for f, g in groups)
        if top + room > BLOCK_MASK:
            raise EvolverError("the programs are too large to play; lower population or max_size")
        if top + room > len(self._table):
            self._table = new_table(self._language, room + room // 2)
        count, first = sum(len(genomes) for _, genomes in groups), 0
        keys = np.empty(count, np.int64)
        self._starts = np.empty((count, self._players), np.int64)
        for forest, genomes in groups:
            language, rows = forest.language, slice(first, first := first + len(genomes))
            programs = np.ascontiguousarray(language.per_player(genomes))
            top = _compile_all(
                self._compiler, forest.store.nodes, programs, language.has_links,
                self._table, top, self._starts[rows], keys[rows],
            )  # fmt: skip
        keys ^= self._deriver.salt
        return keys

    def new_state(self, programs: Ints) -> Ints:
        starts = self._starts.take(programs, axis=0).ravel()
        state = blank_state(len(starts), self.traced_inputs, self._deriver.memory_size)
        _start(state, self._table, starts)
        return state

    def restart(self, state: Ints, fresh: Ints, lanes: Ints) -> None:
        restart_lanes(state, fresh, (lanes[:, None] * self._players + range(self._players)).ravel())

    def actor(self, state: Ints, lanes: int, log: Log | None = None) -> Act:
        inputs, joint, players = self._inputs, self._joint, count_lanes(state)
        actions = state[ACTION, :players].reshape((lanes, -1) if self._is_team else lanes)
        shape = (players, self.traced_inputs) if self.traced_inputs > 1 else (players,)
        ready = shape if self._is_direct else None
        read = self._deriving(state) if self._derives else inputs.from_zero
        decide = partial(_act, state, self._table)
        if log and log.trace.size:
            decide = partial(_act_and_trace, log.trace, state, self._table)

        def act(observations: Any, masks: Flags | None = None) -> np.ndarray:
            readings = observations
            is_array = type(readings) is np.ndarray
            if not (is_array and readings.dtype is _INT64 and readings.shape == ready):
                readings = read(observations, players).reshape(shape)
            if not decide(readings):
                raise inputs.misfit(observations)
            chosen = actions if masks is None else self._allowed(actions, masks)
            return chosen if joint is None else joint[chosen]

        return act

    def _allowed(self, chosen: Ints, masks: Flags) -> Ints:
        """`chosen` stays as it is, so that a trace has the program's own choice."""
        actions = self._actions
        if actions.is_one_choice and masks.ndim == chosen.ndim == len(chosen) == 1:  # for speed
            return np.array([next_allowed(chosen.item(), masks)])
        pairs = zip(actions.joint_rows[chosen.ravel()], masks.reshape(chosen.size, -1), strict=True)
        numbers = [actions.number(actions.allowed_row(row, mask)) for row, mask in pairs]
        return np.reshape(numbers, chosen.shape)

    def _deriving(self, state: Ints) -> Callable[[Any, int], Ints]:
        """`Inputs.from_zero` for all the sensors, the derived ones too."""
        inputs, memory, derive = self._inputs, memory_of(state), self._deriver
        values = np.empty((len(memory), self.traced_inputs))
        entries, readings = values[:, : inputs.size], np.empty(values.shape, np.int64)

        def read(observations: Any, lanes: int) -> Ints:
            if (rows := inputs.rows(observations, lanes)).dtype.kind not in "biuf":
                raise inputs.misfit(observations)
            entries[...] = rows
            derive(memory, values)
            if not _count_from_zero(values, self._ranges, readings):
                raise inputs.misfit(observations)
            return readings

        return read

    def fused(
        self, state: Ints, log: Log, tally: Floats, observations: Any
    ) -> tuple[np.ndarray, Advance] | None:
        players, size = count_lanes(state), self._inputs.size
        is_whole = type(observations) is np.ndarray and observations.dtype.kind in "iu"
        is_from_zero = self._is_direct and self._joint is None
        if not (is_whole and is_from_zero and observations.size == players * size):
            return None
        advance = partial(_advance, state, self._table, tally)
        if log.trace.size:
            advance = partial(_advance_and_trace, log.trace, state, self._table, tally)
        shape, actions = (players, size) if size > 1 else (players,), state[ACTION, :players]
        if observations.shape == shape and not self._is_team:
            return actions, advance
        actions = actions.reshape(len(observations), -1) if self._is_team else actions
        return actions, lambda seen, *results: advance(seen.reshape(shape), *results)


@kernel
def _compile_all(
    compiler: Compiler,
    nodes: Ints,
    programs: Ints,
    has_links: bool,
    table: Ints,
    top: int,
    starts: Ints,
    keys: Ints,
) -> int:
    """Compile `per_player` genomes from `top`, fill in `starts` and `keys`, and return the top."""
    for row in range(len(programs)):
        prefetch_trees(nodes, programs[:, 0], row + 1)
        keys[row] = start = 0
        for player in range(starts.shape[1]):
            if player < programs.shape[1]:  # else it shares the last one's program
                start, genome = top, programs[row, player]
                key, top = compile_genome(compiler, nodes, genome, has_links, table, start)
                keys[row] = combine(keys[row], key)
            starts[row, player] = start
    return top


@kernel
def _count_from_zero(values: Floats, ranges: Ints, readings: Ints) -> bool:
    """An entry of a `Box` reads 0. Returns False for a NaN, or a value that a sensor lacks."""
    for lane in range(len(values)):
        for sensor in range(len(ranges)):
            value, count = values[lane, sensor] - ranges[sensor, 0], ranges[sensor, 1]
            if np.isnan(value) or (count and not (0 <= value < count and value == int(value))):
                return False
            readings[lane, sensor] = int(value) if count else 0
    return True


@kernel
def _start(state: Ints, table: Ints, starts: Ints) -> None:
    start_lanes(state, table, starts)


@kernel
def _act(state: Ints, table: Ints, readings: Ints) -> bool:
    return act_lanes(state, table, readings)


@kernel
def _act_and_trace(trace: np.ndarray, state: Ints, table: Ints, readings: Ints) -> bool:
    """Act, and note the readings as the last step's result and the actions as the next step's."""
    step, sensors = steps_taken(state), trace.shape[2] - TRACE_INPUTS
    fits = _act(state, table, readings)
    for lane in range(len(trace) if fits and step + 1 < trace.shape[1] else 0):
        for sensor in range(sensors):
            trace[lane, step, TRACE_INPUTS + sensor] = readings.flat[lane * sensors + sensor]
        trace[lane, step + 1, TRACE_ACTION] = state[ACTION, lane]
    return fits


@kernel
def _advance(
    state: Ints,
    table: Ints,
    tally: Floats,
    readings: Ints,
    rewards: Floats,
    terminated: Flags,
    truncated: Flags,
    steps: int,
) -> int:
    status = add_up(tally, rewards, terminated, truncated, steps)
    return status if status or _act(state, table, readings) else MISFIT


@kernel
def _advance_and_trace(
    trace: np.ndarray,
    state: Ints,
    table: Ints,
    tally: Floats,
    readings: Ints,
    rewards: Floats,
    terminated: Flags,
    truncated: Flags,
    steps: int,
) -> int:
    for lane in range(min(len(trace), len(rewards)) if steps < trace.shape[1] else 0):
        trace[lane, steps, TRACE_REWARD] = rewards[lane]
    status = add_up(tally, rewards, terminated, truncated, steps)
    return status if status or _act_and_trace(trace, state, table, readings) else MISFIT
