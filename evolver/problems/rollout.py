"""The only loop that calls `step`: one episode a lane, with a driver choosing the actions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.problems.lanes import LanePool
from gym_gridagents.jit import inlined, kernel

# The rows of a tally, which has a column for each lane. A length of 0 marks a lane still playing.
_RUNNING, _RETURN, _LENGTH = range(3)
PLAYING, ALL_ENDED, BAD_STEP = range(3)


class Driver(NamedTuple):
    """Chooses the actions of one batch of episodes, writing them into `actions` in place."""

    actions: np.ndarray
    start: Callable[[Any], bool]
    """Takes the first observations; False if they do not fit the space."""
    advance: Callable[..., int]
    """Takes (observations, rewards, terminated, truncated, steps, limit). Calls `add_up`, acts if
    any lane is still playing, and returns the status: all in one call, which can be a kernel."""


def roll_out(
    pool: LanePool, seeds: Ints, driver_for: Callable[[Ints, Floats], Driver]
) -> tuple[Floats, Ints]:
    """The return and the length of an episode from each seed.

    `driver_for` takes the episode that each lane of a batch plays, and the batch's tally.
    """
    task, count = pool.task, len(seeds)
    returns, lengths = np.empty(count), np.empty(count, np.int64)
    batches = -(-count // pool.most)
    for batch in range(batches):
        first, end = count * batch // batches, count * (batch + 1) // batches
        envs = pool.take(end - first)
        episodes = np.minimum(first + np.arange(envs.num_envs), end - 1)  # spares repeat the last
        tally = np.zeros((_LENGTH + 1, envs.num_envs))
        actions, start, advance = driver_for(episodes, tally)

        observations, _ = envs.reset(seed=seeds[episodes].tolist())
        status = PLAYING if start(observations) else BAD_STEP
        step, steps, limit = envs.step, 0, task.step_limit
        while status == PLAYING:
            observations, rewards, terminated, truncated, _ = step(actions)
            steps += 1
            status = advance(observations, rewards, terminated, truncated, steps, limit)
        if status == BAD_STEP:
            raise EvolverError(
                f"{task.name} returned an observation outside {task.observation_space}, or "
                "arrays of the wrong length; gymnasium.utils.env_checker.check_env shows more"
            )
        returns[first:end], lengths[first:end] = tally[[_RETURN, _LENGTH], : end - first]
    if not np.isfinite(returns).all():
        raise EvolverError(
            f"{task.name} gave a NaN or infinite reward (seed {seeds[~np.isfinite(returns)][0]}), "
            "which cannot be ranked; fix its rewards, or replace such ones with "
            "gymnasium.wrappers.TransformReward"
        )
    return returns, lengths


def ended_lengths(tally: Floats) -> Floats:
    """A view of each lane's length, which is 0 while the lane plays."""
    lengths: Floats = tally[_LENGTH]
    return lengths


@inlined
def add_up(
    tally: Floats, rewards: Floats, terminated: Flags, truncated: Flags, steps: int, limit: int
) -> int:
    """Count one step. A lane's return is fixed when its first episode ends."""
    running, returns, lengths = tally[_RUNNING], tally[_RETURN], tally[_LENGTH]
    lanes = len(running)
    if not lanes == len(rewards) == len(terminated) == len(truncated):
        return BAD_STEP
    for lane in range(lanes):
        running[lane] += rewards[lane]
    endings = np.uint8(steps == limit)
    for lane in range(lanes):
        endings = np.uint8(endings | np.uint8(terminated[lane]) | np.uint8(truncated[lane]))
    if not endings:
        return PLAYING
    playing = 0
    for lane in range(lanes):
        ends = (lengths[lane] == 0) & (terminated[lane] | truncated[lane] | (steps == limit))
        returns[lane] = running[lane] if ends else returns[lane]
        lengths[lane] = steps if ends else lengths[lane]
        playing += lengths[lane] == 0
    return PLAYING if playing else ALL_ENDED


@kernel
def add_up_step(
    tally: Floats, rewards: Floats, terminated: Flags, truncated: Flags, steps: int, limit: int
) -> int:
    """`add_up`, for a driver written in Python."""
    return add_up(tally, rewards, terminated, truncated, steps, limit)
