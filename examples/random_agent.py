"""A random agent, first in one environment and then in 4,096 at once."""

import gymnasium as gym
import numpy as np

import gym_gridagents  # noqa: F401  (registers the ids)

env = gym.make("GarbageCollection-v0", render_mode="ansi")  # "human" opens a window
env.action_space.seed(0)
env.reset(seed=0)
score, over = 0.0, False
while not over:
    observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
    score += reward
    over = terminated or truncated
print(env.render())
print(f"One episode: {score:g} of {env.metadata['max_return']} pieces delivered")
env.close()

envs = gym.make_vec("GarbageCollection-v0", num_envs=4096)
envs.action_space.seed(0)
envs.reset(seed=0)
scores, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
while playing.any():
    observations, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())
    scores += rewards * playing  # A lane that has ended goes on to a new episode.
    playing &= ~(terminated | truncated)
print(f"{envs.num_envs:,} episodes: {scores.mean():.2f} on average, {scores.max():g} at best")
