"""Decision trees that are fitted to the examples, whole or a part at a time."""

from collections.abc import Iterator

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.rng import numpy_generator
from evolver.distillation.examples import Examples, distinct, summed
from evolver.genomes.tree import Tree
from evolver.languages.machines.language import Machine
from evolver.languages.machines.leaves import leaf, without_links
from evolver.languages.program import Program
from evolver.languages.trees.language import LoneTree, Trees
from evolver.search.induction import Feature, Induction, Node, Split, written

Path = tuple[bool, ...]
"""The outcomes of the tests on the way to a node."""

_MOST_LEVELS = 64
_SHARES_OF_TESTS = (1.0, 0.5, 0.2, 0.1)
_MOST_PRUNINGS = 100


class Fitter:
    """Makes trees for the examples as they are now.

    Args:
        remembers: Whether a tree may test earlier observations and its own earlier actions.
    """

    def __init__(self, examples: Examples, language: Trees, remembers: bool, rng: Ints) -> None:
        features = features_of(examples, language)
        features = features if remembers else features[: examples.entries]
        rows = np.column_stack(list(map(_coarse, examples.rows.T, features)))
        first, groups = distinct(rows)
        self._rows, self._costs = rows[first], summed(groups, examples.costs)
        self._induction = Induction(self._rows, features, language.actions)
        self._actions, self._rng = list[Node](range(len(language.actions))), numpy_generator(rng)
        self._all = np.ones(len(first), bool)

    def cost(self, root: Node) -> float:
        return float(self._costs_of(root, self._all).sum())

    def whole(self, leaves: int) -> Node:
        """A new tree with at most so many leaves. It is grown larger, and pruned by cost."""
        return self._fitted(self._actions, self._all, leaves)

    def refitted(self, root: Node) -> Node:
        """Replace a random node by a small tree, whose leaves are actions or that node's own parts.

        So a test may be exchanged, put in above a subtree, or grown in a subtree's place.
        """
        places = list(self._places(root, self._all))
        blame = np.array([self._costs_of(node, rows).sum() for _, node, rows in places])
        odds = np.sqrt(blame) + np.sqrt(blame).mean() / 2 + 1e-100
        path, node, rows = places[self._rng.choice(len(places), p=odds / odds.sum())]
        options: list[list[Node]] = [[*self._actions]]
        if isinstance(node, Split):
            options += [
                [node.yes, node.no],
                [node, *self._actions],
                [node.yes, node.no, *self._actions],
            ]
        choice = options[self._rng.integers(len(options))]
        fitted = self._fitted(choice, rows, int(self._rng.choice([2, 2, 3, 4])))
        return self.tidied(_replaced(root, path, fitted))

    def cuts(self, root: Node) -> Iterator[Node]:
        """Each tree with an arm or an action in place of a test. Those come first that cost least
        for each test that they save."""
        found = []
        for path, node, rows in self._places(root, self._all):
            if isinstance(node, Split):
                cost, tests = self._costs_of(node, rows).sum(), count_tests(node)
                for new in node.yes, node.no, int(self._costs[rows].sum(axis=0).argmin()):
                    more = self._costs_of(new, rows).sum() - cost
                    found.append((more / (tests - count_tests(new)), path, new))
        found.sort(key=lambda each: each[0])
        return (self.tidied(_replaced(root, path, new)) for _, path, new in found)

    def exact(self) -> Node:
        """A tree that makes the cheapest choice for every example."""
        seed, share = int(self._rng.integers(2**31)), float(self._rng.choice(_SHARES_OF_TESTS[:2]))
        fit = self._induction.fit(self._costs, seed, share)
        return fit.pruned(fit.prunings(2)[0])

    def changed(self, root: Node) -> Node:
        """Give a random leaf another action, the likelier the less that costs. This is how a
        program comes to do what its teacher does not."""
        leaves = [each for each in self._places(root, self._all) if isinstance(each[1], int)]
        path, action, rows = leaves[self._rng.integers(len(leaves))]
        costs = self._costs[rows].sum(axis=0)
        odds = np.exp(-3 * costs / (costs.max() or 1)) * (np.arange(len(costs)) != action) + 1e-100
        new = int(self._rng.choice(len(odds), p=odds / odds.sum()))
        return self.tidied(_replaced(root, path, new))

    def tidied(self, node: Node, rows: Flags | None = None) -> Node:
        """Without the tests that all examples pass alike, or whose arms are equal."""
        if isinstance(node, int):
            return node
        yes, no = self._divided(node, self._all if rows is None else rows)
        if not (yes.any() and no.any()):
            return self.tidied(node.yes, yes) if yes.any() else self.tidied(node.no, no)
        node = node._replace(yes=self.tidied(node.yes, yes), no=self.tidied(node.no, no))
        return node.yes if node.yes == node.no else node

    def _fitted(self, options: list[Node], rows: Flags, leaves: int) -> Node:
        """A tree that chooses among subtrees. Chance varies its tests and the examples' weights."""
        if not rows.any():
            return options[0]
        costs = np.column_stack([self._costs_of(option, rows) for option in options])
        costs -= costs.min(axis=1, keepdims=True)
        costs *= self._rng.exponential(size=(len(costs), 1))
        seed, share = int(self._rng.integers(2**31)), float(self._rng.choice(_SHARES_OF_TESTS))
        fit = self._induction.fit(costs, seed, share, rows, leaves if leaves <= 4 else 2 * leaves)
        splits = next(
            (s for s in fit.prunings(min(_MOST_PRUNINGS, 4 * leaves)) if s.sum() < leaves), None
        )
        return options[0] if splits is None else _substituted(fit.pruned(splits), options)

    def _costs_of(self, node: Node, rows: Flags) -> Floats:
        """The cost of a subtree's choice at each of some examples."""
        costs = np.zeros(len(rows))
        for _, each, reached in self._places(node, rows):
            if isinstance(each, int):
                costs[reached] = self._costs[reached, each]
        return costs[rows]

    def _places(
        self, node: Node, rows: Flags, path: Path = ()
    ) -> Iterator[tuple[Path, Node, Flags]]:
        """Each node, with the examples that reach it."""
        yield path, node, rows
        if isinstance(node, Split):
            yes, no = self._divided(node, rows)
            yield from self._places(node.yes, yes, (*path, True))
            yield from self._places(node.no, no, (*path, False))

    def _divided(self, node: Split, rows: Flags) -> tuple[Flags, Flags]:
        passes = node.holds(self._rows[:, node.feature])
        return rows & passes, rows & ~passes


