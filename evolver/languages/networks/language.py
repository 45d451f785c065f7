"""The language of networks with control nodes.

A network's genome has a gene for each node, a tree whose leaves link to other nodes. After those
comes a gene for each control node: a lone link with a `PERIOD`.
"""

from collections import deque
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from evolver.core.arrays import Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Tree
from evolver.languages.brackets import Brackets, Form
from evolver.languages.decisions.export import Flow
from evolver.languages.decisions.language import LinkedLanguage
from evolver.languages.decisions.outline import decision_box, turn_title
from evolver.languages.decisions.reader import Reader
from evolver.languages.decisions.symbols import PROGNS, infix
from evolver.languages.decisions.words import PERIOD
from evolver.languages.program import Item, Labels, Program

MAX_NETWORK_NODES = 10_000


def _link(node: int) -> Tree:
    return Tree(f"n{node}")


def _target(link: Tree) -> int:
    return int(link.name[1:])


@dataclass(frozen=True, eq=False, repr=False)
class Network(Program):
    """`trees` lists the nodes, with the links `n0`, `n1`, ... as leaves, then the control nodes.

    Links count towards its size, as edges are what it evolves.
    """

    combine = "network"
    turns: tuple[int, ...]
    """Each control node's number of actions."""

    @property
    def periods(self) -> tuple[int, ...]:
        return (0,) * len(self.nodes) + self.turns

    @property
    def nodes(self) -> tuple[Tree, ...]:
        return self.trees[: -len(self.turns)]

    @property
    def controls(self) -> list[tuple[Tree, int]]:
        """Each control node's link and its number of actions."""
        return list(zip(self.trees[-len(self.turns) :], self.turns, strict=True))

    def as_tree(self) -> Tree:
        turns = [Tree(f"for {period}", (link,)) for link, period in self.controls]
        nodes = [Tree(_link(number).name, (node,)) for number, node in enumerate(self.nodes)]
        return Tree("network", (*turns, *nodes))

    def simplified(self) -> Self:
        """Drop the nodes that no link reaches."""
        reached = list(dict.fromkeys(_target(link) for link, _ in self.controls))
        numbers = {node: number for number, node in enumerate(reached)}
        for node in reached:  # grows as it is read
            for link in self.trees[node].children:
                if numbers.setdefault(_target(link), len(reached)) == len(reached):
                    reached.append(_target(link))

        def renumbered(tree: Tree) -> Tree:
            if tree.children:
                return Tree(tree.name, tuple(map(renumbered, tree.children)))
            return _link(numbers[_target(tree)])

        kept = [self.trees[node] for node in reached] + [link for link, _ in self.controls]
        return type(self)(tuple(map(renumbered, kept)), self.turns)

    def outline(self, labels: Labels) -> list[Item]:
        """Unfold breadth first from the control nodes. A node's later visits are drawn as links."""
        targets: dict[Item, int] = {}

        def links(trees: tuple[Tree, ...]) -> list[Item]:
            items = [Item(f"→ {link.name}", "link") for link in trees]
            targets.update(zip(items, map(_target, trees), strict=True))
            return items

        unplaced = {}
        firsts = accumulate((node.size for node in self.nodes), initial=0)
        for gene, (node, first) in enumerate(zip(self.nodes, firsts, strict=False)):
            item = Item("", "leaf", "", (first,), links(node.children))
            if len(node.children) > 1:
                item = decision_box(labels, node, first, item.children)
            item.label, item.lights_path = f"n{gene}: {infix(node.name)}", False
            unplaced[gene] = item

        def unfold(starts: list[Item]) -> None:
            waiting = deque(starts)
            while waiting:
                children = waiting.popleft().children
                for index, link in enumerate(children):
                    if (target := unplaced.pop(targets[link], None)) is not None:
                        target.edge, children[index] = link.edge, target
                        waiting.append(target)

        roots = [
            Item(turn_title("control", number, period), "title", children=links((link,)))
            for number, (link, period) in enumerate(self.controls, 1)
        ]
        unfold(roots)
        unreached = []
        while unplaced:
            unreached.append(unplaced.pop(next(iter(unplaced))))
            unfold(unreached[-1:])
        return [*roots, Item("never reached", "title", children=unreached)] if unreached else roots


class Networks(LinkedLanguage):
    default_method = "gnp-cn"
    heads = ("network",)
    link_letter = "n"

    def stored_arities(self, genomes: Ints) -> Ints:
        nodes = np.count_nonzero(genomes[0, :, PERIOD] == 0)
        return np.concatenate([np.maximum(self.arities, 1), np.zeros(nodes, np.int64)])

    def read(self, text: Brackets, root: Form) -> Network:
        reader = Reader(text, self)
        turns = [form for form in root.items if form.word == "for"]
        nodes = [form for form in root.items if form.word != "for"]
        if not turns or not 0 < len(nodes) <= MAX_NETWORK_NODES:
            cause = f"a network needs a (for P NODE), and 1 to {MAX_NETWORK_NODES:,} nodes"
            raise text.error(root.token, cause)
        link, trees = reader.linker(nodes, "node", _link), []
        for (body,) in (node.items for node in nodes):
            name, _, edges = node = reader.head(body)
            if name in PROGNS:
                raise text.error(body.token, "a network has no progn")
            text.expect(node, max(reader.arities[name], 1))
            trees.append(Tree(name, tuple(map(link, edges))))
        periods = tuple(map(reader.period, turns))
        return Network((*trees, *(link(turn.items[1]) for turn in turns)), periods)

    def genome(self, forest: Forest[Any], program: Program) -> Ints:
        return np.column_stack([super().genome(forest, program), program.periods])

    def program(self, forest: Forest[Any], genome: Ints) -> Network:
        turns = tuple(filter(None, genome[:, PERIOD].tolist()))
        return Network(tuple(map(forest.tree, genome[:, ROOT])), turns)

    def flow(self, program: Program) -> Flow:
        genes = list(zip(program.trees, program.periods, strict=True))
        nodes = {_link(n).name: node for n, (node, period) in enumerate(genes) if not period}
        return Flow(nodes, [(link.name, period) for link, period in genes if period])
