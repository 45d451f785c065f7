"""The functions that expressions are made of. A symbol is a function, the constant or an input."""

from collections.abc import Iterable

import numpy as np

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError, unknown
from gym_gridagents.jit import inlined

ARITIES = {
    **dict.fromkeys(("+", "-", "*", "/", "div", "min", "max"), 2),
    **dict.fromkeys(("abs", "sqrt", "sin", "cos", "exp", "log"), 1),
    "if_less": 4,
}
ADD, SUBTRACT, MULTIPLY, DIVIDE, PROTECTED_DIVIDE, MIN, MAX = range(7)
ABS, SQRT, SIN, COS, EXP, LOG, IF_LESS, CONSTANT, FIRST_INPUT = range(7, 16)

# These take the absolute value of their argument, and their formulas say so.
ON_MAGNITUDES = ("sqrt", "log")
MAX_LEVELS = 100
MAX_INPUTS = 8192

_OTHER_NAMES = {"add": "+", "sub": "-", "mul": "*", "if-less": "if_less"}


@inlined
def joins(join: int, symbol: int) -> bool:
    """Whether a symbol is `join`, which is `ADD` or `MULTIPLY`, or its inverse."""
    return join <= symbol <= join + 1


def function_symbols(chosen: str | Iterable[str]) -> Ints:
    """The symbols of a function set, given as a list or as names between commas or spaces."""
    words = chosen.replace(",", " ").split() if isinstance(chosen, str) else map(str, chosen)
    names = {_OTHER_NAMES.get(word.lower(), word.lower()) for word in words}
    if strangers := sorted(names - ARITIES.keys()):
        raise EvolverError(unknown("function", strangers[0], ARITIES))
    if not names:
        raise EvolverError(f"give at least one function of {' '.join(ARITIES)}")
    return np.array([symbol for symbol, name in enumerate(ARITIES) if name in names])
