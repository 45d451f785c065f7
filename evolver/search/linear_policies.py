"""Linear policies as matrices over standardised inputs, and as the formulas that they stand for."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import symbol_of
from evolver.genomes.tree import Tree
from evolver.languages.controller import Controller
from evolver.languages.expressions.formulas import number_leaf, value_of
from evolver.languages.expressions.functions import CONSTANT
from evolver.languages.expressions.language import Formulas
from evolver.problems.base import Outcome, first_rows
from evolver.search.base import Part
from evolver.search.scales import in_range, stated_scales
from evolver.spaces.actions import POSITIVE

_DIGITS, _TINY, _LONGEST_SUM = 3, 0.05, 40
_MOST_ROWS = 4000  # of one generation, for the statistics
# An input that is seldom on, such as a contact, would otherwise be blown up when it is.
_LEAST_SPREAD_OF_RANGE = 0.05
_RIDGE = 1e-3
_LEAST_RANGE = 1e-250  # so that its inverse stays finite


class LinearPolicies(Part):
    """Weights have the shape (outputs, features + 1), with each output's constant last.

    The features are the inputs, and then how much each has changed since the last step.

    Attributes:
        origin: A typical value of each feature, from which the moments are taken.
        moments: The sum, over the steps seen, of the outer product of (features, 1).
        extremes: Shape (2, features): the least and the greatest value seen. The greatest is
            infinite for a feature that has been out of range, which then gets no weight.
    """

    STATE = ("origin", "moments", "extremes")

    def __init__(self, language: Formulas, read: Callable[[str], Controller]) -> None:
        self._language, self._read = language, read
        inputs = [Tree(name) for name in language.inputs]
        self._features = inputs + [Tree("-", (x, Tree(f"prev_{x.name}"))) for x in inputs]
        self._head = language.head
        self._middle, self._reach = stated_scales(language.interface.actions)
        for entry in language.interface.outputs.entries:
            self._middle[entry.output] *= entry.rule != POSITIVE  # which switches at 0
        self._is_free = np.ones(len(language.outputs), bool)
        for block in language.blocks:  # only differences matter to an argmax
            self._is_free[block.start], self._middle[block], self._reach[block] = False, 0, 1
        self.constants = np.arange(len(self._features) + 1) == len(self._features)
        """Marks the column of the constants."""
        self._template: tuple[bytes, Controller] | None = None
        self.forget(np.zeros((1, len(inputs))))

    def forget(self, examples: Floats) -> None:
        """Start the statistics again from some inputs, in the order in which they came."""
        features = _with_changes(examples, np.zeros(1, np.int64))
        self.origin = np.where(in_range(features), features, 0).mean(axis=0)
        self.moments = np.zeros((len(self.origin) + 1,) * 2)
        self.extremes = np.array([self.origin, self.origin])
        self._add(features)

    def observe(self, outcome: Outcome) -> None:
        """Add recorded episodes to the statistics."""
        self._add(self.features_of(outcome))

    def features_of(self, outcome: Outcome) -> Floats:
        assert outcome.transitions
        inputs = self._language.interface.inputs.encoded(outcome.transitions.inputs)
        return _with_changes(inputs, first_rows(outcome.lengths))

    def all_terms(self, with_changes: bool) -> Flags:
        """The weights that can matter."""
        columns = np.append(np.isfinite(self.extremes[1]), True)
        columns[len(self.origin) // 2 : -1] &= with_changes
        terms: Flags = self._is_free[:, None] & columns
        return terms

    def without(self, weights: Floats, terms: Flags, term: int) -> Floats:
        """Drop one term, and let the rest of its output make up for it, by least squares."""
        output, column = divmod(term, terms.shape[1])
        kept, weights = np.flatnonzero(terms[output]), weights.copy()
        inverse = np.linalg.inv(self._correlations()[np.ix_(kept, kept)])
        place = kept.searchsorted(column)
        weights[output, kept] -= weights[output, column] * inverse[place] / inverse[place, place]
        weights[output, column] = 0
        return weights

    def saliences(self, weights: Floats, terms: Flags) -> Floats:
        """How much `without` would change an output, for each term: its mean squared change."""
        changes, correlations = np.full(terms.shape, np.inf), self._correlations()
        for output, kept in enumerate(map(np.flatnonzero, terms)):
            inverse = np.linalg.inv(correlations[np.ix_(kept, kept)])
            changes[output, kept] = weights[output, kept] ** 2 / inverse.diagonal()
        return changes

    def genomes(self, weights: Floats, terms: Flags) -> tuple[Forest[Formulas], Ints]:
        """Many policies in one forest, given weights of shape (policies, outputs, features + 1)."""
        terms = terms | self.constants
        if not self._template or self._template[0] != terms.tobytes():
            self._template = terms.tobytes(), self._written(np.where(terms, 2.0, 0))
        template, count = self._template[1], len(weights)
        nodes, forest = template.forest.contents["nodes"], Forest(template.language)
        values = np.zeros((count, len(nodes)))
        values[:, symbol_of(nodes) == CONSTANT] = self._plain(weights)[:, terms]  # type: ignore[arg-type]
        forest.append({"nodes": np.tile(nodes, count), "values": values.ravel()})
        return forest, template.genome + len(nodes) * np.arange(count)[:, None, None]  # type: ignore[return-value]

    def program(self, weights: Floats, is_terse: bool) -> Controller:
        """One policy as it is printed: with short numbers, and if terse with no tiny constant."""
        plain, (mean, _) = self._plain(weights), self._standard()
        short = np.array([[float(f"{w:.{_DIGITS}g}") for w in row] for row in plain.tolist()])
        # The constant makes up for the rounding of the rest, and may have to cancel large terms.
        constants = plain[:, -1] + (plain - short)[:, :-1] @ mean
        sizes = np.maximum(np.abs(weights).max(axis=1) * self._reach, 1e-9)
        places = (_DIGITS - 1 - np.floor(np.log10(sizes))).astype(int).tolist()
        constants[is_terse & (np.abs(constants) < _TINY * sizes)] = 0
        short[:, -1] = list(map(round, constants.tolist(), places))
        return self._written(short)

    def plain_weights(self, program: Controller) -> Floats | None:
        """A program's weights on the environment's own inputs, or None if it is not linear."""
        count, units = len(self._language.inputs), np.eye(len(self.constants))
        leaves = dict(zip(self._language.inputs, units, strict=False))
        for number, name in enumerate(self._language.inputs):
            leaves[f"prev_{name}"] = units[number] - units[count + number]
        with np.errstate(all="ignore"):
            plain = np.array([_linear_form(t, leaves, units[-1]) for t in program.program.trees])
        for block in self._language.blocks:
            plain[block] = plain[block] - plain[block.start]
        return plain if in_range(plain).all() else None

    def standardised(self, plain: Floats) -> Floats:
        """The inverse of `_plain`. An input that never varies moves into the constant."""
        (mean, factors), weights = self._standard(), plain.copy()
        weights[:, -1] += plain[:, :-1] @ mean - self._middle
        weights[:, :-1] *= (factors > 0) / np.where(factors > 0, factors, 1)
        return weights / self._reach[:, None]

    def check(self) -> None:
        count = len(self._features)
        shapes = self.origin.shape, self.moments.shape, self.extremes.shape
        if shapes != ((count,), (count + 1, count + 1), (2, count)):
            raise ValueError("its statistics do not fit its inputs")

    def _add(self, features: Floats) -> None:
        weight = -(-len(features) // _MOST_ROWS)
        is_usable = in_range(features)
        rows = np.where(is_usable, features, 0)[::weight]
        self.extremes = np.array(
            [np.minimum(self.extremes[0], rows.min(0)), np.maximum(self.extremes[1], rows.max(0))]
        )
        self.extremes[1, ~is_usable.all(axis=0)] = np.inf
        rows = np.column_stack([rows - self.origin, np.ones(len(rows))])
        self.moments = self.moments + weight * np.einsum("ri,rj->ij", rows, rows)

    def _standard(self) -> tuple[Floats, Floats]:
        """Each feature's mean, and the factor that standardises it: 0 if it never varies."""
        means = self.moments[-1, :-1] / self.moments[-1, -1]
        variances = self.moments.diagonal()[:-1] / self.moments[-1, -1] - means**2
        ranges = np.ptp(self.extremes, axis=0)
        spreads = np.maximum(np.sqrt(variances.clip(0)), _LEAST_SPREAD_OF_RANGE * ranges)
        varies = ranges > np.maximum(1e-9 * np.abs(self.extremes).max(axis=0), _LEAST_RANGE)
        return self.origin + means, varies / np.where(varies, spreads, 1)

    def _correlations(self) -> Floats:
        """The mean outer product of (standardised features, 1)."""
        mean, factors = self._standard()
        change = np.diag(np.append(factors, 1))
        change[:-1, -1] = (self.origin - mean) * factors
        products: Floats = change @ self.moments @ change.T / self.moments[-1, -1]
        return products + _RIDGE * np.eye(len(products))

    def _plain(self, weights: Floats) -> Floats:
        """The same policies as weights on the environment's own inputs and actions."""
        mean, factors = self._standard()
        plain: Floats = weights * np.append(factors, 1) * self._reach[:, None]
        plain[..., -1] += self._middle - plain[..., :-1] @ mean
        return plain

    def _written(self, plain: Floats) -> Controller:
        trees = []
        for weights in plain.tolist():
            terms = [(w, x) for w, x in zip(weights, [*self._features, None], strict=True) if w]
            trees.append(_sum(terms or [(0, None)]))
        return self._read(str(Tree(self._head, tuple(trees))))


