"""The default method on the Karel tasks: `python -m benchmarks karel`.

It was tuned on seeds from 1,000; these start at 0. The runs are kept in runs/karel-benchmark, so
that a second call goes on with them.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import gymnasium as gym

import evolver
from benchmarks.environments import print_table

FOLDER = Path("runs/karel-benchmark")
SEEDS, PPO_SEEDS, SECONDS, LAYOUTS = range(5), range(1), 60, 1000
UNSEEN = range(1_000_000, 1_000_000 + LAYOUTS)
LARGE = {"size": 100, "max_episode_steps": 100_000}


def evolved(env: str) -> Iterator[evolver.Run]:
    for seed in SEEDS:
        if (out := FOLDER / env / f"seed-{seed}").exists():
            yield evolver.resume(out)
        else:
            yield evolver.evolve(env, seed=seed, out=out, max_seconds=SECONDS, test_cases=LAYOUTS)


def trained(env: str) -> Iterator[evolver.Run]:
    for seed in PPO_SEEDS:
        if (out := FOLDER / env / f"ppo-{seed}").exists():
            yield evolver.resume(out)
        else:
            yield evolver.train_ppo(env, seed, out=out, test_cases=LAYOUTS)


def rows(envs: list[str]) -> Iterator[list[str]]:
    for env in envs:
        runs, ppo = list(evolved(env)), list(trained(env))
        programs = [run.best.program for run in runs]
        states = [len(each.trees) for each in programs if each.combine == "state-machine"]
        yield [
            env.removeprefix("Karel").removesuffix("-v0"),
            f"{median(run.unseen for run in runs):.3f} ({min(run.unseen for run in runs):.3f})",
            f"{median(run.candidates for run in runs):,.0f}",
            f"{median(states):g} ({len(states)} of {len(runs)})" if states else "a tree",
            f"{median(each.size for each in programs):g}",
            f"{median(run.seconds for run in runs):.2f}",
            f"{median(run.unseen for run in ppo):.2f} in {median(r.seconds for r in ppo):.0f} s",
        ]


def large_rows() -> Iterator[list[str]]:
    for env in ("KarelStairClimber-v0", "KarelMaze-v0"):
        means = (evolver.evaluate(run.best, env, UNSEEN[:100], LARGE).mean for run in evolved(env))
        yield [env, ", ".join(f"{mean:.2f}" for mean in means)]


def main() -> None:
    header = ["task", "return (least)", "programs", "states", "nodes", "seconds", "PPO"]
    envs = [env for env in gym.registry if env.startswith("Karel")]
    print_table(f"Medians of {len(SEEDS)} runs, on {LAYOUTS:,} unseen layouts", header, rows(envs))
    print_table("At size=100, on 100 unseen layouts", ["task", "each run's return"], large_rows())
