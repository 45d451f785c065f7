"""Compiling a genome to the words of a decision table, and to a key for its behaviour.

The compiled form has no `progn` (each action names the decision after it), no arm that an earlier
reading of the same observation rules out, and no decision whose arms all behave alike. The key is
a 64-bit hash of that form, so genomes with one key act alike in every environment.
"""

from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import combine
from evolver.genomes.nodes import MAX_HEIGHT, ROOT, arity_of, child_of, size_of, symbol_of
from evolver.languages.decisions.symbols import DecisionSymbols
from evolver.languages.decisions.words import (
    ACTION_SHIFT,
    ACTS,
    FOREVER,
    HEAD_END,
    HEAD_FIRST,
    HEAD_GENES,
    HEAD_LONGEST_WALK,
    HEAD_WORDS,
    LINK,
    PERIOD,
    READS_SHIFT,
    SENSOR_SHIFT,
    TURN_DECISION,
    TURN_NEXT,
    TURN_PERIOD,
    TURN_WORDS,
    UNLINKED_NETWORK,
    UNLINKED_TREES,
)
from gym_gridagents.jit import inlined

# Kernels cannot recurse, so the walk keeps a frame for each inner node that it is inside.
_NODE, _EDGE, _MOMENT = range(3)  # the node, the child being compiled, and the node's moment
_THEN, _THEN_KEY, _CHILD = range(3, 6)  # for a branch: what follows it, and that child's node
_BLOCK, _KEY = range(6, 8)  # its block's address, and the key of its arms so far
_COMMON_KEY = 8  # the key that all its arms so far share, or _ARMS_DIFFER
_OUTER_READING = 9  # what was known of its sensor above it
_ARMS_DIFFER = 0
_EDGE_BITS = 16
# Each kind of thing starts its key from a number of its own, so that no two kinds share a key.
_RESTART_KEY, _LINK_KEY, _BRANCH_KEY, _GENOME_KEY = range(1, 5)


class Compiler(NamedTuple):
    """A language's ranges of symbols, and scratch space."""

    first_sensor: int
    first_progn: int
    first_link: int
    label_leaves: bool
    """Make each action 1 + the index of its node, to show which node a program is at."""
    frames: Ints
    readings: Ints
    """For each sensor, the moment that last read it and the edge that it took then."""

    @classmethod
    def of(cls, language: DecisionSymbols, label_leaves: bool = False) -> "Compiler":
        actions, sensors = len(language.actions), len(language.sensors)
        frames = np.zeros((MAX_HEIGHT + 1, _OUTER_READING + 1), np.int64)
        readings = np.full(sensors, -1)
        return cls(actions, actions + sensors, len(language.names), label_leaves, frames, readings)


class _Subtree(NamedTuple):
    """A subtree that is to be compiled."""

    node: int
    moment: int
    """A moment is a stretch of program that sees one observation. Its first node names it."""
    then: int
    """The decision that follows the subtree's last action."""
    then_key: int


def new_table(language: DecisionSymbols, room: int) -> Ints:
    """An empty table. Its first free address is the number of sensors."""
    table = np.empty(len(language.sensors) + room, np.int64)
    table[: len(language.sensors)] = language.sensor_values
    return table


def most_words(nodes: int, genes: int) -> int:
    """The most that genomes with so many nodes and genes in all can add to a table."""
    return nodes + genes * (HEAD_WORDS + TURN_WORDS + 1)


@inlined
def _compile_leaf(compiler: Compiler, nodes: Ints, node: int, subtree: _Subtree) -> tuple[int, int]:
    """The word and the key of an action, of a link, or of an action with a link below it."""
    symbol, then, then_key = symbol_of(nodes[node]), subtree.then, subtree.then_key
    if symbol >= compiler.first_link:
        return LINK | (symbol - compiler.first_link), combine(_LINK_KEY, -symbol)
    if arity_of(nodes[node]):
        link = symbol_of(nodes[node + 1])
        then, then_key = LINK | (link - compiler.first_link), combine(_LINK_KEY, -link)
    action = node + 1 if compiler.label_leaves else symbol
    return ACTS | action << ACTION_SHIFT | then, combine(then_key, action)


@inlined
def _descend(
    compiler: Compiler, nodes: Ints, subtree: _Subtree, depth: int, top: int
) -> tuple[int, int, int]:
    """Go down to the first leaf to compile, and open a frame for each inner node on the way.

    A `progn` is compiled from its last child to its first, so that each knows what follows it.
    Returns the leaf, the number of open frames, and the table's top.
    """
    node, moment = subtree.node, subtree.moment
    while compiler.first_sensor <= symbol_of(nodes[node]) < compiler.first_link:
        symbol, arity = symbol_of(nodes[node]), arity_of(nodes[node])
        frame, sensor = compiler.frames[depth], symbol - compiler.first_sensor
        frame[_NODE], frame[_MOMENT] = node, moment
        if symbol >= compiler.first_progn:
            frame[_EDGE] = arity - 1
            moment = node = child_of(nodes, node, arity - 1)
            depth += 1
        elif compiler.readings[sensor] >> _EDGE_BITS == moment:  # read already: skip to that arm
            node = child_of(nodes, node, compiler.readings[sensor] & (1 << _EDGE_BITS) - 1)
        else:
            node += 1
            frame[_EDGE], frame[_CHILD] = 0, node
            frame[_THEN], frame[_THEN_KEY] = subtree.then, subtree.then_key
            frame[_BLOCK], frame[_KEY] = top, _BRANCH_KEY + (symbol << _EDGE_BITS)
            frame[_OUTER_READING] = compiler.readings[sensor]
            compiler.readings[sensor] = moment << _EDGE_BITS
            depth, top = depth + 1, top + arity
    return node, depth, top


