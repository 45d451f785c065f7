"""The parts of a space, through any `Tuple` and `Dict`."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError

ARRAYS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
NESTS = (spaces.Tuple, spaces.Dict)


class Subspace(NamedTuple):
    """A space that is no `Tuple` or `Dict`, and the keys that lead to it from the whole."""

    keys: tuple[Any, ...]
    space: spaces.Space[Any]

    @property
    def is_categorical(self) -> bool:
        """Whether its entries name categories, which formulas and networks read one-hot."""
        return isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete)

    @property
    def is_array(self) -> bool:
        return isinstance(self.space, ARRAYS)

    @property
    def can_flatten(self) -> bool:
        try:
            return self.space.is_np_flattenable
        except NotImplementedError:  # a class of the user's own
            return False

    @property
    def source(self) -> str:
        """A Python expression for this part of a variable named `observation`."""
        return "observation" + "".join(f"[{literal(key)}]" for key in self.keys)

    def ranges(self) -> Ints:
        """Shape (2, entries): each entry's first value and number of values, 0 if continuous."""
        match self.space:
            case spaces.Discrete(start=first, n=count):
                return np.array([[first], [count]], np.int64)
            case spaces.MultiDiscrete(start=firsts, nvec=counts):
                return np.array([firsts.ravel(), counts.ravel()], np.int64)
        count = 2 if isinstance(self.space, spaces.MultiBinary) else 0
        return np.repeat([[0], [count]], spaces.flatdim(self.space), axis=1)

    def within(self, whole: Any) -> Any:
        """This part of an element of the whole space, or of a batch of them."""
        for key in self.keys:
            whole = whole[key]
        return whole


def inner_spaces(space: spaces.Space[Any]) -> dict[Any, spaces.Space[Any]]:
    """Those of a `Tuple` or a `Dict`, by their keys."""
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {}


def parts_of(space: spaces.Space[Any], keys: tuple[Any, ...] = ()) -> Iterator[Subspace]:
    if not isinstance(space, NESTS):
        yield Subspace(keys, space)
    for key, inner in inner_spaces(space).items():
        yield from parts_of(inner, (*keys, key))


def nested(space: spaces.Space[Any], parts: Iterator[Any]) -> Any:
    """An element of a space, from a value for each of its parts."""
    if not isinstance(space, NESTS):
        return next(parts)
    values = {key: nested(inner, parts) for key, inner in inner_spaces(space).items()}
    return values if isinstance(space, spaces.Dict) else tuple(values.values())


def nested_source(space: spaces.Space[Any], parts: Iterator[str]) -> str:
    """`nested`, for Python source."""
    if not isinstance(space, NESTS):
        return next(parts)
    values = {key: nested_source(inner, parts) for key, inner in inner_spaces(space).items()}
    if isinstance(space, spaces.Dict):
        return "{" + ", ".join(f"{literal(key)}: {code}" for key, code in values.items()) + "}"
    return f"({', '.join(values.values())}{',' * (len(values) == 1)})"


def literal(value: Any) -> str:
    """Python source for a name or a key, all in ASCII so that no editor's encoding changes it."""
    if isinstance(value, str):
        text = ascii(str.__str__(value))
        return text if '"' in text else f'"{text[1:-1]}"'
    try:
        return ascii(ast.literal_eval(ascii(value)))
    except (ValueError, SyntaxError):
        raise EvolverError(f"the space's key {value!r:.80} has no Python literal") from None
