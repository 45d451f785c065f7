"""Hand groups of runs to a pool, a turn at a time, until each run has finished or failed."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, as_completed, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evolver.core.signals import Shield, stoppable
from evolver.runs.pools import Pool
from evolver.studies import store
from evolver.studies.plan import Cell
from evolver.studies.work import Delivery, described, final_score, work

# A job comes back with its checkpoints after this long. That bounds what a kill can lose, and
# lets idle workers share the last groups. The price is a score cache that starts empty again.
TURN_SECONDS = 60.0
_POLL_SECONDS = 0.5
_GRACE_SECONDS = 10.0  # for stopped jobs to deliver; they usually need a fraction of it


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


@dataclass(frozen=True)
class _Group:
    """Runs of one cell that share a job."""

    cell: Cell
    seeds: Sequence[int]
    alone: bool = False
    """It was running beside others when a worker died, so it has to show that it is harmless."""

    @property
    def cost(self) -> float:
        return self.cell.trainer.cost * len(self.seeds)

    def halves(self) -> list["_Group"]:
        return [replace(self, seeds=self.seeds[first::2]) for first in (0, 1)]


class Schedule:
    def __init__(
        self,
        out: Path,
        cells: Sequence[Cell],
        keep_everything: bool,
        listener: Callable[[StudyProgress], None] | None,
    ) -> None:
        self._out, self._keep_everything, self._listener = out, keep_everything, listener
        self._waiting: list[_Group] = []
        self._running: dict[Future[Delivery], _Group] = {}
        self.failures: list[Failure] = []
        self.total = self.finished = sum(len(cell.listing.seeds) for cell in cells)
        for cell in cells:
            seeds = [
                seed
                for seed in cell.listing.seeds
                if final_score(cell.trainer, cell.listing.run_folder(out, seed)) is None
            ]
            self.finished -= len(seeds)
            groups = -(-len(seeds) // cell.trainer.together)
            self._waiting += [_Group(cell, seeds[first::groups]) for first in range(groups)]

    def finish(self, pool: Pool) -> None:
        self._tell("")
        with stoppable() as shield:
            try:
                while self._waiting or self._running:
                    self._turn(pool, shield)
                    shield.check()
            except KeyboardInterrupt:
                grace = _GRACE_SECONDS if pool.interrupt() else 0
                with suppress(TimeoutError):
                    for future in as_completed(self._running, grace):
                        if not (future.cancelled() or future.exception()):
                            self._keep(self._running[future], future.result())
                raise
            finally:
                for future in self._running:
                    future.cancel()

    def _turn(self, pool: Pool, shield: Shield) -> None:
        try:
            slots = pool.slots()
            with shield:
                self._submit(pool, slots)
            done, _ = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED)
            pool.slots()  # fails if the pool has gone, which is no fault of the runs
            for future in done:
                with shield:
                    self._receive(future)
        except BrokenExecutor as error:
            pool.restart(error)
            suspects, self._running = list(self._running.values()), {}
            if len(suspects) == 1:
                self._blame(replace(suspects[0], alone=True), described(error))
            else:
                self._waiting += [replace(group, alone=True) for group in suspects]

    def _submit(self, pool: Pool, slots: int) -> None:
        while len(self._waiting) + len(self._running) < slots:
            divisible = [group for group in self._waiting if len(group.seeds) > 1]
            if not divisible:
                break
            longest = max(divisible, key=lambda group: group.cost)
            self._waiting.remove(longest)
            self._waiting += longest.halves()
        self._waiting.sort(key=lambda group: (not group.alone, -group.cost))
        while self._waiting and (pool.queues or len(self._running) < slots):
            group = self._waiting[0]
            if self._running and any(each.alone for each in (group, *self._running.values())):
                return
            folders = {seed: store.fetch(self._folder(group, seed)) for seed in group.seeds}
            job = (group.cell.trainer, folders, TURN_SECONDS, self._keep_everything, pool.scratch)
            self._running[pool.executor.submit(work, *job)] = group
            del self._waiting[0]

    def _receive(self, future: Future[Delivery]) -> None:
        try:
            delivery = future.result()
        except BrokenExecutor:
            raise
        except Exception as error:
            delivery = Delivery({}, {}, described(error))
        group = self._running.pop(future)
        self._keep(group, delivery)
        rest = _Group(group.cell, [seed for seed in group.seeds if seed not in delivery.scores])
        if rest.seeds and delivery.error:
            self._blame(rest, delivery.error)
        elif rest.seeds:
            self._waiting.insert(0, rest)

    def _keep(self, group: _Group, delivery: Delivery) -> None:
        folders, scores = delivery.folders, delivery.scores
        store.keep({self._folder(group, seed): folders[seed] for seed in folders if folders[seed]})
        if scores:
            self.finished += len(scores)
            who = f"{len(scores)} runs average" if len(scores) > 1 else f"seed {min(scores)} scores"
            self._tell(f"{group.cell}: {who} {fmean(scores.values()):.4g}")

    def _blame(self, group: _Group, error: str) -> None:
        """Halve a group that has failed, until the runs at fault stand alone."""
        if len(group.seeds) > 1:
            self._waiting += group.halves()
            return
        listing, (seed,), cause = group.cell.listing, group.seeds, error.partition("\n")[0]
        store.keep_error(self._folder(group, seed), error)
        self.failures.append(Failure(listing.environment, listing.method, seed, cause))
        self._tell(f"{group.cell}: seed {seed} failed: {cause}")

    def _folder(self, group: _Group, seed: int) -> Path:
        return group.cell.listing.run_folder(self._out, seed)

    def _tell(self, news: str) -> None:
        if self._listener:
            self._listener(StudyProgress(self.finished, len(self.failures), self.total, news))
