"""Sharing runs among worker processes."""

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, wait

from evolver.core.errors import EvolverError
from evolver.core.signals import Interrupted, stoppable
from evolver.runs.evolution import Job, Progress
from evolver.runs.loop import Listener, drive
from evolver.runs.result import Run
from evolver.runs.workers import POLL_SECONDS, Workers, send


def drive_in_workers(jobs: Sequence[Job], count: int, listener: Listener | None) -> list[Run]:
    """Share the jobs among `count` processes. If one fails, the others stop and keep their work."""
    futures: list[Future[list[Run]]] = []
    begun: set[int] = set()

    def hear(message: Progress | int) -> None:
        if isinstance(message, int):
            begun.add(message)
        elif listener:
            listener(message)

    def wait_a_moment() -> list[Future[list[Run]]]:
        """Returns the futures that are done."""
        wait(futures, POLL_SECONDS, "FIRST_EXCEPTION")
        workers.deliver(hear)
        return [future for future in futures if future.done()]

    with stoppable() as shield, Workers(count) as workers:
        stopped = False
        try:
            with shield:
                for share in range(count):
                    futures.append(workers.executor.submit(_drive, share, jobs[share::count]))
            while len(done := wait_a_moment()) < count and not any(f.exception() for f in done):
                shield.check()
        except KeyboardInterrupt:
            stopped = True
        workers.interrupt()
        workers.deliver(hear)
        # A worker that is still starting has nothing to keep, and is not waited for.
        while busy := [futures[share] for share in begun if not futures[share].done()]:
            wait(busy, POLL_SECONDS)
            workers.deliver(hear)
        done = [future for future in futures if future.done()]

    runs: list[Run] = []
    for future in done:
        error = future.exception()
        if isinstance(error, Interrupted):
            runs += error.runs
        elif isinstance(error, BrokenExecutor) and not stopped:
            raise EvolverError(
                "a worker process died, perhaps for lack of memory; a run that had reached "
                "a checkpoint can be resumed"
            ) from error
        elif isinstance(error, EvolverError) or not (error and stopped):
            runs += future.result()
    order = {(job.record.seed, job.folder): index for index, job in enumerate(jobs)}
    runs.sort(key=lambda run: order[run.seed, run.folder])
    if stopped or any(future.exception() for future in done):
        raise Interrupted(runs)
    return runs


def _drive(share: int, jobs: Sequence[Job]) -> list[Run]:
    send(share)
    return drive(jobs, send)
