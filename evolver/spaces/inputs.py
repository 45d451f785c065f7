"""An observation space as a flat row of numbers. All that reads an observation goes through it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.spaces.names import path
from evolver.spaces.parts import ARRAYS, Subspace, inner_spaces, parts_of

_NAN = (
    "an observation holds a NaN, on which no policy can act; fix the environment, or replace "
    "such values with gymnasium.wrappers.TransformObservation"
)


@dataclass(frozen=True)
class Inputs:
    """The entries of an observation: part by part, and within a part in row-major order.

    Parts that are not numbers, such as text, are left out.
    """

    space: spaces.Space[Any]
    reads_text: bool = False
    """Whether `Text` counts as numbers after all, as it did for the formulas of 0.1.0."""

    def __post_init__(self) -> None:
        if not self.parts:
            raise EvolverError(
                f"observations from {self.space!s:.80} cannot be read as numbers; turn them into "
                "discrete ones or a Box with gymnasium.wrappers.TransformObservation"
            )

    @cached_property
    def parts(self) -> list[Subspace]:
        if self.reads_text:
            return [part for part in parts_of(self.space) if part.can_flatten]
        return numeric_parts(self.space)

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
        return sum(int(spaces.flatdim(part.space)) for part in self.parts)

    @property
    def column_numbers(self) -> list[int]:
        """Where `gymnasium.spaces.flatten`, which keeps text too, puts each of those columns."""
        parts = [part for part in parts_of(self.space) if part.can_flatten]
        is_kept = [self.reads_text or _is_numeric(part) for part in parts]
        return np.flatnonzero(np.repeat(is_kept, [spaces.flatdim(p.space) for p in parts])).tolist()

    @property
    def has_box(self) -> bool:
        return any(isinstance(part.space, spaces.Box) for part in self.parts)

    def rows(self, observations: Any, lanes: int) -> np.ndarray:
        """Read a vector environment's batch, or one observation, into shape (lanes, size)."""
        try:
            if self._is_one_array:
                return np.asarray(observations).reshape(lanes, self.size)
            columns = [_rows(part, observations, lanes) for part in self.parts]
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
        rows = self.rows(observations, lanes)
        try:
            return self.encoded(rows, dtype)
        except (ValueError, TypeError):
            raise self.misfit(observations) from None

    def encoded(self, rows: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """`one_hot`, from `rows`. Raises ValueError if a category is out of range."""
        categorical, columns = self._encoding
        if categorical is None:
            return rows.astype(dtype)
        firsts, counts = self.ranges[:, categorical]
        values = rows[:, categorical].astype(np.int64) - firsts
        if ((values < 0) | (values >= counts)).any():
            raise ValueError("a category is out of range")
        encoded: np.ndarray = np.zeros((len(rows), self.width), dtype)
        encoded[:, columns[~categorical]] = rows[:, ~categorical]
        encoded[np.arange(len(rows))[:, None], columns[categorical] + values] = 1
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
        return isinstance(self.space, ARRAYS)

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
    part = max(parts_of(space), key=lambda part: part.is_array)
    first = part.within(observations)
    return len(first) if np.ndim(first) > len(part.space.shape or ()) else None


def refuse_nan(observations: Any) -> None:
    """Raise EvolverError if a batch of observations from any space holds a NaN."""
    if isinstance(observations, dict | tuple | list):
        for part in observations.values() if isinstance(observations, dict) else observations:
            refuse_nan(part)
    elif np.any(observations != observations):  # only a NaN differs from itself
        raise EvolverError(_NAN)


def stacked(space: spaces.Space[Any], observations: Sequence[Any]) -> Any:
    """Single observations as a vector environment's batch, in the types that they came in."""
    if not (inner := inner_spaces(space)):
        return np.stack(observations) if isinstance(space, ARRAYS) else tuple(observations)
    batch = {key: stacked(inner[key], [each[key] for each in observations]) for key in inner}
    return batch if isinstance(space, spaces.Dict) else tuple(batch.values())


def numeric_parts(space: spaces.Space[Any]) -> list[Subspace]:
    return [part for part in parts_of(space) if _is_numeric(part)]


def left_out(space: spaces.Space[Any]) -> list[str]:
    """The names of the parts that are not numbers."""
    return [path(part, "obs") for part in parts_of(space) if not _is_numeric(part)]


def _is_numeric(part: Subspace) -> bool:
    return part.can_flatten and not isinstance(part.space, spaces.Text)


def _rows(part: Subspace, observations: Any, lanes: int) -> np.ndarray:
    value, space = part.within(observations), part.space
    if not part.is_array:  # such as OneOf, which Gymnasium can flatten
        value = [spaces.flatten(space, each) for each in ([value] if value in space else value)]
    return np.asarray(value).reshape(lanes, -1)
