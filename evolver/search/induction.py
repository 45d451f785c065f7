"""Decision trees that choose cheap actions for given examples, at a range of sizes.

scikit-learn grows the tree. It is then pruned by what each wrong choice costs.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.genomes.tree import Tree
from evolver.languages.decisions.symbols import MAX_SENSORS
from evolver.languages.expressions.formulas import number_leaf

_MOST_CATEGORIES, _DEEPEST = 16, 100
_LONGEST_CHAIN = 15  # more tests of one input are harder to read than a branch of twice the size


class Feature(NamedTuple):
    name: str
    values: range
    """Those that a branch on it has arms for; empty if it can only be tested."""


class Split(NamedTuple):
    """A test of one feature: whether it is `<` or `=` a number."""

    feature: int
    symbol: str
    number: float
    yes: "Node"
    no: "Node"

    def holds(self, values: Any) -> Any:
        """Whether one value of its feature passes, or each of an array does."""
        return values < self.number if self.symbol == "<" else values == self.number


Node: TypeAlias = Split | int
"""A binary decision tree. A leaf is an action's number."""


class Induction:
    """Fits trees to examples, of shape (examples, features)."""

    def __init__(
        self, examples: Floats, features: Sequence[Feature], actions: Sequence[str]
    ) -> None:
        self.examples, self.features, self.actions = examples, features, actions
        self.tests: list[tuple[int, float | None]] = []
        """For each column that the learner sees: its feature, and the value if it is for `=`."""
        varying = np.flatnonzero(np.ptp(examples, axis=0)).tolist()
        self.levels = {feature: np.unique(examples[:, feature]).tolist() for feature in varying}
        """Each feature's values in the examples. The learner sees their ranks."""
        for feature, seen in self.levels.items():
            categories = seen[1:-1] if len(seen) <= _MOST_CATEGORIES else []
            self.tests += [(feature, None), *((feature, value) for value in categories)]
        columns = [
            np.searchsorted(self.levels[f], examples[:, f]) if v is None else examples[:, f] == v
            for f, v in self.tests
        ]
        self.columns = np.column_stack(columns or [np.zeros(len(examples))]).astype(np.float32)

    def fit(
        self,
        costs: Floats,
        seed: int,
        share: float = 1.0,
        rows: Flags | None = None,
        leaves: int | None = None,
    ) -> "Fit":
        """Grow a tree, as far as a program has room for its tests.

        Args:
            costs: Shape (examples, actions): what each choice loses, 0 for the best.
            seed: Breaks ties among tests.
            share: The share of the tests that each node may choose from.
            rows: The examples that `costs` are for, if not all.
            leaves: The most leaves, if the tree is not to be grown whole.
        """
        from sklearn.tree import DecisionTreeClassifier

        # Of equally good actions, the one that is good most often makes the tree smallest.
        is_best = costs <= 1e-9 * costs.max(axis=1, keepdims=True)
        weights = np.median(np.where(is_best, costs.mean(axis=1, keepdims=True), costs), axis=1)
        labels = (is_best * (1 + weights @ is_best)).argmax(axis=1)
        learner = DecisionTreeClassifier(
            max_depth=_DEEPEST, max_features=share, max_leaf_nodes=leaves, random_state=seed
        )
        columns = self.columns if rows is None else self.columns[rows]
        weights = np.maximum(weights / (weights.max() or 1), 1e-12)
        room = (MAX_SENSORS - len(self.features)) // 2  # for tests, in each tree of a cycle
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            nodes = learner.fit(columns, labels, weights).tree_
            tests = np.column_stack([nodes.feature, np.floor(nodes.threshold)])[nodes.feature >= 0]
            if len(tests) > room and len(np.unique(tests, axis=0)) > room:
                limit = {"max_leaf_nodes": room + 1} if room > 0 else {"ccp_alpha": 1.0}
                learner.set_params(**limit).fit(columns, labels, weights)
        return Fit(self, learner, columns, costs)


class Fit:
    """A whole tree, which can be pruned for any price of a leaf."""

    def __init__(
        self, induction: Induction, learner: Any, columns: np.ndarray, costs: Floats
    ) -> None:
        self._induction, self._nodes = induction, learner.tree_
        self._paths = self._nodes.decision_path(columns).T.tocsr()
        totals = self._paths @ costs
        self._actions, self._costs = totals.argmin(axis=1), totals.min(axis=1)
        self._arms = np.column_stack([self._nodes.children_left, self._nodes.children_right])

    def prunings(self, count: int) -> list[np.ndarray]:
        """Up to `count` different trees, largest first. Each says which nodes still test."""
        saved = self._costs[0] or 1.0
        prices = saved * np.append(0, np.geomspace(1e-6, 1, count - 1)) + 1e-18 * saved
        best = self._costs[:, None] + prices
        splits = np.zeros(best.shape, bool)
        for node in np.flatnonzero(self._arms[:, 0] >= 0)[::-1].tolist():  # children come later
            below = best[self._arms[node]].sum(axis=0)
            splits[node] = below < best[node] * (1 - 1e-12)
            best[node] = np.minimum(below, best[node])
        for node in np.flatnonzero(self._arms[:, 0] >= 0).tolist():
            splits[self._arms[node]] &= splits[node]
        return list({each.tobytes(): each for each in splits.T}.values())

    def choices(self, splits: np.ndarray) -> Ints:
        """A pruned tree's action for each example."""
        leaves = self._arms[splits].ravel() if splits[0] else np.zeros(1, np.int64)
        leaves = leaves[~splits[leaves]]
        choices: Ints = self._paths[leaves].T @ self._actions[leaves]
        return choices

    def tree(self, splits: np.ndarray) -> Tree:
        """A pruned tree, as a program is written."""
        return written(self.pruned(splits), self._induction.features, self._induction.actions)

    def pruned(self, splits: np.ndarray, node: int = 0) -> Node:
        """The tree that has only these of the tests."""
        if not splits[node]:
            return int(self._actions[node])
        low, high = (self.pruned(splits, arm) for arm in self._arms[node])
        feature, value = self._induction.tests[self._nodes.feature[node]]
        if value is not None:
            return Split(feature, "=", value, high, low)
        rank = int(self._nodes.threshold[node]) + 1
        return Split(feature, "<", self._induction.levels[feature][rank], low, high)


def written(root: Node, features: Sequence[Feature], actions: Sequence[str]) -> Tree:
    """A tree as a program, in which a chain of tests of one sensor may become one branch."""

    def write(node: Node) -> tuple[Tree, int, set[int]]:
        """A subtree, its number of nodes, and the features that it reads."""
        if isinstance(node, int):
            return Tree(actions[node]), 1, set()
        (yes, yes_size, yes_reads), (no, no_size, no_reads) = write(node.yes), write(node.no)
        if yes == no:
            return yes, yes_size, yes_reads
        (name, values), size = features[node.feature], 1 + yes_size + no_size
        reads = yes_reads | no_reads | {node.feature}
        if len(reads) == 1 and 0 < len(values) < size * (2 if size > _LONGEST_CHAIN else 1):
            arms = (Tree(actions[_action(node, value)]) for value in values)
            return Tree(name, tuple(arms)), max(size, 1 + len(values)), reads
        if len(values) == 2:
            return Tree(name, tuple(yes if node.holds(v) else no for v in values)), size, reads
        return Tree(f"if ({node.symbol} {name} {number_leaf(node.number)})", (yes, no)), size, reads

    return write(root)[0]


def _action(node: Node, value: int) -> int:
    """The choice of a tree that tests one feature only."""
    while isinstance(node, Split):
        node = node.yes if node.holds(value) else node.no
    return node
