"""The Python call that runs a study."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import loky

from evolver.api.training import check_workers
from evolver.core.errors import EvolverError, check_progress
from evolver.core.files import Location, checked_path
from evolver.core.memory import machine_bytes
from evolver.core.processes import WORKER_BYTES
from evolver.runs.pools import ClusterPool, Pool
from evolver.runs.tensorboard import checked_logs
from evolver.runs.workers import Workers
from evolver.studies import store
from evolver.studies.design import Design, StudySource, read_design
from evolver.studies.manifest import Manifest, file_name
from evolver.studies.plan import Cell, plan_cells
from evolver.studies.running import Failure, StudyProgress, StudySchedule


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
    tensorboard: Location | None = None,
) -> Study:
    """Run environments × methods × seeds, leaving out the runs that `out` has already.

    Args:
        source: A built-in study's name, a TOML file, or the same content as a dict.
        out: The study's folder; by default one under runs/.
        quick: Run the study's short form.
        workers: The local processes, by default one a core if memory allows. With `executor`,
            how many jobs that runs at once.
        cluster: The address of a Dask scheduler to send the jobs to.
        executor: A `concurrent.futures.Executor` to send them to.
        progress: Is given `(finished, failed, total, news)` as runs end.
        tensorboard: A folder of TensorBoard logs, which gets one for each run that trains.

    Returns:
        The folder, the number of finished runs, and the failures. A failed run stops no other.

    Raises:
        EvolverError: The study is malformed, or has changed since the runs in `out` were made.

    Example:
        >>> design = {"seeds": 1, "environments": ["SantaFe-v0"], "methods": ["scripted"]}
        >>> evolver.study(design, "runs/tiny", workers=1).finished  # doctest: +SKIP
        1
    """
    if cluster is not None and (workers is not None or executor is not None):
        raise EvolverError("a cluster has its own workers; give the one or the other")
    if not (executor is None or isinstance(executor, Executor)):
        raise EvolverError(f"executor must be a concurrent.futures.Executor, not {executor!r:.80}")
    check_progress(progress)
    if workers is not None:
        check_workers(workers)
    logs, design = checked_logs(tensorboard), read_design(source)
    cells = plan_cells(design, quick)
    folder = default_folder(source, quick) if out is None else checked_path(out)
    manifest = Manifest(
        title=design.title,
        description=design.description,
        quick=quick,
        listings=[cell.listing for cell in cells],
        claims=design.claims,
        summed_curves=design.summed_curves,
    )
    if cluster is not None:
        pool: Pool = ClusterPool(cluster)
    elif executor is not None:
        pool = Pool(executor, workers or loky.cpu_count())
    else:
        pool = Workers(_local_workers(cells, workers))
    with closing(pool), store.opened(folder, manifest, cells) as continued:
        schedule = StudySchedule(folder, continued, design.keep_everything, progress, logs)
        with closing(schedule):
            schedule.finish(pool)
    return Study(folder, schedule.finished, sorted(schedule.failures))


def _local_workers(cells: Sequence[Cell], wanted: int | None) -> int:
    largest = max(cells, key=lambda cell: cell.job.memory)
    each = largest.job.memory + WORKER_BYTES
    fitting = max(1, int(machine_bytes() / each))
    runs = sum(len(cell.listing.seeds) for cell in cells)
    count = min(runs, wanted or min(loky.cpu_count(), fitting))
    count = min(count, *(cell.job.most_processes for cell in cells))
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
