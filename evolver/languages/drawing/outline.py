"""What a picture of a program holds, before anything is measured or placed."""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property

from evolver.languages.base import Language
from evolver.languages.program import Item, Labels, Program

MOST_LEVELS = 12
_MOST_ROWS = 40


class Outline:
    """A program's outline, which can be lit, folded or cut into parts.

    Without `language`, a sensor's values count from 0.
    """

    def __init__(self, program: Program, language: Language | None = None) -> None:
        self.roots = program.outline(language.labels if language else Labels())
        self._all = [item for root in self.roots for item in root.walk()]
        self.boxes = len(self._all)

    @cached_property
    def _items(self) -> dict[int, Item]:
        return {node: item for item in self._all for node in item.nodes}

    @cached_property
    def _parents(self) -> dict[Item, Item]:
        return {child: item for item in self._all for child in item.children}

    @cached_property
    def _sizes(self) -> dict[Item, int]:
        sizes: dict[Item, int] = {}
        for item in reversed(self._all):
            sizes[item] = (len(item.nodes) or 1) + sum(sizes[child] for child in item.children)
        return sizes

    def path(self, node: int) -> list[Item]:
        """The items from a root down to a node's."""
        path = [self._items[node]]
        while path[-1] in self._parents:
            path.append(self._parents[path[-1]])
        return path[::-1]

    def lit(self, node: int | None) -> frozenset[int]:
        """The nodes to light when `node` acts."""
        if node is None:
            return frozenset()
        path = self.path(node) if self._items[node].lights_path else [self._items[node]]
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

    def parts(self) -> Iterator[Item]:
        """The whole program, with trees too tall or deep for a page cut into numbered parts."""
        cut, parts = self._cuts(), list(self.roots)

        def copy(item: Item) -> Item:
            if item in cut:
                name = f"part {len(parts) - len(self.roots) + 1}"
                parts.append(Item(name, "title", children=[replace(item, edge="")]))
                return Item(f"→ {name}", "link", item.edge)
            children = list(map(copy, item.children))
            return item if children == item.children else replace(item, children=children)

        return map(copy, parts)  # the list grows as references are met

    def _cuts(self) -> set[Item]:
        """The items that start a part of their own."""
        cut: set[Item] = set()
        rows, levels = dict.fromkeys(self._all, 1), dict.fromkeys(self._all, 1)
        for item in reversed([item for item in self._all if item.children]):
            rows[item] = sum(map(rows.__getitem__, item.children))
            for child in sorted(item.children, key=rows.__getitem__, reverse=True):
                tall = rows[item] > _MOST_ROWS and rows[child] > 2
                if item.kind != "title" and (tall or levels[child] >= MOST_LEVELS):
                    cut.add(child)
                    rows[item] -= rows[child] - 1
                else:
                    levels[item] = max(levels[item], levels[child] + 1)
        return cut
