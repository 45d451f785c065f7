"""Going on from a user's formula, parts of which may be marked as fixed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError, unknown
from evolver.core.files import read_user_text
from evolver.genomes.fixed import MARK, Fixed, Template, has_fixed
from evolver.genomes.forest import Forest
from evolver.genomes.tree import Tree
from evolver.languages.brackets import Brackets, tidy
from evolver.languages.expressions.formulas import (
    read_brackets,
    read_formula,
    spelled,
    value_of,
)
from evolver.languages.expressions.functions import ADD, ARITIES, SUBTRACT
from evolver.languages.expressions.simplify import simplified
from evolver.languages.expressions.symbols import Expressions
from evolver.problems.dataset import Dataset
from evolver.regression.formula import Formula
from evolver.regression.model import Model
from evolver.regression.settings import LARGEST, MOST_BRED, MOST_NODES
from evolver.regression.terms import ZERO, factors_of, power_product, signed_terms, sum_of, weighted

_NAME_AND_EQUALS = re.compile(r"\s*(\w+|col\(.*?\))\s*=")
_FIRST_WORD = re.compile(r"\s*\(\s*([^\s()]+)\s")


def start_text(start: object) -> str | None:
    """The text of what a user gives: a formula, a file that holds one, or a regression's folder."""
    if isinstance(start, os.PathLike) or (isinstance(start, str) and os.path.exists(start)):  # noqa: PTH110  (it never raises)
        path = Path(start)
        return Model.read(path).entry().formula if path.is_dir() else read_user_text(path)
    if not (start is None or isinstance(start, str | Formula)):
        raise EvolverError(f"start takes a formula or a regression's folder, not {start!r:.80}")
    return None if start is None else str(start)


