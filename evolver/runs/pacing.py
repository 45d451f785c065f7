"""When a checkpoint is due."""

from collections.abc import Callable

from evolver.core.clock import working_seconds

CHECKPOINT_SECONDS = 5.0
_MOST_TIME_ON_CHECKPOINTS = 0.02


class Pacer:
    """Calls `keep` every few seconds of work, or less often if that is slow."""

    def __init__(self, keep: Callable[[], object]) -> None:
        self._keep, self._due = keep, working_seconds() + CHECKPOINT_SECONDS

    def keep_if_due(self) -> None:
        if (start := working_seconds()) >= self._due:
            self._keep()
            now = working_seconds()
            self._due = now + max(CHECKPOINT_SECONDS, (now - start) / _MOST_TIME_ON_CHECKPOINTS)
