"""Writes the folder beside this file: `python -m tests.evolver.regression.stored.regenerate`.

It stands for a user's folder. Once a format is released, add a folder for the next; keep this one.
"""

import shutil
from pathlib import Path

import numpy as np
from evolver.regression.api import regress

from evolver.regression.examples import Examples
from evolver.regression.settings import RegressionSettings

FOLDER = Path(__file__).parent / "format-1"

if __name__ == "__main__":
    mass, depth = np.random.default_rng(0).uniform(1, 4, (2, 24))
    rows = np.column_stack([mass, depth, mass * np.sin(depth) + np.log(mass + depth)]).round(2)
    examples = Examples("t.csv", ["body mass", "depth", "y"], rows[:18], rows[18:], 0)
    shutil.rmtree(FOLDER, ignore_errors=True)
    regress(examples, RegressionSettings(population=30, generations=6), FOLDER)
    for name in (".lock", "fit.png"):
        (FOLDER / name).unlink(missing_ok=True)
