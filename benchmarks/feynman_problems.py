"""The Feynman problems, read from a checkout of https://github.com/EpistasisLab/pmlb.

The formulas and ranges are those of the Feynman Symbolic Regression Database (Udrescu and Tegmark,
"AI Feynman", 2019), as PMLB lists them in each dataset's `metadata.yaml`. Nothing else is read.
"""

import ast
import operator
import re
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy

ROWS = 1000
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_FUNCTIONS = {"abs": "Abs", "ln": "log", "arcsin": "asin", "arccos": "acos"}
_FUNCTIONS |= {name: name for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")}


class Feynman(NamedTuple):
    name: str
    text: str
    ranges: dict[str, tuple[float, float]]

    @property
    def symbols(self):
        """x0, x1, ..., which are positive where their ranges are."""
        return [
            sympy.Symbol(f"x{index}", **{"positive" if low >= 0 else "real": True})
            for index, (low, _) in enumerate(self.ranges.values())
        ]

    @property
    def law(self):
        return expression(self.text, dict(zip(self.ranges, self.symbols, strict=True)))

    def rows(self, seed):
        """(training X, training y, fresh X, fresh y)."""
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        low, high = np.transpose(list(self.ranges.values()))
        X = rng.uniform(low, high, (2 * ROWS, len(low)))
        y = sympy.lambdify(self.symbols, self.law)(*X.T)
        return X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:]


def expression(text, symbols):
    """The text as a sympy expression. `sympify` would run it as Python."""

    def converted(node):
        match node:
            case ast.Constant(int() | float() as number):
                return sympy.Number(number)
            case ast.Name(name):
                return ({"pi": sympy.pi} | symbols)[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -converted(operand)
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](converted(left), converted(right))
            case ast.Call(ast.Name(name), [argument]):
                return getattr(sympy, _FUNCTIONS[name])(converted(argument))
        raise ValueError(f"cannot read {text}")

    return converted(ast.parse(text, mode="eval").body)


def problems(checkout):
    """Volume I, on which the search was tuned; and the rest."""
    volume_1, others = [], []
    for path in sorted(Path(checkout).glob("datasets/feynman_*/metadata.yaml")):
        text, name = path.read_text("utf-8"), path.parent.name.removeprefix("feynman_")
        formula = re.search(r"^\s+\w+ = (.+)$", text, re.MULTILINE)[1].strip()
        spans = re.findall(r"^\s+(\w+) in \[(.+),(.+)\]", text, re.MULTILINE)
        ranges = {variable: (float(low), float(high)) for variable, low, high in spans}
        (volume_1 if name.startswith("I_") else others).append(Feynman(name, formula, ranges))
    return volume_1, others
