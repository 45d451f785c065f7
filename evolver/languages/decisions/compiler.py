"""Compile genomes to table words, in a canonical form that also gives each genome a key.

The form has no `progn` (each action names the decision after it), no arm that an earlier
reading of the same observation rules out, and no decision whose arms all behave alike. The key
is a 64-bit hash of that form, so genomes with one key act alike in every environment.
"""

from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import mix
from evolver.genomes.nodes import MAX_HEIGHT, PERIOD, ROOT, arity_of, child_of, size_of, symbol_of
from evolver.languages.decisions.language import Language
from evolver.languages.decisions.words import (
    ACTION_SHIFT,
    ACTS,
    BLOCK_MASK,
    DECISION_MASK,
    FOREVER,
    LINK,
    READS_SHIFT,
    SENSOR_SHIFT,
    TURN_DECISION,
    TURN_LINKS,
    TURN_NEXT,
    TURN_PERIOD,
    TURN_WORDS,
)
from gym_gridagents.jit import inlined, kernel

# What the walk keeps for each node that it is inside.
_NODE, _EDGE, _MOMENT, _CHILD, _BLOCK, _THEN, _THEN_KEY, _KEY, _ALIKE, _OUTER = range(10)
_EDGE_BITS = 16
_EDGE_MASK = (1 << _EDGE_BITS) - 1
_RESTART_KEY = 1


class Compiler(NamedTuple):
    """A language's symbol ranges, and scratch space."""

    first_sensor: int
    first_progn: int
    first_link: int
    label_leaves: bool
    """Make each action the index of its node, to show which node a program is at."""
    frames: Ints
    known: Ints
    """For each sensor, the moment that last read it and the edge that it took then."""

    @classmethod
    def of(cls, language: Language, label_leaves: bool = False) -> "Compiler":
        actions, sensors = len(language.actions), len(language.sensors)
        frames = np.zeros((MAX_HEIGHT + 1, _OUTER + 1), np.int64)
        known = np.full(sensors, -1)
        return cls(actions, actions + sensors, len(language.names), label_leaves, frames, known)


def new_table(language: Language, room: int) -> Ints:
    table = np.empty(len(language.sensors) + room, np.int64)
    table[: len(language.sensors)] = language.sensor_values
    return table


def most_words(nodes: int, genes: int) -> int:
    """The most that a genome can add to a table."""
    return nodes + genes * (TURN_WORDS + 1)


@inlined
def _compile_tree(
    compiler: Compiler, nodes: Ints, node: int, gene: int, table: Ints, top: int
) -> tuple[int, int, int]:
    """Returns a tree's first word, its key and the table's new top.

    A `progn`'s children are compiled last to first, so that each knows what comes then. A
    moment is a stretch of program that sees one observation; its first node names it.
    """
    frames, known = compiler.frames, compiler.known
    depth, moment = 0, node
    then, then_key = LINK | gene, _RESTART_KEY
    while True:
        symbol, arity = symbol_of(nodes[node]), arity_of(nodes[node])
        if compiler.first_sensor <= symbol < compiler.first_link:
            frame = frames[depth]
            frame[_NODE], frame[_MOMENT] = node, moment
            if symbol >= compiler.first_progn:
                frame[_EDGE] = arity - 1
                moment = node = child_of(nodes, node, arity - 1)
                depth += 1
                continue
            sensor = symbol - compiler.first_sensor
            if known[sensor] >> _EDGE_BITS == moment:
                node = child_of(nodes, node, known[sensor] & _EDGE_MASK)
                continue
            node += 1
            frame[_EDGE], frame[_CHILD], frame[_BLOCK] = 0, node, top
            frame[_THEN], frame[_THEN_KEY] = then, then_key
            frame[_KEY], frame[_OUTER] = symbol, known[sensor]
            known[sensor] = moment << _EDGE_BITS
            top += arity
            depth += 1
            continue

        if arity:  # an action node of a network, with its one link
            link = symbol_of(nodes[node + 1])
            then, then_key = LINK | (link - compiler.first_link), mix(-link)
        if symbol >= compiler.first_link:
            word, key = LINK | (symbol - compiler.first_link), mix(-symbol)
        else:
            action = node if compiler.label_leaves else symbol
            word, key = ACTS | action << ACTION_SHIFT | then, mix(then_key + action)

        # Hand the finished word up, until some node has a child left to compile.
        while True:
            if depth == 0:
                return word, key, top
            frame = frames[depth - 1]
            parent, edge = frame[_NODE], frame[_EDGE]
            symbol, arity = symbol_of(nodes[parent]), arity_of(nodes[parent])
            if symbol >= compiler.first_progn:
                then, then_key = word, key
                if word < 0:  # a bare action needs a decision, one that reads nothing
                    table[top], then = word, top
                    top += 1
                frame[_EDGE] = edge - 1
                moment = node = child_of(nodes, parent, edge - 1)
                if edge == 1:
                    moment = frame[_MOMENT]
                    depth -= 1
                break
            sensor = symbol - compiler.first_sensor
            value = 1 - edge if arity == 2 else edge  # THEN comes first
            table[frame[_BLOCK] + value] = word
            frame[_KEY] = mix(frame[_KEY]) ^ key
            frame[_ALIKE] = key if edge == 0 or key == frame[_ALIKE] else 0
            if edge + 1 < arity:
                node = frame[_CHILD] + size_of(nodes[frame[_CHILD]])
                frame[_EDGE], frame[_CHILD] = edge + 1, node
                then, then_key, moment = frame[_THEN], frame[_THEN_KEY], frame[_MOMENT]
                known[sensor] = moment << _EDGE_BITS | (edge + 1)
                break
            known[sensor] = frame[_OUTER]
            depth -= 1
            if frame[_ALIKE] == 0:
                word = frame[_BLOCK] | sensor << SENSOR_SHIFT | 1 << READS_SHIFT
                key = mix(frame[_KEY])


