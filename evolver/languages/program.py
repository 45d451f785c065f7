"""Programs as plain Python values, and their outlines for drawing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import ClassVar, Literal, NamedTuple, Self

from evolver.genomes.tree import Tree

Kind = Literal["title", "sensor", "function", "leaf", "link", "folded", "edge", "diagram", "state"]
MOST_IN_NOTEBOOK = 400
"""The nodes of the largest program that draws itself."""


@dataclass(eq=False, slots=True)
class Item:
    """A box in a drawing, with the words on the edge that leads to it."""

    label: str
    kind: Kind
    edge: str = ""
    nodes: tuple[int, ...] = ()
    """The program's nodes that it stands for, numbered through all the trees in prefix order."""
    children: list["Item"] = field(default_factory=list)
    lights_path: bool = True
    """Whether the boxes above it have run whenever it acts, and so are lit with it."""
    arrows: Sequence["Arrow"] = ()
    """Those of a state diagram, which has no box of its own. The first leaves the start state."""

    def walk(self) -> Iterator["Item"]:
        waiting = [self]
        while waiting:
            item = waiting.pop()
            yield item
            waiting.extend(reversed(item.children))


class Arrow(NamedTuple):
    """A transition of a state diagram, which is lit when `node` acts."""

    source: Item
    target: Item
    label: str
    node: int


class Labels(NamedTuple):
    """What a drawing can show beyond the program's text, if the environment is known."""

    first_values: Mapping[str, int] = {}
    """For each sensor, by its printed name, the value that its first child stands for."""
    outputs: Sequence[str] = ()
    """The name of what each tree computes."""


@dataclass(frozen=True, eq=False, repr=False)
class Program(ABC):
    """A list of trees and a way to combine them. Each language has a subclass.

    Programs come from `evolver.parse` and from runs, and never change. `str()` gives the text.

    Attributes:
        trees: The trees, in printed order.
        combine: The word for how they combine, such as "tree", "cycle" or "argmax".

    Example:
        >>> program = evolver.parse("(cycle (for 3 move) (for 1 left))", "SantaFe-v0").program
        >>> program.combine, program.periods, program.size
        ('cycle', (3, 1), 2)
    """

    combine: ClassVar[str]
    trees: tuple[Tree, ...]

    @property
    def periods(self) -> tuple[int, ...]:
        """The number of actions in each tree's turn; 0 for a tree that takes no timed turn."""
        return (0,) * len(self.trees)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return sum(tree.size for tree in self.trees)

    def __deepcopy__(self, _: object) -> Self:
        return self  # it never changes

    # These go by the text, since a tree may be deeper than Python can recurse.

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"<Program {str(self)[:200]}>"

    def _repr_svg_(self) -> str | None:
        from evolver.languages.drawing.svg import program_svg  # which imports this module

        return program_svg(self) if self.size <= MOST_IN_NOTEBOOK else None

    def __str__(self) -> str:
        return str(self.as_tree())

    def pretty(self, width: int = 80) -> str:
        """The text over several lines, breaking only what does not fit in `width` columns."""
        return self.as_tree().pretty(width)

    def as_tree(self) -> Tree:
        """The whole text as one tree."""
        return Tree(self.combine, self.trees)

    def simplified(self) -> Self:
        """A program that is no larger, and acts the same on every sequence of observations."""
        return self

    @abstractmethod
    def outline(self, labels: Labels) -> list[Item]:
        """What a drawing shows, as trees of boxes."""

    def outline_trees(
        self, box: Callable[[Tree, int, list[Item]], Item], titles: Sequence[str] = ()
    ) -> list[Item]:
        """Outline each tree under its title, with `box(node, number, children)` for each node."""
        roots: list[Item] = []
        firsts = accumulate((tree.size for tree in self.trees), initial=0)
        for tree, first in zip(self.trees, firsts, strict=False):
            for number, node in reversed(list(enumerate(tree.walk(), first))):
                roots.append(box(node, number, [roots.pop() for _ in node.children]))
        # A title shares its root's number, so that the two are lit together.
        titled = zip(titles, roots, strict=False)
        return [Item(title, "title", "", root.nodes, [root]) for title, root in titled] or roots
