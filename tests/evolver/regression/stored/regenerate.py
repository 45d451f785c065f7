"""Writes the newest format's folder: `python -m tests.evolver.regression.stored.regenerate`.

Each folder stands for a user's. Once its format is released, it is never written again.
"""

import shutil
from pathlib import Path

import numpy as np

from evolver.api.training import start
from evolver.regression.examples import Examples
from evolver.regression.training import plan_regression
from evolver.runs.record import FORMAT

FOLDERS = [Path(__file__).parent / f"format-{number}" for number in range(1, FORMAT + 1)]
FOLDER = FOLDERS[0]


def regress(examples, out=None, **settings):
    (run,) = start(plan_regression(examples, "regress", settings), [0], out, False, 1, None)
    return run


if __name__ == "__main__":
    mass, depth = np.random.default_rng(0).uniform(1, 4, (2, 24))
    rows = np.column_stack([mass, depth, mass * np.sin(depth) + np.log(mass + depth)]).round(2)
    examples = Examples("t.csv", ["body mass", "depth", "y"], rows[:18], rows[18:], 0)
    shutil.rmtree(FOLDERS[-1], ignore_errors=True)
    regress(examples, FOLDERS[-1], population=30, generations=6)
    for name in (".lock", "fit.png"):
        (FOLDERS[-1] / name).unlink(missing_ok=True)
