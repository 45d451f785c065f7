"""Every setting of symbolic regression."""

from typing import Annotated

from pydantic import Field

from evolver.core.settings import Chance, Count, Group
from evolver.search.formula_settings import FunctionSet

LARGEST = 1e100
"""The largest number that can be fitted: squares of sums of such numbers still fit a float."""
MOST_BRED, MOST_NODES = 500, 2600
"""The most nodes in a formula that breeds, and in any."""
EXACT = 1e-13
"""Errors below this share of the target's variance count as equal."""


class RegressionSettings(Group):
    functions: FunctionSet = "+ - * / sqrt sin cos exp log"
    """The function set, of + - * / div min max abs sqrt sin cos exp log if_less."""
    population: Annotated[int, Field(ge=2, le=100_000)] = 1000
    """The formulas that are kept, and the children in a generation."""
    generations: Count = 300
    """Stop after this many generations, the first population included."""
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    """Stop after the generation that reaches this time."""
    stop_when_exact: bool = True
    """Stop once a formula fits to rounding error, and for a while no smaller one has come."""
    max_size: Annotated[int, Field(ge=5, le=MOST_BRED)] | None = None
    """The most nodes in a formula, its weights included. By default 50, and 5 for each input."""
    tuning: Chance = 0.2
    """The chance that a child's inner constants are tuned."""
    sample: Annotated[int, Field(ge=10)] | None = 2048
    """Parents are chosen on this many random rows, or on all. The front is always scored on all."""
    start: str | None = None
    """A formula to go on from. The result fits no worse, and keeps each fixed(...) in it."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
