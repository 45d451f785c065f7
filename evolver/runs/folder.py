"""The run folder: making one, holding it, and reading its record."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from evolver import regression
from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_text, write_atomically
from evolver.runs.record import FORMAT, Record

RECORD, HISTORY, BEST, CHECKPOINT = "run.json", "history.csv", "best.lisp", "checkpoint.npz"
_LOCK = ".lock"

Location = str | PathLike[str]


class _Taken(EvolverError):
    """The folder is another run's."""


def checked_path(location: Location) -> Path:
    if not isinstance(location, str | PathLike) or "\0" in str(location):
        raise EvolverError(f"expected a path, not {location!r:.80}")
    return Path(location)


def new_folder(*words: object, parent: Path = Path("runs")) -> Path:
    """Make an empty folder named after `words`, numbered if that name is taken."""
    name = re.sub(r"[^\w.-]+", "-", "-".join(map(str, words))).strip("-.")
    with explained("create", parent):
        parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            folder = parent / (name if number == 1 else f"{name}-{number}")
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            break
    return folder


def start_folders(out: Path, records: Sequence[Record], nested: bool) -> list[Path]:
    """Give each record a folder: `out` itself, or `out/seed-N` if `nested`. Never overwrites."""
    with explained("create", out):
        out.mkdir(parents=True, exist_ok=True)
    refuse_if_used(out)
    with held(out):
        refuse_if_used(out)
        folders = [out / f"seed-{record.seed}" if nested else out for record in records]
        for folder, record in zip(folders, records, strict=True):
            with explained("create", folder):
                folder.mkdir(exist_ok=True)
            write_record(folder, record)
    return folders


@contextmanager
def undone_on_error(out: Path) -> Iterator[None]:
    """If the block fails before any run has a result, take away what it made for `out`.

    `out` must be new or empty, so that all in it is the block's own.
    """
    with explained("create", out):
        missing = [folder for folder in (out, *out.parents) if not folder.exists()]
    if not missing:
        refuse_if_used(out)
    try:
        yield
    except _Taken:
        raise
    except Exception:
        with suppress(OSError):
            nested = list(out.glob("seed-*"))
            if not any((folder / CHECKPOINT).exists() for folder in (*nested, out)):
                for folder in (*nested, out):
                    (folder / RECORD).unlink(missing_ok=True)
                    (folder / _LOCK).unlink(missing_ok=True)
                missing = nested + missing
        for folder in missing:
            with suppress(OSError):  # only an empty folder can be removed
                folder.rmdir()
        raise


def refuse_if_used(out: Path) -> None:
    with explained("read", out):
        if any(entry.name != _LOCK for entry in out.iterdir()):
            raise _Taken(
                f"{out} is not empty, and a run never overwrites; choose another folder, "
                "or go on with a run in it by `evolver resume`"
            )


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Be the only writer. The system frees the lock however the process ends."""
    lock = FileLock(folder / _LOCK, timeout=0)
    with explained("write to", folder):
        try:
            lock.acquire()
        except Timeout:
            raise _Taken(f"another process is writing to {folder}") from None
    try:
        yield
    finally:
        lock.release()


def write_record(folder: Path, record: Record) -> None:
    write_atomically(folder / RECORD, record.model_dump_json(indent=2) + "\n")


def read_record(folder: Path) -> Record:
    (only, *others) = run_folders(folder)
    if only != folder:
        raise EvolverError(f"{folder} holds {1 + len(others)} run(s); name one, such as {only}")
    path = folder / RECORD
    try:
        fields = json.loads(read_text(path))
        if fields["format"] > FORMAT:
            raise EvolverError(
                f"{folder} has format {fields['format']} and this version reads up to {FORMAT}; "
                "upgrade gym-gridagents"
            )
        return Record.model_validate(fields)
    except ValidationError as error:
        cause = error.errors()[0]
        place = ".".join(map(str, cause["loc"]))
        raise EvolverError(f"{path} is damaged: {place}: {cause['msg']}") from None
    except EvolverError:
        raise
    except (ValueError, RecursionError) as error:
        raise EvolverError(f"{path} is damaged: {error}") from None
    except (KeyError, TypeError):
        raise EvolverError(f"{path} is damaged: it has no format number") from None


def run_folders(folder: Path) -> list[Path]:
    """The folder itself if it is a run's, or else the run folders directly in it, by seed."""
    with explained("read", folder):
        if (folder / RECORD).exists():
            return [folder]
        inside = [entry for entry in folder.iterdir() if (entry / RECORD).exists()]
    if not inside and (folder / regression.MODEL).exists():
        raise EvolverError(
            f"{folder} is a regression; `evolver predict` and `evolver resume` take it"
        )
    if not inside:
        raise EvolverError(f"{folder} is not a run folder: it has no {RECORD}")
    return sorted(inside, key=lambda entry: (len(entry.name), entry.name))
