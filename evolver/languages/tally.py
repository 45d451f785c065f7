"""Adding up the rewards of episodes that play side by side."""

import numpy as np

from evolver.core.arrays import Flags, Floats
from gym_gridagents.jit import inlined, kernel

# The rows of a tally, which has a column for each lane. A length of 0 marks a lane still playing.
_RUNNING, RETURN, LENGTH, TALLY_ROWS = range(4)
PLAYING, ALL_ENDED, MISFIT = range(3)


@inlined
def add_up(tally: Floats, rewards: Floats, terminated: Flags, truncated: Flags, steps: int) -> int:
    """Count one step. A lane's return is fixed when its first episode ends."""
    running, returns, lengths = tally[_RUNNING], tally[RETURN], tally[LENGTH]
    lanes = len(running)
    if not lanes == len(rewards) == len(terminated) == len(truncated):
        return MISFIT
    for lane in range(lanes):
        running[lane] += rewards[lane]
    endings = np.uint8(0)
    for lane in range(lanes):
        endings = np.uint8(endings | np.uint8(terminated[lane]) | np.uint8(truncated[lane]))
    if not endings:
        return PLAYING
    playing = 0
    for lane in range(lanes):
        ends = (lengths[lane] == 0) & (terminated[lane] | truncated[lane])
        returns[lane] = running[lane] if ends else returns[lane]
        lengths[lane] = steps if ends else lengths[lane]
        playing += lengths[lane] == 0
    return PLAYING if playing else ALL_ENDED


@kernel
def count(tally: Floats, rewards: Floats, terminated: Flags, truncated: Flags, steps: int) -> int:
    """`add_up`, for Python to call."""
    return add_up(tally, rewards, terminated, truncated, steps)
