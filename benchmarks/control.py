"""Expression policies on Gymnasium's control tasks: `python -m benchmarks control`.

The settings are the defaults. Pendulum registers no threshold, and is given its target as the goal.
"""

import time

import evolver
from benchmarks.environments import print_table

TARGETS = {
    "CartPole-v1": 475,
    "MountainCar-v0": -110,
    "Acrobot-v1": -100,
    "MountainCarContinuous-v0": 90,
    "Pendulum-v1": -200,
}
SEEDS = range(5)


def shown(number: float, style: str = ".1f") -> str:
    return format(number, style).replace("-", "−")


def timed_run(env: str, seed: int) -> tuple[evolver.Run, float]:
    start = time.process_time()
    run = evolver.evolve(env, seed=seed, goal=TARGETS[env])
    return run, time.process_time() - start


def main() -> None:
    evolver.evolve("CartPole-v1", seed=1000, env_kwargs={"max_episode_steps": 5}, generations=2)
    results, smallest = [], []
    for env, target in TARGETS.items():
        runs, times = zip(*(timed_run(env, seed) for seed in SEEDS), strict=True)
        passing = [run for run in runs if run.unseen >= target]
        means = ", ".join(shown(run.unseen) for run in runs)
        share, seconds = f"{len(passing)} of {len(runs)}", f"{min(times):.0f} to {max(times):.0f}"
        results.append([f"`{env}`", shown(target, "d"), means, share, seconds])
        if best := min(passing, key=lambda run: run.best.size, default=None):
            formulas = ", ".join(f"`{name} = {text}`" for name, text in best.best.formulas.items())
            smallest.append([f"`{env}`", formulas, shown(best.unseen)])
    header = [
        "environment",
        "target",
        "mean return of each run",
        "runs that pass",
        "CPU seconds a run",
    ]
    print_table("Mean return on 100 unseen seeds", header, results)
    header = ["environment", "formulas", "mean return"]
    print_table("The smallest program that passes", header, smallest)
