"""The `evolver` command. Commands import what they need when they run, to keep --help quick."""

import atexit
import gc
import re
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from evolver.cli import inspecting, regressing, scoring, studying, training, watching
from evolver.core.errors import EvolverError, is_from_environment, one_line

_UsageError: Any = typer.BadParameter.__base__  # typer does not export it

app = typer.Typer(
    help="Evolve readable controllers for Gymnasium environments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": training.run,
    "resume": training.resume,
    "eval": scoring.evaluate,
    "show": watching.show,
    "watch": watching.watch,
    "ppo": training.ppo,
    "distill": training.distill,
    "methods": inspecting.methods,
    "study": studying.study,
    "report": studying.report,
    "regress": regressing.regress,
    "predict": regressing.predict,
}
for name, function in _COMMANDS.items():
    # Left to itself, the list of commands cuts a summary short where it should wrap.
    app.command(name, short_help=str(function.__doc__).partition("\n")[0])(function)


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        from evolver.runs.record import versions

        print(", ".join(f"{package} {version}" for package, version in versions().items()))
        raise typer.Exit


def main() -> None:
    gc.set_threshold(50_000)  # importing and compiling make many objects, and little garbage
    atexit.register(gc.freeze)  # a last sweep over numba's objects would hold up every exit
    warnings.showwarning = _note
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="evolver", standalone_mode=False)
    except _UsageError as error:
        _fail(f"{error.format_message().rstrip('.')} (see --help)", error.exit_code)
    except MemoryError:
        _fail("out of memory; lower population, cases or the programs' size")
    except Exception as error:
        if not (isinstance(error, EvolverError | OSError) or is_from_environment(error)):
            raise
        _fail(one_line(error))
    sys.exit(status or 0)


def _note(message: Warning | str, *_: object, **__: object) -> None:
    plain = re.sub(r"\x1b\[[\d;]*m(WARN: )?", "", str(message))  # Gymnasium colours its warnings
    print(f"note: {plain}", file=sys.stderr)


def _fail(cause: str, status: int = 1) -> NoReturn:
    print(f"error: {' '.join(cause.splitlines())}", file=sys.stderr)
    sys.exit(status)
