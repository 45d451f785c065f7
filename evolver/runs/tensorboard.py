"""Runs as TensorBoard logs, under Stable-Baselines3's tags and against environment steps."""

import os
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError, missing_extra
from evolver.core.files import Location, checked_path, explained
from evolver.methods.catalogue import is_self_play
from evolver.problems.base import has_failed
from evolver.runs.folder import new_folder
from evolver.runs.result import Run
from evolver.runs.returns import training_returns

_EVEN_POINTS = 200


def checked_logs(location: Location | None) -> Path | None:
    """The folder for the logs, if any. It is not made yet, as it may lie inside a new run's."""
    if location is None:
        return None
    if not find_spec("tensorboard"):
        raise missing_extra("logging to TensorBoard", "tensorboard")
    path = checked_path(location).absolute()
    with explained("create", path):
        there = next(each for each in (path, *path.parents) if each.exists())
    if not (there.is_dir() and os.access(there, os.W_OK)):
        raise EvolverError(f"cannot log to {location}: {there} is no folder that can be written to")
    return path


class Log:
    """One run's log. It gets a new folder in `logs`, named after `words`, with its first point."""

    def __init__(self, logs: Path, *words: object) -> None:
        self._logs, self._words = logs, words
        self._writer: Any = None
        self._last_steps: dict[str, float] = {}

    def update(self, run: Run) -> None:
        """Add what the run's history has gained."""
        history = run.history if run.generations or run.score_episodes else {}
        if not history:
            return
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        with explained("write to", self._logs):
            if self._writer is None:
                self._writer = EventFileWriter(str(new_folder(*self._words, parent=self._logs)))
                self._began = time.time() - run.seconds
            steps, seconds = (np.append(0, history[name]) for name in (_axis(run), "seconds"))
            for tag, *curve in _curves(run):
                for step, value in self._new_points(tag, *curve):
                    when = self._began + np.interp(step, steps, seconds)
                    event = Event(step=int(step), wall_time=when)
                    event.summary.value.add(tag=tag, simple_value=value)
                    self._writer.add_event(event)
            self._writer.flush()

    def close(self) -> None:
        if self._writer:
            with explained("write to", self._logs):
                self._writer.close()

    def _new_points(self, tag: str, steps: Floats, values: Floats) -> list[list[float]]:
        """Evenly spaced ones, since a second can bring thousands of generations."""
        is_new = (steps > self._last_steps.get(tag, -1)) & np.isfinite(values) & ~has_failed(values)
        if not len(points := np.column_stack([steps, values])[is_new]):
            return []
        self._last_steps[tag] = points[-1, 0]
        kept = np.unique(np.linspace(0, len(points) - 1, _EVEN_POINTS).round().astype(int))
        return list(points[kept].tolist())


def _axis(run: Run) -> str:
    """A regression takes no steps in an environment."""
    return "steps" if "goal" in run.settings else "generation"


def _curves(run: Run) -> Iterator[tuple[str, Floats, Floats]]:
    """Each tag, with its steps and its values."""
    history, steps = run.history, run.history[_axis(run)]
    best = history["best"] / run.record.cases
    if "size" in history:
        yield "evolution/mean_size", steps, history["size"]
    if _axis(run) != "steps":
        yield "train/loss", steps, np.where(has_failed(best), np.nan, -best)
        return
    yield "time/fps", steps, steps / history["seconds"].clip(min=1e-4)
    if run.unseen is not None:
        yield "eval/unseen_reward", steps[-1:], np.array([run.unseen])
    if is_self_play(run.method):  # whose scores overlay with nothing
        yield "evolution/self_play_reward", steps, best
    elif "greedy" in history:
        yield "rollout/ep_rew_mean", *training_returns(run)
        yield "eval/mean_reward", steps, np.maximum(history["greedy"], history["sampled"])
    else:
        yield "rollout/ep_rew_mean", steps, best
        yield "eval/mean_reward", steps, best
        yield "evolution/mean_reward", steps, history["mean"] / run.record.cases
