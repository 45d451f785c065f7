"""Sparse least squares: forward selection among many columns, then backward elimination."""

from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.summing import dot
from evolver.languages.expressions.elementary import logarithm_of_magnitude
from gym_gridagents.jit import helper, inlined, kernel

# A column is not picked when the earlier picks explain all but this share of it.
_REDUNDANT = 1e-13
_ROUNDING = 1e-24


class Path(NamedTuple):
    """Nested subsets of some columns. The best subset of `k` is the first `k` picks."""

    picks: Ints
    errors: Floats
    """For each `k` from 0, the share of the target's squares that is left."""
    weights: Floats
    """For each `k` from 0, a row that starts with the subset's `k` weights."""


class _Room(NamedTuple):
    basis: Floats
    """Orthonormal rows that span the picks."""
    duals: Floats
    """For each pick, the row whose product with `coordinates` is its weight."""
    coordinates: Floats
    """The target's, in the basis."""
    shares: Floats
    residual: Floats
    squares: Floats
    """For each column: its squares, what the picks leave of them, its product with the residual."""


def stepwise(columns: Floats, target: Floats, given: int, most: int, costs: Floats) -> Path:
    """Pick columns for as long as they explain more than noise would, then drop them one by one.

    Args:
        columns: Shape (columns, rows). One that is not finite is never picked.
        target: Shape (rows,).
        given: This many leading columns are picked first.
        most: The most picks.
        costs: For each column, a number that its gain is divided by.
    """
    path = Path(np.zeros(most, np.int64), np.zeros(most + 1), np.zeros((most + 1, most)))
    room = _Room(
        np.empty((most, len(target))),
        np.zeros((most, most)),
        np.zeros(most),
        np.zeros(most),
        target.copy(),
        np.empty((3, len(columns))),
    )
    count = _select(np.ascontiguousarray(columns), given, costs, room, path)
    return Path(path.picks[:count], path.errors[: count + 1], path.weights[: count + 1])


@helper
def _subtract(values: Floats, share: float, other: Floats, count: int) -> None:
    for index in range(count):
        values[index] -= share * other[index]


@inlined
def _best_column(room: _Room, costs: Floats) -> tuple[int, float]:
    """The column that would gain the most, or -1; and its gain."""
    squares, left, with_residual = room.squares[0], room.squares[1], room.squares[2]
    best, most = -1, 0.0
    for column in range(len(costs)):
        if left[column] > _REDUNDANT * squares[column]:
            gain = with_residual[column] / left[column] * with_residual[column] / costs[column]
            if most < gain < np.inf:
                best, most = column, gain
    return best, most * costs[best]


@inlined
def _pick(columns: Floats, column: int, count: int, room: _Room) -> bool:
    """Extend the basis by Gram-Schmidt, unless it spans the column already."""
    rows, new, shares = len(room.residual), room.basis[count], room.shares
    room.squares[1, column] = 0.0
    for row in range(rows):
        new[row] = columns[column, row]
    for earlier in range(count):
        shares[earlier] = 0.0
    for _ in range(2):  # the second pass removes the first one's rounding
        for earlier in range(count):
            share = dot(new, room.basis[earlier], rows)
            _subtract(new, share, room.basis[earlier], rows)
            shares[earlier] += share
    left = dot(new, new, rows)
    if not left > _REDUNDANT * room.squares[0, column]:
        return False
    reciprocal = 1 / np.sqrt(left)
    for row in range(rows):
        new[row] *= reciprocal
    for earlier in range(count):
        room.duals[earlier, count] = -dot(room.duals[earlier], shares, count) * reciprocal
    room.duals[count, count] = reciprocal
    coordinate = room.coordinates[count] = dot(new, room.residual, rows)
    _subtract(room.residual, coordinate, new, rows)
    for other in range(len(columns)):
        share = dot(columns[other], new, rows)
        room.squares[1, other] -= share * share
        room.squares[2, other] -= share * coordinate
    return True


@inlined
def _eliminate(count: int, total: float, costs: Floats, room: _Room, path: Path) -> None:
    """Move the pick that is missed the least to the end, again and again."""
    duals, picks = room.duals, path.picks
    for kept in range(count, 0, -1):
        worst, least = 0, np.inf
        for place in range(kept):
            weight = path.weights[kept, place] = dot(duals[place], room.coordinates, count)
            loss = weight / dot(duals[place], duals[place], count) * weight / costs[picks[place]]
            if loss < least:
                worst, least = place, loss
        last = kept - 1
        path.errors[last] = path.errors[kept] + least * costs[picks[worst]] / total
        picks[worst], picks[last] = picks[last], picks[worst]
        for index in range(count):
            duals[worst, index], duals[last, index] = duals[last, index], duals[worst, index]
        for weights in path.weights[kept:]:
            weights[worst], weights[last] = weights[last], weights[worst]
        square = dot(duals[last], duals[last], count)
        for place in range(last):
            share = dot(duals[place], duals[last], count) / square
            _subtract(duals[place], share, duals[last], count)


@kernel
def _select(columns: Floats, given: int, costs: Floats, room: _Room, path: Path) -> int:
    rows, residual = len(room.residual), room.residual
    for column in range(len(columns)):
        room.squares[0, column] = dot(columns[column], columns[column], rows)
        room.squares[1, column] = room.squares[0, column]
        room.squares[2, column] = dot(columns[column], residual, rows)
    total = left = dot(residual, residual, rows)
    count = tried = 0
    while count < len(path.picks) and left > _ROUNDING * total:
        column = tried
        if tried >= given:
            column, gain = _best_column(room, costs)
            # Among n columns of noise the best gains about 2 log(n) rows' worth of the error.
            luck = logarithm_of_magnitude(float(len(columns) - count)) * left / (rows - count)
            if column < 0 or gain < luck:
                break
        tried += 1
        if _pick(columns, column, count, room):
            path.picks[count], left = column, dot(residual, residual, rows)
            count += 1
    path.errors[count] = left / total
    _eliminate(count, total, costs, room, path)
    return count
