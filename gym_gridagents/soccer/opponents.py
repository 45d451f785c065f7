"""The scripted teams. They see the same sensors and take the same actions as any other."""

import functools
from collections.abc import Callable

import numpy as np

from gym_gridagents.soccer import layout as at
from gym_gridagents.soccer.senses import FLYING, LOOSE, MASKS, MINE, OURS, SHIFTS, Sensors


def random(sensors: Sensors, players: int) -> int:
    """Any action, each as likely as the others."""
    return at.ANY_ACTION


def chaser(sensors: Sensors, players: int) -> int:
    """Everyone runs for the ball. Whoever has it dribbles to the goal and shoots from near it."""
    if sensors.ball != MINE:
        return at.TO_BALL
    return at.SHOOT if sensors.goal_near else at.TO_GOAL


def competent(sensors: Sensors, players: int) -> int:
    """A keeper stands in goal. The others press, hold their places for a pass, and pass on."""
    keeper = sensors.squad == 0 and players > 1
    if sensors.ball == MINE:
        if sensors.goal_near:
            return at.SHOOT
        if sensors.mate_ahead:
            return at.PASS
        return at.SHOOT if sensors.opponent_near or keeper else at.TO_GOAL
    if keeper:
        return at.TO_BALL if sensors.ball == LOOSE and not sensors.mate_closer else at.TO_OWN_GOAL
    return at.TO_HOME if sensors.ball in (OURS, FLYING) else at.TO_BALL


OPPONENTS: dict[str, Callable[[Sensors, int], int]] = {
    "random": random,
    "chaser": chaser,
    "competent": competent,
}


@functools.cache
def script(name: str, players: int) -> tuple[int, ...]:
    """An opponent's action for every reading, which is how the compiled rules play it."""
    values = np.arange(players << SHIFTS[-1])[:, np.newaxis] >> SHIFTS & MASKS
    return tuple(OPPONENTS[name](Sensors(*row), players) for row in values.tolist())
