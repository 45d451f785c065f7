"""The clock for runs' times and budgets."""

import time

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def working_seconds() -> float:
    """Read a clock that stands still while numba compiles code or loads it from disk."""
    return time.perf_counter() - (_compiling.duration if _compiling.done else 0.0)
