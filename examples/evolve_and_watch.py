"""Evolve an ant for the Santa Fe Trail, and watch it beside Koza's.

With no display, the walk is saved as a GIF.
"""

import time

import evolver

print("Evolving an ant. The first run on a machine also compiles, which takes some seconds.")
run = evolver.evolve("SantaFe-v0", seed=0)
print(f"\n{run.text}\nIt eats {run.score:g} of 89, and took {run.episodes:,} episodes to find.")

names = ["evolved", "Koza's"]
try:
    evolver.watch(run, "scripted", names=names)
except evolver.NoDisplayError:
    gif = time.strftime("ant-%Y%m%d-%H%M%S.gif")
    print(f"There is no display, so the walk goes to {gif}.")
    evolver.watch(run, "scripted", names=names, save=gif)
