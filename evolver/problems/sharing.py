"""Sharing each batch of episodes between this process and its workers.

Every player, this process included, claims the next portion whenever it is free. An episode depends
only on its program and its seed, so who plays it changes nothing.
"""

import os
import pickle
import time
import warnings
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from typing import Any

import cloudpickle
import psutil
from threadpoolctl import threadpool_limits

from evolver.core.clock import pulse
from evolver.core.errors import EvolverError, one_line
from evolver.core.memory import machine_bytes
from evolver.core.processes import GRACE_SECONDS, POLL_SECONDS, WORKER_BYTES, stop_signals_held
from evolver.core.signals import deferred_interrupt
from evolver.problems.arena import Arena, Batch, Populations, Portion
from evolver.problems.worker import Claims, Order, Reply, serve

# The least work that is worth sending to a worker. Native batches have far more programs to send.
LEAST_SECONDS, LEAST_NATIVE_SECONDS = 0.001, 0.02
SECONDS_BEFORE_STARTING = 1.0
"""Unasked, workers start only after this much play that they could have shared."""
_LAST_REPLY_SECONDS = 0.25
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


@dataclass(eq=False)
class _Worker:
    process: Any
    connection: Any
    is_free: bool = False
    batch: int = 0
    """The number of the last batch that it was sent, or 0."""


