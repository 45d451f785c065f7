"""Time the evolver beside DEAP: `python -m benchmarks evolution`, on a quiet machine.

Times are by the clock, with the code already compiled unless a row says otherwise.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import evolver
from benchmarks.environments import print_table
from evolver.methods.catalogue import METHODS

ANT, GARBAGE = "SantaFe-v0", "GarbageCollection-v0"
GENERATIONS, DEAP_GENERATIONS = 1000, 30
PER_METHOD = {ANT: (10, 100), GARBAGE: (2, 100)}  # runs and generations


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def evolving(env: str, method: str, seeds: range, generations: int, **more: Any) -> float:
    evolver.evolve(env, method, generations=2)
    more |= {"generations": generations, "stop_at_goal": False}
    return seconds(lambda: evolver.evolve_many(env, seeds, method, **more))


def median_alone(env: str, method: str, runs: int) -> float:
    return statistics.median(
        evolving(env, method, range(seed, seed + 1), GENERATIONS) for seed in range(runs)
    )


def workload_rows() -> Iterator[list[str]]:
    yield ["one run (median of 5)", f"{median_alone(ANT, 'gp', 5):.2f} s"]
    together = evolving(ANT, "gp", range(30), GENERATIONS)
    yield ["30 runs together, for each run", f"{together / 30:.2f} s"]
    shared = evolving(ANT, "gp", range(60), GENERATIONS, workers=2)
    yield ["two workers, 30 runs each, against one", f"{2 * together / shared:.2f}×"]
    small, large = (evolving(ANT, "gp", range(1), 300, population=n) for n in (500, 5000))
    yield ["ten times the population (300 generations)", f"{large / small:.1f}× the time"]
    yield ["`gp-cn` on garbage (median of 3)", f"{median_alone(GARBAGE, 'gp-cn', 3):.2f} s"]
    if find_spec("deap"):
        from benchmarks import deap_ant

        scaled = seconds(lambda: deap_ant.evolve(500, DEAP_GENERATIONS, 0)) / DEAP_GENERATIONS
        yield [f"DEAP, scaled up from {DEAP_GENERATIONS}", f"{scaled * GENERATIONS:.0f} s"]
    else:
        yield ["DEAP", "not timed: it needs the `bench` extra"]


def method_rows() -> Iterator[list[str]]:
    language = evolver.parse("move", ANT).language
    names = [name for name, method in METHODS.items() if language.kind == method.kind]
    for name in (name for name in names if name != "values"):  # which makes few programs
        row = [f"`{name}`"]
        for env, (count, generations) in PER_METHOD.items():
            evolver.evolve(env, name, generations=2)
            runs = evolver.evolve_many(
                env, range(count), name, generations=generations, stop_at_goal=False
            )
            row.append(
                f"{1e6 * sum(r.seconds for r in runs) / sum(r.candidates for r in runs):.1f}"
            )
        yield row


def command(*words: str, **variables: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-m", "evolver", *(word.format(folder) for word in words)]
        changed = {key: value.format(folder) for key, value in variables.items()}
        subprocess.run(line, env=os.environ | changed, check=True, capture_output=True)


def command_rows() -> Iterator[list[str]]:
    run = ("run", ANT, "--out", "{}/run")
    for words in (("--help",), ("eval", "scripted", "--env", ANT), run):
        median = statistics.median(seconds(partial(command, *words)) for _ in range(5))
        yield [f"`evolver {' '.join(words).removesuffix(' --out {}/run')}`", f"{median:.2f} s"]
    first = seconds(partial(command, *run, NUMBA_CACHE_DIR="{}/cache"))
    yield ["the same for the first time, compiling", f"{first:.1f} s"]


def main() -> None:
    title = f"`gp` on Santa Fe: population 500, {GENERATIONS:,} generations"
    print_table(title, ["measure", "result"], workload_rows())
    print_table("Microseconds for each new program", ["method", *PER_METHOD], method_rows())
    print_table("Commands, start to exit", ["command", "time"], command_rows())