@inlined
def compile_genome(
    compiler: Compiler, nodes: Ints, genome: Ints, table: Ints, start: int
) -> tuple[int, int]:
    """Write a genome's words from `start`. Returns its key and the table's new top."""
    top, key = start + TURN_WORDS * len(genome), 0
    for gene in range(len(genome)):
        if genome[-1, PERIOD] == 0 and gene + 1 < len(genome):
            continue  # a lone tree is the last gene
        word, tree_key, top = _compile_tree(compiler, nodes, genome[gene, ROOT], gene, table, top)
        if word < 0 or word & LINK:
            table[top], word = word, top
            top += 1
        table[start + TURN_WORDS * gene + TURN_DECISION] = word
        key = mix(mix(key ^ tree_key) + genome[gene, PERIOD])
    return key, top


@inlined
def _shorten_walks(table: Ints, start: int, nodes: int, genes: int, top: int) -> int:
    """Put each action node's word in the links to it. Returns the most links left in a walk."""
    for address in range(start + TURN_WORDS * genes, top if nodes else 0):
        word = table[address]
        if 0 <= word <= BLOCK_MASK and table[word] < 0:
            table[address] = table[word]
    links = 0
    for gene in range(nodes):
        decision = table[start + TURN_WORDS * gene + TURN_DECISION]
        links += decision > BLOCK_MASK or table[decision] >= 0
    return links + 1 if nodes else 0


@inlined
def link_genome(genome: Ints, table: Ints, start: int, top: int) -> int:
    """Make the words from `compile_genome` ready to run, and return the controller's address."""
    for address in range(start + TURN_WORDS * len(genome), top):
        word = table[address]
        gene = word & BLOCK_MASK if word & LINK else 0  # no branch: it would be mispredicted
        linked = word & ~DECISION_MASK | table[start + TURN_WORDS * gene + TURN_DECISION]
        table[address] = linked if word & LINK else word
    first = 0
    while genome[first, PERIOD] == 0 and first + 1 < len(genome):  # pass a network's plain nodes
        first += 1
    links = _shorten_walks(table, start, first, len(genome), top) if genome[first, PERIOD] else 0
    for gene in range(first, len(genome)):
        turn = start + TURN_WORDS * gene
        table[turn + TURN_PERIOD] = genome[gene, PERIOD] if genome[gene, PERIOD] > 0 else FOREVER
        table[turn + TURN_NEXT] = start + TURN_WORDS * (
            gene + 1 if gene + 1 < len(genome) else first
        )
        table[turn + TURN_LINKS] = links
    return start + TURN_WORDS * first


@kernel
def compile_one(compiler: Compiler, nodes: Ints, genome: Ints, table: Ints) -> tuple[int, int]:
    """Compile a genome into a new table. Returns its address and its key."""
    start = len(compiler.known)
    key, top = compile_genome(compiler, nodes, genome, table, start)
    return link_genome(genome, table, start, top), key
