"""Branches with labelled arms: `(case NAME ((0 3 5..9) TREE) (else TREE))`."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from evolver.genomes.tree import Tree
from evolver.languages.brackets import Brackets, Form

MOST_UNLABELLED = 9
_LABEL = re.compile(r"([-+]?[0-9]{1,19})(?:\.\.([-+]?[0-9]{1,19}))?")


def read_arms(text: Brackets, case: Form, values: range) -> list[Form]:
    """The form of the tree for each of the sensor's values."""
    sensor, *arms = case.items
    chosen: dict[int, Form] = {}
    for arm in arms:
        if arm.word == "else" and len(arm.items) == 1:
            if arm is not arms[-1]:
                raise text.error(arm.token, "else must be the last arm")
            return [chosen.get(value, arm.items[0]) for value in values]
        if arm.word or len(arm.items) != 2:
            raise text.error(arm.token, "expected ((VALUE ...) TREE) or (else TREE)")
        first, tree = arm.items
        for label in (first._replace(items=[]), *first.items):
            for value in _read_label(text, label, sensor.word, values):
                if value in chosen:
                    raise text.error(label.token, f"the value {value} is listed twice")
                chosen[value] = tree
    if missing := [value for value in values if value not in chosen]:
        cause = f"no arm is for {_labels(missing)[:80]}; list each value, or end with (else TREE)"
        raise text.error(case.token, cause)
    return [chosen[value] for value in values]


def _read_label(text: Brackets, label: Form, sensor: str, values: range) -> range:
    match = _LABEL.fullmatch(label.word)
    if label.items or not match or (low := int(match[1])) > (high := int(match[2] or match[1])):
        cause = f"{label.word[:80]!r} is no whole number or rising range, such as 3 or 5..9"
        raise text.error(label.token, cause)
    if low not in values or high not in values:
        cause = f"{sensor[:80]} takes the values {values[0]} to {values[-1]}, not {label.word}"
        raise text.error(label.token, cause)
    return range(low, high + 1)


def labelled(tree: Tree, sensors: Mapping[str, range]) -> Tree:
    """A program's text with each wide branch as a `case`, given each sensor's values."""
    made: dict[tuple[object, ...], Tree] = {}  # equal subtrees become one object
    built: list[Tree] = []
    for node in reversed(list(tree.walk())):
        children = tuple([built.pop() for _ in node.children])
        if (key := (node.name, *map(id, children))) not in made:
            values = sensors.get(node.name, ())
            is_wide = MOST_UNLABELLED < len(values) == len(children)
            made[key] = _case(node.name, values, children) if is_wide else Tree(node.name, children)
        built.append(made[key])
    return built[0]


def _case(sensor: str, values: Sequence[int], children: Sequence[Tree]) -> Tree:
    """The arm that most values share is the `else`."""
    groups: dict[int, tuple[Tree, list[int]]] = {}
    for value, child in zip(values, children, strict=True):
        groups.setdefault(id(child), (child, []))[1].append(value)
    common, shared = max(reversed(groups.values()), key=lambda group: len(group[1]))
    rest = [Tree("else", (groups.pop(id(common))[0],))] if len(shared) > 1 else []
    arms = [Tree(f"({_labels(own)})", (child,)) for child, own in groups.values()]
    return Tree(f"case {sensor}", (*arms, *rest))


def _labels(values: Sequence[int]) -> str:
    words = []
    for _, pairs in groupby(enumerate(values), lambda pair: pair[1] - pair[0]):
        run = [str(value) for _, value in pairs]
        words += [f"{run[0]}..{run[-1]}"] if len(run) > 2 else run
    return " ".join(words)
