"""Trees as infix formulas, and back. A formula is a Python expression, but is never run as one."""

import ast
import keyword
import math
import sys
import unicodedata
from collections.abc import Callable, Collection, Mapping
from functools import reduce

from evolver.core.errors import EvolverError, unknown
from evolver.genomes.fixed import MARK, Fixed
from evolver.genomes.tree import Tree
from evolver.languages.brackets import NUMBER, Brackets, Form, number_text, tidy
from evolver.languages.expressions.functions import ARITIES, MAX_LEVELS, ON_MAGNITUDES

MAX_CHARACTERS = 100_000

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}
_TIGHTEST = 3
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_FUNCTION_WORDS = {tidy(name): name for name in ARITIES}
_HIGHEST, _LARGEST_POWER = 16, 500


def spelled(name: str) -> str:
    """An input as formulas name it: bare where Python would read that back, or else col('...')."""
    bare = name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    taken = keyword.iskeyword(name) or name in ARITIES or name == "col"
    return name if bare and not taken else f"col({name!r})"


def unspelled(spelling: str) -> str:
    """The inverse of `spelled`."""
    return str(ast.literal_eval(spelling[3:])) if spelling.startswith("col(") else spelling


def number_leaf(value: float) -> Tree:
    return Tree(number_text(value))


def value_of(tree: Tree) -> float | None:
    """The number that a tree is, if it is one."""
    if tree.children or tree.name.isidentifier():  # which is much quicker than the pattern
        return None
    return float(tree.name) if NUMBER.fullmatch(tree.name) else None


def formula(tree: Tree, spellings: Mapping[str, str] = {}) -> str:
    """Brackets keep the order of the operations, so the formula rounds as the tree does.

    `spellings` replaces the names of functions, inputs and numbers, for source code.
    """
    parts = [formula(child, spellings) for child in tree.children]
    if tree.name in _BINDING:
        left, right = (_BINDING.get(child.name, _TIGHTEST) for child in tree.children)
        own = _BINDING[tree.name]
        between = f" {tree.name} " if own == 1 else tree.name
        first = f"({parts[0]})" if left < own else parts[0]
        second = f"({parts[1]})" if right <= own or parts[1].startswith("-") else parts[1]
        return first + between + second
    name = spellings.get(tree.name, tree.name)
    if tree.name in ON_MAGNITUDES:
        return f"{name}({spellings.get('abs', 'abs')}({parts[0]}))"
    return f"{name}({', '.join(parts)})" if parts else name


def read_formula(text: str, inputs: Collection[str]) -> Tree:
    """The tree of a formula over `inputs`, which are spelled as formulas spell them."""
    if len(text) > MAX_CHARACTERS:
        raise EvolverError(f"the formula is longer than {MAX_CHARACTERS:,} characters")
    try:
        syntax = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", error)
        raise EvolverError(f"cannot read the formula {text[:80]!r}: {cause}") from None

    def leaf(name: str) -> Tree:
        if name not in inputs:
            raise EvolverError(unknown("input", name, inputs))
        return Tree(name)

    def tree(node: ast.expr, depth: int) -> Tree:
        if depth > MAX_LEVELS:
            raise EvolverError(f"the formula is more than {MAX_LEVELS} levels deep")
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return checked_number(value)
            case ast.Name("pi") if "pi" not in inputs:
                return number_leaf(math.pi)
            case ast.Name(name):
                return leaf(name)
            case ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                return leaf(spelled(name))
            case ast.Call(ast.Name(name), [inner], []) if name == MARK:
                return Fixed(*tree(inner, depth + 1))
            case ast.BinOp(base, ast.Pow(), exponent):
                return _power(tree(base, depth + 1), tree(exponent, depth + 1))
            case ast.BinOp(_, ast.BitXor(), _):
                raise EvolverError("write a power with **, not ^")
            case ast.UnaryOp(ast.USub(), ast.Constant() as number):
                return number_leaf(-float(tree(number, depth).name))
            case ast.UnaryOp(ast.USub(), operand):
                return Tree("*", (number_leaf(-1), tree(operand, depth + 1)))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                children = tree(left, depth + 1), tree(right, depth + 1)
                return Tree(_OPERATORS[type(operator)], children)
            case ast.Call(ast.Name(name), [ast.Call(ast.Name("abs"), [inner], [])], []) if (
                name in ON_MAGNITUDES
            ):
                return Tree(name, (tree(inner, depth + 1),))
            case ast.Call(ast.Name(name), arguments, []) if ARITIES.get(name) == len(arguments):
                return Tree(name, tuple(tree(argument, depth + 1) for argument in arguments))
        piece = ast.get_source_segment(text.strip(), node) or text
        raise EvolverError(f"{piece[:80]!r} is none of a number, an input, {', '.join(ARITIES)}")

    if (whole := tree(syntax, 0)).depth > MAX_LEVELS:  # as its powers are written out
        raise EvolverError(f"the formula is more than {MAX_LEVELS} levels deep")
    return whole


def read_brackets(text: Brackets, form: Form, leaf: Callable[[str], Tree], depth: int = 0) -> Tree:
    """The tree of a form such as `(+ x 1)`. `leaf` reads a name, or raises EvolverError."""
    if depth > MAX_LEVELS:
        raise text.error(form.token, f"the tree is more than {MAX_LEVELS} levels deep")
    if form.word == MARK and len(form.items) == 1:
        return Fixed(*read_brackets(text, form.items[0], leaf, depth))
    if name := _FUNCTION_WORDS.get(form.word):
        text.expect(form, ARITIES[name])
        return Tree(name, tuple(read_brackets(text, item, leaf, depth + 1) for item in form.items))
    try:
        found = checked_number(float(form.word)) if NUMBER.fullmatch(form.word) else leaf(form.word)
    except EvolverError as error:
        raise text.error(form.token, str(error)) from None
    text.expect(form, 0)
    return found


def _power(base: Tree, exponent: Tree) -> Tree:
    """There is no such function, so a power is written out. Only a whole one keeps a sign."""
    power = value_of(exponent)
    if (
        power is None
        or isinstance(exponent, Fixed)
        or 2 * abs(power) not in range(1, _HIGHEST * 2 + 1)
    ):
        return Tree("exp", (Tree("*", (exponent, Tree("log", (base,)))),))
    factors = [base] * int(abs(power)) + [Tree("sqrt", (base,))] * bool(power % 1)
    if base.size * len(factors) > _LARGEST_POWER:
        raise EvolverError(f"a power has more than {_LARGEST_POWER:,} nodes when written out")
    product = reduce(lambda *two: Tree("*", two), factors)
    return product if power > 0 else Tree("/", (number_leaf(1), product))


def checked_number(value: float) -> Tree:
    if not abs(value) <= sys.float_info.max:
        raise EvolverError("a constant beyond 1e308 is not a finite number")
    return number_leaf(value)
