"""How well the default method searches: `python -m benchmarks search`.

It was tuned on seeds from 1,000; these start at 0. Only the seconds depend on the machine, and
they are processor time.
"""

import math
import statistics
import time
from collections.abc import Iterator

import numpy as np

import evolver
from benchmarks.environments import print_table
from evolver.methods.catalogue import METHODS

ANT, GARBAGE = "SantaFe-v0", "GarbageCollection-v0"
EFFORT_SEEDS, EFFORT_BUDGET = 200, 10_000
RIVALS = [name for name in METHODS if name.startswith(("gp", "gnp"))]
BUDGETS = {"JohnMuir-v0": 50_000, "LosAltos-v0": 50_000, "RandomTrail-v0": 500_000}
RIVAL_SEEDS = range(10)


def one_by_one(env: str, seeds: range, **budget: float) -> tuple[list[evolver.Run], list[float]]:
    evolver.evolve(env, seed=1000, max_seconds=4)
    runs, times = [], []
    for seed in seeds:
        start = time.process_time()
        runs.append(evolver.evolve(env, seed=seed, **budget))
        times.append(time.process_time() - start)
    return runs, times


def spread(runs: list[evolver.Run], times: list[float]) -> str:
    episodes = statistics.median(run.episodes for run in runs)
    nodes = statistics.median(run.best.size for run in runs)
    return (
        f"median {statistics.median(times):.2f} s (longest {max(times):.1f} s), "
        f"{episodes:,.0f} episodes, {nodes:g} nodes"
    )


def effort(costs: list[int], runs: int) -> tuple[int, int]:
    """Koza's effort from the solved runs' costs, and the cost at which to start a run anew."""
    return min(
        (cost * (1 if won == runs else math.ceil(math.log(0.01) / math.log(1 - won / runs))), cost)
        for won, cost in enumerate(sorted(costs), 1)
    )


def solving_rows() -> Iterator[list[str]]:
    runs, times = one_by_one(ANT, range(30))
    yield [
        "Santa Fe, 400 steps",
        f"{sum(r.solved for r in runs)} of 30 eat all",
        spread(runs, times),
    ]

    longer = {"max_episode_steps": 600}
    runs = evolver.evolve_many(
        ANT, range(EFFORT_SEEDS), env_kwargs=longer, max_episodes=EFFORT_BUDGET
    )
    solved = [run for run in runs if run.solved]
    episodes, restart = effort([run.episodes for run in solved], len(runs))
    candidates, _ = effort([run.candidates for run in solved], len(runs))
    yield [
        "Santa Fe, 600 steps",
        f"effort {episodes:,} episodes, {candidates:,} candidates",
        f"with runs of {restart:,}; {len(solved)} of {len(runs)} solved within {EFFORT_BUDGET:,}",
    ]

    runs, times = one_by_one(GARBAGE, range(10))
    unseen = range(1_000_000, 1_001_000)
    means = [evolver.evaluate(run.best, GARBAGE, unseen).mean for run in runs]
    result = f"{sum(mean >= 9.9 for mean in means)} of 10 reach 9.9; the least is {min(means):.3f}"
    yield ["garbage, 1,000 unseen layouts", result, spread(runs, times)]


def memory_rows() -> Iterator[list[str]]:
    """The trails on which trees alone fall short."""
    for env, seconds in (("JohnMuir-v0", 10), ("LosAltos-v0", 60)):
        runs, times = one_by_one(env, range(20), max_seconds=seconds)
        states = sorted(len(run.best.program.trees) for run in runs if run.solved)
        result = f"{len(states)} of 20 eat all, with {states[0]} to {states[-1]} states"
        yield [f"{env}, {seconds} s", result, spread(runs, times)]
    runs, times = one_by_one("RandomTrail-v0", range(5), max_seconds=60, test_cases=1000)
    means = ", ".join(f"{run.unseen:.2f}" for run in runs)
    yield ["RandomTrail-v0, 60 s, 1,000 unseen trails", means, spread(runs, times)]


def rival_rows() -> Iterator[list[str]]:
    for method in ("frontier", *RIVALS):
        row = [f"`{method}`"]
        for env, budget in BUDGETS.items():
            runs = evolver.evolve_many(env, RIVAL_SEEDS, method, max_episodes=budget)
            scores = np.array([run.score if run.unseen is None else run.unseen for run in runs])
            row.append(f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f} (best {scores.max():.4g})")
        yield row


def main() -> None:
    print_table(
        "With default settings", ["task", "result", "cost"], [*solving_rows(), *memory_rows()]
    )
    header = ["method", *(f"{env}, {budget:,} episodes" for env, budget in BUDGETS.items())]
    print_table("Food eaten at equal episodes: mean ± sd of 10 runs", header, rival_rows())
