"""Writes the run folders beside this file: `python -m tests.evolver.runs.stored.regenerate`.

They stand for users' folders. Once a format is released, add folders for the next; keep these.
"""

import shutil
from pathlib import Path

import evolver
from tests.evolver.small_runs import small

FOLDER = Path(__file__).parent
STORED = {
    "gp": "SantaFe-v0",
    "gp-cn-il-cp-e": "GarbageCollection-v0",
    "gnp-cn": "SantaFe-v0",
    "frontier": "SantaFe-v0",
}

if __name__ == "__main__":
    for method, env_id in STORED.items():
        shutil.rmtree(FOLDER / method, ignore_errors=True)
        size = {"brood" if method == "frontier" else "population": 8}
        evolver.evolve(env_id, out=FOLDER / method, **small(method, **size))
        (FOLDER / method / ".lock").unlink(missing_ok=True)
