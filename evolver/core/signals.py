"""Ctrl-C and SIGTERM as a KeyboardInterrupt that can be deferred while state is changing."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A second signal this long after the first is not deferred, in case a user's operator hangs.
PATIENCE_SECONDS = 5.0


class Interrupted(KeyboardInterrupt):
    """A signal stopped the training. `runs` holds the runs that had a result by then."""

    def __init__(self, runs: list[Any]) -> None:
        super().__init__(runs)
        self.runs = runs

    def __str__(self) -> str:
        return "stopped by a signal"


class _DeferredInterrupt(threading.local):
    """`with deferred_interrupt:` holds a stop signal back until the block ends."""

    signalled_at: float | None = None
    _depth = 0
    _pending = False

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        self._raise_if_due()

    def check(self) -> None:
        """Raise if a signal has come. Python drops an exception raised in a finaliser."""
        if self.signalled_at is not None:
            raise KeyboardInterrupt

    def handle(self, *_: object) -> None:
        """The signal handler. Signals in quick succession count as one."""
        now = time.monotonic()
        if self.signalled_at is None:
            self.signalled_at, self._pending = now, True
            self._raise_if_due()
        elif now > self.signalled_at + PATIENCE_SECONDS:
            self.signalled_at, self._pending = now, False
            raise KeyboardInterrupt

    def _raise_if_due(self) -> None:
        if self._pending and not self._depth:
            self._pending = False
            raise KeyboardInterrupt


deferred_interrupt = _DeferredInterrupt()


@contextmanager
def stoppable() -> Iterator[None]:
    """Handle the stop signals in this block, unless they are ignored or go to another thread."""
    earlier = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                earlier[number] = signal.signal(number, deferred_interrupt.handle)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        deferred_interrupt.signalled_at = None
