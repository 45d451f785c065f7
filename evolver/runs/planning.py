"""Planning a run inside its own time budget, since planning plays the environment."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

from evolver.core.clock import CutShort, pulse, working_seconds
from evolver.core.errors import check_progress
from evolver.core.settings import Values, flattened
from evolver.core.signals import deferred_interrupt, stoppable
from evolver.methods.defaults import DEFAULT_SECONDS
from evolver.problems.task import EnvSource, Task
from evolver.runs.record import LIMITS
from evolver.runs.trainer import PROGRESS_SECONDS, Job, Listener, Progress

_SHARE_OF_TIME, _LEAST_SECONDS = 0.25, 1.0

Planner = Callable[[Task, Any, Values], Job]


def planned(
    planner: Planner,
    env: EnvSource,
    env_kwargs: Mapping[str, Any] | None,
    method: str | None,
    given: Values,
    listener: Listener | None = None,
    seed: int = 0,
) -> Job:
    """Plan a job, with random play cut short by a signal or at a quarter of `max_seconds`."""
    check_progress(listener)
    began, given = working_seconds(), flattened(given)
    task = Task.of(env, env_kwargs, one_copy=given.get("max_copies") == 1)
    limit, job = _time_limit(given), None
    deadline = working_seconds() + max(_LEAST_SECONDS, _SHARE_OF_TIME * limit)
    next_report = working_seconds() + _LEAST_SECONDS / 2

    def check() -> None:
        nonlocal next_report
        if (now := working_seconds()) >= deadline or deferred_interrupt.signalled_at:
            raise CutShort
        if listener and now >= next_report:
            next_report = now + PROGRESS_SECONDS
            listener(Progress(seed, 0, min(_SHARE_OF_TIME, (now - began) / limit), -inf))

    was_interrupted = True
    with stoppable(), suppress(KeyboardInterrupt):
        with deferred_interrupt, pulse.calling(check):
            job = planner(task, method, given)
        was_interrupted = False
    if job is None:
        raise KeyboardInterrupt
    return replace(job, seconds_spent=working_seconds() - began, was_interrupted=was_interrupted)


def _time_limit(given: Values) -> float:
    """Read before the settings are checked, because their defaults need the random play."""
    if isinstance(seconds := given.get("max_seconds"), int | float) and seconds > 0:
        return seconds
    return inf if given.keys() & set(LIMITS) else DEFAULT_SECONDS
