"""The run folder: making one, holding it, and reading its record."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from evolver.core.errors import EvolverError
from evolver.core.files import explained, write_atomically
from evolver.core.validation import read_stored
from evolver.runs.migrations import FORMAT_1_REGRESSION, regression_record, upgraded_record
from evolver.runs.record import CHECKPOINT, FORMAT, RECORD, Record

_LOCK = ".lock"

Files = Mapping[str, bytes]
"""A run folder's content, by file name."""


class _Taken(EvolverError):
    """The folder is another run's."""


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
    _refuse_if_used(out)
    with held(out):
        _refuse_if_used(out)
        folders = [out / f"seed-{record.seed}" if nested else out for record in records]
        for folder, record in zip(folders, records, strict=True):
            with explained("create", folder):
                folder.mkdir(exist_ok=True)
            write_files(folder, record_file(record))
    return folders


@contextmanager
def undone_on_error(out: Path) -> Iterator[None]:
    """If the block fails before any run has a result, take away what it made for `out`.

    `out` must be new or empty, so that all in it is the block's own.
    """
    with explained("create", out):
        missing = [folder for folder in (out, *out.parents) if not folder.exists()]
    if not missing:
        _refuse_if_used(out)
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


def _refuse_if_used(out: Path) -> None:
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


def record_file(record: Record) -> Files:
    return {RECORD: (record.model_dump_json(indent=2) + "\n").encode()}


def write_files(folder: Path, files: Files) -> None:
    """Replace each file whole. Resuming writes the others anew from the checkpoint, so it is first.

    The record, which says how far the run got, is last.
    """
    for name in sorted(files, key=lambda name: (name != CHECKPOINT, name == RECORD)):
        durable = name in (CHECKPOINT, RECORD) or CHECKPOINT not in files
        write_atomically(folder / name, files[name], durable)


def read_record(folder: Path) -> Record:
    """The record of one run, in today's form whatever its format."""
    (only, *others) = run_folders(folder)
    if only != folder:
        raise EvolverError(f"{folder} holds {1 + len(others)} run(s); name one, such as {only}")
    if not (folder / RECORD).exists():
        return regression_record(folder)
    record = read_stored(Record, folder / RECORD, FORMAT)
    return record if record.format == FORMAT else upgraded_record(record, folder)


def run_folders(folder: Path) -> list[Path]:
    """The folder itself if it is a run's, or else the run folders directly in it, by seed."""
    refuse_file(folder)
    with explained("read", folder):
        if (folder / RECORD).exists() or (folder / FORMAT_1_REGRESSION).exists():
            return [folder]
        inside = [entry for entry in folder.iterdir() if (entry / RECORD).exists()]
    if not inside:
        raise EvolverError(f"{folder} is not a run folder: it has no {RECORD}")
    return sorted(inside, key=lambda entry: (len(entry.name), entry.name))


def refuse_file(folder: Path) -> None:
    with explained("read", folder):
        if folder.is_file():
            raise EvolverError(
                f"{folder} is a file, where a run's folder belongs; `evolver eval FILE --env ENV` "
                "scores a program file"
            )
