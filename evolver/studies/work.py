"""One job, wherever it runs. Run folders travel to it and back as bytes."""

import threading
import traceback
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import NamedTuple

from evolver.core.errors import EvolverError
from evolver.core.files import scratch
from evolver.runs.folder import RECORD, read_record
from evolver.studies.trainers import Trainer

Files = dict[str, bytes]

# Threads would gain nothing, count each other's seconds and share torch's generator.
_ONE_JOB_A_PROCESS = threading.Lock()


class Delivery(NamedTuple):
    folders: dict[int, Files]
    scores: dict[int, float]
    """The final score of each run that has finished."""
    error: str | None
    """One line, and then the traceback."""


def work(
    trainer: Trainer,
    folders: Mapping[int, Files],
    seconds: float,
    keep_everything: bool,
    room: str | None,
) -> Delivery:
    """Take each seed's run on from its files, for about `seconds`, in a folder under `room`."""
    with _ONE_JOB_A_PROCESS, TemporaryDirectory(prefix="evolver-", dir=room) as home, scratch():
        places = {seed: Path(home, f"seed-{seed}") for seed in folders}
        for seed, place in places.items():
            place.mkdir()
            for name, content in folders[seed].items():
                (place / name).write_bytes(content)
        error = None
        try:
            trainer.train(places, monotonic() + seconds)
        except KeyboardInterrupt:
            pass  # the folders are up to date, and the parent decides what comes next
        except Exception as failure:
            error = described(failure).replace(home, "...")
        scores = {seed: final_score(trainer, place) for seed, place in places.items()}
        finished = {seed: score for seed, score in scores.items() if score is not None}
        for seed in () if keep_everything else finished:
            trainer.slim(places[seed])
        return Delivery({seed: files_in(place) for seed, place in places.items()}, finished, error)


def final_score(trainer: Trainer, folder: Path) -> float | None:
    """A run's mean return on unseen seeds, or None if it has not finished."""
    summary = read_record(folder).summary if (folder / RECORD).exists() else None
    if summary is None or summary.stopped is None:
        return None
    if summary.unseen is None and not trainer.task.seed_matters:
        return summary.score / int(trainer.record.settings.get("cases", 1))
    return summary.unseen  # None if it was stopped between its last generation and its test


def files_in(folder: Path) -> Files:
    """A run's own files, without locks and drafts."""
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def described(error: BaseException) -> str:
    kind = "" if isinstance(error, EvolverError) else f"{type(error).__name__}: "
    return f"{kind}{' '.join(str(error).split())}\n\n{''.join(traceback.format_exception(error))}"
