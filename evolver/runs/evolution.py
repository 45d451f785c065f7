"""One run in progress: its search, its budget, its history and its checkpoints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from evolver.core.clock import working_seconds
from evolver.core.errors import EvolverError
from evolver.core.files import read_arrays, scratch, write_arrays, write_atomically
from evolver.methods.catalogue import Method
from evolver.problems.base import Judge, Outcome, Request
from evolver.problems.task import Task
from evolver.runs.folder import BEST, CHECKPOINT, HISTORY, write_record
from evolver.runs.record import Record, Summary
from evolver.runs.result import Run
from evolver.search.base import Search
from evolver.search.settings import Settings

_HEADER = b"generation,best,mean,size,diversity,episodes,steps,seconds\n"
_COUNTS = ("episodes", "steps", "simulated", "seconds")


@dataclass(frozen=True)
class Job:
    """A run to start or, if its folder has a checkpoint, to go on with."""

    task: Task
    method: Method
    """Itself, since a worker process does not know the names that a user has registered."""
    settings: Settings
    record: Record
    folder: Path | None = None
    revised: bool = False
    """Whether the settings differ from those in the folder."""

    def new_search(self) -> Search:
        return self.method.search(self.task, self.settings, self.record.seed)


class Progress(NamedTuple):
    seed: int
    generation: int
    done: float
    """The share of the budget that is spent; 1 once the run has ended."""
    score: float


class LiveRun:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.search = job.new_search()
        self.episodes = self.steps = self.simulated = 0
        self.seconds = 0.0
        self.unseen: float | None = None
        self.intact = True
        """False after an error in the middle of `tell`, when the state must not be stored."""
        self._history = bytearray(_HEADER)
        self._between_generations = False
        if job.folder and (job.record.summary or (job.folder / CHECKPOINT).exists()):
            self._restore(job.folder / CHECKPOINT)
        if job.folder and job.revised:  # before any checkpoint that depends on them
            write_record(job.folder, job.record)

    def advance(self, outcome: Outcome, seconds: float) -> None:
        """Tell the search an outcome. `seconds` is this run's share of the time that it took."""
        self.intact, start = False, working_seconds()
        generation = self.search.tell(outcome.returns, outcome.traces)
        self.episodes += len(outcome.returns)
        self.steps += int(outcome.lengths.sum())
        self.simulated += outcome.simulated
        self.seconds += seconds + working_seconds() - start
        self._between_generations = generation is not None
        if generation:
            keys = np.sort(outcome.keys)
            diversity = (1 + np.count_nonzero(keys[1:] != keys[:-1])) / len(keys)
            self._history += b"%d,%r,%.6g,%.6g,%.4g,%d,%d,%.4f\n" % (
                self.search.generation - 1,
                float(generation.best),
                generation.mean,
                generation.size,
                diversity,
                self.episodes,
                self.steps,
                self.seconds,
            )
        self.intact = True

    @property
    def stopped(self) -> Literal["goal", "generations", "episodes", "time"] | None:
        settings = self.job.settings
        if not self._between_generations:
            return None
        if settings.stop_at_goal and self.search.solved:
            return "goal"
        if self.search.generation >= settings.generations:
            return "generations"
        if settings.max_episodes and self.episodes >= settings.max_episodes:
            return "episodes"
        if settings.max_seconds and self.seconds >= settings.max_seconds:
            return "time"
        return None

    def progress(self) -> Progress:
        settings, search = self.job.settings, self.search
        spent = max(
            search.generation / settings.generations,
            self.episodes / (settings.max_episodes or np.inf),
            self.seconds / (settings.max_seconds or np.inf),
        )
        done = 1.0 if self.stopped else min(spent, 1.0)
        return Progress(self.job.record.seed, search.generation, done, search.score)

    def test(self, scorer: Judge) -> None:
        """Score the best program on unseen seeds. This is no part of the search or its budget."""
        if self.job.task.seed_matters:
            seeds = np.array(self.job.task.unseen_seeds(self.job.settings.test_cases))
            request = Request.every(self.search.forest, self.search.champion, seeds)
            self.unseen = float(scorer.score([request])[0].returns.mean())

    def keep(self) -> Run | None:
        """The results so far, if there are any, written to the run's folder if it has one."""
        search, folder = self.search, self.job.folder
        if not (search.generation and self.intact):
            return None
        summary = Summary(
            score=search.score,
            unseen=self.unseen,
            solved=search.solved,
            generations=search.generation,
            candidates=search.candidates,
            stopped=self.stopped,
            **{name: getattr(self, name) for name in _COUNTS},
        )
        record = self.job.record.model_copy(update={"summary": summary})
        best = search.forest.program(search.champion[0])
        language = self.job.task.language
        text = language.text(language.simplified(best)) + "\n"
        if folder:
            # The checkpoint comes first and stands alone: resuming writes the rest anew from it.
            write_arrays(folder / CHECKPOINT, self._state())
            with scratch():
                write_atomically(folder / HISTORY, self._history)
                write_atomically(folder / BEST, text)
            write_record(folder, record)
        return Run(record, summary, text, self._history.decode(), folder, self.job.task)

    def _state(self) -> dict[str, np.ndarray]:
        return {
            **self.search.state(),
            **{name: np.asarray(getattr(self, name)) for name in _COUNTS},
            "between_generations": np.asarray(self._between_generations),
            "history": np.frombuffer(bytes(self._history), np.uint8),
            "language": np.array(self.search.forest.language.names),
            "seed": np.asarray(self.job.record.seed),
            "step_limit": np.asarray(self.job.task.step_limit),
        }

    def _restore(self, checkpoint: Path) -> None:
        if not checkpoint.exists():
            raise EvolverError(
                f"cannot go on without {checkpoint}; a study keeps its finished runs' "
                "checkpoints only with keep_everything = true"
            )
        state = read_arrays(checkpoint)
        try:
            if tuple(state["language"]) != self.search.forest.language.names:
                raise EvolverError(f"{checkpoint} was made with other sensors or actions")
            if state["seed"] != self.job.record.seed:
                raise EvolverError(f"{checkpoint} belongs to another run, of seed {state['seed']}")
            if (limit := state["step_limit"]) != self.job.task.step_limit:
                raise EvolverError(f"{checkpoint} was made with a step limit of {limit}")
            self.search.restore(state)
            for name in _COUNTS:
                setattr(self, name, type(getattr(self, name))(state[name]))
            self._between_generations = bool(state["between_generations"])
            self._history = bytearray(state["history"].astype(np.uint8, casting="no"))
            *_, unfinished = rows = self._history.split(b"\n")
            if unfinished or len(rows) != self.search.generation + 2:
                raise ValueError("its history does not fit its generation")
        except EvolverError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise EvolverError(f"{checkpoint} is damaged: {cause}") from None
