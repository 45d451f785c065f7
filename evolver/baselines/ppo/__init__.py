"""Stable-Baselines3's PPO and RecurrentPPO as runs. Only training and policies load torch."""
