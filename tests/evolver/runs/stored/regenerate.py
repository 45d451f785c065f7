"""Writes the newest format's folders: `python -m tests.evolver.runs.stored.regenerate`.

Each folder stands for a user's. Once its format is released, it is never written again. Those
beside this file are of format 1, and so are those in `interrupted`, which Ctrl-C stopped,
and in `text`, whose formulas read a `Text`.
"""

import shutil
from pathlib import Path

import evolver
from evolver.methods import portfolios
from evolver.runs.record import FORMAT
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
NEW_IN_FORMAT_2 = {"values": ("FrozenLake-v1", {})}

if __name__ == "__main__":
    newest = FOLDER / f"format-{FORMAT}"
    shutil.rmtree(newest, ignore_errors=True)
    portfolios._MACHINES_DELAY = 1, 1  # so that the default method has machines too
    for method, (env_id, sizes) in (STORED | NEW_IN_FORMAT_2).items():
        evolver.evolve(env_id, out=newest / method, **small(method, **sizes))
        (newest / method / ".lock").unlink(missing_ok=True)
