"""Local worker processes that report progress, stop when asked, and never outlive their parent."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from queue import Empty
from typing import Any, Self

import loky

from evolver.core.signals import STOP_SIGNALS

POLL_SECONDS = 0.05
_ORPHAN_GRACE_SECONDS = 3.0
_to_parent: Any = None


class Workers:
    """An executor whose jobs may be lambdas, or come from a script with no `__main__` guard."""

    def __init__(self, count: int) -> None:
        context = loky.backend.get_context()
        self._stop, self._messages = context.Event(), context.Queue()
        self.executor: Executor = loky.ProcessPoolExecutor(
            count,
            context=context,
            initializer=_start,
            initargs=(self._stop, self._messages, os.getpid()),
        )

    def __enter__(self) -> Self:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # now, since starting it lets held signals through
        try:
            with _stop_signals_held():  # inherited, so Ctrl-C cannot crash a starting worker
                self.executor.submit(int)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.executor.shutdown(kill_workers=True)  # type: ignore[call-arg]

    def interrupt(self) -> None:
        """Send Ctrl-C to every job that is inside `stoppable`, now or later."""
        self._stop.set()

    def deliver(self, listener: Callable[[Any], None] | None) -> None:
        """Hand over what the jobs have passed to `send`."""
        with suppress(Empty):
            while True:
                message = self._messages.get_nowait()
                if listener:
                    listener(message)


def send(message: object) -> None:
    """In a worker, pass a message to the parent."""
    _to_parent.put(message)


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    _hold_stop_signals(True)
    try:
        yield
    finally:
        _hold_stop_signals(False)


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
