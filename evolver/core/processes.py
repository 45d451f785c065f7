"""What all worker processes share: they leave signals to their parent, and never outlive it."""

import _thread
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

from evolver.core.errors import one_line
from evolver.core.signals import STOP_SIGNALS

POLL_SECONDS = 0.05
GRACE_SECONDS = 3.0
"""How long a worker has to close its environments before it is ended by force."""
WORKER_BYTES = 200 << 20


@contextmanager
def stop_signals_held() -> Iterator[None]:
    """Start workers in this block. They inherit the hold, so Ctrl-C cannot crash their imports."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # now, since starting it lets held signals through
    _hold_stop_signals(True)
    try:
        yield
    finally:
        _hold_stop_signals(False)


def follow(parent: int, stop: Any = None) -> None:
    """A worker's first call. Once the event `stop` is set, what is `stoppable` is interrupted."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # between jobs, the parent decides
    _hold_stop_signals(False)
    threading.Thread(target=_watch, args=(parent, stop), daemon=True).start()


def portable(error: Exception) -> tuple[Exception, str]:
    """An exception that can travel to the parent, and its one line and traceback as text."""
    details = f"{one_line(error)}\n\n{''.join(traceback.format_exception(error))}"
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        notes, error = getattr(error, "__notes__", []), RuntimeError(repr(error))
        error.__notes__ = notes
    return error, details


def _hold_stop_signals(hold: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, STOP_SIGNALS)


def _watch(parent: int, stop: Any) -> None:
    orphaned_for = 0.0
    while orphaned_for < GRACE_SECONDS:
        time.sleep(POLL_SECONDS)
        orphaned_for += POLL_SECONDS * (os.getppid() != parent)
        if orphaned_for or (stop and stop.is_set()):
            _thread.interrupt_main()
    os._exit(1)
