"""Local worker processes that report progress, stop when asked, and never outlive their parent."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty
from typing import Any

import loky

from evolver.core.processes import follow, stop_signals_held
from evolver.runs.pools import Pool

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
        try:
            with stop_signals_held():
                self.executor.submit(int)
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


def _start(stop: Any, messages: Any, parent: int) -> None:
    global _to_parent
    _to_parent = messages
    follow(parent, stop)
