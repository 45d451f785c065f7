"""Find sums of products by sparse least squares, for the target or for a power or logarithm of it.

A term is a product of powers of atoms: the inputs, functions of them, and factors that evolution
has found. Each round offers stepwise selection the present terms and many of their neighbours.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.rng import below, integers
from evolver.genomes.forest import Forest
from evolver.genomes.tree import Tree
from evolver.languages.expressions.interpreter import logarithms, outputs
from evolver.problems.fitting import MOST_TERMS, Fit
from evolver.problems.stepwise import Path, stepwise
from evolver.regression.terms import (
    ONE,
    factors_of,
    power_product,
    real_power_product,
    sum_of,
    terms_of,
    weighted,
)
from gym_gridagents.jit import helper, kernel

LOGARITHM = 0
"""Among the powers of the target, this one stands for its logarithm."""

_ROWS, _ROWS_TO_REFINE, _ROWS_A_TERM = 128, 256, 8
_MOST_INPUTS, _EXTRA_ATOMS = 16, (0, 3, 12)
_KEPT, _ADDED, _MOST_REFINED = 12, 8, 64
_COST_OF_A_NODE, _LARGEST_ATOM, _LARGEST_TERM = 0.01, 12, 36
_EXACT = 1e-20
_NEARLY_WHOLE = 0.08
_PATIENCE, _GAIN = 7, 0.7
# A term that gains this many rows' worth of the error is hardly there by luck.
_SURE_GAIN = 25
_EVERY_LENGTH, _GROWTH = 8, 1.3


class _Sum(NamedTuple):
    error: float
    halves: Ints
    """Shape (terms, atoms)."""
    weights: Floats


def linear_formulas(fit: Fit, inputs: Sequence[str], rows: int) -> list[Tree]:
    """Sums of plain inputs, of many lengths, by stepwise selection on at least `rows` rows."""
    rows = min(len(fit.target), max(rows, _ROWS_A_TERM * len(inputs)))
    scales = fit.scales[:rows]
    columns = np.vstack([np.ones(rows), fit.inputs[:, :rows] - fit.inputs[:, :1]]) * scales
    most = min(len(columns), MOST_TERMS - _ADDED, 1 + 3 * rows // 4)
    costs = np.append(1e-100, np.ones(len(inputs)))  # so that the intercept is the last to go
    path = stepwise(columns, (fit.target[:rows] - fit.target[0]) * scales, 1, most, costs)
    longest = len(path.picks)
    lengths = {*range(2, _EVERY_LENGTH), longest, _best_length(path, rows, longest)}
    lengths |= {int(_EVERY_LENGTH * _GROWTH**step) for step in range(longest // 4)}
    leaves = [Tree(inputs[pick - 1]) if pick else ONE for pick in path.picks]
    return [sum_of(leaves[1:length]) for length in sorted(lengths) if 1 < length <= longest]


def atoms_in(tree: Tree) -> list[Tree]:
    """The small sums and function calls inside a tree."""
    inner = (node for node in tree.walk() if node.children and node.name not in "*/")
    return [node for node in inner if not any(islice(node.walk(), _LARGEST_ATOM, None))]


class SumFinder:
    """Nothing that one call finds is kept for the next.

    Args:
        forest: Its language names the inputs.
        fit: The rows.
        unary: The names of the functions of one argument that atoms may use.
        pool: The number of terms that a round offers.
    """

    def __init__(self, forest: Forest[Any], fit: Fit, unary: Sequence[str], pool: int) -> None:
        self._forest, self._fit, self._unary, self._pool = forest, fit, unary, pool
        self._inputs = [Tree(name) for name in forest.language.inputs]
        self._memory = np.empty(0)

    def refined(self, formula: Tree, found: list[Tree], rounds: int, rng: Ints) -> list[Tree]:
        """Sums for the target that start from a formula's terms. `found` has atoms to draw from."""
        terms = [factors_of(term) for term in terms_of(formula)]
        if len(terms) > _MOST_REFINED:
            return []
        atoms = [
            *dict.fromkeys([*(f for term in terms for f in term), *self._atoms(found, rounds, rng)])
        ]
        rows = min(len(self._fit.target), max(_ROWS_TO_REFINE, _ROWS_A_TERM * len(terms)))
        start = np.array([[term.get(atom, 0) for atom in atoms] for term in [{}, *terms]])
        rounds = max(1, rounds * _ROWS * _KEPT // (max(rows, _ROWS) * max(len(terms), _KEPT)))
        values, target = self._values(atoms, rows), self._fit.target[:rows]
        sums = self._search(values, start, target, self._fit.scales[:rows], atoms, rounds, rng)
        return [sum_of(_terms(atoms, each.halves)) for each in sums]

    def fresh(self, power: int, found: list[Tree], rounds: int, rng: Ints) -> list[Tree]:
        """Formulas in which this power of the target is a sum. They start from a power law."""
        rows = min(len(self._fit.target), _ROWS)
        if (target := _transformed(self._fit.target[:rows], power)) is None:
            return []
        atoms = self._atoms(found, rounds, rng)
        inputs = [atom for atom in atoms if not atom.children]
        if power == LOGARITHM:
            atoms = list(dict.fromkeys([*(Tree("log", (each,)) for each in inputs), *atoms]))
        values, scales = self._values(atoms, rows), self._fit.scales[:rows]
        start = np.zeros((1 + (len(inputs) if power == LOGARITHM else 1), len(atoms)), np.int64)
        if power == LOGARITHM:
            np.fill_diagonal(start[1:], 2)
        else:
            start[1, : len(inputs)] = _power_law(values[: len(inputs)], target, rng)
            # Relative errors let the small values count.
            scales = scales / (np.abs(target) + 0.1 * np.sort(np.abs(target))[rows // 2] + 1e-300)
        sums = self._search(values, start, target, scales, atoms, rounds, rng)
        is_positive = (values > 0).all(axis=1)
        return [tree for each in sums for tree in _inverted(atoms, is_positive, each, power)]

    def _atoms(self, found: list[Tree], rounds: int, rng: Ints) -> list[Tree]:
        """The inputs come first. Few rounds cannot try many others."""
        inputs = self._inputs
        atoms = inputs if len(inputs) <= _MOST_INPUTS else _drawn(inputs, _MOST_INPUTS, rng)
        old, new = (min(each, rounds) for each in _drawn(_EXTRA_ATOMS, 2, rng))
        extra = _drawn(found, old, rng)
        pairs = zip(_drawn(inputs, new, rng), _drawn(inputs, new, rng), strict=True)
        joined = map(Tree, _drawn("+-*/", new, rng), (pair for pair in pairs if len({*pair}) > 1))
        arguments = _drawn([*_drawn(inputs, new, rng), *joined, *extra], new, rng)
        calls = zip(_drawn(self._unary, new, rng), arguments, strict=False)
        return list(dict.fromkeys([*atoms, *extra, *(Tree(name, (on,)) for name, on in calls)]))

    def _room(self, count: int, rows: int) -> Floats:
        """New memory of this size would cost as much as a round."""
        if len(self._memory) < count * rows:
            self._memory = np.empty(2 * count * rows)
        return self._memory[: count * rows].reshape(count, rows)

    def _values(self, atoms: list[Tree], rows: int) -> Floats:
        roots = np.array([self._forest.plant(atom) for atom in atoms])
        return outputs(self._forest, roots, self._fit.inputs[:, :rows])

    def _search(
        self,
        values: Floats,
        terms: Ints,
        target: Floats,
        scales: Floats,
        atoms: list[Tree],
        rounds: int,
        rng: Ints,
    ) -> list[_Sum]:
        """The best sum that the rounds find, the longest that is sure, and one more."""
        # A long sum fits exactly as soon as it has the true terms, and then sheds the others.
        rows, longest = len(target), max(_KEPT, len(terms) + 2)
        kept = max(longest, _ADDED + rounds)
        moves = _moves(atoms, values, "sqrt" in self._unary and integers(rng, 4, 1)[0] == 0)
        sizes = np.array([atom.size + 1 for atom in atoms]) / 2
        best: dict[int, _Sum] = {}
        record, last_gain = np.inf, 0
        for number in range(rounds):
            halves = np.empty((len(terms) + self._pool, len(atoms)), np.int64)
            columns, costs = self._room(len(halves), rows), np.empty(len(halves))
            _fill_pool(terms, moves, values, scales, sizes, rng, halves, columns, costs)
            most = min(len(terms) + _ADDED + rounds // 3, 1 + rows // 2)
            path = stepwise(columns, target * scales, len(terms), most, costs)
            if not (len(path.picks) and np.isfinite(path.weights).all()):
                break
            length = _best_length(path, rows, kept)
            if path.errors[length] < _GAIN * record:
                record, last_gain = path.errors[length], number
            for count, error in enumerate(path.errors[1 : length + 1].tolist(), 1):
                if count not in best or error < best[count].error:
                    best[count] = _Sum(error, halves[path.picks[:count]], path.weights[count])
            if path.errors[length] <= _EXACT:
                return [best[length]]
            if number - last_gain >= _PATIENCE:
                break
            if number % 3 == 2:  # dropping most terms lets the search leave a local optimum
                length = 1 + integers(rng, (length + 1) // 2, 1)[0]
            terms = halves[path.picks[:length]]
        if not (sums := list(best.values())[:longest]):
            return []
        log_errors = logarithms(np.array([each.error for each in sums]))
        sure = int(np.argmin(rows * log_errors + _SURE_GAIN * np.arange(len(sums))))
        return [sums[at] for at in sorted({len(sums) - 1, sure, *integers(rng, len(sums), 1)})]


def _drawn(choices: Sequence[Any], count: int, rng: Ints) -> list[Any]:
    return [choices[index] for index in integers(rng, len(choices), count * bool(choices))]


def _best_length(path: Path, rows: int, longest: int) -> int:
    """By the Bayesian information criterion."""
    errors = np.maximum(path.errors[1 : longest + 1], _EXACT)
    scores = rows * logarithms(errors) + math.log(rows) * np.arange(len(errors))
    return 1 + int(scores.argmin()) if len(errors) else 0


def _transformed(target: Floats, power: int) -> Floats | None:
    """None if that loses the target's sign, or divides by zero."""
    if power == 1:
        return target
    if not ((target > 0).all() or (target < 0).all() or (power == -1 and target.all())):
        return None
    if power == LOGARITHM:
        return logarithms(target)
    with np.errstate(all="ignore"):
        values = target * target if abs(power) == 2 else target
        values = values if power > 0 else 1 / values
    return values if np.isfinite(values).all() else None


def _power_law(values: Floats, target: Floats, rng: Ints) -> Ints:
    """The halves of the product of whole powers that is nearest to the target in logarithm.

    A common factor of all terms has a whole exponent, so half the time the others are left out.
    """
    columns = np.vstack([np.ones(len(target)), logarithms(values)])
    path = stepwise(columns, logarithms(target), 1, len(columns), np.ones(len(columns)))
    exponents = np.zeros(len(columns))
    exponents[path.picks] = path.weights[-1, : len(path.picks)]
    exponents = np.nan_to_num(exponents[1:]).clip(-6, 6)
    is_kept = np.abs(exponents - np.rint(exponents)) <= _drawn((_NEARLY_WHOLE, 1), 1, rng)[0]
    return np.asarray(2 * np.rint(exponents * is_kept), np.int64)


def _moves(atoms: list[Tree], values: Floats, with_roots: bool) -> Ints:
    """Each way to step from a term to a neighbour: an atom, and the halves that it gains."""
    is_rooted = np.asarray((values > 0).all(axis=1) & with_roots)
    steps = [(2, -2, 1, -1) if each else (2, -2) for each in is_rooted]
    moves = [(atom, step) for atom, some in enumerate(steps) for step in some]
    plain = [move for move in moves if not atoms[move[0]].children]
    return np.array(moves + plain * (len(moves) // len(plain) - 1))  # about half are by inputs


def _terms(atoms: list[Tree], halves: Ints) -> list[Tree]:
    return [power_product(zip(atoms, row, strict=True)) for row in halves.tolist()]


def _inverted(atoms: list[Tree], is_positive: Any, found: _Sum, power: int) -> Iterator[Tree]:
    """Formulas for the target, up to a factor, given a sum for this power of it."""
    halves, weights = found.halves, found.weights.tolist()
    if power == LOGARITHM:
        yield real_power_product(
            (term.children[0] if term.name == "log" else Tree("exp", (term,)), weight)
            for term, weight in zip(_terms(atoms, halves), weights, strict=False)
            if term != ONE
        )
        return
    if power == 1:
        yield sum_of(_terms(atoms, halves))
    if weights[0] and (power != 1 or found.error <= _EXACT):
        # Each atom's median exponent is factored out, which leaves the fewest factors.
        lower, upper = np.sort(halves, axis=0)[[(len(halves) - 1) // 2, len(halves) // 2]]
        common = np.clip(0, lower, upper)
        if abs(power) == 2:
            common = np.where(is_positive, common - common % 2, 0)
        pairs = zip(weights, _terms(atoms, halves - common), strict=False)
        total = sum_of([weighted(weight / weights[0], term) for weight, term in pairs])
        outer = zip(atoms, (common // power).tolist(), strict=True)
        yield power_product([*outer, (total, 2 // power)])


@helper
def _multiply(column: Floats, atom: Floats, halves: int) -> None:
    for _ in range(abs(halves) // 2):
        for row in range(len(column)):
            column[row] = column[row] * atom[row] if halves > 0 else column[row] / atom[row]
    for row in range(len(column) if halves % 2 else 0):
        root = np.sqrt(atom[row])
        column[row] = column[row] * root if halves > 0 else column[row] / root


@kernel
def _fill_pool(
    terms: Ints,
    moves: Ints,
    values: Floats,
    scales: Floats,
    sizes: Floats,
    rng: Ints,
    halves: Ints,
    columns: Floats,
    costs: Floats,
) -> None:
    """The terms, and then neighbours: each is a term, or 1, after a few random moves."""
    for place in range(len(halves)):
        parent = place if place < len(terms) else below(rng, len(terms) + 1)
        column, own = columns[place], halves[place]
        inherits = parent < len(terms) <= place
        source = columns[parent] if inherits else scales
        for row in range(len(scales)):
            column[row] = source[row]
        for atom in range(len(own)):
            own[atom] = terms[parent, atom] if parent < len(terms) else 0
            if place < len(terms):
                _multiply(column, values[atom], own[atom])
        for _ in range(1 + below(rng, 5) // 2 if place >= len(terms) else 0):
            move = moves[below(rng, len(moves))]
            own[move[0]] += move[1]
            _multiply(column, values[move[0]], move[1])
        size = 0.0
        for atom in range(len(own)):
            size += abs(own[atom]) * sizes[atom]
        costs[place] = 1 + _COST_OF_A_NODE * size if size <= _LARGEST_TERM else 1e100
