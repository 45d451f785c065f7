"""The study folder: `study.json`, and `ENVIRONMENT/METHOD/seed-N` for each run."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolver.baselines.untrained import OWN
from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_text, write_atomically
from evolver.core.settings import flattened
from evolver.runs.folder import Files, held, write_files
from evolver.runs.migrations import format_1_arguments
from evolver.runs.record import BEST, CHECKPOINT, HISTORY, RECORD
from evolver.runs.result import Run
from evolver.studies.manifest import MANIFEST, Manifest, read_manifest
from evolver.studies.plan import Cell, plan_job

PLAN, ERROR = "plan.json", "error.txt"
_EVEN_ROWS = 200


@contextmanager
def opened(out: Path, manifest: Manifest, cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Hold a new study folder, or an earlier one of this study. Yields the cells to run in it."""
    with explained("create", out):
        out.mkdir(parents=True, exist_ok=True)
        if (out / MANIFEST).exists():
            read_manifest(out)
        elif any(entry.name not in (".lock", f".{MANIFEST}.draft") for entry in out.iterdir()):
            raise EvolverError(f"{out} is not empty and holds no study; choose another folder")
    with held(out):
        continued = [_continued(cell, cell.listing.folder(out)) for cell in cells]
        write_atomically(out / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
        for cell in continued:
            folder = cell.listing.folder(out)
            with explained("create", folder):
                folder.mkdir(parents=True, exist_ok=True)
                if cell.job.record.method == OWN:  # it may have changed, so it is scored again
                    for name in (RECORD, BEST, CHECKPOINT):
                        run = cell.listing.run_folder(out, cell.listing.seeds[0])
                        (run / name).unlink(missing_ok=True)
            plan = _plan(cell) | {"given": sorted(cell.given)}
            plan |= {"is_default": True} if cell.is_default else {}
            write_atomically(folder / PLAN, json.dumps(plan, indent=2) + "\n")
        yield continued


def _plan(cell: Cell) -> dict[str, Any]:
    """Everything but the seed that decides a run's result."""
    return cell.job.record.model_dump(include={"env", "env_kwargs", "method", "settings"})


def _continued(cell: Cell, folder: Path) -> Cell:
    """The cell as its stored runs were made, or an error if the study itself has changed.

    Where neither the study of then nor of today names a setting, the stored value holds. So a
    release that adds a setting, or changes a default, changes no study.
    """
    if all(path.name == ERROR for path in folder.glob("seed-*/*")):
        return cell
    plan = _plan(cell)
    try:
        stored = json.loads(read_text(folder / PLAN))
        settings = flattened(stored["settings"])
        if "given" not in stored:  # format 1, since which only these two defaults have changed
            stored["given"] = settings.keys() - {"cases", "goal"}
            plan["env_kwargs"] = format_1_arguments(cell.job.task.kwargs)
        was_default = stored.pop("is_default", False)
        named, before = {*stored.pop("given"), *cell.given}, flattened(stored)
    except (json.JSONDecodeError, RecursionError, AttributeError, LookupError, TypeError):
        raise EvolverError(f"{folder / PLAN} is damaged") from None
    if (
        was_default and cell.is_default and stored.get("method") != cell.job.record.method
    ):  # today's is another
        cell = replace(cell, job=plan_job(cell.job.task, stored.get("method"), cell.given))
        plan = _plan(cell)
    now, kept = flattened(plan), {}
    # Settings come last, since their defaults follow from the environment and the method.
    for name in sorted(before | now, key=lambda name: name.startswith("settings")):
        setting = name.removeprefix("settings.")
        if before.get(name, {}) == now.get(name, {}):
            continue
        if name == setting or named & {setting, setting.partition(".")[0]}:
            raise EvolverError(
                f"the study has changed since its runs of {cell} were made: {name} was "
                f"{before.get(name)!r:.60} and is now {now.get(name)!r:.60}; "
                f"choose another folder, or delete {folder} to make those runs again"
            )
        if name in before and cell.job.settings:
            kept[setting] = before[name]
    job = cell.job
    return (
        replace(cell, job=plan_job(job.task, job.record.method, kept | dict(cell.given)))
        if kept
        else cell
    )


def fetch(folder: Path) -> Files:
    """What a run needs to go on."""
    with explained("read", folder):
        return {path.name: path.read_bytes() for path in folder.glob(CHECKPOINT)}


def keep(run: Run, everything: bool) -> None:
    """Write a run's folder. Without `everything`, a finished one keeps what a report needs."""
    folder, files = run.folder, dict(run.files)
    assert folder
    if run.stopped and not everything:
        del files[CHECKPOINT]
        files[HISTORY] = _thinned(run.history_csv).encode()
    with explained("write to", folder):
        folder.mkdir(exist_ok=True)
        write_files(folder, files)
        for name in {CHECKPOINT, ERROR} - files.keys():
            (folder / name).unlink(missing_ok=True)


def _thinned(history: str) -> str:
    """Evenly spaced rows, and all at which `best` changes."""
    header, *rows = history.splitlines(keepends=True)
    column, stride = header.split(",").index("best"), max(1, len(rows) // _EVEN_ROWS)
    best = [row.split(",")[column] for row in rows]
    kept = [
        row
        for index, row in enumerate(rows)
        if index % stride == 0 or index == len(rows) - 1 or best[index] != best[index - 1]
    ]
    return "".join([header, *kept])


def keep_error(folder: Path, error: str) -> None:
    with explained("write to", folder):
        folder.mkdir(exist_ok=True)
    write_atomically(folder / ERROR, error.encode(errors="replace"))
