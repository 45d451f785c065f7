"""The drivers of a rollout: compiled tables, and anything with a `predict` method."""

from functools import partial
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import create_empty_array

from evolver.arrays import Flags, Floats, Ints
from evolver.controllers.machine import ACTION, act, act_lanes, start_machine
from evolver.jit import kernel
from evolver.rollout import BAD_STEP, PLAYING, Driver, add_up, add_up_step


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
