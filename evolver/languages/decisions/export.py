"""The walk that writes a decision program as source code. A subclass gives a dialect's words."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from evolver.genomes.tree import Tree
from evolver.languages.decisions.symbols import PROGNS, DecisionSymbols

INDENT = "    "


class Flow(NamedTuple):
    """A program's trees, and how control passes among them. It starts in the first."""

    trees: dict[str, Tree]
    """By the names that their links use."""
    turns: Sequence[tuple[str, int]] = ()
    """If trees take turns: where each turn starts, and its number of actions."""
    players: Sequence[str] = ()
    """If a team's players differ: where each starts."""


class Block(NamedTuple):
    """A tree, or a piece of one that is written by itself."""

    name: str
    tree: Tree
    then: str
    """The block that follows its last action, unless that action has a link."""


class Writer(ABC):
    MOST_NESTED: ClassVar[int]
    """Deeper branches get a block of their own, as compilers and readers have their limits."""
    IF: ClassVar[str]
    ELSE: ClassVar[str]
    SWITCH: ClassVar[str]
    END: ClassVar[tuple[str, ...]]
    """The lines that close a branch."""

    def __init__(self, language: DecisionSymbols, flow: Flow) -> None:
        self.language, self.flow = language, flow
        self.sources = dict(zip(language.sensors, language.sources, strict=True))
        self.values = {name: language.values_of(each) for name, each in self.sources.items()}
        self.blocks = [Block(name, tree, name) for name, tree in flow.trees.items()]

    @abstractmethod
    def reading(self, sensor: str) -> str:
        """An expression for a sensor's value."""

    @abstractmethod
    def condition(self, sensor: str) -> str:
        """An expression for whether a two-valued sensor has its second value."""

    @abstractmethod
    def case(self, values: Sequence[int], is_widest: bool) -> Iterable[str]:
        """The lines that label a switch's arm. Exactly one arm `is_widest`."""

    @abstractmethod
    def action(self, name: str, then: str) -> Iterable[str]:
        """Take an action, and go on in the block `then` with the next observation."""

    @abstractmethod
    def jump(self, block: str) -> Iterable[str]:
        """Go on in another block at once."""

    @abstractmethod
    def in_sequence(self, steps: list[Tree], then: str) -> Iterable[tuple[Tree, str]]:
        """Those of a `progn`'s steps that are written in place, each with the block after it."""

    def written_blocks(self) -> Iterator[tuple[str, list[str]]]:
        """Each block's name and lines."""
        for name, tree, then in self.blocks:  # the list grows as it is read
            yield name, list(self._lines(tree, then, 0))

    def part_name(self, later: int = 0) -> str:
        """The name of the next block to be added, or of one that many `later`."""
        return f"part_{len(self.blocks) - len(self.flow.trees) + 1 + later}"

    def arms(self, node: Tree) -> tuple[str, dict[int, Tree]]:
        """The sensor that a branch reads, and the child for each of its values."""
        sensor = self.language.conditions.get(node.name, node.name)
        children = node.children[::-1] if len(node.children) == 2 else node.children
        return sensor, dict(zip(self.values[sensor], children, strict=True))

    def _lines(self, tree: Tree, then: str, nested: int) -> Iterator[str]:
        for node, after in self.in_sequence(list(_steps(tree)), then):
            if self.language.has_links and not node.children:
                yield from self.jump(node.name)
            elif self.language.symbols[node.name] < len(self.language.actions):
                yield from self.action(node.name, node.children[0].name if node.children else after)
            elif nested < self.MOST_NESTED:
                yield from self._branch(node, after, nested + 1)
            else:
                self.blocks.append(Block(self.part_name(), node, after))
                yield from self.jump(self.blocks[-1].name)

    def _branch(self, node: Tree, then: str, nested: int) -> Iterator[str]:
        sensor, arms = self.arms(node)
        if len(arms) == 2:
            yield self.IF.format(self.condition(sensor))
            yield from indented(self._lines(node.children[0], then, nested))
            yield self.ELSE
            yield from indented(self._lines(node.children[1], then, nested))
        else:
            cases: dict[str, list[int]] = {}
            for value, arm in arms.items():
                cases.setdefault(str(arm), []).append(value)
            widest = max(reversed(cases.values()), key=len)
            yield self.SWITCH.format(self.reading(sensor))
            for values in cases.values():
                yield from indented(self.case(values, values is widest))
                yield from indented(self._lines(arms[values[0]], then, nested), 2)
        yield from self.END


def indented(lines: Iterable[str], levels: int = 1) -> Iterator[str]:
    return (INDENT * levels + line for line in lines)


def _steps(tree: Tree) -> Iterator[Tree]:
    """What a tree runs one after another, through any `progn`s at its top."""
    waiting = [tree]
    while waiting:
        if (node := waiting.pop()).name in PROGNS:
            waiting.extend(reversed(node.children))
        else:
            yield node
