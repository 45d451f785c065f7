"""Options that several commands share, and the reading of their values."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from evolver.core.errors import EvolverError

Policy = Annotated[
    str,
    typer.Argument(
        metavar="POLICY",
        help="A run folder, a program file, a Stable-Baselines3 .zip that you trust, `scripted` "
        "for the shipped program, or `random`.",
    ),
]
Env = Annotated[
    str, typer.Argument(metavar="ENV", help="An id; or for your own, MODULE:ID or MODULE:FUNCTION.")
]
Out = Annotated[Path | None, typer.Option(help="A new folder; by default under runs/.")]
OtherEnv = Annotated[
    str | None,
    typer.Option("--env", metavar="ENV", help="An id, MODULE:ID or MODULE:FUNCTION."),
]
EnvArgs = Annotated[
    list[str] | None,
    typer.Option(
        "--env-arg",
        metavar="KEY=VALUE",
        help="An argument for gym.make, such as trail=my.txt; repeatable.",
    ),
]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting; see `evolver methods`."),
]
Workers = Annotated[
    int | None,
    typer.Option(
        help="The processes that share the runs, or one run's episodes. By default a slow "
        "environment gets every core."
    ),
]
TensorBoard = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Log to this folder, under Stable-Baselines3's tags."),
]
Size = Annotated[
    int | None,
    typer.Option(metavar="N", help="Take the best program of at most N nodes on a run's front."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

INTERRUPTED = 130
_WORDS = {"true": True, "false": False, "none": None}


def key_values(pairs: list[str] | None, **options: object) -> dict[str, Any]:
    """KEY=VALUE words, under the options that were given.

    A value is JSON, or true, false or none in any case; all else is text.
    """
    values = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise EvolverError(f"expected KEY=VALUE, not {pair!r}")
        values[key.replace("-", "_")] = _value(text)
    return values | {name: value for name, value in options.items() if value is not None}


def _value(text: str) -> Any:
    for read in (int, float, json.loads):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    return _WORDS.get(text.lower(), text)


def importable(env: str | None) -> None:
    """Let a MODULE that the user has typed name a file in the current folder."""
    if env and ":" in env:
        sys.path.append(str(Path.cwd()))


def command(*words: object) -> str:
    """An `evolver` command line to paste, which starts the way that this one was started."""
    import shutil

    script = Path(sys.argv[0])
    if script.name == "__main__.py":
        start = [sys.executable, "-m", "evolver"]
    else:
        on_path = shutil.which(script.name)
        found = on_path and Path(on_path).resolve() == script.resolve()
        start = [script.name if found else sys.argv[0]]
    # A path that starts with a dash would be taken for an option.
    texts = (f"./{w}" if isinstance(w, Path) and str(w).startswith("-") else str(w) for w in words)
    return shlex.join([*start, *texts])
