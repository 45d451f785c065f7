"""Memory over 30 runs of 10,000 generations: `python -m benchmarks memory`."""

from typing import Any

import psutil

import evolver
from benchmarks.environments import print_table

GENERATIONS, MARKS = 10_000, 5


def main() -> None:
    process, peaks = psutil.Process(), [0] * MARKS

    def note(progress: Any) -> None:
        mark = min(MARKS - 1, progress.generation * MARKS // GENERATIONS)
        peaks[mark] = max(peaks[mark], process.memory_info().rss)

    evolver.evolve_many(
        "SantaFe-v0", range(30), "gp", generations=GENERATIONS, stop_at_goal=False, progress=note
    )
    header = [f"to {(mark + 1) * GENERATIONS // MARKS:,}" for mark in range(MARKS)]
    print_table("Peak memory by generation, MiB", header, [[str(peak >> 20) for peak in peaks]])
