"""Other forms of a formula, which may be smaller: factors cancelled, or moved out of sums.

A form may differ from the formula in sign or where it has no value. That is safe, as each is
scored like any other child.
"""

import math
from collections import Counter
from collections.abc import Callable

from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import value_of
from evolver.regression.terms import power_product, signed_terms, sum_of, terms_of, weighted

# A number times some factors, each with its exponent in halves.
_Product = tuple[float, dict[Tree, int]]
# Given a factor's halves in each term of a sum, in rising order, how many to move out of it.
_Rule = Callable[[list[int]], int]
_NEGLIGIBLE = 1e-6


def _least(halves: list[int]) -> int:
    return halves[0]


def _median(halves: list[int]) -> int:
    return min(max(0, halves[(len(halves) - 1) // 2]), halves[len(halves) // 2])


def rewritten(tree: Tree) -> list[Tree]:
    """Forms of a tree whose topmost terms will get their weights anew."""
    try:
        forms = [
            sum_of([power_product(_product(term, rule)[1].items()) for term in terms])
            for rule in (_least, _median)
            if (terms := terms_of(tree))
        ]
    except ArithmeticError:
        return []
    return list(dict.fromkeys(forms))


def _tree(product: _Product) -> Tree:
    number, halves = product
    if not math.isfinite(number):
        raise OverflowError
    return weighted(number, power_product(sorted(halves.items())))


def _product(tree: Tree, rule: _Rule) -> _Product:
    if (value := value_of(tree)) is not None:
        return value, {}
    if tree.name in ("+", "-"):
        return _factored([_signed(sign, term, rule) for sign, term in signed_terms(tree)], rule)
    parts = [_product(child, rule) for child in tree.children]
    if tree.name in ("*", "/"):
        (number, halves), (other, more) = parts
        total = Counter(halves)
        (total.update if tree.name == "*" else total.subtract)(more)
        return (number * other if tree.name == "*" else number / other), _nonzero(total)
    if tree.name == "sqrt" and not any(power % 2 for power in parts[0][1].values()):
        number, halves = parts[0]
        return math.sqrt(abs(number)), {factor: power // 2 for factor, power in halves.items()}
    return 1.0, {Tree(tree.name, tuple(map(_tree, parts))): 2}


def _signed(sign: int, term: Tree, rule: _Rule) -> _Product:
    number, halves = _product(term, rule)
    return sign * number, halves


def _factored(terms: list[_Product], rule: _Rule) -> _Product:
    """A sum as a product. Like terms are collected, and one of the rest gets the weight 1."""
    weights: dict[tuple[tuple[Tree, int], ...], float] = {}
    for number, halves in terms:
        key = tuple(sorted(halves.items()))
        total = weights.get(key, 0.0) + number
        weights[key] = total if abs(total) > _NEGLIGIBLE * abs(number) else 0.0
    terms = [(number, dict(key)) for key, number in sorted(weights.items()) if number]
    if len(terms) < 2:
        return terms[0] if terms else (0.0, {})
    factors = dict.fromkeys(factor for _, halves in terms for factor in halves)
    common = {each: rule(sorted(halves.get(each, 0) for _, halves in terms)) for each in factors}
    lead, inner = terms[0][0], []
    for number, halves in terms:
        rest = {factor: halves.get(factor, 0) - common[factor] for factor in factors}
        inner.append((number / lead, _nonzero(rest)))
    powers = Counter(common)
    powers[_written_sum(inner)] += 2
    return lead, _nonzero(powers)


def _written_sum(terms: list[_Product]) -> Tree:
    tree = _tree(terms[0])
    for number, halves in terms[1:]:
        size = 1.0 if abs(abs(number) - 1) < _NEGLIGIBLE else abs(number)
        tree = Tree("+" if number > 0 else "-", (tree, _tree((size, halves))))
    return tree


def _nonzero(halves: dict[Tree, int]) -> dict[Tree, int]:
    return {factor: power for factor, power in halves.items() if power}


def with_plain_signs(weight: float, term: Tree) -> Tree:
    """A weighted term with fewer minus signs: `-2*x/(a - b)` as `2*x/(b - a)`, say."""
    sign, term = _without_negative_angles(term)
    if sign * weight < 0 and (negated := _negated(term)):
        return weighted(-sign * weight, negated)
    return weighted(sign * weight, term)


def _negated(product: Tree) -> Tree | None:
    """Minus a product, if it has a difference to turn round."""
    if product.name == "-":
        return Tree("-", product.children[::-1])
    for place, child in enumerate(product.children if product.name in ("*", "/") else ()):
        if negated := _negated(child):
            others = product.children
            return Tree(product.name, (*others[:place], negated, *others[place + 1 :]))
    return None


def _without_negative_angles(product: Tree) -> tuple[int, Tree]:
    """A sign and a product, in which `sin(-2*x)` has become `sin(2*x)`."""
    if product.name in ("*", "/"):
        (one, left), (another, right) = map(_without_negative_angles, product.children)
        return one * another, Tree(product.name, (left, right))
    if product.name in ("sin", "cos") and (angle := product.children[0]).name == "*":
        for number, other in (angle.children, angle.children[::-1]):
            if (value := value_of(number) or 0) < 0:
                turned = Tree(product.name, (weighted(-value, other),))
                return (-1 if product.name == "sin" else 1), turned
    return 1, product
