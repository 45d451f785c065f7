"""The `evolver` command. Commands import what they need when they run, to keep --help quick."""

import atexit
import gc
import re
import sys
import warnings
from typing import Any, NoReturn

import typer

from evolver.cli import baselines, evolving, inspecting, regressing, scoring, studying, watching
from evolver.errors import EvolverError

_UsageError: Any = typer.BadParameter.__base__  # typer does not export it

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
app.command()(regressing.regress)
app.command()(regressing.predict)


def main() -> None:
    gc.set_threshold(50_000)  # importing and compiling make many objects, and little garbage
    atexit.register(gc.freeze)  # a last sweep over numba's objects would hold up every exit
    warnings.showwarning = _note
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="evolver", standalone_mode=False)
    except _UsageError as error:
        _fail(f"{error.format_message().rstrip('.')} (see --help)", error.exit_code)
    except (EvolverError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory; lower population, cases or the programs' size")
    sys.exit(status or 0)


def _note(message: Warning | str, *_: object, **__: object) -> None:
    plain = re.sub(r"\x1b\[[\d;]*m(WARN: )?", "", str(message))  # Gymnasium colours its warnings
    print(f"note: {plain}", file=sys.stderr)


def _fail(cause: str, status: int = 1) -> NoReturn:
    print(f"error: {' '.join(cause.splitlines())}", file=sys.stderr)
    sys.exit(status)
