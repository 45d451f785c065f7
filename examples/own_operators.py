"""Plug your own selection and variation into a method, as plain functions.

Draw all randomness from `rng`, and the seed still fixes the run.
"""

import numpy as np

import evolver


def truncation(fitness, count, rng):
    """Pick `count` parents from the best fifth."""
    best = np.argsort(-fitness, kind="stable")[: len(fitness) // 5]
    return rng.choice(best, count)


def wrap_in_a_decision(tree, mate, language, rng):
    """Keep the tree for when there is no food ahead, and do one action when there is."""
    action = evolver.Tree(language.actions[rng.integers(len(language.actions))])
    return evolver.Tree("if-food-ahead", (action, tree))


run = evolver.evolve(
    "SantaFe-v0",
    method="gp",
    seed=0,
    generations=50,
    selection=truncation,
    variation=wrap_in_a_decision,
    variation_rate=0.05,
)
print(run.text, end="")
print(f"Food eaten: {run.score:g} of 89")
