"""The settings of the method `formulas`, and their defaults for a task."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field

from evolver.languages.expressions.functions import function_symbols
from evolver.search.settings import Settings

if TYPE_CHECKING:
    from evolver.problems.task import Task


def _known(functions: str | Sequence[str]) -> str | Sequence[str]:
    function_symbols(functions)
    return functions


FunctionSet = Annotated[str | list[str] | tuple[str, ...], AfterValidator(_known)]
Some = Annotated[int, Field(ge=1, le=10_000)]

_DEFAULT_STEPS = 2_400_000
_DEFAULT_SECONDS = 270
_LEAST_EPISODES = 5000


class FormulaSettings(Settings):
    functions: FunctionSet = "+ - * div min max abs"
    """The function set, of + - * / div min max abs sqrt sin cos exp log if_less."""
    max_size: Annotated[int, Field(ge=3, le=1000)] = 31
    """The most nodes in one tree."""
    population: Some = 8
    """The programs that are kept as parents."""
    brood: Some = 32
    """The children that race in a generation. An attempt starts with six times as many."""
    training: Annotated[int, Field(ge=1, le=1024)] = 8
    """The seeds that races are run on at first. More join whenever they mislead."""
    validation: Annotated[int, Field(ge=2, le=100_000)] = 100
    """The other seeds on which a leader must beat the best program so far, and pass the goal."""
    patience: Some = 15
    """Start afresh after this many generations without a gain of 10%. Each attempt waits longer."""


def formula_defaults(task: "Task", given: Mapping[str, Any]) -> dict[str, Any]:
    """A default budget, which gives way to any that the user names."""
    if given.keys() & {"generations", "max_episodes", "max_seconds"}:
        return {"generations": 10**9}
    episodes = max(_LEAST_EPISODES, _DEFAULT_STEPS // task.step_limit)
    return {"generations": 1000, "max_episodes": episodes, "max_seconds": _DEFAULT_SECONDS}
