"""What everything that trains has in common: steps, a budget, a history and a checkpoint."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from evolver.core.arrays import Arrays, under
from evolver.core.clock import CutShort, working_seconds
from evolver.core.errors import EvolverError
from evolver.core.files import pack_arrays, unpack_arrays
from evolver.problems.base import Outcome, Problem, Request
from evolver.runs.folder import Files, record_file
from evolver.runs.migrations import upgraded_checkpoint
from evolver.runs.record import BEST, CHECKPOINT, FORMAT, HISTORY, LIMITS, Record, Stop, Summary
from evolver.runs.result import Run
from evolver.search.base import Asking

CHANGEABLE = (*LIMITS, "stop_at_goal", "stop_when_exact", "test_cases", "cache", "max_copies")
"""The settings that a resumed run may change, as they leave its past true."""

PROGRESS_SECONDS = 0.1
_LEAST_SECONDS = 0.5
"""However short `max_seconds` is, the first step and the test each get this long."""
_OVERTIME = 0.1
"""The share of `max_seconds` that the test may take on top."""


class Progress(NamedTuple):
    seed: int
    generation: int
    done: float
    """The share of the budget that is spent; 1 once the run has ended."""
    score: float


Listener = Callable[[Progress], None]


class Counts(NamedTuple):
    """What the finished steps have cost."""

    generations: int = 0
    episodes: int = 0
    steps: int = 0
    simulated: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Job:
    """A run to start or to go on with. It has been checked, and can travel to another process."""

    trainer: Callable[["Job", Any], "Trainer"]
    """Makes the trainer from this job and its problem."""
    task: Any
    """The `Task`, or a regression's examples."""
    settings: Any
    record: Record
    problem: Callable[..., Problem] | None = None
    """Makes what answers the trainer's requests. Runs that train together share one."""
    memory: float = 0.0
    """About the bytes that one run needs."""
    cost: float = 0.0
    """A guess at one run's work, in steps of evolution. It only puts long jobs first."""
    together: int = 1
    """How many such runs should train together."""
    shares_episodes: bool = False
    """Whether `problem` takes `workers`, the processes that share one run's episodes."""
    seconds_spent: float | None = None
    """What planning took, if that and the making of the trainer count against the budget."""
    was_interrupted: bool = False
    """Whether a signal came during planning. The run then stops with its first result."""
    folder: Path | None = None
    carried: Files | None = None
    """The folder's content, where the job may not touch the folder itself."""
    logs: Path | None = None
    """Where TensorBoard's logs go, if anywhere."""

    @property
    def most_processes(self) -> float:
        """How many may play at once. One of evolution holds one copy, and one of PPO all."""
        copies = getattr(self.settings, "max_copies", None)
        return inf if not copies else copies if self.shares_episodes else 1

    def for_seed(self, seed: int, folder: Path | None = None) -> "Job":
        return replace(self, record=self.record.model_copy(update={"seed": seed}), folder=folder)