def features_of(examples: Examples, language: Trees) -> list[Feature]:
    """What the examples' columns are."""
    firsts, counts = language.interface.inputs.ranges.tolist()
    inputs = [
        Feature(language.input_names.name(entry, ago), range(first, first + count))
        for ago in range(1 + examples.lags)
        for entry, (first, count) in enumerate(zip(firsts, counts, strict=True))
    ]
    return inputs + [Feature("", range(len(language.actions) + 1))] * examples.past_actions


def program_of(root: Node, features: list[Feature], actions: tuple[str, ...]) -> Program:
    """A tree; or if it tests its own earlier actions, a machine whose states remember them."""
    inputs = sum(bool(feature.name) for feature in features)
    depth = 1 + max((split.feature for split in splits_of(root)), default=-1) - inputs
    if depth <= 0:
        return LoneTree((written(root, features, actions),))
    histories, states = [(len(actions),) * depth], []

    def given(node: Node, history: tuple[int, ...]) -> Node:
        if isinstance(node, int):
            return node
        if node.feature >= inputs:
            return given(
                node.yes if node.holds(history[node.feature - inputs]) else node.no, history
            )
        return node._replace(yes=given(node.yes, history), no=given(node.no, history))

    def linked(tree: Tree, history: tuple[int, ...]) -> Tree:
        if tree.children:
            return Tree(tree.name, tuple(linked(child, history) for child in tree.children))
        if (after := (actions.index(tree.name), *history[:-1])) not in histories:
            histories.append(after)
        return leaf(tree.name, histories.index(after))

    for history in histories:  # which grows as it is read
        states.append(linked(written(given(root, history), features, actions), history))
    machine = Machine(tuple(states)).simplified()
    return machine if len(machine.trees) > 1 else LoneTree((without_links(machine.trees[0]),))


def splits_of(node: Node) -> Iterator[Split]:
    if isinstance(node, Split):
        yield node
        yield from splits_of(node.yes)
        yield from splits_of(node.no)


def count_tests(node: Node) -> int:
    return sum(1 for _ in splits_of(node))


def packed(node: Node) -> Floats:
    """A row for each node, in prefix order: its feature or -1, whether it tests `=`, its number."""
    if isinstance(node, int):
        return np.array([[-1.0, 0, node]])
    own = [node.feature, node.symbol == "=", node.number]
    return np.vstack([own, packed(node.yes), packed(node.no)])


def unpacked(rows: list[list[float]]) -> Node:
    """The inverse of `packed`. It takes the rows that it reads off the list."""
    feature, is_equality, number = rows.pop(0)
    if feature < 0:
        return int(number)
    return Split(int(feature), "=" if is_equality else "<", number, unpacked(rows), unpacked(rows))


def _replaced(node: Node, path: Path, new: Node) -> Node:
    if not path or isinstance(node, int):
        return new
    if path[0]:
        return node._replace(yes=_replaced(node.yes, path[1:], new))
    return node._replace(no=_replaced(node.no, path[1:], new))


def _substituted(node: Node, options: list[Node]) -> Node:
    if isinstance(node, int):
        return options[node]
    return node._replace(yes=_substituted(node.yes, options), no=_substituted(node.no, options))


def _coarse(values: Floats, feature: Feature) -> Floats:
    """A quantity rounded down to one of a few round numbers, so that tests are short to read."""
    values = np.nan_to_num(values, posinf=1e300, neginf=-1e300)
    if feature.values or len(seen := np.unique(values)) <= _MOST_LEVELS:
        return values
    quantiles = np.quantile(seen, np.linspace(0, 1, _MOST_LEVELS), method="lower")
    places = -np.floor(np.log10(np.gradient(quantiles))).astype(int)
    marks = np.unique(list(map(round, quantiles.tolist(), places.tolist()))) + 0.0
    return np.asarray(marks[(marks.searchsorted(values, "right") - 1).clip(0)])
