"""The Python calls that start and continue runs."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from evolver import regression
from evolver.api.starting import plan_from_start, with_start
from evolver.api.teachers import plan_with_teacher, with_teacher
from evolver.baselines.ppo.planning import plan_ppo
from evolver.baselines.ppo.result import KIND as PPO
from evolver.core.clock import working_seconds
from evolver.core.errors import EvolverError, check_progress
from evolver.core.files import Location, checked_path
from evolver.core.memory import check_memory
from evolver.core.processes import WORKER_BYTES
from evolver.core.settings import Values, flattened
from evolver.distillation.planning import plan_distillation
from evolver.distillation.settings import KIND as DISTILLED
from evolver.methods.catalogue import find_method
from evolver.methods.starting import started
from evolver.problems.episodes import Episodes
from evolver.problems.evaluation import checked_seeds
from evolver.problems.policies import AnyPolicy
from evolver.problems.task import EnvSource, Task
from evolver.regression.training import plan_regression, stored_examples
from evolver.runs.evolution import KIND as EVOLVED
from evolver.runs.evolution import plan_evolution
from evolver.runs.folder import read_record, run_folders, start_folders, undone_on_error
from evolver.runs.loop import train
from evolver.runs.planning import planned
from evolver.runs.record import Record
from evolver.runs.reopening import task_to_resume
from evolver.runs.result import Run
from evolver.runs.tensorboard import checked_logs
from evolver.runs.trainer import CHANGEABLE, Job, Listener
from evolver.search.base import Search

MAX_RUNS = 100_000
MAX_WORKERS = 1024

# Each kind of run that can be resumed, with what plans it from its task, method and settings.
_PLANNERS: Mapping[str, Any] = {
    EVOLVED: plan_evolution,
    PPO: plan_ppo,
    DISTILLED: plan_distillation,
    regression.KIND: plan_regression,
}


def evolve(
    env: EnvSource,
    method: str | None = None,
    seed: int = 0,
    *,
    workers: int | None = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    tensorboard: Location | None = None,
    **settings: Any,
) -> Run:
    """Evolve a program for an environment.

    Args:
        env: An id, `MODULE:ID`, `MODULE:FUNCTION`, a function that makes an environment, or one.
        method: A name from `evolver methods`; None or "default" is the one that suits the task.
        seed: Fixes the run.
        workers: The processes that share its episodes, this one included. It changes no result.
            None means every core, if the environment is slow enough to gain.
        env_kwargs: Arguments for the environment.
        out: A new or empty folder to keep the run in. Without it nothing is written.
        progress: Is given `(seed, generation, done, score)` several times a second.
        tensorboard: A folder of TensorBoard logs, which gets one for this run.
        **settings: The method's settings, such as `generations` or `max_seconds`. `start` is a
            program to go on from: its text, a controller, a run, a run folder or a file.

    Returns:
        The run, whose `best` is the program.

    Raises:
        EvolverError: An argument or the environment is unusable, or a file cannot be written.
        Interrupted: Ctrl-C or SIGTERM came. This, like any exception that ends the training, the
            environment's own included, has the result so far in `runs`.

    Example:
        >>> evolver.evolve("SantaFe-v0", seed=0).score
        89.0
    """
    job = planned(plan_from_start, env, env_kwargs, method, settings, progress, seed)
    return start(logged(job, tensorboard), [seed], out, False, workers, progress)[0]


def evolve_many(
    env: EnvSource,
    seeds: Iterable[int],
    method: str | None = None,
    *,
    workers: int | None = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    tensorboard: Location | None = None,
    **settings: Any,
) -> list[Run]:
    """Make the runs that `evolve` would make for many seeds, but faster together.

    Args:
        env: An id, `MODULE:ID`, `MODULE:FUNCTION`, a function that makes an environment, or one.
        seeds: One for each run, all different.
        method: As for `evolve`, and so are `env_kwargs`, `progress`, `tensorboard` and `settings`.
        workers: The processes that share the runs. It changes no result. With None, the runs
            stay in this process and share their episodes, as in `evolve`.
        out: A new or empty folder, which gets a folder `seed-N` for each run.

    Returns:
        The runs, in the order of `seeds`.

    Raises:
        EvolverError, Interrupted: As `evolve` does.

    Example:
        >>> runs = evolver.evolve_many("SantaFe-v0", range(3), "gp", generations=2)
        >>> [run.seed for run in runs]
        [0, 1, 2]
    """
    job = planned(plan_from_start, env, env_kwargs, method, settings)
    return start(logged(job, tensorboard), seeds, out, True, workers, progress)


def train_ppo(
    env: EnvSource,
    seed: int = 0,
    *,
    method: str = "ppo",
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    tensorboard: Location | None = None,
    **settings: Any,
) -> Run:
    """Train Stable-Baselines3's PPO as a baseline. It needs the `rl` extra.

    Args:
        env: An id, `MODULE:ID`, `MODULE:FUNCTION`, a function that makes an environment, or one.
        seed: As for `evolve`, and so are `env_kwargs`, `out`, `progress` and `tensorboard`.
        method: "ppo" or "recurrent-ppo".
        **settings: Those of `evolver methods ppo`, over the task's recipe.

    Returns:
        The run, whose `best` and `final` are policies.

    Raises:
        EvolverError, Interrupted: As `evolve` does.

    Example:
        >>> evolver.train_ppo("CartPole-v1", steps=2048).steps  # doctest: +SKIP
        2048
    """
    job = planned(plan_ppo, env, env_kwargs, method, settings, progress, seed)
    return start(logged(job, tensorboard), [seed], out, False, 1, progress)[0]


def distill(
    env: EnvSource,
    teacher: "AnyPolicy | Run | Location | None" = None,
    seed: int = 0,
    *,
    workers: int | None = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    out: Location | None = None,
    progress: Listener | None = None,
    tensorboard: Location | None = None,
    **settings: Any,
) -> Run:
    """Make a small program that does what a teacher does, or better.

    Args:
        env: An id, `MODULE:ID`, `MODULE:FUNCTION`, a function that makes an environment, or one.
        teacher: A run, whatever `load` opens, or whatever `evaluate` scores. With None, PPO is
            trained first, which needs the `rl` extra.
        seed: As for `evolve`, and so are `workers`, `env_kwargs`, `out`, `progress` and
            `tensorboard`.
        **settings: Those of `evolver methods distill`, such as `steps` or `ppo={"gamma": 0.9}`.

    Returns:
        The run, whose `best` is the program. Its `steps` include the training of the teacher.

    Raises:
        EvolverError, Interrupted: As `evolve` does.

    Example:
        >>> run = evolver.distill("CartPole-v1", lambda seen: int(seen[2] + seen[3] > 0), steps=1)
        >>> run.method, run.stopped
        ('distill', 'steps')
    """
    given = settings | {"teacher": teacher}
    job = planned(plan_with_teacher, env, env_kwargs, None, given, progress, seed)
    return start(logged(job, tensorboard), [seed], out, False, workers, progress)[0]


def resume(
    folder: Location,
    env: "EnvSource | None" = None,
    *,
    workers: int | None = 1,
    env_kwargs: Mapping[str, Any] | None = None,
    progress: Listener | None = None,
    tensorboard: Location | None = None,
    **settings: Any,
) -> Run | list[Run]:
    """Go on with a run of any kind, as if it had never stopped.

    Args:
        folder: A run's folder, or a folder of runs.
        env: The environment again, unless it is an id that is registered already.
        workers: The processes that share a folder of runs, or one run's episodes.
        env_kwargs: Any arguments that the folder could not hold.
        progress: As for `evolve`, and so is `tensorboard`.
        **settings: Budgets, which are totals; and any operator functions, or a distillation's
            `teacher`, again.

    Returns:
        The run, or a list for a folder of runs.

    Raises:
        EvolverError: The folder is damaged, or the environment or a setting is not the run's.
        Interrupted: As `evolve` does.

    Example:
        >>> run = evolver.evolve("SantaFe-v0", "gp", generations=2, out="runs/short")
        >>> evolver.resume("runs/short", generations=5).generations
        5
    """
    path = checked_path(folder)
    jobs = [logged(job, tensorboard) for job in reopen(path, env, env_kwargs, settings)]
    runs = finish(jobs, workers, progress)
    return runs[0] if runs[0].folder == path else runs


def make_search(
    env: EnvSource,
    method: str | None = None,
    seed: int = 0,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Search:
    """Make a search to drive yourself, with `ask` and `tell`.

    Args:
        env: As for `evolve`, and so are the other arguments.

    Returns:
        The search, before its first generation.

    Raises:
        EvolverError: An argument or the environment is unusable.

    Example:
        >>> search = evolver.make_search("SantaFe-v0", "gp", population=10)
        >>> search.tell([-program.size for program, seed in search.ask().pairs()]).best < 0
        True
    """
    job = plan_from_start(Task.of(env, env_kwargs), method, settings)
    (seed,) = checked_seeds([seed]).tolist()
    return started(find_method(job.record.method).search, Episodes(job.task), job.settings, seed)


def logged(job: Job, tensorboard: Location | None) -> Job:
    return replace(job, logs=checked_logs(tensorboard))


def start(
    job: Job,
    seeds: Iterable[int],
    out: Location | None,
    nested: bool,
    workers: int | None,
    listener: Listener | None,
) -> list[Run]:
    """Run a job on each seed, kept in `out` if given. A failure with no result leaves nothing."""
    listed = checked_seeds(seeds, MAX_RUNS).tolist()
    if len(set(listed)) < len(listed):
        raise EvolverError("each run needs a seed of its own")
    if job.seconds_spent:
        job = replace(job, seconds_spent=job.seconds_spent / len(listed))
    jobs = [job.for_seed(seed) for seed in listed]
    if out is None:
        return finish(jobs, workers, listener)
    with undone_on_error(path := checked_path(out)):
        folders = start_folders(path, [job.record for job in jobs], nested)
        return finish(list(map(job.for_seed, listed, folders)), workers, listener)


def finish(jobs: Sequence[Job], workers: int | None, listener: Listener | None) -> list[Run]:
    """Train jobs to their ends. Workers share the runs, or the episodes of a single one."""
    check_progress(listener)
    if workers is not None:
        check_workers(workers)
        workers = int(min(workers, jobs[0].most_processes))
    if workers is None or (count := min(int(workers), len(jobs))) == 1 or jobs[0].was_interrupted:
        first = jobs[0]
        if first.problem and first.shares_episodes:
            check_memory(first.memory + ((workers or 1) - 1) * WORKER_BYTES, "use fewer workers")
            first = replace(first, problem=partial(first.problem, workers=workers))
        elif workers and workers > 1:
            warnings.warn(f"a run of {first.record.method} trains in one process", stacklevel=2)
        return train([first, *jobs[1:]], listener)
    from evolver.runs.schedule import Schedule  # which loads loky
    from evolver.runs.workers import Workers

    check_memory(count * (jobs[0].memory + WORKER_BYTES), "use fewer workers")
    schedule = Schedule([jobs[share::count] for share in range(count)], listener)
    places = {(job.record.seed, job.folder): index for index, job in enumerate(jobs)}
    try:
        with closing(Workers(count)) as pool:
            schedule.finish(pool)
    finally:
        schedule.runs.sort(key=lambda run: places.get((run.seed, run.folder), len(jobs)))
    return schedule.runs


def check_workers(workers: int) -> None:
    if not isinstance(workers, Integral) or not 1 <= workers <= MAX_WORKERS:
        raise EvolverError(f"workers must be from 1 to {MAX_WORKERS}, not {workers!r}")


def reopen(
    folder: Path, env: "EnvSource | None", env_kwargs: Mapping[str, Any] | None, given: Values
) -> list[Job]:
    """The jobs that go on with the runs in a folder."""
    began = working_seconds()
    records = {each: read_record(each) for each in run_folders(folder)}
    (place, first), *_ = records.items()
    if first.kind not in _PLANNERS:
        raise EvolverError(
            f"{folder} holds a run of the kind {first.kind!r:.80}, which cannot go on"
        )
    shared = {(r.kind, r.env, str(r.env_kwargs), str(r.wrappers)) for r in records.values()}
    if len(shared) > 1 or (first.kind == regression.KIND and len(records) > 1):
        raise EvolverError(
            f"the runs in {folder} differ in kind or environment; resume each by itself"
        )
    is_table = first.kind == regression.KIND
    task = stored_examples(place) if is_table else task_to_resume(place, first, env, env_kwargs)
    if first.kind == DISTILLED and isinstance(task, Task):
        given = with_teacher(task, given)
    jobs = [_reopened(each, record, task, flattened(given)) for each, record in records.items()]
    return [replace(job, seconds_spent=(working_seconds() - began) / len(jobs)) for job in jobs]


def _reopened(folder: Path, record: Record, task: Any, given: Values) -> Job:
    stored = flattened(record.settings)
    functions = [key.removesuffix(".function") for key in stored if key.endswith(".function")]
    for name in functions:
        del stored[f"{name}.function"]
        if not callable(given.get(name)):
            raise EvolverError(f"{folder} used a function as {name}; pass it to evolver.resume")
    given = with_start(task, given) if record.kind == EVOLVED else given
    planner, settings = _PLANNERS[record.kind], stored | dict(given)
    has_begun = record.summary and record.summary.generations
    if record.probe_steps is not None and not has_begun:  # nothing rests on that random play yet
        job = planned(planner, task, None, record.method, settings)
    else:
        job = planner(task, record.method, settings)
    resolved = flattened(job.settings.model_dump())
    # PPO's lanes and validation follow from its copies.
    changeable = [name for name in CHANGEABLE if (name, record.kind) != ("max_copies", PPO)]
    if all(isinstance(each.get("teacher"), str) for each in (stored, resolved)):
        for each in stored, resolved:  # its file may have moved
            each["teacher"] = Path(each["teacher"]).name
    for name in sorted(given.keys() - {*changeable, *functions}):
        if _under(name, resolved) != _under(name, stored):
            allowed = ", ".join(each for each in changeable if each in resolved)
            raise EvolverError(f"a run cannot change {name}, only {allowed}")
    for name in given.keys() & {"generations", "steps"} if record.summary else ():
        if resolved[name] < (done := min(getattr(record.summary, name), stored[name])):
            raise EvolverError(f"{folder} has had {done:,} {name}; give the total to reach")
    # The environment stays as it was first described, even if it is named in another way today.
    new = job.record if record.format < job.record.format else record
    update = {"settings": job.record.settings, "seed": record.seed, "summary": record.summary}
    update["probe_steps"] = record.probe_steps if has_begun else job.record.probe_steps
    return replace(job, record=new.model_copy(update=update), folder=folder)


def _under(name: str, values: Values) -> dict[str, Any]:
    """A setting's value, or those of a whole group."""
    return {key: value for key, value in values.items() if f"{key}.".startswith(f"{name}.")}
