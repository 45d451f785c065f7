"""The files that users save with Stable-Baselines3."""
