"""The loop that trains runs in this process: many together, so that they share each batch."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from math import inf, isnan

from threadpoolctl import threadpool_limits

from evolver.core.clock import CutShort, pulse, working_seconds
from evolver.core.errors import EvolverError
from evolver.core.files import read_bytes
from evolver.core.signals import Interrupted, deferred_interrupt, stoppable
from evolver.problems.base import Outcome, Problem, Request
from evolver.runs.folder import held, record_file, write_files
from evolver.runs.record import CHECKPOINT
from evolver.runs.result import Run
from evolver.runs.tensorboard import Log
from evolver.runs.trainer import Job, Listener, Trainer
from evolver.search.base import answer

CHECKPOINT_SECONDS = 5.0
_MOST_TIME_ON_CHECKPOINTS = 0.02
_SECONDS_FOR_A_RESULT = 1.0
"""After a signal, how long play may go on: to score a first program, or for `Trainer.wind_up`."""


def train(jobs: Sequence[Job], listener: Listener | None = None, seconds: float = inf) -> list[Run]:
    """Train jobs of one kind and task, each to its end or to its first step after `seconds`.

    However this ends, each run's folder is up to date, and every environment is closed.

    Raises:
        Interrupted: A signal came. This, like any other exception, has the results in `runs`.
    """
    loop = _Loop(jobs, listener, working_seconds() + seconds)
    with stoppable():
        try:
            with ExitStack() as opened:
                loop.run(opened)
        except (KeyboardInterrupt, Exception) as error:
            # Compiled code may hand a KeyboardInterrupt on as another error.
            is_garbled = deferred_interrupt.signalled_at and not isinstance(error, EvolverError)
            if is_garbled or isinstance(error, KeyboardInterrupt):
                raise Interrupted(loop.results()) from None
            error.runs = loop.results()  # type: ignore[attr-defined]
            raise
    return loop.results()


@dataclass(eq=False)
class _Live:
    index: int
    trainer: Trainer
    opened: ExitStack
    log: Log | None
    request: Request | None = None


class _Loop:
    def __init__(self, jobs: Sequence[Job], listener: Listener | None, deadline: float) -> None:
        self._jobs, self._listener, self._deadline = jobs, listener, deadline
        self._live: list[_Live] = []
        self._results: dict[int, Run] = {}
        self._checkpoint_due = working_seconds() + CHECKPOINT_SECONDS
        self._busy: Sequence[_Live] = ()
        """The runs whose clocks are going."""
        self._stop_due, self._keeps_unscored = inf, False

    def results(self) -> list[Run]:
        return [run for _, run in sorted(self._results.items())]

    def run(self, opened: ExitStack) -> None:
        first, waiting = self._jobs[0], list(enumerate(self._jobs))[::-1]
        problem = first.problem and opened.enter_context(closing(first.problem()))
        if problem and not problem.has_cheap_steps:
            # BLAS threads would fight any workers. They also change rounding, so limit them always.
            opened.enter_context(threadpool_limits(1, "blas"))
        opened.enter_context(pulse.calling(self._check))
        try:
            while waiting or self._live:
                while waiting and len(self._live) < first.together:
                    self._advance(self._start(*waiting.pop(), problem), None)
                if problem and (runs := list(self._live)):
                    # Costly steps gain nothing from a shared batch, and each run pays for its own.
                    for group in [runs] if problem.has_cheap_steps else [[run] for run in runs]:
                        for run, outcome in zip(group, self._answer(group, problem), strict=True):
                            self._advance(run, outcome)
        except KeyboardInterrupt:
            self._keeps_unscored = len(self._jobs) == 1
            if problem:
                self._wind_up(problem)
            raise
        except EvolverError:  # an environment that is refused at once must leave no result
            for run in self._live:
                if not (run.trainer.counts.generations or run.trainer.stopped):
                    run.trainer.interim = {}
            raise
        finally:
            with deferred_interrupt, ExitStack() as stack:  # if one fails, the others still go
                for run in list(self._live):
                    stack.callback(self._retire, run)

    def _start(self, index: int, job: Job, problem: object) -> _Live:
        with ExitStack() as opened:
            owns_folder = job.folder is not None and job.carried is None
            if job.folder and owns_folder:
                opened.enter_context(held(job.folder))
            began = working_seconds()
            trainer = opened.enter_context(closing(job.trainer(job, problem)))
            trainer.listener = self._listener
            if job.folder and (checkpoint := _checkpoint_of(job)) is not None:
                trainer.open(checkpoint, job.folder / CHECKPOINT)
                if owns_folder:  # new limits are stored before any checkpoint that needs them
                    write_files(job.folder, record_file(job.record))
            if job.seconds_spent is not None:
                trainer.charge(job.seconds_spent + working_seconds() - began)
            if job.was_interrupted:
                self._stop_due = min(self._stop_due, working_seconds() + _SECONDS_FOR_A_RESULT)
            words = job.record.method, job.record.env[:80], "seed", job.record.seed
            log = opened.enter_context(closing(Log(job.logs, *words))) if job.logs else None
            with deferred_interrupt:
                self._live.append(_Live(index, trainer, opened.pop_all(), log))
        return self._live[-1]

    def _wind_up(self, problem: Problem) -> None:
        self._work_for(())
        self._stop_due = working_seconds() + _SECONDS_FOR_A_RESULT
        # The signal may have caught the environment in mid-step, so any error is its doing.
        with suppress(KeyboardInterrupt, Exception):
            for run in self._live:
                answer(run.trainer.wind_up(), problem)

    def _work_for(self, runs: Sequence[_Live]) -> None:
        """From now on, these runs share the time."""
        now = working_seconds()
        for run in self._busy:
            run.trainer.run_clock(0.0, now)
        for run in runs:
            run.trainer.run_clock(1 / len(runs), now)
        self._busy = runs

    def _check(self) -> None:
        """Between two steps of an environment."""
        if working_seconds() >= self._stop_due:
            raise KeyboardInterrupt
        if self._busy and all([run.trainer.is_overdue() for run in self._busy]):  # noqa: C419  (each reports)
            raise CutShort

    def _answer(self, runs: list[_Live], problem: Problem) -> Sequence[Outcome | CutShort]:
        requests = [run.request for run in runs if run.request]
        self._work_for(runs)
        try:
            return problem.score(requests)
        except BaseException as error:
            if len(played := vars(error).pop("outcomes", ())) == len(runs):
                with deferred_interrupt:
                    for run, request, outcome in zip(runs, requests, played, strict=True):
                        run.trainer.salvage(request, outcome)
            if isinstance(error, CutShort):
                return [CutShort() for _ in runs]
            raise

    def _advance(self, run: _Live, outcome: Outcome | CutShort | None) -> None:
        """Take a run to its next request, or to its end. Between its steps, do what is due."""
        trainer = run.trainer
        self._work_for([run])
        while (request := trainer.advance(outcome)) is None:
            outcome = None
            self._work_for(())
            deferred_interrupt.check()
            if self._stop_due < inf:
                raise KeyboardInterrupt
            is_paused = working_seconds() > self._deadline and not trainer.stopped
            if trainer.tested is not None or is_paused:
                with deferred_interrupt:
                    self._retire(run)
            trainer.report()
            deferred_interrupt.check()
            if run not in self._live:
                return
            self._checkpoint_if_due()
            self._work_for([run])
        run.request = request

    def _checkpoint_if_due(self) -> None:
        """Every few seconds of work, or less often if writing is slow."""
        if (start := working_seconds()) >= self._checkpoint_due:
            for run in self._live:
                if run.log or (run.trainer.job.folder and run.trainer.job.carried is None):
                    with deferred_interrupt:
                        self._keep(run, final=False)
            took = working_seconds() - start
            self._checkpoint_due = (
                start + took + max(CHECKPOINT_SECONDS, took / _MOST_TIME_ON_CHECKPOINTS)
            )

    def _retire(self, run: _Live) -> None:
        self._live.remove(run)
        with run.opened:
            self._keep(run, final=True)

    def _keep(self, run: _Live, final: bool) -> None:
        if not (result := run.trainer.result(final)):
            return
        if isnan(result.score) and not (run.trainer.stopped or self._keeps_unscored):
            return
        if result.folder and run.trainer.job.carried is None:
            # Until the write succeeds, the result is in no folder.
            self._results[run.index] = replace(result, folder=None)
            write_files(result.folder, result.files)
            result = replace(
                result, files={k: v for k, v in result.files.items() if k != CHECKPOINT}
            )
        self._results[run.index] = result
        if run.log:
            run.log.update(result)


def _checkpoint_of(job: Job) -> bytes | None:
    assert job.folder
    if job.carried is not None:
        return job.carried.get(CHECKPOINT)
    if (path := job.folder / CHECKPOINT).exists():
        return read_bytes(path)
    if job.record.summary:
        raise EvolverError(
            f"cannot go on without {path}; a study keeps its finished runs' "
            "checkpoints only with keep_everything = true"
        )
    return None
