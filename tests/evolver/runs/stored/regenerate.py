"""Writes run folders beside this file: `python -m tests.evolver.runs.stored.regenerate METHOD...`.

They stand for users' folders. Once a format is released, add folders for the next; keep these.
"""

import shutil
import sys
from pathlib import Path

import evolver
from tests.evolver.small_runs import small

FOLDER = Path(__file__).parent
STORED = {
    "gp": ("SantaFe-v0", {"population": 8}),
    "gp-cn-il-cp-e": ("GarbageCollection-v0", {"population": 8}),
    "gnp-cn": ("SantaFe-v0", {"population": 8}),
    "frontier": ("SantaFe-v0", {"brood": 8}),
    "formulas": (
        "Pendulum-v1",
        {
            "brood": 2,
            "population": 3,
            "training": 2,
            "validation": 2,
            "env_kwargs": {"max_episode_steps": 5},
        },
    ),
    **dict.fromkeys(
        ("team", "coevolve"),
        ("GridSoccer-v0", {"population": 6, "division_size": 3, "final_cases": 3, "max_depth": 2}),
    ),
}

if __name__ == "__main__":
    for method in sys.argv[1:]:
        env_id, sizes = STORED[method]
        shutil.rmtree(FOLDER / method, ignore_errors=True)
        evolver.evolve(env_id, out=FOLDER / method, **small(method, **sizes))
        (FOLDER / method / ".lock").unlink(missing_ok=True)
