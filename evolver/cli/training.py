"""`evolver run`, `evolver ppo`, `evolver distill` and `evolver resume`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evolver.cli.options import (
    AsJson,
    Env,
    EnvArgs,
    OtherEnv,
    Out,
    Sets,
    TensorBoard,
    Workers,
    importable,
    key_values,
)
from evolver.core.errors import EvolverError

Generations = Annotated[int | None, typer.Option(help="Stop after this many generations in all.")]
Teacher = Annotated[
    str | None,
    typer.Option(
        metavar="POLICY",
        help="What a distillation learns from: a run folder, a program file, `scripted`, or a "
        "Stable-Baselines3 .zip.",
    ),
]

_WAYS_ON = {
    "goal": "--set {}=false",
    "generations": "a higher --generations",
    "episodes": "a higher --set max_episodes=N",
    "steps": "a higher --set steps=N",
    "time": "a higher --set max_seconds=N",
}


def run(
    env: Env,
    method: Annotated[
        str | None, typer.Option(help="See `evolver methods`; `default` suits the task.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    runs: Annotated[int, typer.Option(help="How many runs, with seeds in a row.")] = 1,
    start: Annotated[
        str | None,
        typer.Option(metavar="POLICY", help="Go on from this run folder, program file or program."),
    ] = None,
    generations: Generations = None,
    sets: Sets = None,
    env_args: EnvArgs = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    out: Out = None,
    workers: Workers = None,
    tensorboard: TensorBoard = None,
    as_json: AsJson = False,
) -> None:
    """Evolve a controller, and keep the run in a folder."""
    from evolver.api.starting import plan_from_start
    from evolver.api.training import MAX_RUNS
    from evolver.cli.finishing import planned_in_view, see_new_runs_through
    from evolver.core.files import read_toml
    from evolver.core.settings import flattened

    importable(env)
    if not 1 <= runs <= MAX_RUNS:
        raise EvolverError(f"--runs must be from 1 to {MAX_RUNS:,}, not {runs}")
    given = flattened(read_toml(config) if config else {}) | key_values(
        sets, generations=generations, start=start
    )
    job = planned_in_view(plan_from_start, env, key_values(env_args), method, given)
    see_new_runs_through(job, range(seed, seed + runs), out, workers, env, as_json, tensorboard)


def ppo(
    env: Env,
    seed: Annotated[int, typer.Option(help="The run's seed.")] = 0,
    steps: Annotated[int | None, typer.Option(help="Stop after this many training steps.")] = None,
    recurrent: Annotated[
        bool, typer.Option("--recurrent", help="Train RecurrentPPO, which has an LSTM.")
    ] = False,
    sets: Sets = None,
    env_args: EnvArgs = None,
    out: Out = None,
    tensorboard: TensorBoard = None,
    as_json: AsJson = False,
) -> None:
    """Train Stable-Baselines3's PPO as a baseline, and keep the run in a folder."""
    from evolver.baselines.ppo.planning import plan_ppo
    from evolver.cli.finishing import planned_in_view, see_new_runs_through

    importable(env)
    method, given = "recurrent-ppo" if recurrent else "ppo", key_values(sets, steps=steps)
    job = planned_in_view(plan_ppo, env, key_values(env_args), method, given)
    see_new_runs_through(job, [seed], out, 1, env, as_json, tensorboard)


def distill(
    env: Env,
    teacher: Teacher = None,
    seed: Annotated[int, typer.Option(help="The run's seed.")] = 0,
    steps: Annotated[
        int | None, typer.Option(help="Stop at this many steps, the teacher's training included.")
    ] = None,
    sets: Sets = None,
    env_args: EnvArgs = None,
    out: Out = None,
    workers: Workers = None,
    as_json: AsJson = False,
    tensorboard: TensorBoard = None,
) -> None:
    """Turn a policy into a small program. With no teacher, train PPO first."""
    from evolver.api.teachers import plan_with_teacher
    from evolver.cli.finishing import planned_in_view, see_new_runs_through

    importable(env)
    given = key_values(sets, steps=steps, teacher=teacher)
    job = planned_in_view(plan_with_teacher, env, key_values(env_args), None, given)
    see_new_runs_through(job, [seed], out, workers, env, as_json, tensorboard)


def resume(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run folder, or a folder of runs.")
    ],
    generations: Generations = None,
    sets: Sets = None,
    env: OtherEnv = None,
    teacher: Teacher = None,
    workers: Workers = None,
    tensorboard: TensorBoard = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a stopped run, or extend a finished one."""
    from evolver.api.training import finish, logged, reopen
    from evolver.cli.finishing import see_through

    importable(env)
    jobs = reopen(folder, env, None, key_values(sets, generations=generations, teacher=teacher))
    jobs = [logged(job, tensorboard) for job in jobs]
    runs = see_through(partial(finish, jobs, workers), jobs[0], len(jobs), folder, env, as_json)
    before = [(s.generations, s.steps) if (s := job.record.summary) else None for job in jobs]
    if [(run.generations, run.steps) for run in runs] == before:
        goal = "stop_at_goal" if "stop_at_goal" in runs[0].settings else "stop_when_exact"
        ways = " and ".join(sorted({_WAYS_ON[run.stopped].format(goal) for run in runs}))
        print(f"It had already ended. To go further, add {ways}.", file=sys.stderr)
