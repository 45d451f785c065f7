"""Slow, obvious meanings for expressions, and random ones to try them on."""

import numpy as np

from evolver import Tree

NAMES = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "min": np.minimum,
    "max": np.maximum,
    "div": lambda a, b: np.where(b != 0, np.divide(a, b), 1.0),
    "if_less": lambda a, b, then, otherwise: np.where(a < b, then, otherwise),
}
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_ARITIES = dict.fromkeys([*_OPERATORS, "min", "max", "div"], 2) | {"if_less": 4}
EXACTLY_ROUNDED = (*_ARITIES, "abs", "sqrt")


def tree_values(tree, columns):
    if not tree.children:
        rows = len(next(iter(columns.values())))
        return columns[tree.name] if tree.name in columns else np.full(rows, float(tree.name))
    arguments = [tree_values(child, columns) for child in tree.children]
    if tree.name in ("sqrt", "log"):
        arguments = [np.abs(arguments[0])]
    with np.errstate(all="ignore"):
        return (NAMES | _OPERATORS)[tree.name](*arguments)


def formula_values(text, columns):
    """What Python and NumPy make of a printed formula."""
    with np.errstate(all="ignore"):
        values = eval(text, {**columns, **NAMES, "col": columns.get})
    return np.broadcast_to(values, len(next(iter(columns.values()))))


def random_tree(rng, inputs, depth, functions=(*_OPERATORS, *NAMES)):
    if depth == 0 or rng.random() < 0.15:
        number = rng.choice(["0", "1", "-1", "2.5", "-0.125", "3e-07", repr(rng.uniform(-3, 3))])
        return Tree(rng.choice([number, *inputs]))
    name = rng.choice(functions)
    count = _ARITIES.get(name, 1)
    return Tree(name, tuple(random_tree(rng, inputs, depth - 1, functions) for _ in range(count)))
