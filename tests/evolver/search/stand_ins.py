"""Small environments with the traits of well-known large ones."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def limited(kind, steps, **kwargs):
    """A spec, which states the step limit as a registered environment does."""
    return gym.envs.registration.EnvSpec(
        f"{kind.__name__}-v0", kind, max_episode_steps=steps, kwargs=kwargs
    )


class Lock(gym.Env):
    """Only the last of many right choices pays, and each wrong one goes back to the start."""

    CODE = (2, 0, 1, 1, 2, 0, 0, 2, 1, 0, 2, 2)
    observation_space, action_space = spaces.Discrete(13, start=5), spaces.Discrete(3, start=1)

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 5, {}

    def step(self, action):
        self.place = self.place + 1 if action - 1 == self.CODE[self.place] else 0
        return 5 + self.place, float(self.place == 12), self.place == 12, False, {}


class Recall(gym.Env):
    """Pays for naming the card that it showed `delay` steps ago."""

    observation_space = action_space = spaces.Discrete(4)

    def __init__(self, delay):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cards = [int(self.np_random.integers(4))]
        return self.cards[-1], {}

    def step(self, action):
        is_right = len(self.cards) > self.delay and action == self.cards[-1 - self.delay]
        self.cards.append(int(self.np_random.integers(4)))
        return self.cards[-1], float(is_right), False, False, {}


class Bet(gym.Env):
    """One noisy step, in which action 1 is better below 17."""

    observation_space = spaces.Tuple([spaces.Discrete(32), spaces.Discrete(5)])
    action_space = spaces.Discrete(2)

    def __init__(self, prize=1):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = int(self.np_random.integers(32)), int(self.np_random.integers(5))
        return self.seen, {}

    def step(self, action):
        won = self.prize * (action == (self.seen[0] < 17))
        return self.seen, won + self.np_random.normal(), True, False, {}


class Deadline(gym.Env):
    """Action 0 wins one time in 20, and else waits. Action 1 wins one time in two, or loses."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        won = bool(self.np_random.random() < (0.5 if action else 0.05))
        return 0, float(won), won or bool(action), False, {}


class Corridor(gym.Env):
    """A picture of small integers in a wide Box shows which way the exit lies."""

    observation_space = spaces.Dict(image=spaces.Box(0, 255, (2, 3), np.uint8))
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 4
        return self._look(), {}

    def step(self, action):
        self.left -= action == (self.image[1, 2] == 5)
        return self._look(), float(not self.left) - 0.125, not self.left, False, {}

    def _look(self):
        self.image = np.zeros((2, 3), np.uint8)
        self.image[0, 1], self.image[1, 2] = self.np_random.choice([1, 5, 8], 2)
        return {"image": self.image}


class Imitate(gym.Env):
    """The best action is linear in two of five inputs, whose scales are far apart."""

    MIDDLE, SPREAD = np.array([38, 0, -5, 0, 1e3]), np.array([0.1, 1e-3, 1, 50, 10])
    observation_space = spaces.Box(-np.inf, np.inf, (5,), np.float64)
    action_space = spaces.Box(10, 30, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw(), {}

    def step(self, action):
        error = action[0] - (22 + 3 * self.plain[0] - 2 * self.plain[3])
        return self._draw(), 1 - error**2, False, False, {}

    def _draw(self):
        self.plain = self.np_random.uniform(-1, 1, 5)
        return self.MIDDLE + self.SPREAD * self.plain


class Balance(gym.Env):
    """An unstable mass that shows only its position. Staying near 0 pays."""

    observation_space, action_space = spaces.Box(-9, 9, (1,), np.float64), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = self.np_random.uniform(-0.1, 0.1), 0.0
        return np.array([self.place]), {}

    def step(self, action):
        self.place += 0.1 * self.speed
        self.speed += 0.1 * (self.place + 2 * action - 1)
        return np.array([self.place]), 1.0, bool(abs(self.place) > 1), False, {}


class Signal(gym.Env):
    """Shows one of some observations at random, and pays for answering with its number."""

    def __init__(self, space, shown, pay=(0.0, 1.0), actions=None):
        self.observation_space, self.shown, self.pay = space, shown, pay
        self.action_space = actions or spaces.Discrete(len(shown))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._look(), {}

    def step(self, action):
        reward = self.pay[int(np.rint(action).item() == self.number)]
        return self._look(), reward, False, False, {}

    def _look(self):
        self.number = int(self.np_random.integers(len(self.shown)))
        return self.shown[self.number]


def signal(*arguments):
    """The spec of a `Signal` of four steps."""
    return gym.envs.registration.EnvSpec(
        "Signal-v0", lambda: Signal(*arguments), max_episode_steps=4, disable_env_checker=True
    )


_WORD, _LEVEL = spaces.Text(2, charset="ab"), spaces.Box(0, 1, (1,), np.float64)
WITH_TEXT = {
    "beside-a-box": signal(spaces.Tuple([_WORD, _LEVEL]), [("a", np.ones(1)), ("b", np.ones(1))]),
    "alone": signal(_WORD, ["a", "b"], (0.0, 1.0), _LEVEL),
}
