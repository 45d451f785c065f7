"""The study folder: `study.json`, and `ENVIRONMENT/METHOD/seed-N` for each run."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_text, write_atomically
from evolver.core.settings import flattened
from evolver.runs.folder import RECORD, held
from evolver.studies.manifest import MANIFEST, Manifest, read_manifest
from evolver.studies.plan import Cell
from evolver.studies.work import Files, files_in

PLAN, ERROR = "plan.json", "error.txt"
_WRITERS = 16  # each file waits for the disk, and threads share that wait


@contextmanager
def opened(out: Path, manifest: Manifest, cells: Sequence[Cell]) -> Iterator[None]:
    """Hold a new study folder, or an earlier one whose runs this study would make again."""
    with explained("create", out):
        out.mkdir(parents=True, exist_ok=True)
        if (out / MANIFEST).exists():
            read_manifest(out)
        elif any(entry.name not in (".lock", f".{MANIFEST}.draft") for entry in out.iterdir()):
            raise EvolverError(f"{out} is not empty and holds no study; choose another folder")
    with held(out):
        for cell in cells:
            _refuse_if_changed(cell, cell.listing.folder(out))
        write_atomically(out / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        for cell in cells:
            folder = cell.listing.folder(out)
            with explained("create", folder):
                folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / PLAN, json.dumps(cell.trainer.plan(), indent=2) + "\n")
        yield


def _refuse_if_changed(cell: Cell, folder: Path) -> None:
    if all(path.name == ERROR for path in folder.glob("seed-*/*")):
        return
    try:
        before = flattened(json.loads(read_text(folder / PLAN)))
    except (json.JSONDecodeError, RecursionError, AttributeError):
        raise EvolverError(f"{folder / PLAN} is damaged") from None
    now = flattened(cell.trainer.plan())
    # Settings come last, since their defaults follow from the environment and the method.
    for name in sorted(before | now, key=lambda name: name.startswith("settings")):
        if before.get(name, {}) != now.get(name, {}):
            raise EvolverError(
                f"the study has changed since its runs of {cell} were made: {name} was "
                f"{before.get(name)!r:.60} and is now {now.get(name)!r:.60}; "
                f"choose another folder, or delete {folder} to make those runs again"
            )


def fetch(folder: Path) -> Files:
    with explained("read", folder):
        return {name: content for name, content in files_in(folder).items() if name != ERROR}


def keep(folders: Mapping[Path, Files]) -> None:
    with ThreadPoolExecutor(_WRITERS) as threads:
        list(threads.map(_keep_one, folders, folders.values()))


def _keep_one(folder: Path, files: Files) -> None:
    """Make `files` the folder's content. The record, which says how far it got, comes last."""
    with explained("write to", folder):
        folder.mkdir(exist_ok=True)
        for name in sorted(files, key=lambda name: name == RECORD):
            write_atomically(folder / name, files[name])
        for path in list(folder.glob("[!.]*")):
            if path.name not in files and path.is_file():
                path.unlink()


def keep_error(folder: Path, error: str) -> None:
    with explained("write to", folder):
        folder.mkdir(exist_ok=True)
    write_atomically(folder / ERROR, error.encode(errors="replace"))