@inlined
def _ascend(
    compiler: Compiler, nodes: Ints, table: Ints, depth: int, word: int, key: int
) -> tuple[int, int, int]:
    """Hand a finished subtree to the branch above it, and close each branch that this completes.

    Returns the number of open frames, and the word and the key of the last finished subtree.
    """
    while depth:
        frame = compiler.frames[depth - 1]
        symbol, arity = symbol_of(nodes[frame[_NODE]]), arity_of(nodes[frame[_NODE]])
        if symbol >= compiler.first_progn:
            break
        edge, sensor = frame[_EDGE], symbol - compiler.first_sensor
        value = 1 - edge if arity == 2 else edge  # THEN comes first
        table[frame[_BLOCK] + value] = word
        frame[_KEY] = combine(frame[_KEY], key)
        frame[_COMMON_KEY] = key if edge == 0 or key == frame[_COMMON_KEY] else _ARMS_DIFFER
        if edge + 1 < arity:
            break
        compiler.readings[sensor] = frame[_OUTER_READING]
        depth -= 1
        if frame[_COMMON_KEY] == _ARMS_DIFFER:  # else the last arm stands for the whole branch
            word, key = frame[_BLOCK] | sensor << SENSOR_SHIFT | 1 << READS_SHIFT, frame[_KEY]
    return depth, word, key


@inlined
def _next_arm(compiler: Compiler, nodes: Ints, frame: Ints) -> _Subtree:
    """Move a branch on to its next child."""
    frame[_EDGE] += 1
    frame[_CHILD] += size_of(nodes[frame[_CHILD]])
    sensor = symbol_of(nodes[frame[_NODE]]) - compiler.first_sensor
    compiler.readings[sensor] = frame[_MOMENT] << _EDGE_BITS | frame[_EDGE]
    return _Subtree(frame[_CHILD], frame[_MOMENT], frame[_THEN], frame[_THEN_KEY])


@inlined
def _earlier_step(nodes: Ints, frame: Ints, then: int, then_key: int) -> _Subtree:
    """Move a `progn` back to its previous child. Only the first sees the `progn`'s observation."""
    frame[_EDGE] -= 1
    child = child_of(nodes, frame[_NODE], frame[_EDGE])
    return _Subtree(child, child if frame[_EDGE] else frame[_MOMENT], then, then_key)


@inlined
def _as_decision(table: Ints, word: int, top: int) -> tuple[int, int]:
    """Give a bare action or link a block of its own, which reads no sensor."""
    if word < 0 or word & LINK:
        table[top] = word
        return top, top + 1
    return word, top


@inlined
def _compile_tree(
    compiler: Compiler, nodes: Ints, root: int, gene: int, table: Ints, top: int
) -> tuple[int, int, int]:
    """Write a tree's blocks from `top`. Returns its first decision, its key and the new top."""
    subtree, depth = _Subtree(root, root, LINK | gene, _RESTART_KEY), 0
    while True:
        leaf, depth, top = _descend(compiler, nodes, subtree, depth, top)
        word, key = _compile_leaf(compiler, nodes, leaf, subtree)
        depth, word, key = _ascend(compiler, nodes, table, depth, word, key)
        frame = compiler.frames[max(depth - 1, 0)]
        if depth and symbol_of(nodes[frame[_NODE]]) < compiler.first_progn:
            subtree = _next_arm(compiler, nodes, frame)
            continue
        decision, top = _as_decision(table, word, top)
        if depth == 0:
            return decision, key, top
        subtree = _earlier_step(nodes, frame, decision, key)
        if frame[_EDGE] == 0:  # the first child's word will be the whole `progn`'s
            depth -= 1


@inlined
def compile_genome(
    compiler: Compiler, nodes: Ints, genome: Ints, has_links: bool, table: Ints, start: int
) -> tuple[int, int]:
    """Write a genome's words from `start`, unlinked. Returns its key and the table's new top.

    A genome with no periods starts in its first gene, and leaves it only by a link.
    """
    genes, timed, first = len(genome), genome.shape[1] > PERIOD, 0
    while timed and first + 1 < genes and genome[first, PERIOD] == 0:
        first += 1
    turns = start + HEAD_WORDS
    top, key = turns + TURN_WORDS * genes, _GENOME_KEY
    for gene in range(0 if has_links else first, genes):
        turn, root = turns + TURN_WORDS * gene, genome[gene, ROOT]
        if gene and not timed and root == genome[0, ROOT]:  # a machine's spare gene
            table[turn + TURN_DECISION], key = table[turns + TURN_DECISION], key + 1
            continue
        decision, tree_key, top = _compile_tree(compiler, nodes, root, gene, table, top)
        period = genome[gene, PERIOD] if timed else FOREVER
        table[turn + TURN_DECISION], table[turn + TURN_PERIOD] = decision, period
        table[turn + TURN_NEXT] = turns + TURN_WORDS * (gene + 1 if gene + 1 < genes else first)
        key = combine(combine(key, tree_key), period)
    table[start + HEAD_GENES], table[start + HEAD_FIRST] = genes, first
    table[start + HEAD_END] = top
    table[start + HEAD_LONGEST_WALK] = UNLINKED_NETWORK if has_links and first else UNLINKED_TREES
    return key, top
