"""Refusing at once a request that cannot fit in the machine's memory."""

from contextlib import suppress
from pathlib import Path

import psutil

from evolver.core.errors import EvolverError


def machine_bytes() -> int:
    """The machine's memory, or its container's share."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no container, or one whose limit reads "max"
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def check_memory(needed: float, remedy: str) -> None:
    """Raise an EvolverError that ends in `remedy` if the machine has less than `needed` bytes."""
    if needed > (total := machine_bytes()):
        raise EvolverError(
            f"this needs about {needed / 2**30:,.1f} GiB of memory and the machine has "
            f"{total / 2**30:,.1f}; {remedy}"
        )
