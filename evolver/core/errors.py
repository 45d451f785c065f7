"""The evolver's errors, and helpers for wording them."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

_BLAME = "The environment"


class EvolverError(ValueError):
    """Bad input or an unusable environment. The message is one line that names the cause."""


class NoDisplayError(EvolverError):
    """A window was asked for where none can open."""


@contextmanager
def environment_blamed(name: str) -> Iterator[None]:
    """Note on any exception from this block that the environment `name` raised it, and where."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, EvolverError) or is_from_environment(error)):
            place = traceback.extract_tb(error.__traceback__)[-1]
            file = Path(place.filename).name
            error.add_note(f"{_BLAME} {name} raised this, in {file} at line {place.lineno}.")
        raise


def is_from_environment(error: BaseException) -> bool:
    return any(note.startswith(_BLAME) for note in getattr(error, "__notes__", ()))


def one_line(error: BaseException) -> str:
    """An exception's message and notes, after its type unless it is one of ours."""
    text = " ".join(str(error).split())
    if not isinstance(error, EvolverError):
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return ". ".join([text, *getattr(error, "__notes__", ())])


def missing_extra(use: str, name: str) -> EvolverError:
    return EvolverError(f'{use} needs the {name} extra; in your clone: pip install ".[{name}]"')


def check_progress(progress: object) -> None:
    if not (progress is None or callable(progress)):
        raise EvolverError(f"progress must be a function, not {progress!r:.80}")


def unknown(kind: str, name: object, known: Iterable[str], otherwise: str = "") -> str:
    """Say that `name` is no known `kind`, with the likely intention or else the choices."""
    name, choices = str(name)[:80], {choice[:80].lower(): choice[:80] for choice in known}
    if close := get_close_matches(name.lower(), choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {choices[close[0]]!r}?"
    listed = ", ".join(islice(choices.values(), 30)) + (", ..." if len(choices) > 30 else "")
    return f"unknown {kind} {name!r}; {otherwise or f'choose from {listed}'}"
