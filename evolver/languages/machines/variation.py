"""Small edits of state machines.

A machine is unpacked into rows, where an edit appends rows and may share them. Packing it again
keeps only what can be reached, and numbers the states in the order in which they are reached.
"""

from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import below, uniform
from evolver.genomes.creation import NEXT_EDGE, extend
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store, can_build, next_row, size_of, symbol_of
from evolver.languages.machines.language import Machines
from gym_gridagents.jit import inlined, kernel

ACTION, TARGET, BOTH = range(3)  # change a leaf's action, its next state, or both
SPLIT = 3  # turn a leaf into a branch, and change one of its arms
COPY, INSERT, NEW = range(4, 7)  # lead a leaf to a changed copy, a lone action, or a new branch
START, HOIST, MERGE = range(7, 10)  # start elsewhere, keep one arm, or put one state for another
MOST_EDITS = 6
_TRIES = 10

# A row is a branch (sensor, first child's row, 0) or a leaf (_LEAF, action, next state's row).
_SENSOR, _VALUE, _NEXT = range(3)
_LEAF = -1
# Each of these lists holds rows, and has its length in its first place.
_STATES, _LEAVES, _BRANCHES = range(3)
_SOURCE, _NUMBER, _ORDER, _ABOVE = range(3, 7)  # scratch for unpacking and packing


class Style(NamedTuple):
    """How a search edits."""

    kinds: Ints
    """Each kind of edit, as many times as its weight."""
    least: int
    """The edits that a child always gets."""
    another: float
    """The chance of one more after that, each time."""


class Editor(NamedTuple):
    """A language's numbers, a size cap, and scratch space."""

    actions: int
    first_link: int
    widths: Ints
    """Each sensor's number of values."""
    sensors: Ints
    """Those that new branches may read."""
    max_rows: int
    """The most branches and leaves in a machine."""
    rows: Ints
    lists: Ints

    @classmethod
    def of(cls, language: Machines, max_rows: int, widest: int) -> "Editor":
        """`widest`, the most values of a sensor that it uses, is below `max_rows`."""
        widths = np.array(language.sensor_values)
        sensors = np.flatnonzero((widths > 1) & (widths <= widest))
        room = 16 * max_rows
        scratch = np.zeros((room, 3), np.int64), np.zeros((_ABOVE + 1, room), np.int64)
        return cls(len(language.actions), len(language.names), widths, sensors, max_rows, *scratch)


def edited(
    forest: Forest[Machines], editor: Editor, style: Style, rng: Ints, parents: Ints
) -> Ints:
    """A child of each parent, or the parent itself where each try passed a cap."""
    children = parents.copy()
    forest.build(_edit_genomes, children, 4 * editor.max_rows, editor, style, rng)
    return children


@inlined
def _add(editor: Editor, which: int, row: int) -> None:
    editor.lists[which, 0] += 1
    editor.lists[which, editor.lists[which, 0]] = row


@inlined
def _pick(editor: Editor, which: int, rng: Ints) -> int:
    return int(editor.lists[which, 1 + below(rng, editor.lists[which, 0])])


@inlined
def _put(rows: Ints, row: int, sensor: int, value: int, then: int) -> None:
    rows[row, _SENSOR], rows[row, _VALUE], rows[row, _NEXT] = sensor, value, then


@inlined
def _copy(rows: Ints, row: int, source: int) -> None:
    _put(rows, row, rows[source, _SENSOR], rows[source, _VALUE], rows[source, _NEXT])


@inlined
def _unpack(editor: Editor, nodes: Ints, genome: Ints) -> int:
    """Fill the rows and the lists, with state n in row n. Returns the number of rows."""
    source, top = editor.lists[_SOURCE], 0
    editor.lists[_STATES, 0] = editor.lists[_LEAVES, 0] = editor.lists[_BRANCHES, 0] = row = 0
    while top == 0 or (top < len(genome) and genome[top, ROOT] != genome[0, ROOT]):
        source[top] = genome[top, ROOT]
        _add(editor, _STATES, top)
        top += 1
    while row < top:
        symbol, child = symbol_of(nodes[source[row]]), source[row] + 1
        if symbol < editor.actions:
            _put(editor.rows, row, _LEAF, symbol, symbol_of(nodes[child]) - editor.first_link)
            _add(editor, _LEAVES, row)
        else:
            _put(editor.rows, row, symbol - editor.actions, top, 0)
            _add(editor, _BRANCHES, row)
            for _ in range(editor.widths[symbol - editor.actions]):
                source[top], top, child = child, top + 1, child + size_of(nodes[child])
        row += 1
    return top


@inlined
def _own_leaf(editor: Editor, rng: Ints, row: int, top: int) -> tuple[int, int]:
    """A random leaf under `row`, copying the way down so that nothing shares it; and the top."""
    rows = editor.rows
    while rows[row, _SENSOR] != _LEAF:
        width = editor.widths[rows[row, _SENSOR]]
        for edge in range(width):
            _copy(rows, top + edge, rows[row, _VALUE] + edge)
        rows[row, _VALUE] = top
        row, top = top + below(rng, width), top + width
    return row, top


@inlined
def _change_leaf(editor: Editor, rng: Ints, kind: int, leaf: int) -> None:
    if kind != TARGET:
        other = editor.rows[leaf, _VALUE] + 1 + below(rng, editor.actions - 1)
        editor.rows[leaf, _VALUE] = other % editor.actions
    if kind != ACTION:
        editor.rows[leaf, _NEXT] = _pick(editor, _STATES, rng)


