"""The interface by which programs of any language act in many episodes at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolver.core.arrays import Flags, Floats, Ints
from evolver.genomes.forest import Forest

Act = Callable[..., np.ndarray]
"""Takes each lane's observation and any mask, and gives the actions, valid until the next call."""

Advance = Callable[[Any, Floats, Flags, Flags, int], int]
"""Takes what `step` returned and the steps so far, adds it to a tally, and acts on the new
observations if any lane is still playing. Returns the tally's status."""

TRACE_ACTION, TRACE_REWARD, TRACE_INPUTS = range(3)
NEVER = 1 << 62


class Log(NamedTuple):
    """What is noted while episodes are played, with a row for each. Further lanes go unnoted."""

    failures: Ints
    """The number of steps after which the program first had no valid action, or `NEVER`."""
    trace: NDArray[np.float32]
    """Shape (episodes, steps, columns): an action, its reward and the inputs after it.
    Step 0 is the reset. It has no steps unless the search asks for traces."""


class BatchedPolicy(ABC):
    """Compiled programs. Each lane plays one episode, and all its memory is in a state array."""

    has_memory = True
    """Whether an action can depend on more than the newest observation."""
    traced_inputs = 0
    """The columns of a `Log.trace` that it fills in from `TRACE_INPUTS` on."""
    most_lanes = 3072
    """Past this many, the state no longer fits a core's cache, and nothing is gained."""

    @abstractmethod
    def load(self, groups: Sequence[tuple[Forest[Any], Ints]]) -> Ints:
        """Compile populations, in place of the last ones, and number their genomes from 0.

        Returns:
            A key for each genome. Genomes with equal keys act alike.
        """

    @abstractmethod
    def new_state(self, programs: Ints) -> Ints:
        """The state at the start of episodes.

        Args:
            programs: Shape (lanes, sides): the loaded genome that plays each side in each lane.
        """

    def restart(self, state: Ints, fresh: Ints, lanes: Ints) -> None:  # noqa: B027
        """Put some lanes back to where they are in a new state, if programs have a memory."""

    @abstractmethod
    def actor(self, state: Ints, lanes: int, log: Log | None = None) -> Act:
        """The function that takes a step's decisions, and changes `state` in place.

        It raises EvolverError for an observation that does not fit the space, and without a
        `log` also where a program has no valid action.
        """

    def fused(
        self, state: Ints, log: Log, tally: Floats, observations: Any
    ) -> tuple[np.ndarray, Advance] | None:
        """Optional, for speed: one kernel for a whole step, and the array that it puts actions in.

        It serves only observations of the same type and shape as these.
        """
        return None
