"""`evolver show` and `evolver watch`."""

from pathlib import Path
from typing import Annotated

import typer

from evolver.cli.options import EnvArgs, OtherEnv, Policy, Size, importable, key_values
from evolver.core.errors import EvolverError

Force = Annotated[bool, typer.Option("--force", help="Let --save replace a file that exists.")]


def show(
    policy: Policy,
    env: OtherEnv = None,
    env_args: EnvArgs = None,
    front: Annotated[
        bool,
        typer.Option("--front", help="List a run's best program at each size; --save plots them."),
    ] = False,
    size: Size = None,
    save: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw it (.svg, .png) or export it (.py, .c)."),
    ] = None,
    force: Force = False,
) -> None:
    """Print a program or a regression's formula, draw it, or export it as Python or C."""
    from evolver.api.opening import load_run, open_policy
    from evolver.languages.controller import Controller
    from evolver.regression import MODEL
    from evolver.regression.model import Model
    from evolver.runs.record import BEST
    from evolver.viewer.saving import PROGRAM_SUFFIXES, checked_target, save_program

    importable(env)
    if front and size is None:
        _show_front(policy, env, env_args, save, force)
        return
    if save is not None:
        checked_target(save, PROGRAM_SUFFIXES, force)
    if Path(policy, MODEL).exists():
        formula = Model.read(Path(policy)).formula(size)
        print(formula if save is None else f"saved {save_program(formula, save, force)}")
        return
    if save is None and size is None and not (env or env_args) and Path(policy, BEST).exists():
        print(load_run(policy).text, end="")  # which needs no environment
        return
    controller, _ = open_policy(policy, env, key_values(env_args), size=size)
    if not isinstance(controller, Controller):
        raise EvolverError(
            f"{policy} has no program; `eval`, `watch` and `distill --teacher` take it"
        )
    if save is None:
        print(controller.text)
    else:
        print(f"saved {save_program(controller, save, force)}")


def _show_front(
    folder: str, env: str | None, env_args: list[str] | None, save: str | None, force: bool
) -> None:
    from evolver.api.opening import open_front
    from evolver.cli.formulas import print_front
    from evolver.cli.progress import announce_compiling
    from evolver.core.files import write_atomically
    from evolver.regression import MODEL, PLOT
    from evolver.regression.model import Model
    from evolver.viewer.saving import checked_target

    if Path(folder, MODEL).exists():
        if save is not None:
            raise EvolverError(f"a regression's plot is saved already, as {Path(folder, PLOT)}")
        print_front(Model.read(Path(folder)))
        return
    path = None if save is None else checked_target(save, (".svg", ".png"), force)
    announce_compiling()
    front, _ = open_front(folder, env, key_values(env_args))
    print(front)
    if path:
        write_atomically(path, front.picture(path.suffix[1:].lower()))
    print(f"saved {path}" if path else "--size N picks one, and --save FILE.png plots them.")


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
    size: Size = None,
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
    api.watch(
        *policies, env=env, env_kwargs=arguments, size=size, seed=seed, save=save, overwrite=force
    )
    if save is not None:
        print(f"saved {save}")
