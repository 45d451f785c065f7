"""`evolver show` and `evolver watch`."""

from pathlib import Path
from typing import Annotated

import typer

from evolver.cli.options import EnvArgs, OtherEnv, Policy, importable, key_values

Force = Annotated[bool, typer.Option("--force", help="Let --save replace a file that exists.")]


def show(
    policy: Policy,
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    save: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw it (.svg, .png) or export it (.py, .c)."),
    ] = None,
    force: Force = False,
) -> None:
    """Print a program or a regression's formula, draw it, or export it as Python or C."""
    from evolver.api.opening import load_run, open_policy
    from evolver.core.errors import EvolverError
    from evolver.languages.controller import Controller
    from evolver.regression import MODEL
    from evolver.regression.model import Model
    from evolver.runs.record import BEST
    from evolver.viewer.saving import PROGRAM_SUFFIXES, checked_target, save_program

    if save is not None:
        checked_target(save, PROGRAM_SUFFIXES, force)
    if Path(policy, MODEL).exists():
        formula = Model.read(Path(policy)).formula()
        print(formula if save is None else f"saved {save_program(formula, save, force)}")
        return
    if save is None and not (env or env_args) and Path(policy, BEST).exists():
        print(load_run(policy).text, end="")  # which needs no environment
        return
    importable(env)
    controller, _ = open_policy(policy, env, key_values(env_args))
    if not isinstance(controller, Controller):
        raise EvolverError(f"{policy} is a baseline with no program; `eval` and `watch` take it")
    if save is None:
        print(controller.text)
    else:
        print(f"saved {save_program(controller, save, force)}")


def watch(
    policies: Annotated[
        list[str],
        typer.Argument(
            metavar="POLICY...",
            help="Run folders, program files, `scripted` for the shipped program, or `random`.",
        ),
    ],
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    seed: Annotated[
        int | None, typer.Option(help="The layout; by default one that no search trains on.")
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="FILE.gif", help="Write a GIF; needs no display.")
    ] = None,
    force: Force = False,
) -> None:
    """Watch policies play, each with its program lit as it runs. Two teams play each other."""
    from evolver.cli.progress import announce_compiling
    from evolver.viewer import api

    importable(env)
    announce_compiling()
    arguments = key_values(env_args)
    api.watch(*policies, env=env, env_kwargs=arguments, seed=seed, save=save, overwrite=force)
    if save is not None:
        print(f"saved {save}")
