"""Smaller decision trees that act exactly as the originals, on every sequence of observations.

Each rule is an identity of the language, so none depends on the environment: a sensor that was
read since the last action reads the same again; a decision between equal arms is that arm; and
`progn` is associative.
"""

from evolver.genomes.tree import Tree
from evolver.languages.decisions.symbols import PROGNS

_LONGEST_PROGN = 3


def simplified_trees(trees: tuple[Tree, ...], has_links: bool = False) -> tuple[Tree, ...]:
    """With `has_links`, each action has a link as its child."""
    return tuple(_Simplifier(has_links).tree(tree, {}) for tree in trees)


class _Simplifier:
    def __init__(self, has_links: bool) -> None:
        self._has_links = has_links
        # Equal subtrees are made one object, so that comparing them takes no recursion.
        self._made: dict[tuple[object, ...], Tree] = {}

    def tree(self, node: Tree, edges_taken: dict[str, int]) -> Tree:
        while node.name in edges_taken:
            node = node.children[edges_taken[node.name]]
        if self._has_links and not (link := node.children[0]).children:
            return self._make(node.name, [self._make(link.name, [])])
        children: list[Tree] = []
        if node.name not in PROGNS:
            for edge, child in enumerate(node.children):
                children.append(self.tree(child, edges_taken | {node.name: edge}))
            if children and all(child is children[0] for child in children):
                return children[0]
            return self._make(node.name, children)
        for edge, child in enumerate(node.children):
            step = self.tree(child, {} if edge else edges_taken)
            merged = len(children) + len(step.children) + len(node.children) - edge - 1
            children += (
                step.children if step.name in PROGNS and merged <= _LONGEST_PROGN else [step]
            )
        return self._make(f"progn{len(children)}", children)

    def _make(self, name: str, children: list[Tree]) -> Tree:
        return self._made.setdefault((name, *map(id, children)), Tree(name, tuple(children)))
