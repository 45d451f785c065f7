"""Evolve a controller for an environment of your own.

From this folder the command works too: evolver run own_environment:Corridor-v0
"""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import evolver

LENGTH = 12
WALK, OPEN, JUMP = range(3)
FLOOR, DOOR, PIT = range(3)


class Corridor(gym.Env):
    """Reach the end of a random corridor: open its doors, and jump its pits but nothing else."""

    metadata = {  # noqa: RUF012
        "render_modes": [],
        # All optional. Without names, programs would say obs0 and act0.
        "action_names": ["walk", "open", "jump"],
        "sensor_names": ["door-ahead", "pit-ahead"],
        "max_return": LENGTH,
    }

    def __init__(self):
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cells = self.np_random.integers(3, size=LENGTH).tolist()
        return self.look(), {}

    def step(self, action):
        attempt = (action, self.cells[0])
        advances = attempt in ((WALK, FLOOR), (JUMP, PIT))
        falls = attempt in ((WALK, PIT), (JUMP, FLOOR), (JUMP, DOOR))
        if advances:
            self.cells.pop(0)
        elif attempt == (OPEN, DOOR):
            self.cells[0] = FLOOR
        return self.look(), float(advances), falls or not self.cells, False, {}

    def look(self):
        ahead = self.cells[0] if self.cells else FLOOR
        return np.array([ahead == DOOR, ahead == PIT], np.int64)


gym.register("Corridor-v0", Corridor, max_episode_steps=2 * LENGTH)

if __name__ == "__main__":
    run = evolver.evolve("Corridor-v0", seed=0)
    print(run.best)
    print(f"Mean return on unseen corridors: {run.unseen:g} of {LENGTH}")
