"""`evolver ppo`."""

from typing import Annotated

import typer

from evolver.cli.options import AsJson, Env, EnvArgs, Out, Sets, importable, key_values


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
    as_json: AsJson = False,
) -> None:
    """Train Stable-Baselines3's PPO as a baseline, and keep the run in a folder."""
    from evolver.baselines.ppo.api import plan_ppo, start_ppo
    from evolver.cli.finishing import folder_for, note_if_no_goal, see_through
    from evolver.problems.task import Task

    importable(env)
    given = key_values(sets) | ({} if steps is None else {"steps": steps})
    task = Task.of(env, key_values(env_args))
    record = plan_ppo(task, "recurrent-ppo" if recurrent else "ppo", seed, given)
    note_if_no_goal(record)
    with folder_for(record, out) as folder:
        see_through(
            lambda listener: [start_ppo(task, record, folder, listener)],
            [record],
            folder,
            env,
            as_json,
        )
