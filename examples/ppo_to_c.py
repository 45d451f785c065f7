"""From a stock Stable-Baselines3 PPO to a C file that needs no network."""

import argparse

import gymnasium as gym

import evolver

try:
    import torch
    from stable_baselines3 import PPO
except ModuleNotFoundError:
    raise SystemExit('This needs the rl extra: pip install ".[rl]" in your clone') from None

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--ppo-steps", type=int, default=20_000, help="PPO's training steps")
parser.add_argument("--steps", type=int, default=1_000_000, help="the most steps of distillation")
arguments = parser.parse_args()

torch.set_num_threads(1)  # Faster, for so small a network.
model = PPO("MlpPolicy", gym.make("CartPole-v1"), seed=0, device="cpu").learn(arguments.ppo_steps)
weights = sum(each.numel() for each in model.policy.parameters())

run = evolver.distill("CartPole-v1", model, steps=arguments.steps)
path = evolver.save_program(run.best, "policy.c")

print(run.text)
print("Mean return on unseen seeds:")
print(f"  PPO, {weights:,} weights: {run.teacher_unseen:.1f}")
print(f"  the program, {run.size} nodes: {run.unseen:.1f}")
print(f"Saved as {path}")
