"""Tidy a tree as one would on paper: multiply numbers out, and collect like terms.

The result is equal in algebra but may round differently, so trees are tidied before being scored.
"""

import math
from functools import cache, reduce

import numpy as np

from evolver.genomes.forest import Forest
from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import number_leaf, value_of
from evolver.languages.expressions.functions import ON_MAGNITUDES
from evolver.languages.expressions.interpreter import outputs
from evolver.languages.expressions.symbols import Expressions

# A sum gives each term's weight. A term is its factors above the line and those below it.
_Term = tuple[tuple[Tree, ...], tuple[Tree, ...]]
_Sum = dict[_Term, float]
_ONE: _Term = ((), ())
_ALL_DIGITS = 17
_LONGEST_SUM = 50


def simplified(tree: Tree, digits: int = _ALL_DIGITS) -> Tree:
    """Numbers keep `digits` significant digits. A tree whose numbers would overflow is left."""
    try:
        return _Tidier(digits).tidy(tree)
    except OverflowError:
        return tree


class _Tidier:
    def __init__(self, digits: int) -> None:
        self._digits = digits

    def tidy(self, tree: Tree) -> Tree:
        return self._written(self._sum(tree))

    def _sum(self, tree: Tree) -> _Sum:
        if not tree.children:
            value = value_of(tree)
            return {((tree,), ()): 1.0} if value is None else _nonzero({_ONE: value})
        parts = [self._sum(child) for child in tree.children]
        if tree.name in ("+", "-"):
            total, sign = parts[0], 1 if tree.name == "+" else -1
            for term, weight in parts[1].items():
                total[term] = total.get(term, 0.0) + sign * weight
            return _nonzero(total)
        if tree.name == "*":
            return self._product(*parts)
        if (tree.name == "/" and parts[1]) or (tree.name == "div" and [*parts[1]] == [_ONE]):
            (above, below), weight = self._as_term(parts[1])
            if not below:  # x/(a/b) has no value where b is 0, and x*b/a has one
                return self._product(parts[0], {((), above): 1 / weight})
        return self._call(tree.name, [self._written(part) for part in parts])

    def _product(self, left: _Sum, right: _Sum) -> _Sum:
        if not (left and right):
            return {}
        for number, other in ((left, right), (right, left)):
            if [*number] == [_ONE]:
                return _nonzero({term: number[_ONE] * weight for term, weight in other.items()})
        (one, weight), (another, factor) = self._as_term(left), self._as_term(right)
        above, below = (tuple(sorted(a + b)) for a, b in zip(one, another, strict=True))
        return _nonzero({(above, below): weight * factor})

    def _as_term(self, total: _Sum) -> tuple[_Term, float]:
        return next(iter(total.items())) if len(total) == 1 else (((self._written(total),), ()), 1)

    def _call(self, name: str, arguments: list[Tree]) -> _Sum:
        values = [value_of(argument) for argument in arguments]
        if name in (*ON_MAGNITUDES, "abs") and arguments[0].name == "abs":
            arguments = list(arguments[0].children)
        tree = Tree(name, tuple(arguments))
        if None not in values and math.isfinite(value := _worked_out(tree)):
            return _nonzero({_ONE: value})
        if name == "if_less" and values[0] is not None and values[1] is not None:
            return self._sum(arguments[2 if values[0] < values[1] else 3])
        if name in ("min", "max", "if_less") and arguments[-1] == arguments[-2]:
            return self._sum(arguments[-1])
        return {((tree,), ()): 1.0}

    def _written(self, total: _Sum) -> Tree:
        """Terms keep their order, but a positive one leads, and the number is last if it can be."""
        terms = sorted(total, key=lambda term: term == _ONE)
        if not terms:
            return number_leaf(0)
        if len(terms) > _LONGEST_SUM:  # each term adds a level, so long sums get brackets
            parts = terms[:-_LONGEST_SUM], terms[-_LONGEST_SUM:]
            return Tree("+", tuple(self._written({t: total[t] for t in part}) for part in parts))
        first = next((term for term in terms if total[term] > 0), terms[0])
        tree = self._weighted(first, total[first])
        for term in terms:
            if term != first:
                sign = "+" if total[term] > 0 else "-"
                tree = Tree(sign, (tree, self._weighted(term, abs(total[term]))))
        return tree

    def _weighted(self, term: _Term, weight: float) -> Tree:
        above, below = term
        weight = float(f"{weight:.{self._digits}g}")
        if not math.isfinite(weight):
            raise OverflowError
        tree = _multiplied(above if above and weight == 1 else (number_leaf(weight), *above))
        return Tree("/", (tree, _multiplied(below))) if below else tree


def _nonzero(total: _Sum) -> _Sum:
    return {term: weight for term, weight in total.items() if weight}


def _multiplied(factors: tuple[Tree, ...]) -> Tree:
    return reduce(lambda *two: Tree("*", two), factors)


def _worked_out(tree: Tree) -> float:
    forest = Forest(_no_inputs())
    return float(outputs(forest, np.array([forest.plant(tree)]), np.zeros((0, 1)))[0, 0])


@cache
def _no_inputs() -> Expressions:
    return Expressions(())