def _linear_form(tree: Tree, leaves: dict[str, Floats], one: Floats) -> Floats:
    """A tree's weight on each feature and on 1; NaN if it has no such form."""
    if (number := value_of(tree)) is not None:
        return number * one
    match tree.name, [_linear_form(child, leaves, one) for child in tree.children]:
        case "+", [left, right]:
            return left + right
        case "-", [left, right]:
            return left - right
        case "*", [factor, other] if not factor[:-1].any():
            return np.asarray(factor[-1] * other)
        case "*", [other, factor] if not factor[:-1].any():
            return np.asarray(factor[-1] * other)
        case "/" | "div", [left, right] if not right[:-1].any():
            return np.asarray(left / right[-1])
    return leaves.get(tree.name, one * np.nan)


def _with_changes(inputs: Floats, starts: Ints) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        changes = np.diff(inputs, axis=0, prepend=inputs[:1])
    changes[starts] = 0
    return np.hstack([inputs, changes])


def _sum(terms: list[tuple[float, Tree | None]]) -> Tree:
    """Weighted terms, in their order. A long sum is split, as a tree's depth is limited."""
    if len(terms) > _LONGEST_SUM:
        return Tree("+", (_sum(terms[: len(terms) // 2]), _sum(terms[len(terms) // 2 :])))

    def weighted(weight: float, feature: Tree | None) -> Tree:
        return Tree("*", (number_leaf(weight), feature)) if feature else number_leaf(weight)

    def extended(total: Tree, term: tuple[float, Tree | None]) -> Tree:
        return Tree("+" if term[0] > 0 else "-", (total, weighted(abs(term[0]), term[1])))

    return reduce(extended, terms[1:], weighted(*terms[0]))