class Trainer(ABC):
    """One run in progress. Its checkpoint is always the state after its last finished step.

    A budget can end a step in the middle, by `CutShort`. What such a step has found goes in
    `interim`, which is reported but never trained on.
    """

    HEADER: ClassVar[bytes] = b"generation,best,mean,size,diversity,episodes,steps,seconds\n"
    RESULT: ClassVar[type[Run]] = Run

    score = -np.inf
    solved = False

    def __init__(self, job: Job, problem: Any) -> None:
        self.job, self.settings, self.counts = job, job.settings, Counts()
        self.listener: Listener | None = None
        self.tested: dict[str, Any] | None = None
        """Once the run has ended, what its test adds to the summary."""
        self._history, self._work = bytearray(self.HEADER), self._train()
        self.interim: Arrays = {}
        """A result from an unfinished step: its `score`, the `episodes` behind that, and more."""
        self.unfinished = Counts()
        """What the step in progress has cost."""
        self.cut_by: Stop | None = None
        self.deadline = self.time_limit = getattr(self.settings, "max_seconds", None) or inf
        """`deadline` is when `check` cuts the work in progress short, in the run's `seconds`."""
        self._clock = self._since = self._share = self._next_report = self._step_began = 0.0
        self._end_of_overtime: float | None = None
        limits = ((getattr(self.settings, name, None), *rest) for name, rest in LIMITS.items())
        self._limits: list[Any] = [each for each in limits if each[0]]

    def step(self) -> Asking[None]:
        """Train for a generation or a round. End with `commit`, under `deferred_interrupt`."""
        raise NotImplementedError

    @abstractmethod
    def test(self) -> Asking[dict[str, Any]]:
        """Score the result on unseen cases, until `CutShort`. Returns fields of the summary."""

    def wind_up(self) -> Asking[None]:
        """What the result needs played even after a signal, which leaves it only a second."""
        yield from ()

    def state(self) -> Arrays:
        """What a checkpoint needs besides the counts and the history."""
        return {}

    def restore(self, state: Arrays) -> None:  # noqa: B027
        """Go on from `state`. Raises LookupError, TypeError or ValueError if it does not fit."""

    @abstractmethod
    def results(self, final: bool) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Further fields of the summary, and the files that hold the result."""

    def close(self) -> None:  # noqa: B027  (most leave their environments to the problem)
        """Free what the trainer itself has opened."""

    def commit(self, columns: str, episodes: int, steps: int, simulated: int) -> None:
        """Count a finished step. `columns` are its history between `generation` and `episodes`."""
        before = self.counts
        self.counts = now = Counts(
            before.generations + 1,
            before.episodes + episodes,
            before.steps + steps,
            before.simulated + simulated,
            self.seconds,
        )
        self.interim, self.unfinished = {}, Counts()
        self._history += _row(now._replace(generations=before.generations), columns)

    def advance(self, outcome: Outcome | CutShort | None) -> Request | None:
        """Work until the next request, or to the end of a step or of the run.

        Args:
            outcome: The answer to the last request, if there was one, or what cut it short.
        """
        if isinstance(outcome, CutShort):
            return self._work.throw(outcome)
        return self._work.send(outcome)

    def salvage(self, request: Request, played: Outcome) -> None:  # noqa: B027
        """Take what was played of a request that an exception has ended. Other lengths are 0."""

    @property
    def seconds(self) -> float:
        """The run's time so far, with the step in progress."""
        return self._clock + (working_seconds() - self._since) * self._share

    def run_clock(self, share: float, now: float) -> None:
        """From the `working_seconds` of `now`, this share of the process's time is the run's."""
        self._clock += (now - self._since) * self._share
        self._since, self._share = now, share

    def charge(self, seconds: float) -> None:
        self._clock += seconds

    def is_overdue(self) -> bool:
        """In the middle of a step: report if it is a long one, and say whether it has to end."""
        if (seconds := self.seconds) > self._step_began + 2 * PROGRESS_SECONDS:
            self.report()
        return seconds >= self.deadline

    def allow_overtime(self, share: float = 1.0) -> None:
        """Move the deadline for scoring the result: by this share of the time left for that."""
        if self.time_limit < inf:
            now, extra = self.seconds, max(_LEAST_SECONDS, _OVERTIME * self.time_limit)
            end = self._end_of_overtime = self._end_of_overtime or max(now, self.time_limit) + extra
            self.deadline = now + share * (end - now)

    @property
    def stopped(self) -> Stop | None:
        """Why training is over, if it is."""
        if self.solved and self.stops_at_goal:
            return "goal"
        spent = (stop for stop, share in self._spent(self.counts) if share >= 1)
        return next(spent, self.cut_by)

    @property
    def stops_at_goal(self) -> bool:
        return bool(self.settings.stop_at_goal)

    def report(self) -> None:
        """Tell the listener how far the run is, if it has ended or a moment has passed."""
        if self.listener and (self.tested is not None or working_seconds() >= self._next_report):
            self._next_report, counts = working_seconds() + PROGRESS_SECONDS, self.counts
            spent = self._spent(self._with_unfinished()._replace(seconds=self.seconds))
            done = (
                min(0.999, max((share for _, share in spent), default=0))
                if self.tested is None
                else 1.0
            )
            score = self.interim["score"] if self.interim.get("episodes") else self.score
            self.listener(Progress(self.job.record.seed, counts.generations, done, float(score)))

    def open(self, content: bytes, name: object) -> None:
        """Go on from the checkpoint file `name`."""
        state = unpack_arrays(content, name)
        try:
            if "format" not in state:
                state = upgraded_checkpoint(state, self._checkpoint())
            if state["seed"] != self.job.record.seed:
                raise EvolverError(f"it belongs to another run, of seed {state['seed']}")
            if state["generations"] or "unfinished" not in state:
                self.restore(state)
            self._restore_interim(state)
            kinds = Counts.__annotations__.items()
            self.counts = Counts(*(kind(state[count].item()) for count, kind in kinds))
            self._history = bytearray(state["history"].astype(np.uint8, casting="no"))
            if not (self._history.endswith(b"\n") and np.isfinite(self.counts).all()):
                raise ValueError("its history is incomplete")
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            fault = "does not fit" if isinstance(error, EvolverError) else "is damaged"
            raise EvolverError(f"{name} {fault}: {cause}") from None
        self._clock = self.counts.seconds

    def result(self, final: bool) -> Run | None:
        """The run so far, if it has a result, with its folder's files if it has a folder."""
        if not (self.counts.generations or self.tested or self.interim):
            return None
        job, (details, files) = self.job, self.results(final)
        fields: dict[str, Any] = {
            "score": self.score,
            "solved": self.solved,
            "candidates": self.counts.generations,
        }
        # A signal must leave the counts as they would be had it come a moment earlier.
        is_counted = self.stopped or not self.counts.generations
        counts, history = self._with_unfinished() if is_counted else self.counts, self._history
        fields |= counts._asdict() | details
        if self.interim:
            score, episodes = float(self.interim["score"]), int(self.interim["episodes"])
            seconds = counts.seconds or self.seconds
            fields |= {"score": score, "score_episodes": episodes, "seconds": seconds}
            if episodes:
                history = history + _row(counts._replace(seconds=seconds), f"{score!r},nan,nan,nan")
        stopped = None if self.tested is None else self.stopped
        summary = Summary(stopped=stopped, **fields | (self.tested or {}))
        record = job.record.model_copy(update={"summary": summary})
        text = files.get(BEST, b"").decode()
        if job.folder:
            files |= {CHECKPOINT: pack_arrays(self._checkpoint()), HISTORY: bytes(history)}
            files |= record_file(record)
        return self.RESULT(record, summary, text, history.decode(), job.folder, job.task, files)

    def _with_unfinished(self) -> Counts:
        return Counts(*map(operator.add, self.counts, self.unfinished))

    def _train(self) -> Generator[Request | None, Any, None]:
        while True:
            while not self.stopped:
                self.unfinished, self._end_of_overtime = Counts(), None
                self._step_began = self.seconds
                least = 0.0 if self.counts.generations else self._step_began + _LEAST_SECONDS
                self.deadline = max(self.time_limit, least)
                try:
                    yield from self.step()
                except CutShort:
                    self.counts = self.counts._replace(seconds=self.seconds)
                yield None
            self.allow_overtime()
            tested = yield from self.test()
            if self.stopped:  # or else the test has shown that the goal is not reached after all
                self.tested = tested
                yield None

    def _spent(self, counts: Counts) -> list[tuple[Stop, float]]:
        return [(stop, getattr(counts, count) / limit) for limit, count, stop in self._limits]

    def _checkpoint(self) -> Arrays:
        numbers = {**self.counts._asdict(), "format": FORMAT, "seed": self.job.record.seed}
        history = {"history": np.frombuffer(bytes(self._history), np.uint8)}
        state = self.state() | history | {name: np.asarray(n) for name, n in numbers.items()}
        if self.interim or (self.stopped and any(self.unfinished)):
            state |= {f"interim/{name}": array for name, array in self.interim.items()}
            state["unfinished"] = np.array(self.unfinished[:-1])
        return state

    def _restore_interim(self, state: Arrays) -> None:
        if "unfinished" in state:
            self.unfinished = Counts(*map(int, state["unfinished"]))
        if interim := under("interim/", state):
            self.interim = interim | {
                "score": np.asarray(float(interim["score"])),
                "episodes": np.asarray(int(interim["episodes"])),
            }


def _row(counts: Counts, columns: str) -> bytes:
    totals = f"{counts.episodes},{counts.steps},{counts.seconds:.4f}"
    return f"{counts.generations},{columns},{totals}\n".encode()
