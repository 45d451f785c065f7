"""Taking formulas apart into terms and factors, and putting them together.

Exponents are counted in halves, as whole numbers: 2 is a plain factor and -1 is `1/sqrt(f)`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce

from evolver.genomes.fixed import Fixed
from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import number_leaf, value_of

ZERO, ONE = number_leaf(0), number_leaf(1)
# How far an exponent may be from a multiple of a half, to be taken for it; and the largest such.
_NEAR, _HIGHEST = 0.04, 8


def signed_terms(tree: Tree) -> list[tuple[int, Tree]]:
    """The subtrees that the topmost `+` and `-` nodes join, each with 1 or -1 for its sign."""
    terms: list[tuple[int, Tree]] = []
    waiting = [(1, tree)]
    while waiting:
        sign, node = waiting.pop()
        if isinstance(node, Fixed):
            terms.append((sign, node))
        elif node.name in ("+", "-"):
            left, right = node.children
            waiting += (sign if node.name == "+" else -sign, right), (sign, left)
        elif node.name == "*" and node.children[0].name == "-1":
            waiting.append((-sign, node.children[1]))
        else:
            terms.append((sign, node))
    return terms


def terms_of(tree: Tree) -> list[Tree]:
    """The same with no signs, and without plain numbers."""
    return [term for _, term in signed_terms(tree) if value_of(term) is None]


def factors_of(tree: Tree) -> dict[Tree, int]:
    """The subtrees that the topmost `*` and `/` nodes join, without numbers; and their halves."""
    halves: Counter[Tree] = Counter()
    waiting = [(tree, 2)]
    while waiting:
        node, power = waiting.pop()
        if node.name in ("*", "/"):
            left, right = node.children
            waiting += (right, power if node.name == "*" else -power), (left, power)
        elif value_of(node) is None:
            halves[node] += power
    return {factor: power for factor, power in halves.items() if power}


def sum_of(terms: Sequence[Tree]) -> Tree:
    """A balanced tree, as a wide table's sum would otherwise be hundreds of levels deep."""
    if (half := len(terms) // 2) == 0:
        return terms[0]
    return Tree("+", (sum_of(terms[:half]), sum_of(terms[half:])))


def weighted(weight: float, term: Tree) -> Tree:
    if weight == 1:
        return term
    return number_leaf(weight) if term == ONE else Tree("*", (number_leaf(weight), term))


def power_product(halves: Iterable[tuple[Tree, int]]) -> Tree:
    """The product of some factors, each to the power of its number of halves."""
    above, below, root_above, root_below = ([] for _ in range(4))  # type: ignore[var-annotated]
    for factor, power in halves:
        whole, root = (above, root_above) if power > 0 else (below, root_below)
        whole += [factor] * (abs(power) // 2)
        root += [factor] * (power % 2)
    if root_above:
        above.append(Tree("sqrt", (_quotient(root_above, root_below),)))
    elif root_below:
        below.append(Tree("sqrt", (_product(root_below),)))
    return _quotient(above, below)


def real_power_product(powers: Iterable[tuple[Tree, float]], rounds_all: bool = False) -> Tree:
    """The product of some factors, each to a real power.

    An exponent is rounded to a multiple of a half if it is near one, or with `rounds_all`.
    Any other is written as `exp(a*log(f))`.
    """
    halves, in_exp = [], []
    for factor, exponent in powers:
        nearest = round(2 * exponent) if abs(exponent) <= _HIGHEST else 0
        if factor.name == "exp":
            in_exp += [weighted(exponent, factor.children[0])] if exponent else []
        elif abs(exponent - nearest / 2) < (0.5 if rounds_all else _NEAR):
            halves.append((factor, nearest))
        else:
            in_exp.append(weighted(exponent, Tree("log", (factor,))))
    return power_product([*halves, (Tree("exp", (sum_of(in_exp),)), 2)] if in_exp else halves)


def _quotient(above: list[Tree], below: list[Tree]) -> Tree:
    return Tree("/", (_product(above), _product(below))) if below else _product(above)


def _product(factors: list[Tree]) -> Tree:
    return reduce(lambda *two: Tree("*", two), factors) if factors else ONE
