"""The record of what a search has tried, so that it spends no episode on a likely repeat.

It has the key of each recent program and, where the seed changes nothing, a trie of recent
episodes: what was observed and earned after each sequence of actions. Replaying a program in the
trie shows where it would first do something new. One that does so just after a reward is
exploring from a good place; one that does so long after is lost, as others were before it.
"""

from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Arrays, Ints
from evolver.genomes.forest import Forest
from evolver.languages.batched import TRACE_ACTION, TRACE_INPUTS, TRACE_REWARD
from evolver.languages.decisions.compiler import Compiler, compile_genome, most_words, new_table
from evolver.languages.decisions.interpreter import ACTION, act_lanes, blank_state, start_lanes
from evolver.problems.base import Traces
from gym_gridagents.jit import inlined, kernel

KNOWN = 1 << 30
"""The wait of a program that would show nothing new."""

_KEY_SLOTS = 1 << 16
_TRIE_VALUES = 1 << 20
_FIRST_WAIT = 3  # the steps without a reward that an episode counts as having had at its start
_NONE = -1


class Trie(NamedTuple):
    """A node is a row, and row 0 is the reset. A node's first child is the row after it."""

    steps: np.ndarray
    """Shape (rows, columns of a trace): the action that leads to a node, and its results."""
    siblings: np.ndarray
    """The next child of the same parent, or `_NONE`."""
    has_children: np.ndarray
    """False where the episode ended, or its record does."""


class Experience:
    """It is too large to copy each generation, so change it only between generations."""

    def __init__(self, forest: Forest[Any], most_nodes: int, patience: int, traced: bool) -> None:
        """The trie drops an episode's steps from the `patience`-th without a reward."""
        self._forest, self._patience = forest, patience
        self._compiler, sensors = Compiler.of(forest.language), len(forest.language.sensors)
        self._table = new_table(forest.language, most_words(most_nodes, 2))
        self._state = blank_state(1, sensors)
        self._readings = np.zeros((1, sensors) if sensors > 1 else 1, np.int64)
        self._tried = np.zeros(_KEY_SLOTS, np.int64)
        rows = _TRIE_VALUES // (TRACE_INPUTS + sensors) if traced else 0
        steps = np.zeros((rows, TRACE_INPUTS + sensors), np.float32)
        self._trie, self._used = Trie(steps, np.zeros(rows, np.int32), np.zeros(rows, bool)), 0

    def forget(self) -> None:
        self._tried[:] = self._used = 0

    def screen(self, genomes: Ints, replay: bool) -> tuple[Ints, Ints]:
        """Each genome's key, and the steps from its last reward to its first new action."""
        keys, waits = np.empty((2, len(genomes)), np.int64)
        _screen(
            self._compiler, self._forest.store.nodes, genomes, self._table, self._state,
            self._readings, self._tried, self._trie, replay and self._used > 0, keys, waits,
        )  # fmt: skip
        return keys, waits

    def note(self, keys: Ints, traces: Traces | None) -> None:
        """Record programs as tried, and their episodes if those were traced."""
        self._tried[keys % _KEY_SLOTS] = keys
        if traces:
            self._used = _insert_all(self._trie, self._used, self._patience, *traces)

    def state(self) -> Arrays:
        trie = {
            f"episodes.{name}": rows[: self._used] for name, rows in self._trie._asdict().items()
        }
        return {"tried_keys": self._tried[self._tried != 0], **trie}

    def restore(self, state: Arrays) -> None:
        trie = Trie(*(state[f"episodes.{name}"] for name in Trie._fields))
        used, siblings = len(trie.steps), trie.siblings
        if (
            {len(rows) for rows in trie} != {used}
            or trie.has_children[-1:].any()
            or not ((siblings == _NONE) | ((siblings > np.arange(used)) & (siblings < used))).all()
        ):
            raise ValueError("its record of episodes is malformed")
        self.note(state["tried_keys"], None)
        self._used = used if len(self._trie.steps) else 0
        for own, stored in zip(self._trie, trie, strict=True):
            own[: self._used] = stored[: self._used]


@inlined
def _find_child(trie: Trie, node: int, action: np.float32) -> tuple[int, bool]:
    """A node's child for an action and True, or else its last child and False."""
    child = node + 1
    while trie.steps[child, TRACE_ACTION] != action:
        if trie.siblings[child] == _NONE:
            return child, False
        child = trie.siblings[child]
    return child, True


@inlined
def _follow_known(trie: Trie, episode: np.ndarray, length: int) -> tuple[int, int, int]:
    """Follow an episode to its first new action.

    Returns that step, the steps since a reward, and the node that the step is to be a sibling of:
    `_NONE` if the episode adds nothing.
    """
    node = step = waited = 0
    while step < length and trie.has_children[node]:
        step += 1
        node, is_known = _find_child(trie, node, episode[step, TRACE_ACTION])
        waited = 0 if episode[step, TRACE_REWARD] > 0 else waited + 1
        if not is_known:
            return step, waited, node
    return step, waited, _NONE


@inlined
def _append(trie: Trie, used: int, steps: np.ndarray, waited: int, patience: int) -> int:
    """Add steps as a chain of nodes, until `patience` of them have passed without a reward."""
    for step in range(len(steps)):
        if step:
            waited = 0 if steps[step, TRACE_REWARD] > 0 else waited + 1
        for column in range(steps.shape[1]):
            trie.steps[used, column] = steps[step, column]
        trie.siblings[used] = _NONE
        trie.has_children[used] = step + 1 < len(steps) and waited < patience
        used += 1
        if waited >= patience:
            break
    return used


@kernel
def _insert_all(trie: Trie, used: int, patience: int, episodes: np.ndarray, lengths: Ints) -> int:
    """Add traced episodes, and return the number of rows in use. A full trie starts again."""
    for index in range(len(episodes)):
        episode, step, waited = episodes[index], 0, 0
        if used + len(episode) > len(trie.steps):
            used = 0
        if used:
            step, waited, sibling = _follow_known(trie, episode, lengths[index])
            if sibling == _NONE:
                continue
            trie.siblings[sibling] = used
        used = _append(trie, used, episode[step : lengths[index] + 1], waited, patience)
    return used


@inlined
def _replay(trie: Trie, table: Ints, start: int, state: Ints, readings: Ints) -> int:
    """Run a compiled program on the recorded observations. Returns its wait, or `KNOWN`."""
    start_lanes(state, table, (start,))  # type: ignore[arg-type]
    node, waited = 0, _FIRST_WAIT
    while trie.has_children[node]:
        waited = 0 if trie.steps[node, TRACE_REWARD] > 0 else waited + (node > 0)
        for sensor in range(readings.size):
            readings.flat[sensor] = trie.steps[node, TRACE_INPUTS + sensor]
        act_lanes(state, table, readings)
        node, is_known = _find_child(trie, node, np.float32(state[ACTION, 0]))
        if not is_known:
            return waited
    return KNOWN


@kernel
def _screen(
    compiler: Compiler,
    nodes: Ints,
    genomes: Ints,
    table: Ints,
    state: Ints,
    readings: Ints,
    tried: Ints,
    trie: Trie,
    replay: bool,
    keys: Ints,
    waits: Ints,
) -> None:
    for index in range(len(genomes)):
        key, _ = compile_genome(compiler, nodes, genomes[index], False, table, readings.size)
        keys[index], waits[index] = key, 0
        if tried[key & (len(tried) - 1)] == key:
            waits[index] = KNOWN
        elif replay:
            waits[index] = _replay(trie, table, readings.size, state, readings)
