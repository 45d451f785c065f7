"""The default method on other people's environments, beside PPO: `python -m benchmarks outside`.

Only `max_seconds` and `goal` are set. The searches were tuned on other seeds, from 1,000. The runs
are kept in runs/outside-benchmark, so that a second call goes on with them. It takes about two
hours on two cores.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import gymnasium as gym

import evolver
from benchmarks.control import shown
from benchmarks.environments import print_table

FOLDER = Path("runs/outside-benchmark")
CORES, FIRST_SEED = 2, 2_000_000


class Row(NamedTuple):
    env: str
    goal: float
    seconds: int
    episodes: int = 1000
    """The unseen ones that each result is scored on."""
    seeds: range = range(15, 18)
    cores: int = 1

    @property
    def name(self) -> str:
        return self.env.rpartition(":")[2]

    @property
    def unseen(self) -> range:
        return range(FIRST_SEED, FIRST_SEED + self.episodes)


ROWS = [
    Row("CliffWalking-v1", -13, 60, seeds=range(12, 15)),
    Row("Taxi-v4", 7.8, 60, 5000),
    Row("FrozenLake8x8-v1", 0.905, 60, 5000, range(12, 15)),
    Row("Blackjack-v1", -0.04, 60, 40_000, range(12, 15)),
    Row("popgym:popgym-RepeatPreviousEasy-v0", 0.99, 60, seeds=range(12, 15)),
    Row("popgym:popgym-PositionOnlyCartPoleEasy-v0", 0.99, 60, seeds=range(12, 15)),
    Row("minigrid:MiniGrid-Empty-Random-6x6-v0", 0.95, 60),
    Row("minigrid:MiniGrid-DoorKey-5x5-v0", 0.95, 60),
    Row("LunarLander-v3", 250, 180, 300, cores=CORES),
    Row("LunarLanderContinuous-v3", 255, 180, 300, range(12, 15), cores=CORES),
    Row("Swimmer-v5", 355, 60, 50, cores=CORES),
    Row("InvertedDoublePendulum-v5", 9100, 180, 100, range(12, 15), cores=CORES),
    Row("Hopper-v5", 3000, 240, 50, range(18, 21), cores=CORES),
    Row("BipedalWalker-v3", 300, 900, 50, range(1)),
    Row("HalfCheetah-v5", 4815, 900, 50, range(1)),
]


def evolved(row: Row, seed: int) -> evolver.Run:
    if (out := FOLDER / row.name / f"seed-{seed}").exists():
        return evolver.resume(out, row.env, workers=row.cores)
    budget = {"max_seconds": row.seconds, "goal": row.goal}
    return evolver.evolve(row.env, seed=seed, out=out, workers=row.cores, **budget)


def trained(row: Row) -> str:
    """PPO gets the whole limit, which is at least as long as any evolved run took."""
    if (out := FOLDER / row.name / "ppo").exists():
        run = evolver.resume(out, row.env)
    else:
        budget = {"max_seconds": row.seconds, "goal": row.goal, "steps": 10**9}
        run = evolver.train_ppo(row.env, out=out, **budget)
    return f"{shown(run.unseen, '.4g')} in {run.seconds:.0f} s"


def cells(row: Row) -> list[str]:
    runs = [evolved(row, seed) for seed in row.seeds]
    means = [evolver.evaluate(run.best, row.env, row.unseen).mean for run in runs]
    return [
        f"`{row.name}`",
        f"{shown(row.goal, 'g')}, {row.seconds} s",
        f"**{shown(median(means), '.4g')}** ({', '.join(shown(mean, '.4g') for mean in means)})",
        ", ".join(str(run.size) for run in runs),
        f"{median(run.seconds for run in runs):.0f}",
    ]


def worker_rows(env: str = "Swimmer-v5", generations: int = 25) -> Iterator[list[str]]:
    """The same run on one core and on two, and the part of its time that is not in `step`."""
    in_step = 0.0

    class Timed(gym.Wrapper):
        def step(self, action):
            nonlocal in_step
            start, result = time.perf_counter(), self.env.step(action)
            in_step += time.perf_counter() - start
            return result

    def seconds(source: object, workers: int) -> float:
        start = time.perf_counter()
        evolver.evolve(source, workers=workers, generations=generations, test_cases=2)
        return time.perf_counter() - start

    evolver.evolve(env, generations=1, test_cases=1)
    one, two = seconds(env, 1), seconds(env, CORES)
    yield ["one worker; two", f"{one:.1f} s; {two:.1f} s, {one / two:.2f}× as fast"]
    whole = seconds(lambda: Timed(gym.make(env)), 1)
    yield ["the share of one worker's time outside `step`", f"{1 - in_step / whole:.0%}"]


def main() -> None:
    print_table("Swimmer", ["measure", "result"], worker_rows())
    results = [cells(row) for row in ROWS]
    with ProcessPoolExecutor(CORES) as pool:
        ppo = list(pool.map(trained, ROWS[::-1]))[::-1]  # the longest first
    header = ["environment", "goal and limit", "median (each run)", "nodes", "seconds", "PPO"]
    rows = ([*own, theirs] for own, theirs in zip(results, ppo, strict=True))
    print_table("Mean return on unseen seeds", header, rows)
