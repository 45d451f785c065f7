"""Stock Stable-Baselines3 PPO beside an evolved program, on the same Santa Fe Trail.

This PPO has one sensor and no memory, which holds it near 30 pellets however long it trains.
`evolver ppo SantaFe-v0` is the tuned baseline, which also sees its recent past.
"""

import argparse

import gymnasium as gym

import evolver
import gym_gridagents  # noqa: F401  (registers the ids)

try:
    import torch
    from stable_baselines3 import PPO
except ModuleNotFoundError:
    raise SystemExit('This needs the rl extra: pip install ".[rl]" in your clone') from None

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=20_000, help="PPO's training steps")
parser.add_argument("--generations", type=int, default=200, help="the search's generations")
arguments = parser.parse_args()

print(f"Training PPO for {arguments.steps:,} steps, then evolving a program.\n")
torch.set_num_threads(1)  # Faster, for so small a network.
model = PPO("MlpPolicy", gym.make("SantaFe-v0"), seed=0, device="cpu").learn(arguments.steps)
run = evolver.evolve("SantaFe-v0", seed=0, generations=arguments.generations)

print(run.text)
print("Pellets eaten, of 89:")
for name, policy, greedy, steps in [
    ("PPO, greedy", model, True, model.num_timesteps),
    ("PPO, sampled", model, False, model.num_timesteps),
    ("evolved", run.best, True, run.steps),
]:
    result = evolver.evaluate(policy, "SantaFe-v0", deterministic=greedy)
    print(f"  {name:<13}{result.mean:5.1f}  after {steps:,} steps")
