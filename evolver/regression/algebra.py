"""Formulas for sympy and LaTeX.

Trees are converted node by node and never parsed, so a column named `E` or `I` stays a column.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set

from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import unspelled, value_of

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "div": lambda a, b: sympy.Piecewise((a / b, sympy.Ne(b, 0)), (1, True)),
    "min": sympy.Min,
    "max": sympy.Max,
    "abs": sympy.Abs,
    "sqrt": lambda a: sympy.sqrt(abs(a)),
    "sin": sympy.sin,
    "cos": sympy.cos,
    "exp": sympy.exp,
    "log": lambda a: sympy.log(abs(a)),
    "if_less": lambda a, b, then, otherwise: sympy.Piecewise((then, a < b), (otherwise, True)),
}
_ESCAPES = {
    **{mark: "\\" + mark for mark in "#$%&_{}"},
    "\\": r"\backslash{}",
    "^": r"\hat{}",
    "~": r"\sim{}",
    "'": r"{}^\prime{}",
}


def as_sympy(tree: Tree) -> Any:
    if tree.children:
        return _FUNCTIONS[tree.name](*map(as_sympy, tree.children))
    if (value := value_of(tree)) is None:
        return sympy.Symbol(unspelled(tree.name), real=True)
    return sympy.Integer(int(value)) if tree.name.lstrip("-").isdigit() else sympy.Float(value)


def as_latex(tree: Tree) -> str:
    expression = as_sympy(tree)
    names = {symbol: _latex_name(symbol) for symbol in expression.free_symbols}
    return str(LatexPrinter({"symbol_names": names, "mul_symbol": r"\,"}).doprint(expression))


def _latex_name(symbol: Any) -> str:
    """A letter, perhaps Greek and perhaps numbered, is set as mathematics; other names as text."""
    plain = re.fullmatch(r"([A-Za-z]+)_?[0-9]*", symbol.name)
    if plain and (len(plain[1]) == 1 or plain[1].lower() in greek_letters_set):
        return str(sympy.latex(symbol))
    letters = (r"\ " if each.isspace() else _ESCAPES.get(each, each) for each in symbol.name)
    return rf"\mathrm{{{''.join(letters)}}}"
