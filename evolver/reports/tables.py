"""A report's numbers as rows, which both the page and the CSV files show."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evolver.problems.base import has_failed
from evolver.reports.comparisons import Comparison, Verdict
from evolver.reports.curves import Chart
from evolver.reports.results import Method
from evolver.reports.statistics import koza_effort, mean_interval, rate_interval

Row = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


def summary_row(method: Method) -> Row:
    results = method.results
    summaries = [result.run.summary for result in results]
    row: Row = {"method": method.label, "sees_more": method.sees_more, "runs": len(results)}
    for measure in ("training", "unseen"):
        scores = method.scores(measure)
        values = (*mean_interval(scores), np.median(scores), scores.min(), scores.max())
        names = (f"{measure}_{name}" for name in ("mean", "low", "high", "median", "min", "max"))
        row |= zip(names, map(float, values), strict=True)
    for name in ("unseen_greedy", "unseen_sampled"):
        known = _known(getattr(summary, name) for summary in summaries)
        row[name] = float(np.mean(known)) if known else None

    solved = None if method.goal is None else sum(summary.solved for summary in summaries)
    rates = (None,) * 3 if solved is None else rate_interval(solved, len(results))
    row |= zip(("solved", "solve_rate", "solve_low", "solve_high"), (solved, *rates), strict=True)
    episodes = np.array([result.episodes_to_solve for result in results])
    row["effort_episodes"], row["effort_candidates"] = koza_effort(episodes), None
    if method.evolved:
        per_episode = np.array([each.candidates / max(each.episodes, 1) for each in summaries])
        row["effort_candidates"] = koza_effort((episodes * per_episode).round())

    sizes = _known(result.size for result in results)
    row["median_size"] = float(np.median(sizes)) if sizes else None
    for name in ("episodes", "steps", "seconds"):
        spent = [getattr(summary, name) for summary in summaries]
        row[f"median_{name}"] = float(np.median(spent)) if method.trained else None
    return row


def run_rows(method: Method) -> list[Row]:
    counts = ("solved", "stopped", "generations", "candidates", "episodes", "steps", "seconds")
    return [
        {"method": method.label, "seed": result.run.seed}
        | {name: getattr(result, name) for name in ("training", "unseen", "size")}
        | {name: getattr(result.run.summary, name) for name in counts}
        for result in method.results
    ]


def comparison_row(comparison: Comparison) -> Row:
    first_mean, second_mean = comparison.means
    return {
        "measure": comparison.measure,
        "first": comparison.first.label,
        "second": comparison.second.label,
        "first_mean": first_mean,
        "second_mean": second_mean,
        "effect_a": comparison.effect,
        "p": comparison.p,
        "p_holm": comparison.adjusted,
    }


def claim_text(verdict: Verdict) -> str:
    claim = verdict.claim
    return claim.text or f"{', '.join(claim.better)} above {', '.join(claim.worse)}"


def claim_rows(verdict: Verdict) -> list[Row]:
    """A row for each pair that the claim names."""
    head = {"claim": claim_text(verdict), "verdict": verdict.word}
    return [head | comparison_row(each) for each in verdict.evidence] or [head]


def curve_rows(chart: Chart) -> list[Row]:
    return [
        {"method": curve.method.label, "axis": chart.axis}
        | dict(zip(("x", "mean", "low", "high"), point, strict=True))
        for curve in chart.curves
        for point in np.column_stack([curve.x, *curve.y]).tolist()
    ]


def score_text(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    if has_failed(-abs(value)):
        return "overflow"
    if 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    return f"{value:,.{2 if abs(value) < 100 else 1}f}"


def amount_text(value: float | None) -> str:
    if value is None:
        return "-"
    for size, letter in ((1e9, "G"), (1e6, "M")):
        if value >= size:
            return f"{value / size:,.1f} {letter}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: 0 for row in rows for name in row}))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else int(value) if value.is_integer() else f"{value:.6g}"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return value


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]