@inlined
def _branch_out(editor: Editor, rng: Ints, leaf: int, top: int) -> int:
    """Turn a leaf into a branch whose arms, from `top`, are copies of it. Returns their number."""
    sensor = editor.sensors[below(rng, len(editor.sensors))]
    for edge in range(editor.widths[sensor]):
        _copy(editor.rows, top + edge, leaf)
    _put(editor.rows, leaf, sensor, top, 0)
    return int(editor.widths[sensor])


@inlined
def _add_state(editor: Editor, rng: Ints, kind: int, leaf: int, top: int) -> int:
    """Put a new state on a leaf's transition. Returns the new top."""
    rows, state, top = editor.rows, top, top + 1
    _copy(rows, state, rows[leaf, _NEXT] if kind == COPY else leaf)
    rows[leaf, _NEXT] = state
    _add(editor, _STATES, state)
    if kind == COPY:
        changed, top = _own_leaf(editor, rng, state, top)
        _change_leaf(editor, rng, below(rng, 3), changed)
    elif kind == INSERT:
        rows[state if below(rng, 2) else leaf, _VALUE] = below(rng, editor.actions)
    else:
        for _ in range(_branch_out(editor, rng, state, top)):
            rows[top, _VALUE] = below(rng, editor.actions)
            if below(rng, 2):
                rows[top, _NEXT] = _pick(editor, _STATES, rng)
            top += 1
    return top


@inlined
def _edit(editor: Editor, rng: Ints, kind: int, start: int, top: int) -> tuple[int, int]:
    """Make one edit. Returns the start state's row and the new top."""
    rows, state = editor.rows, _pick(editor, _STATES, rng)
    leaf, top = _own_leaf(editor, rng, _pick(editor, _LEAVES, rng), top)
    if kind <= BOTH:
        _change_leaf(editor, rng, kind, leaf)
    elif kind == SPLIT:
        width = _branch_out(editor, rng, leaf, top)
        _change_leaf(editor, rng, below(rng, 3), top + below(rng, width))
        top += width
    elif kind <= NEW:
        top = _add_state(editor, rng, kind, leaf, top)
    elif kind == START:
        start = state
    elif kind == MERGE:
        gone = _pick(editor, _STATES, rng)
        start = state if start == gone else start
        for row in range(top):
            rows[row, _NEXT] = state if rows[row, _NEXT] == gone else rows[row, _NEXT]
    elif editor.lists[_BRANCHES, 0]:
        row = _pick(editor, _BRANCHES, rng)
        if rows[row, _SENSOR] != _LEAF:
            _copy(rows, row, rows[row, _VALUE] + below(rng, editor.widths[rows[row, _SENSOR]]))
    return start, top


@inlined
def _past_idle_branches(editor: Editor, store: Store, row: int, depth: int) -> int:
    """Skip the branches whose sensor was read above them, or whose arms are all one leaf."""
    rows, above = editor.rows, editor.lists[_ABOVE]
    while rows[row, _SENSOR] != _LEAF:
        first, edge = rows[row, _VALUE], 0
        for arm in range(first, first + editor.widths[rows[row, _SENSOR]]):
            if rows[arm, _SENSOR] != _LEAF or (
                rows[arm, _VALUE] != rows[first, _VALUE] or rows[arm, _NEXT] != rows[first, _NEXT]
            ):
                edge = -1
        for level in range(depth):
            if rows[above[level], _SENSOR] == rows[row, _SENSOR]:
                edge = store.path[NEXT_EDGE + level]
        if edge < 0:
            break
        row = first + edge
    return row


@inlined
def _pack(editor: Editor, store: Store, start: int, top: int, genome: Ints) -> bool:
    """Store the states that `start` leads to as a genome, unless they pass a cap."""
    rows, lists = editor.rows, editor.lists
    numbers, order, above, roots = lists[_NUMBER], lists[_ORDER], lists[_ABOVE], lists[_SOURCE]
    for row in range(top):
        numbers[row] = -1
    numbers[start], order[0], states, state, size = 0, start, 1, 0, 0
    while state < states:
        roots[state], row, depth = store.top[0], order[state], 0
        while True:
            row, size = _past_idle_branches(editor, store, row, depth), size + 1
            sensor, then = rows[row, _SENSOR], rows[row, _NEXT]
            if sensor == _LEAF and numbers[then] < 0:
                numbers[then], order[states], states = states, then, states + 1
            if size > editor.max_rows or states > len(genome):
                return False
            if sensor == _LEAF:
                depth = extend(store, depth, rows[row, _VALUE], 1)
                depth = extend(store, depth, editor.first_link + numbers[then], 0)
            else:
                above[depth] = row
                depth = extend(store, depth, editor.actions + sensor, editor.widths[sensor])
            if depth == 0:
                break
            row = rows[above[depth - 1], _VALUE] + store.path[NEXT_EDGE + depth - 1]
        state += 1
    for gene in range(len(genome)):
        genome[gene, ROOT] = roots[gene if gene < states else 0]
    return True


@kernel
def _edit_genomes(store: Store, genomes: Ints, editor: Editor, style: Style, rng: Ints) -> None:
    while can_build(store):
        row = next_row(store, 1)
        used = store.top[0]
        for _ in range(_TRIES):
            start, top = 0, _unpack(editor, store.nodes, genomes[row])
            for done in range(MOST_EDITS):
                is_full = 4 * top + editor.max_rows > len(editor.rows)  # an edit copies two paths
                if is_full or (done >= style.least and uniform(rng) >= style.another):
                    break
                kind = style.kinds[below(rng, len(style.kinds))]
                start, top = _edit(editor, rng, kind, start, top)
            if _pack(editor, store, start, top, genomes[row]):
                break
            store.top[0] = used