class Sharing:
    """Plays batches in `arena`, with the help of workers where that gains time.

    Args:
        arena: This process's own.
        players: The most processes, this one included. None means one for each core, if the
            environment turns out to be slow.
        most_copies: A cap on that number, since each process holds one environment.
    """

    def __init__(self, arena: Arena, players: int | None, most_copies: int | None = None) -> None:
        self._arena, self._task, self._claims = arena, arena.task, Claims()
        self._players, self._most_copies, self._was_asked = players, most_copies, bool(players)
        self._workers: list[_Worker] = []
        self._pickled_task, self._seconds_alone, self._opened = b"", 0.0, ExitStack()
        self._languages: dict[type, tuple[object, bytes]] = {}
        if players and players > 1 and self._task.is_one_object:
            self._play_alone("it is one object, which workers cannot copy")

    def close(self) -> None:
        """Hang up, and wait while the workers close their environments."""
        with deferred_interrupt, self._opened:
            workers, self._workers = self._workers, []
            self._claims.close()
            _dismiss(workers)

    def play(self, populations: Populations, batch: Batch, portions: list[Portion]) -> None:
        """Play a batch of the programs that the arena has loaded.

        `portions` gets the results, in any order. After an exception it has those that were done.
        """
        arena, claims, total = self._arena, self._claims, len(batch.seeds)
        self._populations, self._batch, self._portions, self._order = (
            populations,
            batch,
            portions,
            b"",
        )
        claims.next_batch()
        self._number = claims.batch
        try:
            while left := total - claims.claimed:
                pulse.beat()
                useful = 0 if self._players == 1 else self._useful_workers(left)
                if useful:
                    self._invite(useful)
                if rows := claims.claim(self._number, batch, arena):
                    portions.append(arena.play(batch, rows))
                    if useful:
                        self._seconds_alone += arena.seconds_for(batch, rows.stop - rows.start)
            while self._order and sum(len(portion.returns) for portion in portions) < total:
                pulse.beat()
                self._listen(POLL_SECONDS)
        except BaseException:
            self._call_off()
            raise
        finally:
            del self._populations, self._batch, self._portions

    def _useful_workers(self, episodes: int) -> int:
        """How many workers would each get enough of the episodes that are left."""
        is_native = self._arena.is_native(self._batch)
        if is_native and not self._was_asked:
            return 0
        least = LEAST_NATIVE_SECONDS if is_native else LEAST_SECONDS
        shares = int(self._arena.seconds_for(self._batch, episodes) / least)
        return max(0, min(episodes, shares) - 1)  # one share is this process's own

    def _invite(self, useful: int) -> None:
        """Send the batch to the workers that are free, and start one more if it would be of use."""
        if self._players is None:
            if self._seconds_alone < SECONDS_BEFORE_STARTING:
                return
            self._players = self._cores()
        if len(self._workers) < min(useful, min(self._players, self._most_copies or 1 << 30) - 1):
            self._start_worker()
        self._listen(0.0)
        for worker in self._workers[:useful]:
            if worker.is_free and worker.batch != self._number and self._pack_order():
                with deferred_interrupt, suppress(OSError):  # listening shows that it has died
                    is_new, worker.is_free, worker.batch = not worker.batch, False, self._number
                    self._claims.add_player()
                    if is_new:
                        worker.connection.send_bytes(self._pickled_task)
                    worker.connection.send_bytes(self._order)

    def _cores(self) -> int:
        # Episodes that do not repeat may come from a device or a server, which copies would share.
        task = self._task
        if task.is_one_object or not (task.is_gymnasiums_own or task.repeats):
            return 1
        import loky

        return max(1, min(int(loky.cpu_count()), machine_bytes() // (4 * WORKER_BYTES)))

    def _start_worker(self) -> None:
        import loky

        task, context = self._task, loky.backend.get_context("loky")
        try:
            if not self._pickled_task:
                # The copy leaves behind all that was found out about the task.
                self._pickled_task = cloudpickle.dumps((replace(task), vars(task).get("sample")))
                self._opened.enter_context(threadpool_limits(1, "openmp"))
            self._claims.share(context)
            ours, theirs = context.Pipe()
            arguments = theirs, self._claims, os.getpid()
            process = context.Process(target=serve, args=arguments, env=_ONE_THREAD)
            with deferred_interrupt, stop_signals_held(), theirs:
                process.start()
                self._workers.append(_Worker(process, ours))
        except Exception as error:
            self._play_alone(f"it cannot be sent to a worker ({one_line(error):.200})")

    def _pack_order(self) -> bool:
        """Pickle the batch, once for all workers. Returns whether that can be done."""
        if not self._order:
            populations = []
            for forest, genomes in self._populations:
                language, moved = forest.language, genomes.copy()
                if self._languages.get(type(language), (None,))[0] is not language:
                    try:
                        self._languages[type(language)] = language, cloudpickle.dumps(language)
                    except Exception:  # this process plays such programs
                        return False
                _, pickled = self._languages[type(language)]
                populations.append((pickled, forest.compacted([moved]), moved))
            self._order = pickle.dumps(Order(self._number, populations, self._batch))
        return True

    def _listen(self, seconds: float) -> None:
        """Take the replies that have come, or that come within so many seconds."""
        busy = {worker.connection: worker for worker in self._workers if not worker.is_free}
        for connection in wait(busy, seconds) if busy else ():
            worker = busy[connection]
            try:
                with deferred_interrupt:
                    reply: Reply = worker.connection.recv()
                    worker.is_free = True
            except (EOFError, OSError):
                self._drop(worker)
                if worker.batch:
                    raise EvolverError(
                        f"a worker process died while playing {self._task.name}, perhaps for "
                        "lack of memory; with one worker it plays in this process"
                    ) from None
                self._play_alone("a worker could not start")
                continue
            if reply.error and not reply.can_play:
                self._drop(worker)
                self._play_alone(f"a worker cannot make it ({one_line(reply.error):.200})")
            elif worker.batch == self._number:
                self._portions += reply.portions
                if reply.error:
                    raise reply.error from Exception(f"in a worker: {reply.details}")

    def _call_off(self) -> None:
        """Stop the workers at their next step, and take the episodes that they have finished."""
        self._claims.next_batch()
        deadline = time.monotonic() + _LAST_REPLY_SECONDS
        with suppress(Exception):  # the caller has one to raise already
            while time.monotonic() < deadline and any(
                worker.batch == self._number and not worker.is_free for worker in self._workers
            ):
                self._listen(POLL_SECONDS)

    def _drop(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        _dismiss([worker])

    def _play_alone(self, cause: str) -> None:
        if self._was_asked and self._players != 1:
            warnings.warn(f"{self._task.name} is played in one process: {cause}", stacklevel=2)
        self._players = 1


def _dismiss(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.connection.close()
    deadline = time.monotonic() + GRACE_SECONDS
    for worker in workers:
        if worker.batch:  # or else it holds no environment, and may still be starting
            worker.process.join(max(0.0, deadline - time.monotonic()))
        if worker.process.is_alive():
            psutil.Process(worker.process.pid).kill()
        worker.process.join()
