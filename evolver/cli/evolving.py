"""`evolver run` and `evolver resume`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from evolver.cli.options import (
    AsJson,
    Env,
    EnvArgs,
    OtherEnv,
    Out,
    Sets,
    Workers,
    importable,
    key_values,
)
from evolver.core.errors import EvolverError

Generations = Annotated[int | None, typer.Option(help="Stop after this many generations in all.")]

_WAYS_ON = {
    "goal": "--set stop_at_goal=false",
    "generations": "a higher --generations",
    "episodes": "a higher --set max_episodes=N",
    "steps": "a higher --set steps=N",
    "time": "a higher --set max_seconds=N",
}


def run(
    env: Env,
    method: Annotated[str | None, typer.Option(help="See `evolver methods`.")] = None,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    runs: Annotated[int, typer.Option(help="How many runs, with seeds in a row.")] = 1,
    generations: Generations = None,
    sets: Sets = None,
    env_args: EnvArgs = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    out: Out = None,
    workers: Workers = 1,
    as_json: AsJson = False,
) -> None:
    """Evolve a controller, and keep the run in a folder."""
    from evolver.api.training import MAX_RUNS, check_workers, plan_jobs, start
    from evolver.cli.finishing import folder_for, note_if_no_goal, see_through
    from evolver.core.files import read_toml
    from evolver.core.settings import flattened
    from evolver.problems.task import Task

    importable(env)
    check_workers(workers)
    if not 1 <= runs <= MAX_RUNS:
        raise EvolverError(f"--runs must be from 1 to {MAX_RUNS:,}, not {runs}")
    given = flattened(read_toml(config) if config else {}) | _given(sets, generations)
    task = Task.of(env, key_values(env_args))
    jobs = plan_jobs(task, method, range(seed, seed + runs), given)
    note_if_no_goal(jobs[0].record)
    with folder_for(jobs[0].record, out) as folder:
        work = partial(start, jobs, folder, runs > 1, workers)
        see_through(work, [job.record for job in jobs], folder, env, as_json)


def resume(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run folder, or a folder of runs.")
    ],
    generations: Generations = None,
    sets: Sets = None,
    env: OtherEnv = None,
    workers: Workers = 1,
    as_json: AsJson = False,
) -> None:
    """Go on with a stopped run, or extend a finished one."""
    from evolver.api.training import check_workers, finish
    from evolver.cli import regressing
    from evolver.cli.finishing import see_through
    from evolver.runs.folder import read_record, run_folders
    from evolver.runs.resuming import continue_ppo_runs, holds_ppo_runs, reopened_jobs

    importable(env)
    check_workers(workers)
    given = _given(sets, generations)
    if regressing.is_regression(folder):
        regressing.resume(folder, given, as_json)
        return
    records = [read_record(each) for each in run_folders(folder)]
    if holds_ppo_runs(folder):
        work = partial(continue_ppo_runs, folder, env, None, given)
    else:
        work = partial(finish, reopened_jobs(folder, env, None, given), workers)
    runs = see_through(work, records, folder, env, as_json)
    if [run.summary for run in runs] == [record.summary for record in records]:
        ways = " and ".join(sorted({_WAYS_ON[run.stopped] for run in runs}))
        print(f"It had already ended. To go further, add {ways}.", file=sys.stderr)


def _given(sets: list[str] | None, generations: int | None) -> dict[str, Any]:
    return key_values(sets) | ({} if generations is None else {"generations": generations})
