"""An action space as a flat row of entries, and the masks that forbid some of their values."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.spaces.parts import NESTS, Subspace, inner_spaces, nested, parts_of

MOST_JOINT = 256


@dataclass(frozen=True)
class Actions:
    """The entries of an action: part by part, and within a part in row-major order.

    A *batch* is an array with an action for each lane. For a `Tuple` or `Dict` it holds objects.
    A *mask* has a flag for each value of each discrete entry, one entry after another.
    """

    space: spaces.Space[Any]

    def __post_init__(self) -> None:
        if not self.can_read(self.space):
            raise EvolverError(
                "the actions must be Discrete, MultiDiscrete, MultiBinary, Box, or a Tuple or Dict "
                f"of those, not {self.space!s:.80}; change them with "
                "gymnasium.wrappers.TransformAction"
            )

    @staticmethod
    def can_read(space: spaces.Space[Any]) -> bool:
        return {part.is_array for part in parts_of(space)} == {True}

    @cached_property
    def parts(self) -> list[Subspace]:
        return list(parts_of(self.space))

    @cached_property
    def spans(self) -> list[slice]:
        """Each part's entries."""
        sizes = [part.ranges().shape[1] for part in self.parts]
        return [slice(sum(sizes[:n]), sum(sizes[: n + 1])) for n in range(len(sizes))]

    @cached_property
    def ranges(self) -> Ints:
        """`Subspace.ranges` for all the entries."""
        return np.hstack([part.ranges() for part in self.parts])

    @cached_property
    def is_nested(self) -> bool:
        return isinstance(self.space, NESTS)

    @cached_property
    def is_one_choice(self) -> bool:
        return isinstance(self.space, spaces.Discrete)

    @property
    def has_box(self) -> bool:
        return not self.ranges[1].all()

    def row(self, action: Any) -> Floats:
        """One action's entries."""
        return np.concatenate([np.ravel(part.within(action)) for part in self.parts], dtype=float)

    def batch(self, rows: np.ndarray) -> np.ndarray:
        """The actions whose entries are `rows`, of shape (lanes, entries)."""
        if not self.is_nested:
            return rows.astype(self.space.dtype).reshape(self._batch_shape)
        parts = [
            rows[:, span].astype(part.space.dtype).reshape(-1, *(part.space.shape or ()))
            for part, span in zip(self.parts, self.spans, strict=True)
        ]
        lanes = (
            [self._element(n, part, lane) for n, part in enumerate(parts)]
            for lane in range(len(rows))
        )
        return _objects(nested(self.space, iter(values)) for values in lanes)

    @cached_property
    def count(self) -> int:
        """The number of joint actions: 0 if a part is a `Box`, or several make too many."""
        count: int = math.prod(self.ranges[1].tolist())
        return count if self.is_one_choice or count <= MOST_JOINT else 0

    @cached_property
    def joint_rows(self) -> Ints:
        """Each joint action's entries. The last entry changes fastest."""
        choices = np.unravel_index(np.arange(self.count), self.ranges[1].tolist())
        return np.asarray(np.column_stack(choices) + self.ranges[0])

    @cached_property
    def joint(self) -> np.ndarray:
        """The batch of all the joint actions."""
        return self.batch(self.joint_rows)

    def number(self, row: np.ndarray) -> int:
        """The joint action that has these entries."""
        choices = (row - self.ranges[0]).astype(np.int64)
        return int(np.ravel_multi_index(tuple(choices), self.ranges[1].tolist()))

    @cached_property
    def mask_size(self) -> int:
        return int(self.ranges[1].sum())

    @cached_property
    def mask_starts(self) -> Ints:
        """Each entry's first place in a mask."""
        return np.asarray(self.ranges[1].cumsum() - self.ranges[1])

    def mask(self, given: Any) -> Flags:
        """Read a mask that is flat, or in the form that the space's `sample` takes."""
        try:
            is_flat = type(given) is np.ndarray and given.shape == (self.mask_size,)
            if is_flat and given.dtype.kind in "biu":
                return np.array(given, bool)
            return _flags(self.space, given)
        except (ValueError, TypeError, LookupError):
            shown = " ".join(repr(given).split())[:80]
            raise EvolverError(
                f"the action mask {shown} does not fit {self.space!s:.80}: it needs a 0 or a 1 for "
                f"each value of each discrete entry, {self.mask_size:,} in all"
            ) from None

    def joint_mask(self, mask: Flags) -> Flags:
        """Which joint actions a mask allows."""
        places = self.joint_rows - self.ranges[0] + self.mask_starts
        return np.asarray(mask[places].all(axis=1))

    def allowed_row(self, row: np.ndarray, mask: Flags) -> np.ndarray:
        """An action's entries, each moved on to its next allowed value, after the last the first.

        An entry that has no allowed value stays as it is.
        """
        row, (firsts, counts) = row.copy(), self.ranges.tolist()
        for entry, start in enumerate(self.mask_starts.tolist()):
            if count := counts[entry]:
                choice = int(row[entry]) - firsts[entry]
                row[entry] = firsts[entry] + next_allowed(choice, mask[start : start + count])
        return row

    def allowed(self, action: Any, mask: Flags) -> Any:
        """`allowed_row`, for one action."""
        if self.is_one_choice:
            return self._first + next_allowed(action - self._first, mask)
        return first_action(self.batch(self.allowed_row(self.row(action), mask)[None]))

    @cached_property
    def _first(self) -> int:
        return int(self.ranges[0, 0])

    @cached_property
    def _batch_shape(self) -> tuple[int, ...]:
        return (-1, *(self.space.shape or ()))

    def _element(self, part: int, batch: np.ndarray, lane: int) -> Any:
        is_number = isinstance(self.parts[part].space, spaces.Discrete)
        return int(batch[lane]) if is_number else batch[lane, ...]