class Start:
    """A user's formula as the search sees it.

    Terms that are wholly fixed are taken off the target, so they get no weight. Any other fixed
    subtree becomes one more input, which no edit or tuning can look into.

    Attributes:
        language: The table's inputs.
        tree: The formula as it was given.
        head: The sum of the terms that have a fixed part, which every genome must begin with.
        genome: The `head` and the other terms, without their weights.
    """

    def __init__(self, text: str, language: Expressions) -> None:
        self.language, self.tree = language, _read(text, language.inputs)
        self._offset: list[tuple[int, Tree]] = []
        self._leaves: dict[Tree, str] = {}
        marked, free = [], []
        for sign, term in signed_terms(self.tree):
            if isinstance(term, Fixed) or _has_fixed_weight(term):
                self._offset.append((sign, term))
            elif has_fixed([term]):
                marked.append(self._with_leaves(term))
            elif value_of(term) is None:
                free.append(power_product(factors_of(term).items()))
        self.head = sum_of(marked) if marked else None
        self.genome = self.after_head(sum_of(free or [ZERO]))

    def after_head(self, tree: Tree) -> Tree:
        return Tree("+", (self.head, tree)) if self.head else tree

    def fits(self, forest: Forest[Any], genomes: Ints) -> Flags:
        """Which genomes begin with the `head`'s fixed parts, and the nodes above them."""
        if not self.head:
            return np.ones(len(genomes), bool)
        # A new term is added at the root, so the head may lie under any number of `+` nodes.
        template, fits = Template(forest.language, [self.head]), np.zeros(len(genomes), bool)
        rows, inner = np.arange(len(genomes)), genomes.copy()
        while len(rows):
            fits[rows] |= template.fits(forest, inner[rows])
            rows = rows[np.isin(forest.root_symbols(inner[rows, 0]), (ADD, SUBTRACT))]
            inner[rows] += 1
        return fits

    def check(self, rows: Floats, max_size: int | None) -> None:
        """Raise EvolverError if it is too large, or it or a fixed part fails on a row."""
        most = max_size or (MOST_BRED // 2 if self.head else MOST_NODES)
        if self.tree.size > most:
            raise EvolverError(f"start: it has {self.tree.size:,} nodes, and the most is {most:,}")
        for tree in (self.tree, *self._leaves, *(term for _, term in self._offset)):
            if count := np.count_nonzero(~(np.abs(self._values(tree, rows)) <= LARGEST)):
                raise EvolverError(
                    f"start: it overflows or divides by zero on {count:,} training row(s)"
                )

    def dataset(self, rows: Floats, seed: int, weights: Floats | None) -> Dataset:
        """The search's rows, given the table's."""
        added = [self._values(tree, rows) for tree in self._leaves]
        rest = rows[:, -1] - sum(sign * self._values(term, rows) for sign, term in self._offset)
        language = Expressions((*self.language.inputs, *self._leaves.values()))
        dataset = Dataset(language, np.column_stack([rows[:, :-1], *added, rest]), seed, weights)
        if self._offset:  # what counts as exact still follows the whole target
            dataset.variance = Dataset(self.language, rows, seed, weights).variance
        return dataset

    def loss(self, dataset: Dataset) -> float:
        """Its mean squared error, with its numbers as they were given."""
        inputs = dataset.typical_inputs()[:, : len(self.language.inputs)]
        whole, offset = (
            Formula(tree, self.language, 0).predict(inputs)
            for tree in (self.tree, self.completed(ZERO))
        )
        return dataset.mean_square(whole - offset - dataset.fit.target)

    def is_kept_in(self, tree: Tree) -> bool:
        """Whether a formula of the search still has each fixed part, once it has been tidied."""
        return {*self._leaves.values()} <= {node.name for node in tree.walk()}

    def completed(self, tree: Tree) -> Tree:
        """A formula of the search, with the fixed parts written in."""
        subtrees = {name: subtree for subtree, name in self._leaves.items()}
        for number, (sign, term) in reversed([*enumerate(self._offset)]):
            subtrees[name := f"{MARK}[{number}]"] = term
            tree = Tree("+", (weighted(sign, Tree(name)), tree))

        def expanded(node: Tree) -> Tree:
            return subtrees.get(node.name) or Tree(node.name, tuple(map(expanded, node.children)))

        return expanded(simplified(tree) if self._offset else tree)

    def _with_leaves(self, node: Tree) -> Tree:
        if isinstance(node, Fixed):
            return Fixed(self._leaves.setdefault(node, f"{MARK}({len(self._leaves)})"))
        return Tree(node.name, tuple(map(self._with_leaves, node.children)))

    def _values(self, tree: Tree, rows: Floats) -> Floats:
        return Formula(tree, self.language, 0).predict(rows[:, :-1])


def _has_fixed_weight(term: Tree) -> bool:
    """Then the whole term stays, as a new weight would undo the mark."""
    if term.name in ("*", "/") and not isinstance(term, Fixed):
        return any(map(_has_fixed_weight, term.children))
    return isinstance(term, Fixed) and not factors_of(term)


def _read(text: str, inputs: Sequence[str]) -> Tree:
    """Infix, perhaps after `y =`; or in brackets, as policies are written."""

    def leaf(word: str) -> Tree:
        matches = [name for name in inputs if tidy(name) == word or name == spelled(word)]
        if len(matches) != 1:
            raise EvolverError(unknown("input", word, inputs))
        return Tree(matches[0])

    try:
        first = _FIRST_WORD.match(text)
        if first and tidy(first[1]) in map(tidy, (*ARITIES, MARK)):
            brackets = Brackets(text)
            return read_brackets(brackets, brackets.forms(), leaf)
        named = _NAME_AND_EQUALS.match(text)
        return read_formula(" ".join(text[named.end() if named else 0 :].splitlines()), inputs)
    except EvolverError as error:
        nor_a_path = ", and no file or folder has that name" * bool(re.fullmatch(r"\S*/\S*", text))
        raise EvolverError(f"start: {error}{nor_a_path}") from None
