"""Ctrl-C and SIGTERM as a KeyboardInterrupt that waits while a run's state is changing."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A signal this long after the first breaks through, as when a user's operator never returns.
PATIENCE_SECONDS = 5.0


class Interrupted(KeyboardInterrupt):
    """Evolution was stopped by a signal. `runs` holds the runs that had a best program by then."""

    def __init__(self, runs: list[Any]) -> None:
        super().__init__(runs)
        self.runs = runs

    def __str__(self) -> str:
        return "stopped by a signal"


class Shield:
    """`with shield:` puts a stop off until the block ends. Signals in quick succession are one."""

    def __init__(self) -> None:
        self._depth = 0
        self._signalled_at: float | None = None
        self._waiting = False

    @property
    def signalled(self) -> bool:
        return self._signalled_at is not None

    def check(self) -> None:
        """Stop if asked to. Python drops an exception that meets a finaliser or a C callback."""
        if self.signalled:
            raise KeyboardInterrupt

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        self._raise_if_due()

    def stop(self, _number: int, _frame: FrameType | None) -> None:
        now = time.monotonic()
        if self._signalled_at is None:
            self._signalled_at, self._waiting = now, True
            self._raise_if_due()
        elif now > self._signalled_at + PATIENCE_SECONDS:
            self._signalled_at, self._waiting = now, False
            raise KeyboardInterrupt

    def _raise_if_due(self) -> None:
        if self._waiting and not self._depth:
            self._waiting = False
            raise KeyboardInterrupt


@contextmanager
def stoppable() -> Iterator[Shield]:
    """Handle the stop signals in this block, unless they are ignored or go to another thread."""
    shield, earlier = Shield(), {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                earlier[number] = signal.signal(number, shield.stop)
    try:
        yield shield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
