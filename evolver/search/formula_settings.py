"""The settings of the method `formulas`."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from evolver.languages.expressions.functions import function_symbols
from evolver.search.settings import Settings


def _known(functions: str | Sequence[str]) -> str | Sequence[str]:
    function_symbols(functions)
    return functions


FunctionSet = Annotated[str | list[str] | tuple[str, ...], AfterValidator(_known)]
Some = Annotated[int, Field(ge=1, le=10_000)]


class FormulaSettings(Settings):
    linear: bool = True
    """Run the method `linear` too. The settings below are for the other formulas."""
    functions: FunctionSet = "+ - * div min max abs"
    """The function set, of + - * / div min max abs sqrt sin cos exp log if_less."""
    max_size: Annotated[int, Field(ge=3, le=1000)] = 31
    """The most nodes in one tree."""
    population: Some = 8
    """The programs that are kept as parents."""
    brood: Some = 32
    """The children that race in a generation. After each restart there are six times as many."""
    training: Annotated[int, Field(ge=1, le=1024)] = 8
    """The seeds that races are run on at first. More join whenever they mislead."""
    validation: Annotated[int, Field(ge=2, le=100_000)] = 100
    """The other seeds on which a leader must beat the best program so far, and pass the goal."""
    patience: Some = 15
    """Restart after this many generations without a gain of 10%. Each restart waits longer."""
