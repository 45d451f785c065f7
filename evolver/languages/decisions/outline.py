"""A decision program's nodes as boxes of a drawing."""

from collections.abc import Hashable, Sequence
from itertools import groupby

from evolver.genomes.tree import Tree
from evolver.languages.decisions.cases import MOST_UNLABELLED
from evolver.languages.decisions.symbols import PROGNS, infix
from evolver.languages.program import Item, Labels

_MOST_RUNS_AN_EDGE = 4


def decision_box(labels: Labels, node: Tree, number: int, children: list[Item]) -> Item:
    """An action, a `progn`, or a sensor whose values stand on the edges to its children."""
    if not children or node.name in PROGNS:
        return Item(node.name, "function" if children else "leaf", "", (number,), children)
    first = labels.first_values.get(node.name, 0)
    if len(children) == 2:
        children[0].edge, children[1].edge = (
            (str(first + 1), str(first)) if first else ("yes", "no")
        )
    else:
        children = _arms(children, first)
    return Item(infix(node.name), "sensor", "", (number,), children)


def turn_title(noun: str, number: int, period: int) -> str:
    return f"{noun} {number}, for {period:,} step{'s' * (period > 1)}"


def _arms(children: Sequence[Item], first: int) -> list[Item]:
    """A sensor's children with their values on their edges, and equal leaves in one box.

    A branch that prints as a `case` draws its equal subtrees once too.
    """

    def likeness(arm: tuple[int, Item]) -> Hashable:
        if arm[1].children and len(children) <= MOST_UNLABELLED:
            return arm[1]
        return tuple((item.label, item.edge, len(item.children)) for item in arm[1].walk())

    alike: dict[Hashable, list[list[tuple[int, Item]]]] = {}
    for key, run in groupby(enumerate(children, first), likeness):
        alike.setdefault(key, []).append(list(run))
    arms = []
    for runs in alike.values():
        for start in range(0, len(runs), _MOST_RUNS_AN_EDGE):
            some = runs[start : start + _MOST_RUNS_AN_EDGE]
            equals = [item for run in some for _, item in run]
            equals[0].edge = ",".join(_span(run[0][0], run[-1][0]) for run in some)
            for twins in zip(*map(Item.walk, equals), strict=True) if equals[1:] else ():
                twins[0].nodes = tuple(node for item in twins for node in item.nodes)
            arms.append(equals[0])
    return arms


def _span(low: int, high: int) -> str:
    between = "," if high == low + 1 else "–" if low >= 0 else " to "
    return str(low) if low == high else f"{low}{between}{high}"
