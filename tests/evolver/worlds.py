"""Small environments that show what a controller did."""

import random
import zlib

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, SyncVectorEnv


def sensor_ranges(space):
    """Each sensor's values, in the order that programs number the sensors."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return [values for part in parts for values in sensor_ranges(part)]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * int(np.prod(space.shape))
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return [range(a, a + n) for a, n in zip(np.ravel(space.start), np.ravel(counts), strict=True)]


def _observation(space, values):
    if isinstance(space, spaces.Tuple):
        return tuple(_observation(part, values) for part in space)
    if isinstance(space, spaces.Dict):
        return {key: _observation(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Discrete):
        return next(values)
    flat = [next(values) for _ in range(int(np.prod(space.shape)))]
    return np.array(flat, space.dtype).reshape(space.shape)


class Witness(gym.Env):
    """Shows random observations for a random time. The return is a checksum of the actions."""

    def __init__(self, observation_space, action_space, longest=40):
        self.observation_space, self.action_space = observation_space, action_space
        self._ranges, self._longest = sensor_ranges(observation_space), longest
        self._rng = random.Random(0)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self._rng.seed(seed)
        self._left, self._checksum = self._rng.randint(self._longest // 2, self._longest), 0
        return self._look(), {}

    def step(self, action):
        assert 0 <= action - self.action_space.start < self.action_space.n
        self._checksum = zlib.crc32(b"%d," % action, self._checksum)
        self._left -= 1
        return self._look(), float(self._checksum % 1009 - 500), self._left == 0, False, {}

    def _look(self):
        self.readings = [self._rng.randrange(len(values)) for values in self._ranges]
        shown = (values[index] for values, index in zip(self._ranges, self.readings, strict=True))
        return _observation(self.observation_space, shown)


def witness(observation_space, action_space, autoreset=None, longest=40):
    """A `Witness`'s spec. With an autoreset mode it has a native vector form in that mode."""

    class Described(Witness):
        metadata = {"lane_seeds": autoreset is not None}  # noqa: RUF012

    def one():
        return Described(observation_space, action_space, longest)

    def many(num_envs, **_):
        return SyncVectorEnv([one] * num_envs, autoreset_mode=AutoresetMode[autoreset])

    return EnvSpec(
        "Witness-v0",
        one,
        max_episode_steps=longest,
        disable_env_checker=True,
        vector_entry_point=many if autoreset else None,
    )


def witness_for(language, **options):
    return witness(
        language.interface.inputs.space, spaces.Discrete(len(language.actions)), **options
    )


class Echo(gym.Env):
    """Pays `wage` for repeating the digit that it shows and fines 1 otherwise. It never ends."""

    def __init__(self, wage=1.0):
        self.observation_space, self.action_space = spaces.Discrete(3), spaces.Discrete(3)
        self._wage = wage

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._digit = (seed or 0) % 3
        return self._digit, {}

    def step(self, action):
        reward = self._wage if action == self._digit else -1.0
        self._digit = (self._digit + 1) % 3
        return self._digit, reward, False, False, {}
