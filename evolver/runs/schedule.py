"""Handing groups of runs to a pool, until each run has ended or failed."""

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, replace
from itertools import count
from math import inf
from typing import NamedTuple

from evolver.core.errors import EvolverError
from evolver.core.processes import POLL_SECONDS, portable
from evolver.core.signals import Interrupted, deferred_interrupt, stoppable
from evolver.runs.loop import train
from evolver.runs.pools import Pool
from evolver.runs.result import Run
from evolver.runs.trainer import Job, Listener, Progress
from evolver.runs.workers import send

_QUEUE_POLL_SECONDS = 0.5
# Threads would gain nothing, count each other's seconds and share torch's generator.
_ONE_GROUP_A_PROCESS = threading.Lock()


class Delivery(NamedTuple):
    runs: list[Run]
    error: Exception | None = None
    details: str = ""
    """The error in one line, and then its traceback."""


@dataclass(frozen=True, eq=False)
class Group:
    """Runs that train together in one process."""

    jobs: Sequence[Job]
    alone: bool = False
    """It was running beside others when a worker died, so it has to show that it is harmless."""

    @property
    def cost(self) -> float:
        return self.jobs[0].cost * len(self.jobs)

    def halves(self) -> list["Group"]:
        return [replace(self, jobs=self.jobs[first::2]) for first in (0, 1)]


def work(jobs: Sequence[Job], seconds: float, ticket: int, reports: bool) -> Delivery:
    """Train a group for about `seconds`, wherever the pool runs it."""
    with _ONE_GROUP_A_PROCESS:
        try:
            send(ticket)
            return Delivery(train(jobs, send if reports else None, seconds))
        except KeyboardInterrupt as stop:  # the parent decides what comes next
            return Delivery(getattr(stop, "runs", []))
        except Exception as error:
            return _failure(error)


def _failure(error: Exception) -> Delivery:
    runs = vars(error).pop("runs", [])
    return Delivery(runs, *portable(error))


class Schedule:
    """As it is, the first failure stops all the runs. A study overrides the public methods."""

    turn_seconds = inf
    """After this long a group comes back, and its unfinished runs wait for another turn."""

    def __init__(self, groups: Sequence[Sequence[Job]], listener: Listener | None = None) -> None:
        self._waiting, self._listener = [Group(jobs) for jobs in groups], listener
        self._running: dict[Future[Delivery], tuple[int, Group]] = {}
        self._tickets, self._begun = count(), set[int]()
        self.runs: list[Run] = []

    def prepare(self, job: Job) -> Job:
        """The job as it is sent."""
        return job

    def receive(self, runs: list[Run]) -> None:
        """Take a group's results, finished or not."""
        self.runs += runs

    def fail(self, group: Group, failure: Delivery) -> list[Group]:
        """Deal with the unfinished runs of a group that failed. Returns the groups to try again."""
        assert failure.error
        if isinstance(failure.error, BrokenExecutor):
            raise EvolverError(
                "a worker process died, perhaps for lack of memory; a run that had reached "
                "a checkpoint can be resumed"
            ) from failure.error
        raise failure.error from Exception(f"in a worker: {failure.details}")

    def finish(self, pool: Pool) -> None:
        """Raises as `loop.train` does, after the running groups have delivered what they have."""
        with stoppable():
            try:
                while self._waiting or self._running:
                    self._turn(pool)
                    deferred_interrupt.check()
            except (KeyboardInterrupt, Exception) as error:
                self._wind_down(pool)
                if isinstance(error, KeyboardInterrupt):
                    raise Interrupted(self.runs) from None
                error.runs = self.runs  # type: ignore[attr-defined]
                raise

    def _turn(self, pool: Pool) -> None:
        try:
            slots = pool.slots()
            with deferred_interrupt:
                self._submit(pool, slots)
            done, _ = wait(
                self._running, _QUEUE_POLL_SECONDS if pool.queues else POLL_SECONDS, FIRST_COMPLETED
            )
            pool.slots()  # fails if the pool has gone, which is no fault of the runs
            self._listen(pool)
            for future in done:
                with deferred_interrupt:
                    self._collect(future)
        except BrokenExecutor as error:
            suspects, self._running = (
                [replace(g, alone=True) for _, g in self._running.values()],
                {},
            )
            pool.restart(error)
            is_known = len(suspects) == 1
            self._waiting += self.fail(suspects[0], _failure(error)) if is_known else suspects

    def _submit(self, pool: Pool, slots: int) -> None:
        while len(self._waiting) + len(self._running) < slots:
            if not (divisible := [group for group in self._waiting if len(group.jobs) > 1]):
                break
            self._waiting.remove(longest := max(divisible, key=lambda group: group.cost))
            self._waiting += longest.halves()
        self._waiting.sort(key=lambda group: (not group.alone, -group.cost))
        while self._waiting and (pool.queues or len(self._running) < slots):
            group, ticket = self._waiting[0], next(self._tickets)
            if self._running and (group.alone or any(g.alone for _, g in self._running.values())):
                return
            order = (
                list(map(self.prepare, group.jobs)),
                self.turn_seconds,
                ticket,
                bool(self._listener),
            )
            self._running[pool.executor.submit(work, *order)] = ticket, group
            del self._waiting[0]

    def _listen(self, pool: Pool) -> None:
        for message in pool.messages():
            if not isinstance(message, Progress):
                self._begun.add(message)
            elif self._listener:
                self._listener(message)

    def _collect(self, future: Future[Delivery]) -> None:
        try:
            delivery = future.result()
        except BrokenExecutor:
            raise
        except Exception as error:
            delivery = _failure(error)
        _, group = self._running.pop(future)
        self.receive(delivery.runs)
        ended = {(run.seed, run.folder) for run in delivery.runs if run.stopped}
        rest = Group([job for job in group.jobs if (job.record.seed, job.folder) not in ended])
        if delivery.error:
            self._waiting += self.fail(rest, delivery)
        elif rest.jobs:
            self._waiting.insert(0, rest)

    def _wind_down(self, pool: Pool) -> None:
        """Wait for the groups that have begun. One whose worker is still starting has nothing."""
        pool.interrupt()
        self._listener = None
        self._listen(pool)
        while busy := [
            f for f, (t, _) in self._running.items() if t in self._begun and not f.done()
        ]:
            wait(busy, POLL_SECONDS)
            self._listen(pool)
        for future in self._running:
            if not future.cancel() and future.done() and not future.exception():
                self.receive(future.result().runs)
