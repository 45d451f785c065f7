"""Small environments whose best policies are known, and teachers for them."""

import gymnasium as gym
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

LENGTH = 12


class Quiz(gym.Env):
    """Shows random observations, and pays what `pay(observation, action, actions so far)` says."""

    steps = 0

    def __init__(self, observations, actions, pay, mask=None):
        self.observation_space, self.action_space = observations, actions
        self._pay, self._mask = pay, mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._actions = []
        return self._look()

    def step(self, action):
        Quiz.steps += 1
        reward = float(self._pay(self._seen, action, self._actions))
        self._actions.append(action)
        seen, info = self._look()
        return seen, reward, len(self._actions) == LENGTH, False, info

    def _look(self):
        space = self.observation_space
        if isinstance(space, spaces.Box):
            self._seen = self.np_random.uniform(-1, 1, space.shape).astype(space.dtype)
        else:
            self._seen = self.np_random.integers(space.nvec)
        return self._seen.copy(), {"action_mask": self._mask(self._seen)} if self._mask else {}


def quiz(observations, actions, pay, mask=None):
    def make():
        return Quiz(observations, actions, pay, mask)

    return EnvSpec("Quiz-v0", make, max_episode_steps=LENGTH, disable_env_checker=True)


def sorting_rule(seen):
    return 2 if seen[0] == 3 else int(seen[1] < 2)


SORTING = quiz(
    spaces.MultiDiscrete([6, 5, 4]), spaces.Discrete(3), lambda s, a, _: a == sorting_rule(s)
)
