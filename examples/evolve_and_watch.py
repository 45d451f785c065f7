"""Evolve an ant for the Santa Fe Trail, and watch it beside Koza's.

python examples/evolve_and_watch.py            opens a window
python examples/evolve_and_watch.py ant.gif    writes a GIF, and needs no display
"""

import sys

import evolver

gif = sys.argv[1] if len(sys.argv) > 1 else None

run = evolver.evolve("SantaFe-v0", seed=0)
print(run.best.program.pretty())
print(f"It eats {run.score:g} of 89.")

try:
    evolver.watch(run, "scripted", env="SantaFe-v0", names=["evolved", "Koza's"], save=gif)
except evolver.EvolverError as error:
    sys.exit(f"{error}\nThis example takes the GIF's name as its argument.")