def next_allowed(choice: int, flags: Flags) -> int:
    """The first place with its flag set, going round from `choice`; with none, `choice`."""
    marks = flags.tobytes()  # which Python searches several times as fast as NumPy does
    if (found := marks.find(1, choice)) < 0:
        found = marks.find(1)
    return choice if found < 0 else found


def as_batch(space: spaces.Space[Any], actions: Any, lanes: int) -> np.ndarray:
    """A batch of actions, from a list of them or from a vector environment's form."""
    if not isinstance(space, NESTS):
        return np.reshape(actions, (lanes, *(space.shape or ())))
    is_by_part = isinstance(actions, tuple | Mapping)
    return _objects(iterate(batch_space(space, lanes), actions) if is_by_part else actions)


def first_action(batch: np.ndarray) -> Any:
    """A copy of a batch's first action, as `step` takes it."""
    if batch.dtype == object:
        return deepcopy(batch[0])
    return batch[0].copy() if batch.ndim > 1 else batch[0].item()


def predicted(batch: np.ndarray, is_batch: bool) -> Any:
    """A copy of a batch, or of its one action, as Stable-Baselines3's `predict` gives them."""
    if batch.dtype == object:
        return _objects(map(deepcopy, batch)) if is_batch else first_action(batch)
    return batch.copy() if is_batch else batch[0, ...].copy()


def _objects(actions: Iterable[Any]) -> np.ndarray:
    return np.fromiter(actions, object)


def _flags(space: spaces.Space[Any], given: Any) -> Flags:
    """A mask for any space. Raises ValueError, TypeError or LookupError if it does not fit."""
    size = sum(int(part.ranges()[1].sum()) for part in parts_of(space))
    if given is None or not size:
        return np.ones(size, bool)
    inner = inner_spaces(space)
    is_by_part = isinstance(given, tuple | list) and not all(map(np.isscalar, given))
    if inner and (isinstance(given, Mapping) or (is_by_part and len(given) == len(inner))):
        return np.concatenate([_flags(part, given[key]) for key, part in inner.items()])
    flat = np.concatenate([*_leaves(given)])
    if isinstance(space, spaces.MultiBinary) and 2 * len(flat) == size and flat.dtype.kind in "iu":
        return np.column_stack([flat != 1, flat != 0]).ravel()  # 0 or 1 is that value, 2 either
    if len(flat) != size or flat.dtype.kind not in "biuf" or not np.isin(flat, (0, 1)).all():
        raise ValueError
    return np.asarray(flat.astype(bool))


def _leaves(given: Any) -> Iterator[np.ndarray]:
    if isinstance(given, tuple | list) and not all(map(np.isscalar, given)):
        for part in given:
            yield from _leaves(part)
    else:
        yield np.ravel(given)
