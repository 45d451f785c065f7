"""Choosing the tests that a search may use on entries that it cannot branch on."""

from collections.abc import Iterable

import numpy as np

from evolver.core.arrays import Flags, Floats
from evolver.languages.derived import Derived

MOST_TESTS = 256
_MOST_CATEGORIES = 12
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def useful_tests(examples: Floats, entries: Iterable[int]) -> list[Derived]:
    """Tests of some entries that split `examples`, which have shape (rows, all entries)."""
    tests = [test for entry in entries for test in _tests_of(entry, examples[:, entry])]
    return sorted(tests if len(tests) <= MOST_TESTS else _most_telling(tests, examples))


def _tests_of(entry: int, column: Floats) -> list[Derived]:
    """`=` for each of a few whole values, or else `<` at round numbers near the quantiles."""
    column = column[np.isfinite(column)]
    if len(values := np.unique(column)) < 2:
        return []
    is_whole = not (values % 1).any()
    if is_whole and len(values) <= _MOST_CATEGORIES:
        return [Derived(entry, 0, "=", value + 0.0) for value in values.tolist()]
    # An entry that mostly rests at one value is split among its different values.
    for sample in (column, values):
        marks = np.quantile(sample, _QUANTILES).tolist()
        if spread := marks[-1] - marks[0]:
            digits = -int(np.floor(np.log10(spread) - np.log10(5)))
            rounded = {round(mark, min(digits, 0) if is_whole else digits) + 0.0 for mark in marks}
            if splits := sorted(mark for mark in rounded if values[0] < mark <= values[-1]):
                return [Derived(entry, 0, "<", mark) for mark in splits]
    return []


def _most_telling(tests: list[Derived], examples: Floats) -> list[Derived]:
    """One test for each way to split the examples: each entry's most even split, then its next."""

    def outcomes(test: Derived) -> Flags:
        column = examples[:, test.entry]
        return np.asarray(column < test.number if test.comparison == "<" else column == test.number)

    splits: dict[bytes, Derived] = {}
    for test in sorted(tests, key=lambda test: abs(2 * outcomes(test).sum() - len(examples))):
        passed = outcomes(test)
        splits.setdefault(np.packbits(passed ^ passed[0]).tobytes(), test)
    counts: dict[int, int] = {}
    ranks = {}
    for test in splits.values():
        ranks[test] = counts[test.entry] = counts.get(test.entry, 0) + 1
    return sorted(ranks, key=ranks.__getitem__)[:MOST_TESTS]
