"""A search's bounded memory of what it has tried, for spending no episode on a likely repeat.

It has the key of each recent program and, where the seed changes nothing, a trie of recent
episodes: what was read and earned after each sequence of actions. Replaying a program in the
trie shows where it would first do something new. One that does so just after a reward is
exploring from a good place; one that does so long after is lost, as others were before it.
"""

from collections.abc import Mapping

import numpy as np

from evolver.core.arrays import Ints
from evolver.genomes.forest import Forest
from evolver.languages.decisions.compiler import (
    Compiler,
    compile_genome,
    link_genome,
    most_words,
    new_table,
)
from evolver.languages.decisions.interpreter import ACTION, act_lanes, new_machine, start_lanes
from evolver.languages.decisions.language import of_sensors
from evolver.problems.base import TRACE_ACTION, TRACE_READINGS, TRACE_REWARD, Traces
from gym_gridagents.jit import inlined, kernel

KNOWN = 1 << 30
"""The wait of a program that would show nothing new."""

_KEY_SLOTS = 1 << 16
_TRIE_VALUES = 1 << 20
_NO_REWARD_YET = 3  # the wait that an episode starts with
# An episode's steps are consecutive rows. A row's link is the next row that has the same parent
# (0 for none), or its complement if the row is the last that is known of its episode.
_NO_SIBLING = 0


class Experience:
    def __init__(self, forest: Forest, most_nodes: int, patience: int, traced: bool) -> None:
        """The trie drops an episode's steps from the `patience`-th without a reward."""
        self._forest, self._patience = forest, patience
        language = of_sensors(forest.language)
        self._compiler = Compiler.of(language)
        self._table = new_table(language, most_words(most_nodes, 2))
        self._machine = new_machine(1, len(language.sensors))
        # Shaped as an environment's batch of one, so that both share one compiled `act_lanes`.
        sensors = len(language.sensors)
        self._readings = np.zeros((1, sensors) if sensors > 1 else 1, np.int64)
        self._tried = np.zeros(_KEY_SLOTS, np.int64)
        width = TRACE_READINGS + len(language.sensors)
        self._steps = np.zeros((_TRIE_VALUES // width if traced else 0, width), np.float32)
        self._links = np.zeros(len(self._steps), np.int32)
        self._used = 0

    def forget(self) -> None:
        self._tried[:] = self._used = 0

    def screen(self, genomes: Ints) -> tuple[Ints, Ints]:
        """Each genome's key, and the steps from its last reward to its first new action."""
        keys, waits = np.empty((2, len(genomes)), np.int64)
        _screen(
            self._compiler, self._forest.store.nodes, genomes, self._table, self._machine,
            self._readings, self._readings.reshape(-1), self._tried, self._steps[: self._used],
            self._links, keys, waits,
        )  # fmt: skip
        return keys, waits

    def note_programs(self, keys: Ints) -> None:
        self._tried[keys % _KEY_SLOTS] = keys

    def note_episodes(self, traces: Traces) -> None:
        self._used = _remember(self._steps, self._links, self._used, self._patience, *traces)

    def state(self) -> dict[str, np.ndarray]:
        return {
            "tried_keys": self._tried[self._tried != 0],
            "trie_steps": self._steps[: self._used],
            "trie_links": self._links[: self._used],
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        links = state["trie_links"]
        siblings, rows = np.where(links < 0, ~links, links), np.arange(len(links))
        forward = (siblings == _NO_SIBLING) | ((siblings > rows) & (siblings < len(links)))
        if not forward.all() or (links[-1:] >= 0).any() or len(links) != len(state["trie_steps"]):
            raise ValueError("its memory of episodes is malformed")
        self.forget()
        self.note_programs(state["tried_keys"])
        self._used = len(links)
        self._steps[: self._used], self._links[: self._used] = state["trie_steps"], links


@inlined
def _find_child(steps: np.ndarray, links: np.ndarray, row: int, action: np.float32) -> int:
    """The child of a row for an action, or else the complement of its last child."""
    row += 1
    while steps[row, TRACE_ACTION] != action:
        sibling = links[row] if links[row] >= 0 else ~links[row]
        if sibling == _NO_SIBLING:
            return ~row
        row = sibling
    return row


@kernel
def _remember(
    steps: np.ndarray,
    links: np.ndarray,
    used: int,
    patience: int,
    episodes: np.ndarray,
    lengths: Ints,
) -> int:
    for index, episode in enumerate(episodes):
        if used + len(episode) > len(steps):
            used = 0
        row = step = waited = 0
        if used:
            while step < lengths[index] and row >= 0 and links[row] >= 0:
                step += 1
                row = _find_child(steps, links, row, episode[step, TRACE_ACTION])
                waited = 0 if episode[step, TRACE_REWARD] > 0 else waited + 1
            if row >= 0:
                continue
            links[~row] = used if links[~row] >= 0 else ~used
        while True:
            for column in range(steps.shape[1]):
                steps[used, column] = episode[step, column]
            last = step == lengths[index] or waited >= patience
            links[used] = ~_NO_SIBLING if last else _NO_SIBLING
            used += 1
            if last:
                break
            step += 1
            waited = 0 if episode[step, TRACE_REWARD] > 0 else waited + 1
    return used


@kernel
def _screen(
    compiler: Compiler,
    nodes: Ints,
    genomes: Ints,
    table: Ints,
    machine: Ints,
    readings: Ints,
    values: Ints,
    tried: Ints,
    steps: np.ndarray,
    links: np.ndarray,
    keys: Ints,
    waits: Ints,
) -> None:
    """`values` is a flat view of `readings`."""
    start = len(values)
    for index in range(len(genomes)):
        genome = genomes[index]  # `enumerate` would hide that it is contiguous
        key, top = compile_genome(compiler, nodes, genome, table, start)
        keys[index], waits[index] = key, 0
        if tried[key & (len(tried) - 1)] == key:
            waits[index] = KNOWN
        elif len(steps):
            values[0] = link_genome(genome, table, start, top)
            start_lanes(machine, table, values[:1])
            row, waited = 0, _NO_REWARD_YET
            while row >= 0 and links[row] >= 0:
                waited = 0 if steps[row, TRACE_REWARD] > 0 else waited + (row > 0)
                for sensor in range(start):
                    values[sensor] = steps[row, TRACE_READINGS + sensor]
                act_lanes(machine, table, readings)
                row = _find_child(steps, links, row, np.float32(machine[ACTION, 0]))
            waits[index] = waited if row < 0 else KNOWN
