"""`evolver eval` and `evolver methods`."""

import json
from typing import Annotated

import typer

from evolver.cli.options import AsJson, EnvArgs, OtherEnv, Policy, importable, key_values


def evaluate(
    policy: Policy,
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    episodes: Annotated[
        int | None, typer.Option(help="How many; by default 100, or 1 if seeds change nothing.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The first seed; by default one that no search trains on.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy."""
    from evolver import evaluation
    from evolver.cli.progress import announce_compiling
    from evolver.policies import open_policy

    importable(env)
    announce_compiling()
    controller, task = open_policy(policy, env, key_values(env_args))
    unseen = task.unseen_seeds(evaluation.TEST_EPISODES)
    first = unseen.start if seed is None else seed
    seeds = range(first, first + (len(unseen) if episodes is None else episodes))
    result = evaluation.evaluate(controller, task, seeds)
    if as_json:
        columns = {name: column.tolist() for name, column in vars(result).items()}
        print(json.dumps({"env": task.name, "mean": result.mean, **columns}))
    elif len(seeds) == 1:
        print(f"{task.name}: return {result.mean:g} in {result.lengths[0]} steps")
    else:
        returns = result.returns
        print(
            f"{task.name}: mean return {result.mean:.4g} (sd {returns.std(ddof=1):.3g}, "
            f"{returns.min():g} to {returns.max():g}), mean length {result.lengths.mean():.4g}, "
            f"on seeds {seeds[0]} to {seeds[-1]}"
        )


def methods(
    method: Annotated[str | None, typer.Argument(help="List every setting of this one.")] = None,
    env: Annotated[str, typer.Option(metavar="ID", help="Whose defaults to show.")] = "SantaFe-v0",
) -> None:
    """List the methods and their settings."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from evolver.methods.catalogue import METHODS, find_method
    from evolver.methods.resolve import fields, flattened
    from evolver.task import Task

    importable(env)
    task = Task.of(env)
    if method is None:
        table = Table("method", "what it is", "its own settings", box=None)
        for name, each in METHODS.items():
            own = (key if value == {} else f"{key}={value}" for key, value in each.values.items())
            table.add_row(name, each.summary, Text(" ".join(own)))
        table.caption = "`evolver methods NAME --env ID` lists every setting and its default."
    else:
        settings = find_method(method).settings_for(task, {})
        values = flattened(settings.model_dump())
        table = Table("setting", Text(f"on {task.name}"), "meaning", box=None)
        for name, field in fields(type(settings)):
            value = "on" if any(key.startswith(f"{name}.") for key in values) else values.get(name)
            shown = str(value).lower() if name in values or value else ""
            table.add_row(name, Text(shown), Text(field.description or ""))
    Console().print(table)
