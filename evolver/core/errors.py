"""The errors for input that the evolver refuses."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class EvolverError(ValueError):
    """Bad input or an unusable environment. The message is one line that names the cause."""


class NoDisplayError(EvolverError):
    """A window was asked for where none can open."""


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
