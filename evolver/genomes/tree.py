"""Trees as plain Python values, and their text."""

from collections.abc import Iterator
from textwrap import wrap
from typing import Any, NamedTuple


class Tree(NamedTuple):
    """A node with all that is below it. `str()` gives its text.

    Attributes:
        name: The action, sensor, function or number, as it prints.
        children: The subtrees, in printed order: for `if-SENSOR` that is THEN, ELSE.

    Example:
        >>> str(Tree("if-food-ahead", (Tree("move"), Tree("left"))))
        '(if-food-ahead move left)'
    """

    name: str
    children: tuple["Tree", ...] = ()

    def walk(self) -> Iterator["Tree"]:
        """Every node, parents before their children."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.children))

    @property
    def size(self) -> int:
        """The number of nodes."""
        return sum(1 for _ in self.walk())

    @property
    def depth(self) -> int:
        """The edges on the longest path down: 0 for a leaf."""
        depth, level = 0, self.children
        while level:
            depth, level = depth + 1, tuple(c for node in level for c in node.children)
        return depth

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled and copied flat, since it may be deeper than Python can recurse."""
        return _from_prefix, ([(node.name, len(node.children)) for node in self.walk()],)

    def __str__(self) -> str:
        words: list[str] = []
        waiting: list[Tree | None] = [self]
        while waiting:
            node = waiting.pop()
            if node is None:
                words.append(")")
            elif node.children:
                words.append(f" ({node.name}")
                waiting.extend((None, *reversed(node.children)))
            else:
                words.append(f" {node.name}")
        return "".join(words)[1:]

    def pretty(self, width: int = 80) -> str:
        """The text over several lines, breaking only what does not fit in `width`."""
        lengths: dict[int, int] = {}
        for node in reversed(list(self.walk())):
            inside = sum(lengths[id(child)] + 1 for child in node.children)
            lengths[id(node)] = len(node.name) + inside + 2 * bool(node.children)
        lines: list[str] = []
        waiting = [(self, 0, 0)]
        while waiting:
            node, indent, closers = waiting.pop()
            if indent + lengths[id(node)] + closers <= width or not node.children:
                lines.append(" " * indent + str(node) + ")" * closers)
                continue
            head = " " * indent + f"({node.name}"
            is_list = node.name.startswith("(")  # such as the labels of an arm
            hanging = " " * (indent + 2)
            lines += (
                wrap(head, width, subsequent_indent=hanging, break_long_words=False)
                if is_list and len(hanging) < width
                else [head]
            )
            waiting.append((node.children[-1], indent + 2, closers + 1))
            waiting.extend((child, indent + 2, 0) for child in reversed(node.children[:-1]))
        return "\n".join(lines)


def _from_prefix(nodes: list[tuple[str, int]]) -> Tree:
    """The tree whose `walk` has these names and numbers of children."""
    built: list[Tree] = []
    for name, count in reversed(nodes):
        built.append(Tree(name, tuple([built.pop() for _ in range(count)])))
    return built[0]
