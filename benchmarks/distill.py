"""Distillation with its default settings: `python -m benchmarks distill`.

It needs the `bench` and `rl` extras. The defaults were tuned on other seeds, from 1,000. Runs and
teachers are kept in runs/distill-benchmark, so that a second call goes on with them.
"""

from pathlib import Path
from statistics import median
from typing import NamedTuple

import evolver
from benchmarks.control import shown
from benchmarks.environments import print_table

FOLDER = Path("runs/distill-benchmark")
SEEDS, FIRST_TEST_SEED = range(5), 2_000_000
# RL Baselines3 Zoo's settings for LunarLander.
STOCK = {"n_steps": 1024, "batch_size": 64, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4}
STOCK |= {"ent_coef": 0.01}
STOCK_LANES, STOCK_STEPS = 16, 1_000_000


class Row(NamedTuple):
    env: str
    episodes: int
    """The unseen ones that each result is scored on."""
    has_stock_teacher: bool = False
    steps: int | None = None
    seeds: range = SEEDS

    @property
    def name(self) -> str:
        return self.env.rpartition(":")[2] + (f"-{self.steps}" if self.steps else "")


ROWS = [
    Row("GarbageCollection-v0", 10_000),
    Row("GarbageCollection-v0", 10_000, steps=100_000),
    Row("minigrid:MiniGrid-DoorKey-5x5-v0", 500),
    Row("minigrid:MiniGrid-LavaCrossingS9N1-v0", 500),
    Row("LunarLander-v3", 300, has_stock_teacher=True, seeds=range(10, 15)),
]


def stock_teacher(env: str) -> Path:
    """A .zip that Stable-Baselines3 has trained and saved by itself."""
    if not (path := FOLDER / f"{env}.zip").exists():
        from stable_baselines3 import PPO
        from stable_baselines3.common.env_util import make_vec_env

        lanes = make_vec_env(env, STOCK_LANES, seed=0)
        PPO("MlpPolicy", lanes, seed=0, device="cpu", **STOCK).learn(STOCK_STEPS).save(path)
    return path


def distilled(row: Row, seed: int) -> evolver.Run:
    teacher = stock_teacher(row.env) if row.has_stock_teacher else None
    if (out := FOLDER / row.name / f"seed-{seed}").exists():
        run = evolver.load_run(out, row.env)
        return run if run.stopped else evolver.resume(out, row.env, teacher=teacher)
    budget = {"steps": row.steps} if row.steps else {}
    return evolver.distill(row.env, teacher, seed, out=out, **budget)


def cells(row: Row) -> list[str]:
    runs = [distilled(row, seed) for seed in row.seeds]
    seeds = range(FIRST_TEST_SEED, FIRST_TEST_SEED + row.episodes)
    means = [evolver.evaluate(run.best, row.env, seeds).mean for run in runs]
    return [
        f"`{row.env.rpartition(':')[2]}`" + (f", `--steps {row.steps}`" if row.steps else ""),
        ", ".join(shown(mean, ".4g") for mean in means),
        ", ".join(shown(run.unseen - run.teacher_unseen, "+.2g") for run in runs),
        ", ".join(str(run.size) for run in runs),
        ", ".join(f"{run.steps // 1000:,}" for run in runs),
        f"{median(run.teacher_steps for run in runs) // 1000:,.0f}",
    ]


def main() -> None:
    header = ["environment", "return", "lead", "nodes", "thousands of steps", "PPO's part"]
    print_table("Mean return on unseen seeds, for each run", header, map(cells, ROWS))
