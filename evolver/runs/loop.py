"""Drive many runs of one task together, so that they share each batch of lanes."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from evolver.core.clock import working_seconds
from evolver.core.errors import EvolverError
from evolver.core.signals import Interrupted, Shield, stoppable
from evolver.methods.memory import most_in_a_batch
from evolver.runs.evolution import Job, LiveRun, Progress
from evolver.runs.folder import held
from evolver.runs.pacing import Pacer
from evolver.runs.result import Run

Listener = Callable[[Progress], None]

RUNS_TOGETHER = 32
_PROGRESS_SECONDS = 0.1


def drive(jobs: Sequence[Job], listener: Listener | None = None) -> list[Run]:
    """Finish the jobs in this process. However that ends, each run's folder is up to date."""
    batch = _Batch(jobs, listener)
    with stoppable() as shield, closing(batch):
        try:
            try:
                batch.finish(shield)
            finally:
                with shield:
                    batch.keep_live_runs()
        except (KeyboardInterrupt, Exception) as error:
            # Compiled code may hand a KeyboardInterrupt on as another error.
            garbled = shield.signalled and not isinstance(error, EvolverError)
            if garbled or isinstance(error, KeyboardInterrupt):
                raise Interrupted(batch.results()) from None
            raise
    return batch.results()


class _Batch:
    def __init__(self, jobs: Sequence[Job], listener: Listener | None) -> None:
        self._scorer = jobs[0].task.language.scorer(jobs[0].task, jobs[0].settings.cache)
        self._together = min(
            RUNS_TOGETHER, most_in_a_batch(jobs[0].settings, jobs[0].task.language)
        )
        self._listener = listener
        self._waiting = list(enumerate(jobs))[::-1]
        self._live: dict[int, LiveRun] = {}
        self._locks: dict[int, ExitStack] = {}
        self._results: dict[int, Run | None] = {}

    def results(self) -> list[Run]:
        return [run for _, run in sorted(self._results.items()) if run]

    def close(self) -> None:
        for lock in self._locks.values():
            lock.close()
        self._scorer.close()

    def keep_live_runs(self) -> None:
        self._results |= {index: run.keep() for index, run in self._live.items()}

    def finish(self, shield: Shield) -> None:
        next_report, pacer = 0.0, Pacer(self.keep_live_runs)
        while self._turn_over(shield):
            runs, start = list(self._live.values()), working_seconds()
            outcomes = self._scorer.score([run.search.ask() for run in runs])
            share = (working_seconds() - start) / len(runs)
            for run, outcome in zip(runs, outcomes, strict=True):
                with shield:
                    run.advance(outcome, share)
            now = working_seconds()
            if self._listener and now >= next_report:
                for run in runs:
                    if run.search.generation:
                        next_report = now + _PROGRESS_SECONDS
                        self._listener(run.progress())
            if runs[0].job.folder:
                with shield:
                    pacer.keep_if_due()

    def _turn_over(self, shield: Shield) -> bool:
        """Retire the runs that have ended and start waiting ones. Returns whether any is live."""
        while True:
            shield.check()
            for index in [index for index, run in self._live.items() if run.stopped]:
                self._live[index].test(self._scorer)
                with shield:
                    run = self._live.pop(index)
                    self._results[index] = run.keep()
                    self._locks.pop(index).close()
                if self._listener:
                    self._listener(run.progress())
            if not self._waiting or len(self._live) == self._together:
                return bool(self._live)
            index, job = self._waiting.pop()
            self._locks[index] = ExitStack()
            if job.folder:
                self._locks[index].enter_context(held(job.folder))
            self._live[index] = LiveRun(job)
