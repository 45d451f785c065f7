"""An observation space as a flat row of numbers. All that reads an observation goes through it."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError

_NAN = (
    "an observation holds a NaN, on which no policy can act; fix the environment, or replace "
    "such values with gymnasium.wrappers.TransformObservation"
)
_ARRAYS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


class Subspace(NamedTuple):
    """A space that is no `Tuple` or `Dict`, and the keys that lead to it from the whole."""

    keys: tuple[Any, ...]
    space: spaces.Space[Any]

    @property
    def is_categorical(self) -> bool:
        """Whether its entries name categories, which formulas and networks read one-hot."""
        return isinstance(self.space, spaces.Discrete | spaces.MultiDiscrete)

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

    def rows(self, observations: Any, lanes: int) -> np.ndarray:
        value = reduce(getitem, self.keys, observations)
        if not isinstance(self.space, _ARRAYS):  # such as Text, which Gymnasium can flatten
            value = [
                spaces.flatten(self.space, v) for v in ([value] if value in self.space else value)
            ]
        return np.asarray(value).reshape(lanes, -1)


@dataclass(frozen=True)
class Inputs:
    """The entries of an observation: part by part, and within a part in row-major order."""

    space: spaces.Space[Any]

    def __post_init__(self) -> None:
        if not (self.parts and self.space.is_np_flattenable):
            raise EvolverError(
                f"observations from {self.space!s:.80} cannot be read as numbers; turn them into "
                "discrete ones or a Box with gymnasium.wrappers.TransformObservation"
            )

    @cached_property
    def parts(self) -> list[Subspace]:
        return list(_parts(self.space, ()))

    @cached_property
    def ranges(self) -> Ints:
        """`Subspace.ranges` for all the entries."""
        return np.hstack([part.ranges() for part in self.parts])

    @cached_property
    def size(self) -> int:
        """The number of entries."""
        return int(self.ranges.shape[1])

    @cached_property
    def width(self) -> int:
        """The number of columns that `one_hot` gives."""
        return int(spaces.flatdim(self.space))

    @property
    def has_box(self) -> bool:
        return any(isinstance(part.space, spaces.Box) for part in self.parts)

    def rows(self, observations: Any, lanes: int) -> np.ndarray:
        """Read a vector environment's batch, or one observation, into shape (lanes, size)."""
        try:
            if self._is_one_array:
                return np.asarray(observations).reshape(lanes, self.size)
            columns = [part.rows(observations, lanes) for part in self.parts]
            return np.hstack(columns).reshape(lanes, self.size)
        except (ValueError, TypeError, LookupError):
            raise self.misfit(observations) from None

    def from_zero(self, observations: Any, lanes: int) -> Ints:
        """`rows` of discrete entries, each counted from its first value."""
        rows = self.rows(observations, lanes)
        if rows.dtype.kind not in "iub" and not (rows.dtype.kind == "f" and (rows % 1 == 0).all()):
            raise self.misfit(observations)
        return (
            rows.astype(np.int64) - self.ranges[0] if self._has_offsets else rows.astype(np.int64)
        )

    def one_hot(self, observations: Any, lanes: int, dtype: type = np.float64) -> np.ndarray:
        """Read observations into shape (lanes, width), as `gymnasium.spaces.flatten` does."""
        rows, (categorical, columns) = self.rows(observations, lanes), self._encoding
        try:
            if categorical is None:
                return rows.astype(dtype)
            firsts, counts = self.ranges[:, categorical]
            values = rows[:, categorical].astype(np.int64) - firsts
            if ((values < 0) | (values >= counts)).any():
                raise ValueError
            encoded: np.ndarray = np.zeros((lanes, self.width), dtype)
            encoded[:, columns[~categorical]] = rows[:, ~categorical]
            encoded[np.arange(lanes)[:, None], columns[categorical] + values] = 1
        except (ValueError, TypeError):
            raise self.misfit(observations) from None
        return encoded

    def misfit(self, observation: Any) -> EvolverError:
        """The error for an observation that is not in the space. A NaN raises its own."""
        refuse_nan(observation)
        shown = " ".join(repr(observation).split())[:100]
        return EvolverError(
            f"the observation {shown} is outside {self.space}; "
            "gymnasium.utils.env_checker.check_env shows more"
        )

    @cached_property
    def _is_one_array(self) -> bool:
        return isinstance(self.space, _ARRAYS)

    @cached_property
    def _has_offsets(self) -> bool:
        return bool(self.ranges[0].any())

    @cached_property
    def _encoding(self) -> tuple[np.ndarray | None, Ints]:
        """Which entries are categorical, if any, and each entry's first column in `one_hot`."""
        kinds = [np.full(part.ranges().shape[1], part.is_categorical) for part in self.parts]
        categorical = np.concatenate(kinds)
        widths = np.where(categorical, self.ranges[1], 1)
        return categorical if categorical.any() else None, widths.cumsum() - widths


def batch_size(space: spaces.Space[Any], observations: Any) -> int | None:
    """How many observations a batch holds, or None for a single observation."""
    keys, inner = next(_parts(space, ()))
    first = reduce(getitem, keys, observations)
    return len(first) if np.ndim(first) > len(inner.shape or ()) else None


def refuse_nan(observations: Any) -> None:
    """Raise EvolverError if a batch of observations from any space holds a NaN."""
    if isinstance(observations, dict | tuple | list):
        for part in observations.values() if isinstance(observations, dict) else observations:
            refuse_nan(part)
    elif np.any(observations != observations):  # only a NaN differs from itself
        raise EvolverError(_NAN)


def stacked(space: spaces.Space[Any], observations: Sequence[Any]) -> Any:
    """Single observations as a vector environment's batch, in the types that they came in."""
    if not (inner := _inner(space)):
        return np.stack(observations) if isinstance(space, _ARRAYS) else tuple(observations)
    batch = {key: stacked(inner[key], [each[key] for each in observations]) for key in inner}
    return batch if isinstance(space, spaces.Dict) else tuple(batch.values())


def literal(value: Any) -> str:
    """Python source for a name or a key, all in ASCII so that no editor's encoding changes it."""
    if isinstance(value, str):
        text = ascii(str.__str__(value))
        return text if '"' in text else f'"{text[1:-1]}"'
    try:
        return ascii(ast.literal_eval(ascii(value)))
    except (ValueError, SyntaxError):
        raise EvolverError(f"the observation's key {value!r:.80} has no Python literal") from None


def _inner(space: spaces.Space[Any]) -> dict[Any, spaces.Space[Any]]:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {}


def _parts(space: spaces.Space[Any], keys: tuple[Any, ...]) -> Iterator[Subspace]:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        yield Subspace(keys, space)
    for key, inner in _inner(space).items():
        yield from _parts(inner, (*keys, key))
