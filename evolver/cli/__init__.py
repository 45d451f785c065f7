"""The `evolver` command. Commands import what they need when they run, to keep --help quick."""

import sys
import warnings

import typer

from evolver.cli import baselines, evolving, inspecting, scoring, studying, watching
from evolver.errors import EvolverError

app = typer.Typer(
    help="Evolve readable controllers for Gymnasium environments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(evolving.run)
app.command()(evolving.resume)
app.command("eval")(scoring.evaluate)
app.command()(watching.show)
app.command()(watching.watch)
app.command()(baselines.ppo)
app.command()(inspecting.methods)
app.command()(studying.study)
app.command()(studying.report)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: print(f"note: {message}", file=sys.stderr)
    try:
        app(prog_name="evolver")
    except EvolverError as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
