"""A machine with the fewest states that acts the same on every sequence of observations."""

from collections.abc import Iterator, Sequence

from evolver.genomes.tree import Tree
from evolver.languages.decisions.simplify import simplified_trees
from evolver.languages.machines.leaves import is_leaf, next_state, numbered_leaves, redirected


def minimised(states: tuple[Tree, ...]) -> tuple[Tree, ...]:
    """Merge equivalent states, drop idle branches, and keep the states that can be reached."""
    states = simplified_trees(states, has_links=True)
    classes = _equivalent(states)
    merged = tuple(redirected(tree, classes.__getitem__) for tree in states)
    by_size = sorted(
        enumerate(simplified_trees(merged, has_links=True)), key=lambda pair: -pair[1].size
    )
    smallest = {classes[state]: tree for state, tree in by_size}
    reached = [classes[0]]
    for state in reached:  # grows as it is read
        targets = dict.fromkeys(next_state(node) for _, node in numbered_leaves(smallest[state]))
        reached += [target for target in targets if target not in reached]
    return tuple(redirected(smallest[state], reached.index) for state in reached)


def _equivalent(states: Sequence[Tree]) -> list[int]:
    """Moore's algorithm: split classes until all states of one act alike and lead alike.

    Returns each state's class, as the number of the first state in it.
    """
    classes = [0] * len(states)
    while True:
        firsts: dict[int, list[int]] = {}
        refined = []
        for state, tree in enumerate(states):
            known = firsts.setdefault(classes[state], [])
            twin = next((each for each in known if _agree(tree, states[each], classes)), state)
            known += [state] * (twin == state)
            refined.append(twin)
        if refined == classes:
            return classes
        classes = refined


def _agree(one: Tree, other: Tree, classes: list[int]) -> bool:
    """Whether two trees give each observation the same action and the same next class."""
    return all(
        ours.name == theirs.name and classes[next_state(ours)] == classes[next_state(theirs)]
        for edges, ours in _paths(one, {})
        for _, theirs in _paths(other, edges)
    )


def _paths(tree: Tree, edges: dict[str, int]) -> Iterator[tuple[dict[str, int], Tree]]:
    """The leaves that fit the edges already taken, each with the edges that lead to it."""
    waiting = [(edges, tree)]
    while waiting:
        edges, node = waiting.pop()
        if is_leaf(node):
            yield edges, node
        elif node.name in edges:
            waiting.append((edges, node.children[edges[node.name]]))
        else:
            waiting += ((edges | {node.name: e}, child) for e, child in enumerate(node.children))
