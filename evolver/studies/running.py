"""A study's schedule: folders travel with their jobs, and a failure stops only its own run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evolver.runs.folder import read_record
from evolver.runs.record import RECORD
from evolver.runs.result import Run
from evolver.runs.schedule import Delivery, Group, Schedule
from evolver.runs.tensorboard import Log
from evolver.runs.trainer import Job
from evolver.studies import store
from evolver.studies.plan import Cell

_WRITERS = 16  # each file waits for the disk, and threads share that wait


class Failure(NamedTuple):
    environment: str
    method: str
    seed: int
    cause: str


class StudyProgress(NamedTuple):
    finished: int
    failed: int
    total: int
    news: str
    """What has just ended, if anything."""


class StudySchedule(Schedule):
    # Turns bound what a kill can lose, and let idle workers share the last groups. The price is a
    # cache of episodes that starts empty again.
    turn_seconds = 60.0

    def __init__(
        self,
        out: Path,
        cells: Sequence[Cell],
        keep_everything: bool,
        listener: Callable[[StudyProgress], None] | None,
        logs: Path | None = None,
    ) -> None:
        self._log_folder, self._logs = logs, dict[Path | None, Log]()
        self._keep_everything, self._tell = keep_everything, listener
        self._cells: dict[Path | None, Cell] = {}
        self.failures: list[Failure] = []
        self.total, groups = sum(len(cell.listing.seeds) for cell in cells), []
        for cell in cells:
            jobs = [
                cell.job.for_seed(s, cell.listing.run_folder(out, s)) for s in cell.listing.seeds
            ]
            jobs = [job for job in jobs if not _has_ended(job)]
            self._cells |= dict.fromkeys((job.folder for job in jobs), cell)
            count = -(-len(jobs) // cell.job.together)
            groups += [jobs[first::count] for first in range(count)]
        super().__init__(groups)
        self.finished = self.total - len(self._cells)
        self._announce("")

    def prepare(self, job: Job) -> Job:
        assert job.folder
        return replace(job, carried=store.fetch(job.folder))

    def receive(self, runs: list[Run]) -> None:
        with ThreadPoolExecutor(_WRITERS) as threads:
            list(threads.map(lambda run: store.keep(run, self._keep_everything), runs))
        for run in runs:
            self._log(run)
        if ended := [run for run in runs if run.stopped]:
            self.finished += len(ended)
            who = f"{len(ended)} runs average" if len(ended) > 1 else f"seed {ended[0].seed} scores"
            mean = fmean(run.mean if run.unseen is None else run.unseen for run in ended)
            self._announce(f"{self._cells[ended[0].folder]}: {who} {mean:.4g}")

    def fail(self, group: Group, failure: Delivery) -> list[Group]:
        """Halve the group, until the runs at fault stand alone."""
        if len(group.jobs) > 1:
            return group.halves()
        for job in group.jobs:
            assert job.folder
            cell, seed, cause = (
                self._cells[job.folder],
                job.record.seed,
                failure.details.partition("\n")[0],
            )
            store.keep_error(job.folder, failure.details)
            self.failures.append(
                Failure(cell.listing.environment, cell.listing.method, seed, cause)
            )
            self._announce(f"{cell}: seed {seed} failed: {cause}")
        return []

    def close(self) -> None:
        for log in self._logs.values():
            log.close()

    def _log(self, run: Run) -> None:
        """Here and not in the worker, which may be on another machine in each turn."""
        if not self._log_folder:
            return
        listing = self._cells[run.folder].listing
        words = listing.method[:40], listing.environment[:40], "seed", run.seed
        self._logs.setdefault(run.folder, Log(self._log_folder, *words)).update(run)
        if run.stopped:
            self._logs.pop(run.folder).close()

    def _announce(self, news: str) -> None:
        if self._tell:
            self._tell(StudyProgress(self.finished, len(self.failures), self.total, news))


def _has_ended(job: Job) -> bool:
    assert job.folder
    summary = read_record(job.folder).summary if (job.folder / RECORD).exists() else None
    # In format 1, a run that was stopped just before its test has ended but has no unseen score.
    if not (summary and summary.stopped):
        return False
    is_tested = summary.unseen is not None or summary.unseen_episodes == 0
    return is_tested or not job.task.metadata.get("seed_matters", True)
