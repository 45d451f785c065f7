"""Every setting of symbolic regression."""

from typing import Annotated

from pydantic import Field

from evolver.core.settings import Chance, Count, Group
from evolver.search.formula_settings import FunctionSet

LARGEST = 1e100
"""The largest number that can be fitted: squares of sums of such numbers still fit a float."""


class RegressionSettings(Group):
    functions: FunctionSet = "+ - * / sqrt sin cos exp log"
    """The function set, of + - * / div min max abs sqrt sin cos exp log if_less."""
    population: Annotated[int, Field(ge=2, le=100_000)] = 1000
    """The formulas that are kept, and the children in a generation."""
    generations: Count = 100
    """Stop after this many generations, the first population included."""
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    """Stop after the generation that reaches this time."""
    stop_when_exact: bool = True
    """Stop once a formula fits to rounding error and ten generations bring no smaller one."""
    max_size: Annotated[int, Field(ge=5, le=500)] = 50
    """The most nodes in a formula, its weights included."""
    tuning: Chance = 0.2
    """The chance that a child's inner constants are tuned."""
    sample: Annotated[int, Field(ge=10)] | None = 2048
    """Parents are chosen on this many random rows, or on all. The front is always scored on all."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
