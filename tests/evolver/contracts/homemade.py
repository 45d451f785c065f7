"""Home-made environments, and the plain loop that every score is compared with."""

import shlex

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import evolver
from tests.evolver.reference import play

STEPS = 12
LIMIT = {"max_episode_steps": STEPS}
UNSEEN = range(1_000_000, 1_000_100)
SMALL_GP = {"method": "gp", "population": 16, "generations": 3, "test_cases": 5}
SMALL_FORMULAS = {"brood": 4, "training": 2, "validation": 4, "generations": 3, "test_cases": 5}
SMALL_TEAM = {"population": 16, "division_size": 8, "cases": 2, "final_cases": 3}
SMALL_TEAM |= {"generations": 2, "test_cases": 5}
SMALL_PPO = {"n_envs": 4, "n_steps": STEPS, "batch_size": 48, "n_epochs": 1, "net_arch": [8]}
SMALL_PPO |= {"round_episodes": 1, "steps": 96, "validation_cases": 4, "test_cases": 5}

HOMING_TREE = "(obs0 act2 act2 act2 act2 act1 act0 act0 act0 act0)"
HOMING_FORMULA = "(argmax (- obs0 4) 0.5 (- 4 obs0))"


class Walk(gym.Env):
    """Start on one of cells 2 to 6 of nine, and earn 1 for each step that ends on cell 4."""

    action_space, observation_space = Discrete(3), Discrete(9)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = int(self.np_random.integers(2, 7))
        return self.look(), {}

    def look(self):
        return self.x

    def step(self, action):
        self.x = min(8, max(0, self.x + int(action) - 1))
        return self.look(), float(self.x == 4), False, False, {}


class BoxWalk(Walk):
    observation_space = Box(0, 8, (1,))

    def look(self):
        return np.float32([self.x])


class Remote(Walk):
    """Takes any arguments, as a client of a simulator might."""

    def __init__(self, **_):
        pass


class Relay(gym.Env):
    """Each of two runners a side scores by naming the colour that it is shown."""

    def __init__(self, both=False):
        self.metadata = {"players": 2, "sides": 1 + both, "two_sided_kwargs": {"both": True}}
        self.observation_space = MultiDiscrete([3] * (4 if both else 2))
        self.action_space = MultiDiscrete([3] * (4 if both else 2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.look(), {}

    def look(self):
        self.colours = self.np_random.integers(3, size=self.action_space.shape)
        return self.colours

    def step(self, actions):
        right = actions == self.colours
        return self.look(), float(right[:2].sum() - right[2:].sum()), False, False, {}


class Homing:
    """The best policy for a walk, with Stable-Baselines3's `predict`."""

    def predict(self, observation, *_, **__):
        return 1 + np.sign(4 - np.ravel(observation)).astype(int), None


def homing(observation):
    return 1 + int(np.sign(4 - np.ravel(observation)[0]))


def looped(policy, env, seeds, limit=STEPS):
    """The returns of a controller, or of a function of the observation, in a plain loop."""
    act, returns = getattr(policy, "act", policy), []
    for seed in seeds:
        getattr(policy, "reset", lambda: None)()
        returns.append(play(act, env, seed, limit)[0])
    return returns


def assert_scores_are_a_plain_loops(run, env, limit=STEPS):
    cases, unseen = range(run.settings["cases"]), UNSEEN[: run.settings["test_cases"]]
    np.testing.assert_allclose(run.score, sum(looped(run.best, env, cases, limit)))
    reported = run.score / len(cases) if run.unseen is None else run.unseen
    np.testing.assert_allclose(reported, np.mean(looped(run.best, env, unseen, limit)))


def train_small_ppo(env, **more):
    return evolver.train_ppo(env, **{"env_kwargs": LIMIT, **SMALL_PPO, **more})


def options(settings):
    """Small settings as words of a command."""
    return [f"--{k}={v}" if k == "method" else f"--set={k}={v}" for k, v in settings.items()]


def printed_commands(finished):
    """The words after `evolver` of each command that was printed to be pasted."""
    lines = [*finished.out.splitlines(), *finished.errors]
    return [shlex.split(line.partition(": evolver ")[2]) for line in lines if ": evolver " in line]
