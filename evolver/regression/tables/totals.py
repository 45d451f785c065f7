"""Rows that sum up other rows."""

import re
from collections import Counter

import numpy as np

from evolver.core.arrays import Floats, Ints

_TOTALS = "totals?|totale|totaal|totalt|totaux|sum|summe|suma|soma|gesamt|insgesamt|итого|合计|合計"
_MEANS = "averages?|avg|mean|median|mittelwert|moyenne"
_TOTAL = re.compile(rf"(?i)((.+ |sub-?)total|{_TOTALS}|gesamtsumme|zwischensumme) ?:?")
_SUMMARY = re.compile(rf"(?i)({_TOTALS}|{_MEANS})\b.*")
_STATISTIC = re.compile(r"(?i)(min|max)(imum)?|std|sd|st\.? ?dev|count")


def labelled_summaries(
    cells: np.ndarray, rows: Ints, numeric: np.ndarray
) -> tuple[set[int], set[int]]:
    """Those of `rows` that say "Total", and last ones that say "Mean" or the like.

    Returns:
        The sure ones, and the doubtful ones: a label that a column of text repeats may be a
        category, as in total and partial eclipses.
    """
    sure, doubtful = set[int](), set[int]()
    for place in {0, *np.flatnonzero(~numeric).tolist()}:
        labels = cells[rows, place].tolist()
        counts = Counter(label for label in labels if not label[:1].isdigit())
        totals = set(filter(_TOTAL.fullmatch, counts))
        for at, label in zip(rows.tolist(), labels, strict=True):
            if label in totals:
                (sure if numeric[place] or counts[label] == 1 else doubtful).add(at)
        last = {}
        for at, label in zip(rows[::-1], reversed(labels), strict=True):
            is_summary = _SUMMARY.fullmatch(label) or _STATISTIC.fullmatch(label)
            if not (at in sure or (is_summary and counts[label] == 1)):
                break
            last[int(at)] = label
        if numeric[place] or any(map(_SUMMARY.fullmatch, last.values())):  # Max may be a name
            sure.update(last)
    return sure, doubtful - sure


def sums(values: Floats, doubtful: Ints) -> list[int]:
    """The rows of a table of numbers that are sums of others.

    They are all the `doubtful` rows, if the first of them adds up those above it. Otherwise
    it is the first or last row, if in two columns or more it adds up all the others.
    """
    if len(doubtful) and _columns_summed(values[doubtful[0]], values[: doubtful[0]], 2):
        return [int(at) for at in doubtful]
    for at, others in (len(values) - 1, values[:-1]), (0, values[1:]):
        if _columns_summed(values[at], others, 4) > 1:
            return [at]
    return []


def _columns_summed(row: Floats, others: Floats, least_terms: int) -> int:
    # Any looser, and the last of 1, 2, 4, 8, ... would pass for a sum.
    is_sum = np.isclose(row, np.nansum(others, axis=0), rtol=1e-12, atol=0) & (row != 0)
    terms = np.count_nonzero(np.abs(others) > 0, axis=0)
    return int(np.count_nonzero(is_sum & (terms >= least_terms)))
