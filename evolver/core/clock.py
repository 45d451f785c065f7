"""The clock for runs' times and budgets, and the pulse that reads it while episodes play."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

from numba.core import event

_PULSE_SECONDS = 0.005
_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def working_seconds() -> float:
    """Read a clock that stands still while numba compiles code or loads it from disk."""
    return time.perf_counter() - (_compiling.duration if _compiling.done else 0.0)


class CutShort(BaseException):
    """Ends play from inside the `pulse`. It is no Exception, so no environment is blamed for it."""


class _Pulse(threading.local):
    """Lets whoever waits for episodes look at the clock between any two of their steps."""

    _due = inf
    _check: Callable[[], object] = int

    def beat(self) -> None:
        """Called before each step of an environment that may be slow."""
        if time.perf_counter() >= self._due:
            self._due = inf  # the check may play episodes itself, in a user's `progress`
            try:
                self._check()
            finally:
                self._due = 0.0
            self._due = time.perf_counter() + _PULSE_SECONDS

    @contextmanager
    def calling(self, check: Callable[[], object]) -> Iterator[None]:
        """In this block, call `check` every few milliseconds of play. It may raise `CutShort`."""
        outer = self._check, self._due
        self._check, self._due = check, 0.0
        try:
            yield
        finally:
            self._check, self._due = outer


pulse = _Pulse()
