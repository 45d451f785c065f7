"""The drivers of a rollout: compiled tables, and anything with a `predict` method."""

from functools import partial
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import create_empty_array

from evolver.core.arrays import Flags, Floats, Ints
from evolver.languages.decisions.interpreter import ACTION, act, act_lanes, start_machine
from evolver.problems.base import TRACE_ACTION, TRACE_READINGS, TRACE_REWARD
from evolver.problems.rollout import BAD_STEP, PLAYING, Driver, add_up, add_up_step
from gym_gridagents.jit import kernel


class Policy(Protocol):
    """Stable-Baselines3's models, and the evolver's controllers, are policies."""

    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: Any = ...,
        deterministic: bool = ...,
    ) -> tuple[Any, Any]: ...


def table_driver(
    table: Ints, sensors: int, controllers: Ints, episodes: Ints, tally: Floats
) -> Driver:
    machine = start_machine(table, controllers[episodes], sensors)
    return Driver(
        machine[ACTION, : len(episodes)],
        partial(act, machine, table),
        partial(_advance, machine, table, tally),
    )


@kernel
def _advance(
    machine: Ints,
    table: Ints,
    tally: Floats,
    readings: Ints,
    rewards: Floats,
    terminated: Flags,
    truncated: Flags,
    steps: int,
    limit: int,
) -> int:
    status = add_up(tally, rewards, terminated, truncated, steps, limit)
    return BAD_STEP if status == PLAYING and not act_lanes(machine, table, readings) else status


def tracing_driver(
    table: Ints, sensors: int, controllers: Ints, log: np.ndarray, episodes: Ints, tally: Floats
) -> Driver:
    """A `table_driver` that also writes its episodes' rows of `log`, as `Traces.steps`."""
    machine = start_machine(table, controllers[episodes], sensors)
    rows = log[episodes[0] : episodes[-1] + 1]

    def start(readings: Ints) -> bool:
        fits = act(machine, table, readings)
        if fits:
            rows[:, 0] = 0
            rows[:, 0, TRACE_READINGS:] = readings[: len(rows)].reshape(len(rows), -1)
        return fits

    advance = partial(_trace_and_advance, rows, machine, table, tally)
    return Driver(machine[ACTION, : len(episodes)], start, advance)


@kernel
def _trace_and_advance(
    rows: np.ndarray,
    machine: Ints,
    table: Ints,
    tally: Floats,
    readings: Ints,
    rewards: Floats,
    terminated: Flags,
    truncated: Flags,
    steps: int,
    limit: int,
) -> int:
    sensors = rows.shape[2] - TRACE_READINGS
    if steps < rows.shape[1] and len(rows) <= min(len(rewards), readings.size // sensors):
        for lane in range(len(rows)):
            row = rows[lane, steps]
            row[TRACE_ACTION], row[TRACE_REWARD] = machine[ACTION, lane], rewards[lane]
            for sensor in range(sensors):
                row[TRACE_READINGS + sensor] = readings.flat[lane * sensors + sensor]
    return _advance(machine, table, tally, readings, rewards, terminated, truncated, steps, limit)


def policy_driver(
    policy: Policy, deterministic: bool, space: gym.Space[Any], episodes: Ints, tally: Floats
) -> Driver:
    actions = np.asarray(create_empty_array(space, len(episodes)))
    state = None

    def choose(observations: Any) -> bool:
        nonlocal state
        starts = np.full(len(episodes), state is None)
        actions[...], state = policy.predict(observations, state, starts, deterministic)
        return True

    def advance(observations: Any, *results: Any) -> int:
        status = add_up_step(tally, *results)
        if status == PLAYING:
            choose(observations)
        return status

    return Driver(actions, choose, advance)
