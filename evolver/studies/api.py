"""The Python call that runs a study."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import loky

from evolver.api.training import check_workers
from evolver.core.errors import EvolverError, check_progress
from evolver.methods.memory import machine_bytes
from evolver.runs.folder import Location, checked_path
from evolver.runs.pools import ClusterPool, LocalPool, Pool
from evolver.runs.schedule import Failure, Schedule, StudyProgress
from evolver.studies import store
from evolver.studies.design import Design, StudySource, read_design
from evolver.studies.manifest import Manifest, file_name
from evolver.studies.plan import Cell, plan_cells

_IDLE_WORKER_BYTES = 200 << 20


@dataclass(frozen=True)
class Study:
    folder: Path
    finished: int
    """How many runs have ended, in this call or an earlier one."""
    failures: list[Failure]


def study(
    source: StudySource,
    out: Location | None = None,
    *,
    quick: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    progress: Callable[[StudyProgress], None] | None = None,
) -> Study:
    """Make the runs of a study that `out` does not have yet.

    `source` is a built-in study's name, a TOML file, or the same content as a dict. Jobs go to
    `workers` local processes (by default one a core, if memory allows), to the Dask scheduler at
    `cluster`, or to `executor`, with `workers` then saying how many jobs it runs at once.
    """
    if cluster is not None and (workers is not None or executor is not None):
        raise EvolverError("a cluster has its own workers; give the one or the other")
    if not (executor is None or isinstance(executor, Executor)):
        raise EvolverError(f"executor must be a concurrent.futures.Executor, not {executor!r:.80}")
    check_progress(progress)
    if workers is not None:
        check_workers(workers)
    design = read_design(source)
    cells = plan_cells(design, quick)
    folder = default_folder(source, quick) if out is None else checked_path(out)
    manifest = Manifest(
        title=design.title,
        description=design.description,
        quick=quick,
        listings=[cell.listing for cell in cells],
        claims=design.claims,
    )
    if cluster is not None:
        pool: Pool = ClusterPool(cluster)
    elif executor is not None:
        pool = Pool(executor, workers or loky.cpu_count())
    else:
        pool = LocalPool(_local_workers(cells, workers))
    with closing(pool), store.opened(folder, manifest, cells):
        schedule = Schedule(folder, cells, design.keep_everything, progress)
        schedule.finish(pool)
    return Study(folder, schedule.finished, sorted(schedule.failures))


def _local_workers(cells: Sequence[Cell], wanted: int | None) -> int:
    largest = max(cells, key=lambda cell: cell.trainer.memory)
    each = largest.trainer.memory + _IDLE_WORKER_BYTES
    fitting = max(1, int(machine_bytes() / each))
    runs = sum(len(cell.listing.seeds) for cell in cells)
    count = min(runs, wanted or min(loky.cpu_count(), fitting))
    if count > fitting:
        raise EvolverError(
            f"a worker needs about {each / 2**30:.1f} GiB for {largest}, so this machine has "
            f"memory for {fitting}, not {count}; use fewer workers"
        )
    return int(count)


def default_folder(source: StudySource, quick: bool) -> Path:
    """Always the same for one study, so that running it again resumes it."""
    name = read_design(source).title if isinstance(source, Mapping | Design) else Path(source).stem
    return Path("runs", file_name(name) + "-quick" * quick)
