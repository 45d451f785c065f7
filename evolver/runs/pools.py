"""Where jobs go: local processes, a Dask cluster, or the caller's own executor."""

import warnings
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory

from evolver.core.errors import EvolverError, missing_extra
from evolver.runs.workers import Workers

_CONNECT_SECONDS = 10


class Pool:
    """Someone else's executor. It is handed every job at once, and is never shut down."""

    queues = True
    """Whether to submit more jobs than there are slots."""
    scratch: str | None = None
    """Where jobs work, if not in their own machine's temporary folder."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self._count = executor, count

    def slots(self) -> int:
        """How many jobs can run at once."""
        return self._count

    def interrupt(self) -> bool:
        """Ask the running jobs to deliver what they have. Returns whether they will."""
        return False

    def restart(self, cause: BaseException) -> None:
        raise EvolverError(f"the executor broke ({cause}); run the study again to go on") from cause

    def close(self) -> None:
        pass


class LocalPool(Pool):
    queues = False

    def __init__(self, count: int) -> None:
        self._count, self._open = count, ExitStack()
        # loky takes the import of torch for a leak, and renews the worker between two jobs.
        warnings.filterwarnings("ignore", "A worker was restarted")
        self._start()

    def _start(self) -> None:
        # Ours to remove, since a worker that is killed cannot.
        self.scratch = self._open.enter_context(TemporaryDirectory(prefix="evolver-"))
        self._workers = self._open.enter_context(Workers(self._count))
        self.executor = self._workers.executor

    def interrupt(self) -> bool:
        self._workers.interrupt()
        return True

    def restart(self, cause: BaseException) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self._open.close()


class ClusterPool(Pool):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise missing_extra("a cluster", "cluster") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise EvolverError(f"no Dask scheduler answers at {address}: {error}") from error
        self.executor = self._client.get_executor(pure=False)
        # Checkpoints travel with their jobs on purpose.
        warnings.filterwarnings("ignore", "Sending large graph")
        if not self.slots():
            warnings.warn(f"{address} has no workers yet; the study waits for them", stacklevel=2)

    def slots(self) -> int:
        if self._client.status == "running":
            with suppress(OSError):
                return len(self._client.nthreads())
        raise EvolverError("the Dask scheduler is gone; run the study again to go on")

    def close(self) -> None:
        self._client.close()
