"""The clock for runs' times and budgets, and the pulse that reads it while episodes play."""

import threading
import time
from collections.abc import Callable
from math import inf

from numba.core import event

_PULSE_SECONDS = 0.005
_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def working_seconds() -> float:
    """Read a clock that stands still while numba compiles code or loads it from disk."""
    return time.perf_counter() - (_compiling.duration if _compiling.done else 0.0)


class CutShort(BaseException):
    """Ends play from inside a `pulse`. It is no Exception, so no environment is blamed for it."""


class _Pulse(threading.local):
    """Lets whoever waits for episodes look at the clock between any two of their steps."""

    _due = inf
    _check: Callable[[], object] = int

    def beat(self) -> None:
        """Called before each step of an environment that may be slow."""
        if (now := time.perf_counter()) >= self._due:
            self._due = now + _PULSE_SECONDS
            self._check()

    def calling(self, check: Callable[[], object]) -> "_Calling":
        """In this block, call `check` every few milliseconds of play. It may raise `CutShort`."""
        return _Calling(check)


class _Calling:
    """A class, since `contextmanager` would be slow for every request of a native run."""

    def __init__(self, check: Callable[[], object]) -> None:
        self._check = check

    def __enter__(self) -> None:
        self._outer = pulse._check, pulse._due
        pulse._check, pulse._due = self._check, 0.0

    def __exit__(self, *_: object) -> None:
        pulse._check, pulse._due = self._outer


pulse = _Pulse()
