"""Local worker processes that report progress, stop when asked, and never outlive their parent."""

import _thread
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import resource_tracker
from queue import Empty
from typing import Any

import loky

from evolver.core.signals import STOP_SIGNALS
from evolver.runs.pools import Pool

POLL_SECONDS = 0.05
_ORPHAN_GRACE_SECONDS = 3.0
_to_parent: Any = None


class Workers(Pool):
    """Jobs may be lambdas, or come from a script with no `__main__` guard."""

    queues = False

    def __init__(self, count: int) -> None:
        # loky takes the import of torch for a leak, and renews the worker between two jobs.
        warnings.filterwarnings("ignore", "A worker was restarted")
        context = loky.backend.get_context()
        self._stop, self._messages = context.Event(), context.Queue()
        shared = self._stop, self._messages, os.getpid()
        super().__init__(
            loky.ProcessPoolExecutor(count, context=context, initializer=_start, initargs=shared),
            count,
        )
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # now, since starting it lets held signals through
        try:
            _hold_stop_signals(True)  # inherited, so Ctrl-C cannot crash a starting worker
            try:
                self.executor.submit(int)
            finally:
                _hold_stop_signals(False)
        except BaseException:
            self.close()
            raise

    def interrupt(self) -> None:
        self._stop.set()

    def messages(self) -> Iterator[Any]:
        with suppress(Empty):
            while True:
                yield self._messages.get_nowait()

    def restart(self, cause: BaseException) -> None:
        self.close()
        Workers.__init__(self, self.slots())

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


def send(message: object) -> None:
    """In one of these workers, pass a message to the parent. Elsewhere it does nothing."""
    if _to_parent is not None:
        _to_parent.put(message)


def _hold_stop_signals(hold: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, STOP_SIGNALS)


def _start(stop: Any, messages: Any, parent: int) -> None:
    global _to_parent
    _to_parent = messages
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # between jobs, the parent decides
    _hold_stop_signals(False)
    threading.Thread(target=_watch, args=(stop, parent), daemon=True).start()


def _watch(stop: Any, parent: int) -> None:
    orphaned_for = 0.0
    while orphaned_for < _ORPHAN_GRACE_SECONDS:
        time.sleep(POLL_SECONDS)
        orphaned_for += POLL_SECONDS * (os.getppid() != parent)
        if orphaned_for or stop.is_set():
            _thread.interrupt_main()
    os._exit(1)
