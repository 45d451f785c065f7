"""Trees as infix formulas, and back. A formula is a Python expression, but is never run as one."""

import ast
import keyword
import sys
import unicodedata
from collections.abc import Collection, Mapping

from evolver.core.errors import EvolverError, unknown
from evolver.genomes.tree import Tree
from evolver.languages.brackets import NUMBER, number_text
from evolver.languages.expressions.functions import ARITIES, MAX_LEVELS, ON_MAGNITUDES

MAX_CHARACTERS = 100_000

_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}
_TIGHTEST = 3
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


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
    return None if tree.children or not NUMBER.fullmatch(tree.name) else float(tree.name)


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
            case ast.Name(name):
                return leaf(name)
            case ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                return leaf(spelled(name))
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

    return tree(syntax, 0)


def checked_number(value: float) -> Tree:
    if not abs(value) <= sys.float_info.max:
        raise EvolverError("a constant beyond 1e308 is not a finite number")
    return number_leaf(value)
