"""Creation, crossover and mutation of networks."""

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.rng import below, uniform, uniforms
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import (
    ROOT,
    Store,
    arity_of,
    can_build,
    next_row,
    pack,
    push,
    push_copy,
    sealed,
)
from evolver.languages.decisions.words import PERIOD
from evolver.languages.networks.language import Networks
from gym_gridagents.jit import kernel


def node_kinds(language: Networks, nodes: int) -> Ints:
    """Each node's symbol: the sensors and then the actions, as evenly as `nodes` allows."""
    kinds = np.concatenate([language.branches, language.terminals])
    return kinds[np.sort(np.arange(nodes) % len(kinds))]


def random_networks(
    forest: Forest[Networks], rng: Ints, count: int, nodes: int, controls: int, period: int
) -> Ints:
    language = forest.language
    kinds = node_kinds(language, nodes)
    edges = np.maximum(language.arities[kinds], 1)
    genomes = np.zeros((count, nodes + controls, 2), np.int64)
    genomes[:, nodes:, PERIOD] = period
    room = int(edges.sum()) + nodes + controls
    forest.build(_wire, genomes, room, kinds, edges, len(language.names), rng)
    return genomes


def cross_networks(genomes: Ints, nodes: int, rate: float, rng: Ints) -> None:
    """Let neighbours swap the edges of same-numbered nodes, each node with chance `rate`."""
    mothers, fathers = genomes[0::2, :nodes, ROOT], genomes[1::2, :nodes, ROOT]
    swapped = uniforms(rng, *mothers.shape) < rate
    mothers[swapped], fathers[swapped] = fathers[swapped], mothers[swapped]


def rewire(forest: Forest[Networks], genomes: Ints, nodes: int, rate: float, rng: Ints) -> None:
    """Point each edge of each node at a random node, with chance `rate`."""
    room = int(forest.sizes(genomes[:1]).sum())
    forest.build(_rewire, genomes, room, nodes, len(forest.language.names), rate, rng)


@kernel
def _wire(
    store: Store, genomes: Ints, kinds: Ints, edges: Ints, first_link: int, rng: Ints
) -> None:
    nodes = len(kinds)
    while can_build(store):
        row = next_row(store, 1)
        for gene in range(nodes):
            root = genomes[row, gene, ROOT] = push(store, kinds[gene], edges[gene])
            for _ in range(edges[gene]):
                push(store, first_link + below(rng, nodes), 0)
            store.nodes[root] = sealed(store.nodes, root)
        for gene in range(nodes, genomes.shape[1]):
            genomes[row, gene, ROOT] = push(store, first_link + below(rng, nodes), 0)


@kernel
def _rewire(
    store: Store, genomes: Ints, nodes: int, first_link: int, rate: float, rng: Ints
) -> None:
    while can_build(store):
        row = next_row(store, 1)
        for gene in range(nodes):
            root = parent = genomes[row, gene, ROOT]
            edges = arity_of(store.nodes[parent])
            for edge in range(edges):
                if uniform(rng) < rate:
                    if root == parent:
                        root = genomes[row, gene, ROOT] = store.top[0]
                        push_copy(store, parent, parent + 1 + edges)
                    store.nodes[root + 1 + edge] = pack(first_link + below(rng, nodes), 0, 0, 1)
