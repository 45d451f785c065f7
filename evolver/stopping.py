"""Ctrl-C and SIGTERM as a KeyboardInterrupt that waits while a run's state is changing."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(KeyboardInterrupt):
    """Evolution was stopped by a signal. `runs` holds the runs that had a best program by then."""

    def __init__(self, runs: list[Any]) -> None:
        super().__init__(runs)
        self.runs = runs

    def __str__(self) -> str:
        return "stopped by a signal"


class Shield:
    """`with shield:` puts a stop off until the block ends. Only the first signal counts."""

    def __init__(self) -> None:
        self._depth = 0
        self._signalled = False
        self._waiting = False

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        self._raise_if_due()

    def stop(self, _number: int, _frame: FrameType | None) -> None:
        self._waiting, self._signalled = self._waiting or not self._signalled, True
        self._raise_if_due()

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
