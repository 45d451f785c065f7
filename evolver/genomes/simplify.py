"""Smaller programs that act exactly as the originals, on every sequence of observations.

Each rule is an identity of the language, so none depends on the environment:
a sensor that was read since the last action reads the same again; a decision between equal
arms is that arm; `progn` is associative; a network node that no link reaches never runs.
"""

from evolver.genomes.tree import Program, Tree, link_name, link_target
from evolver.languages.decisions.language import PROGNS

_LONGEST_PROGN = 3


def simplify(program: Program) -> Program:
    if program.combine == "network":
        return _without_unreachable_nodes(program)
    trees = tuple(_Simplifier().tree(tree, {}) for tree in program.trees)
    return Program(program.combine, trees, program.periods)


class _Simplifier:
    def __init__(self) -> None:
        # Equal subtrees are made one object, so that comparing them takes no recursion.
        self._made: dict[tuple[object, ...], Tree] = {}

    def tree(self, node: Tree, edges_taken: dict[str, int]) -> Tree:
        while node.name in edges_taken:
            node = node.children[edges_taken[node.name]]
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


def _without_unreachable_nodes(network: Program) -> Program:
    nodes = network.periods.count(0)
    controls = network.trees[nodes:]
    reached = list(dict.fromkeys(link_target(link) for link in controls))
    numbers = {node: number for number, node in enumerate(reached)}
    for node in reached:  # grows as it is read
        for link in network.trees[node].children:
            if numbers.setdefault(link_target(link), len(reached)) == len(reached):
                reached.append(link_target(link))

    def renumbered(link: Tree) -> Tree:
        return Tree(link_name(numbers[link_target(link)]))

    kept = [network.trees[node] for node in reached]
    trees = [Tree(node.name, tuple(map(renumbered, node.children))) for node in kept]
    periods = (0,) * len(kept) + network.periods[nodes:]
    return Program("network", (*trees, *map(renumbered, controls)), periods)
