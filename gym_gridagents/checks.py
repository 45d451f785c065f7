"""Checks of the arguments that users give."""

import operator
from contextlib import suppress
from pathlib import Path
from typing import Any

_SURELY_FITS = 2**27
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Check that the argument `name` is an integer within bounds."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is not None and least <= number and (most is None or number <= most):
        return number
    bounds = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    error = TypeError if number is None else ValueError
    raise error(f"{name} must be an integer {bounds}, not {value!r}")


def check_memory(needed: int, what: str, remedy: str) -> None:
    """Refuse `what` if it needs more bytes than the machine, or its container, has."""
    if needed > _SURELY_FITS:
        import psutil

        total = psutil.virtual_memory().total
        with suppress(OSError, ValueError):  # No container, or one whose limit reads "max".
            total = min(total, int(_CONTAINER_LIMIT.read_text()))
        if needed > total:
            raise ValueError(
                f"{what} would need about {needed / 2**30:,.1f} GiB of memory, and the machine "
                f"has {total / 2**30:,.1f}; {remedy}"
            )
