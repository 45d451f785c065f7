"""Checks of the arguments that users give."""

import operator
from typing import Any

_SURELY_FITS = 2**27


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
    """Refuse `what` if it needs more bytes than the machine has."""
    if needed > _SURELY_FITS:
        import psutil

        if needed > (total := psutil.virtual_memory().total):
            raise ValueError(
                f"{what} would need about {needed / 2**30:,.0f} GiB of memory, and the machine "
                f"has {total / 2**30:,.0f}; {remedy}"
            )
