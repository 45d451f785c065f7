"""What everything that trains has in common: steps, a budget, a history and a checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from evolver.core.arrays import Arrays
from evolver.core.clock import working_seconds
from evolver.core.errors import EvolverError
from evolver.core.files import pack_arrays, unpack_arrays
from evolver.problems.base import Outcome, Problem, Request
from evolver.runs.folder import Files, record_file
from evolver.runs.migrations import upgraded_checkpoint
from evolver.runs.record import BEST, CHECKPOINT, FORMAT, HISTORY, Record, Stop, Summary
from evolver.runs.result import Run
from evolver.search.base import Asking

# Each setting that is a budget, with the count that it limits and the name for stopping there.
LIMITS: dict[str, tuple[str, Stop]] = {
    "generations": ("generations", "generations"),
    "max_episodes": ("episodes", "episodes"),
    "steps": ("steps", "steps"),
    "max_seconds": ("seconds", "time"),
}
CHANGEABLE = (*LIMITS, "stop_at_goal", "stop_when_exact", "test_cases", "cache")
"""The settings that a resumed run may change, as they leave its past true."""

PROGRESS_SECONDS = 0.1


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
    folder: Path | None = None
    carried: Files | None = None
    """The folder's content, where the job may not touch the folder itself."""

    def for_seed(self, seed: int, folder: Path | None = None) -> "Job":
        return replace(self, record=self.record.model_copy(update={"seed": seed}), folder=folder)


class Trainer(ABC):
    """One run in progress. Its results are always those of its last finished step."""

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
        self._clock = self._next_report = 0.0
        limits = ((getattr(self.settings, name, None), *rest) for name, rest in LIMITS.items())
        self._limits: list[Any] = [each for each in limits if each[0]]

    def step(self) -> Asking[None]:
        """Train for a generation or a round. End with `commit`, under `deferred_interrupt`."""
        raise NotImplementedError

    @abstractmethod
    def test(self) -> Asking[dict[str, Any]]:
        """Score the result on unseen cases, outside the budget. Returns fields of the summary."""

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
            self._clock + working_seconds(),
        )
        row = f"{before.generations},{columns},{now.episodes},{now.steps},{now.seconds:.4f}\n"
        self._history += row.encode()

    def advance(self, outcome: Outcome | None, seconds: float) -> Request | None:
        """Work until the next request, or to the end of a step or of the run.

        Args:
            outcome: The answer to the last request, if there was one.
            seconds: This run's share of the time that the answer took.
        """
        self._clock += seconds - working_seconds()
        try:
            return self._work.send(outcome)
        finally:
            self._clock += working_seconds()

    @property
    def stopped(self) -> Stop | None:
        """Why training is over, if it is."""
        if self.solved and self.stops_at_goal:
            return "goal"
        return next((stop for stop, share in self._spent(self.counts) if share >= 1), None)

    @property
    def stops_at_goal(self) -> bool:
        return bool(self.settings.stop_at_goal)

    def report(self, steps_ahead: int = 0) -> None:
        """Tell the listener how far the run is, if it has ended or a moment has passed."""
        if self.listener and (self.tested is not None or working_seconds() >= self._next_report):
            self._next_report, counts = working_seconds() + PROGRESS_SECONDS, self.counts
            spent = self._spent(counts._replace(steps=counts.steps + steps_ahead))
            done = (
                min(0.999, max((share for _, share in spent), default=0))
                if self.tested is None
                else 1.0
            )
            self.listener(Progress(self.job.record.seed, counts.generations, done, self.score))

    def open(self, content: bytes, name: object) -> None:
        """Go on from the checkpoint file `name`."""
        state = unpack_arrays(content, name)
        try:
            if "format" not in state:
                state = upgraded_checkpoint(state, self._checkpoint())
            if state["seed"] != self.job.record.seed:
                raise EvolverError(f"it belongs to another run, of seed {state['seed']}")
            self.restore(state)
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
        if not (self.counts.generations or self.tested):
            return None
        job, (details, files) = self.job, self.results(final)
        fields: dict[str, Any] = {
            "score": self.score,
            "solved": self.solved,
            "candidates": self.counts.generations,
        }
        fields |= self.counts._asdict() | details
        stopped = None if self.tested is None else self.stopped
        summary = Summary(stopped=stopped, **fields | (self.tested or {}))
        record = job.record.model_copy(update={"summary": summary})
        text, history = files.get(BEST, b"").decode(), self._history.decode()
        if job.folder:
            files |= {CHECKPOINT: pack_arrays(self._checkpoint()), HISTORY: history.encode()}
            files |= record_file(record)
        return self.RESULT(record, summary, text, history, job.folder, job.task, files)

    def _train(self) -> Generator[Request | None, Any, None]:
        while True:
            while not self.stopped:
                yield from self.step()
                yield None
            tested = yield from self.test()
            if self.stopped:  # or else the test has shown that the goal is not reached after all
                self.tested = tested
                yield None

    def _spent(self, counts: Counts) -> list[tuple[Stop, float]]:
        return [(stop, getattr(counts, count) / limit) for limit, count, stop in self._limits]

    def _checkpoint(self) -> Arrays:
        numbers = {**self.counts._asdict(), "format": FORMAT, "seed": self.job.record.seed}
        history = {"history": np.frombuffer(bytes(self._history), np.uint8)}
        return self.state() | history | {name: np.asarray(n) for name, n in numbers.items()}
