"""A machine's leaves: `(ACTION STATE)`, an action node over a link to the next state."""

from collections.abc import Callable, Iterator

from evolver.genomes.tree import Tree


def link(state: int) -> Tree:
    return Tree(f"s{state}")


def leaf(action: str, state: int) -> Tree:
    return Tree(action, (link(state),))


def is_leaf(node: Tree) -> bool:
    return not node.children[0].children


def next_state(node: Tree) -> int:
    return int(node.children[0].name[1:])


def numbered_leaves(tree: Tree, first: int = 0) -> Iterator[tuple[int, Tree]]:
    """Each leaf with its node's number, counted in prefix order from `first`."""
    nodes = enumerate(tree.walk(), first)
    return ((number, node) for number, node in nodes if node.children and is_leaf(node))


def redirected(node: Tree, new_number: Callable[[int], int]) -> Tree:
    """A tree whose leaves lead to other states."""
    if is_leaf(node):
        return leaf(node.name, new_number(next_state(node)))
    children = []
    for child in node.children:  # a comprehension would halve the depth that Python allows
        children.append(redirected(child, new_number))
    return Tree(node.name, tuple(children))


def without_links(node: Tree) -> Tree:
    """A state's tree with bare actions as its leaves."""
    return Tree(node.name, () if is_leaf(node) else tuple(map(without_links, node.children)))
