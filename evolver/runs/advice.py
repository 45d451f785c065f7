"""What an unsolved run's history says, and what to try next."""

from collections.abc import Callable
from contextlib import closing, suppress
from math import ceil, inf
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.clock import CutShort, pulse, working_seconds
from evolver.problems.base import has_failed
from evolver.problems.probing import random_returns
from evolver.problems.task import Task, unseen_seeds
from evolver.runs.record import LIMITS, Record, Summary

Verdict = Literal["too short", "random", "improving", "stalled"]

_LEAST_GENERATIONS = 3
_LEAST_GAIN = 0.01
"""A run has stalled if the second half of its steps brought less than this share of its gain."""
_RANDOM_EPISODES, _RANDOM_STEPS = 100, 5000
_SHARE_OF_TIME, _LEAST_SECONDS = 0.05, 0.25


class Advice(NamedTuple):
    """How an unsolved run went. `str()` adds what to try next in Python."""

    verdict: Verdict
    finding: str
    """The verdict as a sentence, with its evidence."""
    budget: dict[str, int]
    """A larger budget to go on with, as a setting."""
    folder: Path | None

    @property
    def needs_more_of_the_same(self) -> bool:
        return self.verdict in ("too short", "improving")

    def __str__(self) -> str:
        ((name, value),) = self.budget.items()
        longer = f"{name}={value}"
        longer = f"evolver.resume({str(self.folder)!r}, {longer})" if self.folder else longer
        if self.needs_more_of_the_same:
            return f"{self.finding} Give it longer: {longer}"
        return f"{self.finding} Try another seed or method, or give it longer: {longer}"


def advise(
    record: Record, history: dict[str, Floats], task: Callable[[], Task], folder: Path | None
) -> Advice:
    """Judge a run that has ended without reaching its goal."""
    summary = record.summary
    assert summary
    verdict, finding = _judged(record, summary, history, task)
    name, count = next((k, count) for k, (count, stop) in LIMITS.items() if stop == summary.stopped)
    # The last generation, or the first, may have gone far past a small budget.
    spent = max(record.settings[name], int(getattr(summary, count)))
    factor = 10 if verdict == "too short" else 3
    return Advice(verdict, finding, {name: ceil(factor * max(1, spent))}, folder)


def _judged(
    record: Record, summary: Summary, history: dict[str, Floats], task: Callable[[], Task]
) -> tuple[Verdict, str]:
    if summary.generations < _LEAST_GENERATIONS:
        return "too short", "It ended too soon to tell whether it was improving."
    cases = record.cases
    best, steps = np.maximum.accumulate(history["best"]) / cases, history["steps"]
    mean = summary.score / cases if summary.unseen is None else summary.unseen
    random = _random_play(task, record.settings.get("max_seconds"))
    if len(random) and mean <= random.mean() + random.std() / np.sqrt(len(random)):
        return "random", (
            f"It never beat a random policy, whose mean return is {random.mean():.4g} in "
            f"{len(random)} episode{'s' * (len(random) > 1)}. The rewards may be too rare to guide "
            "a search, or the observations may lack what a policy needs."
        )
    half = max(0, int(np.searchsorted(steps, steps[-1] / 2, "right")) - 1)
    first = best[np.argmax(~has_failed(best))]
    if best[-1] - best[half] > _LEAST_GAIN * (best[-1] - first):
        return "improving", (
            f"It was still improving: its best mean return rose from {max(first, best[half]):.4g} "
            f"to {best[-1]:.4g} in its second half."
        )
    return (
        "stalled",
        f"It had stalled at a mean return of {mean:.4g} for at least half of the run.",
    )


def _random_play(task: Callable[[], Task], max_seconds: float | None) -> Floats:
    """The returns of a few random episodes: none if the environment is too slow, or is gone."""
    deadline, returns = inf, list[float]()

    def check() -> None:
        if working_seconds() > deadline:
            raise CutShort

    with suppress(CutShort, Exception), closing(task().guarded()) as env, pulse.calling(check):
        deadline = working_seconds() + max(_LEAST_SECONDS, _SHARE_OF_TIME * (max_seconds or inf))
        seeds = unseen_seeds(_RANDOM_EPISODES)
        # If time runs out, the list keeps those that it has been given.
        returns.extend(random_returns(env, seeds, task().cutoff, _RANDOM_STEPS))
    return np.array(returns)
