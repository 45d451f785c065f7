"""Stable-Baselines3's PPO and RecurrentPPO as runs. Importing this package loads no torch."""

from evolver.baselines.ppo.api import resume_ppo, train_ppo
from evolver.baselines.ppo.recipes import METHODS, settings_for
from evolver.baselines.ppo.result import KIND, PPORun
from evolver.baselines.ppo.settings import PPOSettings

__all__ = ["KIND", "METHODS", "PPORun", "PPOSettings", "resume_ppo", "settings_for", "train_ppo"]
