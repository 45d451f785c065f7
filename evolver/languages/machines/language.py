"""The language of state machines: `(state-machine (NAME TREE) ...)`, which starts in the first.

A genome has a gene for each state. So that machines of all sizes fit one array, spare genes follow
the last state, each with the first state's root.
"""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from evolver.core.arrays import Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Tree
from evolver.languages.brackets import MAX_LEVELS, Brackets, Form
from evolver.languages.decisions.export import Flow
from evolver.languages.decisions.language import LinkedLanguage
from evolver.languages.decisions.outline import decision_box
from evolver.languages.decisions.reader import Reader
from evolver.languages.decisions.symbols import PROGNS
from evolver.languages.machines.leaves import is_leaf, link, next_state, numbered_leaves
from evolver.languages.machines.simplify import minimised
from evolver.languages.program import Arrow, Item, Labels, Program

MAX_STATES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Machine(Program):
    """`trees` holds the states `s0`, `s1`, ... A leaf's action and its next state are two nodes."""

    combine = "state-machine"

    def as_tree(self) -> Tree:
        states = (Tree(link(number).name, (tree,)) for number, tree in enumerate(self.trees))
        return Tree(self.combine, tuple(states))

    def simplified(self) -> Self:
        return replace(self, trees=minimised(self.trees))

    def outline(self, labels: Labels) -> list[Item]:
        """A state diagram, and then each state's tree."""

        def box(node: Tree, number: int, children: list[Item]) -> Item:
            if node.children and is_leaf(node):
                return Item(f"{node.name} → {node.children[0].name}", "leaf", "", (number,))
            return decision_box(labels, node, number, children)

        firsts = list(accumulate((tree.size for tree in self.trees[:-1]), initial=0))
        states = [Item(link(n).name, "state", nodes=(first,)) for n, first in enumerate(firsts)]
        arrows = [
            Arrow(source, states[next_state(node)], node.name, number)
            for source, tree in zip(states, self.trees, strict=True)
            for number, node in numbered_leaves(tree, source.nodes[0])
        ]
        titles = [f"state {state.label}" for state in states]
        return [Item("", "diagram", arrows=arrows), *self.outline_trees(box, titles)]


class Machines(LinkedLanguage):
    heads = (Machine.combine,)
    link_letter = "s"
    has_spare_genes = True

    def stored_arities(self, genomes: Ints) -> Ints:
        return np.concatenate([np.maximum(self.arities, 1), np.zeros(genomes.shape[1], np.int64)])

    def read(self, text: Brackets, root: Form) -> Machine:
        if not 0 < len(root.items) <= MAX_STATES:
            cause = f"a state machine has 1 to {MAX_STATES:,} states, each written (NAME TREE)"
            raise text.error(root.token, cause)
        reader = Reader(text, self)
        read_link = reader.linker(root.items, "state", link)

        def tree(form: Form, own: int, depth: int) -> Tree:
            if depth >= MAX_LEVELS:
                raise text.too_deep(form)
            name, _, items = form = reader.head(form)
            if name in PROGNS:
                raise text.error(form.token, "a state takes one action; use more states, not progn")
            if not (reader.arities[name] or items):  # a bare action stays in its state
                return Tree(name, (link(own),))
            text.expect(form, max(reader.arities[name], 1))
            children = []
            for item in items:  # a comprehension would halve the depth that Python allows
                is_branch = reader.arities[name]
                children.append(tree(item, own, depth + 1) if is_branch else read_link(item))
            return Tree(name, tuple(children))

        return Machine(tuple(tree(form.items[0], n, 0) for n, form in enumerate(root.items)))

    def program(self, forest: Forest[Any], genome: Ints) -> Machine:
        roots = genome[:, ROOT].tolist()
        return Machine(tuple(map(forest.tree, roots[: [*roots, roots[0]].index(roots[0], 1)])))

    def flow(self, program: Program) -> Flow:
        return Flow({link(number).name: tree for number, tree in enumerate(program.trees)})
