"""What a picture of a program holds, before anything is measured or placed."""

from collections import deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Literal

from evolver.genomes.tree import Program, Tree, link_name, link_target
from evolver.languages.base import BaseLanguage
from evolver.languages.decisions.language import PROGNS, Language
from evolver.languages.expressions.policy_language import PolicyLanguage
from evolver.languages.teams.language import TEAM, TeamLanguage

Kind = Literal["title", "sensor", "function", "leaf", "link", "folded", "edge"]

MOST_LEVELS = 12
_MOST_ROWS = 40
_MOST_RUNS_AN_EDGE = 4


@dataclass(eq=False)
class Item:
    """A box, with the words on the edge that leads to it."""

    label: str
    kind: Kind
    edge: str = ""
    nodes: tuple[int, ...] = ()
    """The program's nodes that it stands for, numbered as `label_leaves` numbers them."""
    children: list["Item"] = field(default_factory=list)

    def walk(self) -> Iterator["Item"]:
        waiting = [self]
        while waiting:
            item = waiting.pop()
            yield item
            waiting.extend(reversed(item.children))


class Outline:
    """A program as trees of items. A sensor's arms that end in the same leaf share one item.

    A network is unfolded breadth first from its control nodes: each node appears once, and every
    other edge to it is a link. Without `language`, a sensor's values count from 0.
    """

    def __init__(self, program: Program, language: BaseLanguage | None = None) -> None:
        self._program = program
        self._first_nodes = [0, *accumulate(tree.size for tree in program.trees)]
        self._first_values: dict[str, int] | None = None
        language = language.player if isinstance(language, TeamLanguage) else language
        if isinstance(language, Language):
            sensors = language.names[len(language.actions) :]
            self._first_values = dict(zip(sensors, language.first_values.tolist(), strict=False))
        self._outputs = language.outputs if isinstance(language, PolicyLanguage) else ()
        self.roots = self._network() if program.combine == "network" else self._trees()

        items = [item for root in self.roots for item in root.walk()]
        self.boxes = len(items)
        self._items = {node: item for item in items for node in item.nodes}
        self._parents = {child: item for item in items for child in item.children}
        self._sizes: dict[Item, int] = {}
        for item in reversed(items):
            self._sizes[item] = (len(item.nodes) or 1) + sum(self._sizes[c] for c in item.children)

    def path(self, node: int) -> list[Item]:
        """The items from a root down to a node's."""
        path = [self._items[node]]
        while path[-1] in self._parents:
            path.append(self._parents[path[-1]])
        return path[::-1]

    def lit(self, node: int | None) -> frozenset[int]:
        """The nodes to light when `node` acts. In a network, its ancestors say nothing."""
        if node is None:
            return frozenset()
        path = [self._items[node]] if self._program.combine == "network" else self.path(node)
        return frozenset(item.nodes[0] for item in path if item.nodes)

    def folded(self, opened: Container[Item], node: int | None) -> list[Item]:
        """The trees with only `opened` items' children, and at most MOST_LEVELS above `node`."""

        def copy(item: Item, levels: int) -> Item:
            if item.kind == "title" or (item in opened and levels):
                return replace(item, children=[copy(c, max(levels - 1, 0)) for c in item.children])
            if not item.children:
                return item
            hidden = self._sizes[item] - 1
            return Item(f"{item.label}  +{hidden}", "folded", item.edge, item.nodes)

        roots = self.roots
        if node is not None and (above := len(path := self.path(node)) - MOST_LEVELS) > 0:
            top = Item(f"{above:,} above", "title", "", path[0].nodes, [path[above]])
            roots = [top if root is path[0] else root for root in roots]
        return [copy(root, MOST_LEVELS) for root in roots]

    def parts(self) -> list[Item]:
        """The whole program, with trees too tall or deep for a page cut into numbered parts."""
        cut: set[Item] = set()
        rows: dict[Item, int] = {}
        levels: dict[Item, int] = {}
        for item in reversed([item for root in self.roots for item in root.walk()]):
            rows[item], levels[item] = sum(rows[child] for child in item.children) or 1, 1
            for child in sorted(item.children, key=rows.__getitem__, reverse=True):
                tall = rows[item] > _MOST_ROWS and rows[child] > 2
                if item.kind != "title" and (tall or levels[child] >= MOST_LEVELS):
                    cut.add(child)
                    rows[item] -= rows[child] - 1
                else:
                    levels[item] = max(levels[item], levels[child] + 1)

        parts = list(self.roots)

        def copy(item: Item) -> Item:
            if item not in cut:
                return replace(item, children=[copy(child) for child in item.children])
            name = f"part {len(parts) - len(self.roots) + 1}"
            parts.append(Item(name, "title", children=[replace(item, edge="")]))
            return Item(f"→ {name}", "link", item.edge)

        return [copy(part) for part in parts]  # the list grows as references are met

    def _trees(self) -> list[Item]:
        program, roots = self._program, []
        noun, start = ("player", 0) if program.combine == TEAM else ("tree", 1)
        for gene, (tree, period) in enumerate(zip(program.trees, program.periods, strict=True)):
            first = self._first_nodes[gene]
            root = self._tree(tree, first)
            if len(program.trees) > 1 or period:
                # A title shares its root's number, so that the two are lit together.
                title = self._outputs[gene] if self._outputs else _title(noun, start + gene, period)
                root = Item(title, "title", "", (first,), [root])
            roots.append(root)
        return roots

    def _tree(self, tree: Tree, first: int) -> Item:
        done: list[Item] = []
        for number, node in reversed(list(enumerate(tree.walk(), first))):
            done.append(self._item(node, number, [done.pop() for _ in node.children]))
        return done[0]

    def _network(self) -> list[Item]:
        program, items = self._program, {}
        targets: dict[Item, int] = {}
        for gene, tree in enumerate(program.trees):
            links = [Item(f"→ {link.name}", "link") for link in tree.children or (tree,)]
            targets |= zip(links, map(link_target, tree.children or (tree,)), strict=True)
            if period := program.periods[gene]:
                title = _title("control", 1 + gene - program.periods.count(0), period)
                items[gene] = Item(title, "title", children=links)
            else:
                items[gene] = self._item(tree, self._first_nodes[gene], links)
                items[gene].label = f"{link_name(gene)}: {tree.name}"

        def unfold(starts: Sequence[Item]) -> None:
            waiting = deque(starts)
            while waiting:
                children = waiting.popleft().children
                for index, link in enumerate(children):
                    if (target := items.pop(targets[link], None)) is not None:
                        target.edge, children[index] = link.edge, target
                        waiting.append(target)

        roots = [items.pop(gene) for gene, period in enumerate(program.periods) if period]
        unfold(roots)
        unreached = []
        while items:
            unreached.append(items.pop(next(iter(items))))
            unfold(unreached[-1:])
        return [*roots, Item("never reached", "title", children=unreached)] if unreached else roots

    def _item(self, node: Tree, number: int, children: list[Item]) -> Item:
        if (first := self._first_value(node)) is None:
            inner = children and self._program.combine != "network"
            return Item(node.name, "function" if inner else "leaf", "", (number,), children)
        if len(children) == 2:
            children[0].edge, children[1].edge = (
                (str(first + 1), str(first)) if first else ("yes", "no")
            )
        else:
            children = _arms(children, first)
        return Item(node.name, "sensor", "", (number,), children)

    def _first_value(self, node: Tree) -> int | None:
        """The least value of the sensor that a node reads, or None if it reads none."""
        if self._first_values is not None:
            return self._first_values.get(node.name)
        combine = self._program.combine
        if combine == "network":
            return 0 if len(node.children) > 1 else None
        reads = combine in ("tree", "cycle", TEAM) and node.children and node.name not in PROGNS
        return 0 if reads else None


def _title(noun: str, number: int, period: int) -> str:
    return f"{noun} {number}" + (f", for {period:,} step{'s' * (period > 1)}" if period else "")


def _arms(children: Sequence[Item], first: int) -> list[Item]:
    """A sensor's children with their values on their edges, like leaves together."""
    alike: dict[str | Item, list[list[tuple[int, Item]]]] = {}
    values = enumerate(children, first)
    for key, run in groupby(values, lambda arm: arm[1] if arm[1].children else arm[1].label):
        alike.setdefault(key, []).append(list(run))
    arms = []
    for runs in alike.values():
        for start in range(0, len(runs), _MOST_RUNS_AN_EDGE):
            some = runs[start : start + _MOST_RUNS_AN_EDGE]
            arm = some[0][0][1]
            arm.edge = ",".join(_span(run[0][0], run[-1][0]) for run in some)
            arm.nodes = tuple(node for run in some for _, item in run for node in item.nodes)
            arms.append(arm)
    return arms


def _span(low: int, high: int) -> str:
    between = "," if high == low + 1 else "–" if low >= 0 else " to "
    return str(low) if low == high else f"{low}{between}{high}"
