"""Writes the newest format's folder: `python -m tests.evolver.distillation.stored.regenerate`.

It stands for a user's. Once its format is released, it is never written again.
"""

import shutil
from pathlib import Path

import evolver
from evolver.distillation import examples
from evolver.runs.record import FORMAT

FOLDER = Path(__file__).parent
TINY_PPO = {"steps": 64, "n_envs": 2, "n_steps": 16, "batch_size": 16, "net_arch": [4]}
SMALL = {"env_kwargs": {"max_episode_steps": 16}, "cases": 2, "test_cases": 5}

if __name__ == "__main__":
    shutil.rmtree(out := FOLDER / f"format-{FORMAT}", ignore_errors=True)
    examples._MOST_ROWS = 50  # so that the folder is small
    ppo = TINY_PPO | {"round_episodes": 1}
    evolver.distill("CartPole-v1", out=out, generations=14, goal=17, ppo=ppo, **SMALL)
    (out / ".lock").unlink(missing_ok=True)
