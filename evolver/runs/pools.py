"""Where jobs go: the caller's own executor, or a Dask cluster. `workers` has local processes."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

from evolver.core.errors import EvolverError, missing_extra

_CONNECT_SECONDS = 10


class Pool:
    """Someone else's executor. It is handed every job at once, and is never shut down."""

    queues = True
    """Whether to submit more jobs than there are slots."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self._count = executor, count

    def slots(self) -> int:
        """How many jobs can run at once."""
        return self._count

    def interrupt(self) -> None:
        """Ask the running jobs to deliver what they have, if they can be reached."""

    def messages(self) -> Iterator[Any]:
        """What the jobs have sent since the last call, if they can send."""
        return iter(())

    def restart(self, cause: BaseException) -> None:
        raise EvolverError(f"the executor broke ({cause}); run the study again to go on") from cause

    def close(self) -> None:
        pass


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
