"""`gp` on the Santa Fe Trail, built from DEAP's parts: the peer in `benchmarks.evolution`.

The ant is plain Python with no Gymnasium in between, each tree is compiled to closures once,
and only changed individuals are scored again. It has no inversion, which DEAP lacks.
"""

import operator
import random
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from deap import algorithms, base, creator, gp, tools

Routine = Callable[[], None]
STEPS, DEPTH = 400, 6
HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))


class OutOfStepsError(Exception):
    pass


class Ant:
    def __init__(self) -> None:
        env = gym.make("gym_gridagents:SantaFe-v0", render_mode="ansi")
        env.reset()
        rows = str(env.render()).split()
        self.side = len(rows)
        self.trail = {(r, c) for r, row in enumerate(rows) for c, x in enumerate(row) if x == "#"}

    def eaten_by(self, routine: Routine) -> int:
        self.food, self.cell, self.heading, self.steps = set(self.trail), (0, 0), 0, STEPS
        self.face(0)
        try:
            while True:
                routine()
        except OutOfStepsError:
            return len(self.trail) - len(self.food)

    def face(self, heading: int) -> None:
        if self.steps < 1:
            raise OutOfStepsError
        down, across = HEADINGS[heading]
        self.heading = heading
        self.ahead = (self.cell[0] + down) % self.side, (self.cell[1] + across) % self.side

    def move(self) -> None:
        self.cell = self.ahead
        self.food.discard(self.cell)
        self.steps -= 1
        self.face(self.heading)

    def right(self) -> None:
        self.steps -= 1
        self.face((self.heading + 1) & 3)

    def left(self) -> None:
        self.steps -= 1
        self.face((self.heading - 1) & 3)

    def if_food_ahead(self, then: Routine, otherwise: Routine) -> Routine:
        return lambda: then() if self.ahead in self.food else otherwise()


def progn(*routines: Routine) -> Routine:
    def run() -> None:
        for routine in routines:
            routine()

    return run


def evolve(population: int, generations: int, seed: int) -> float:
    """The best score of the last generation."""
    random.seed(seed)
    ant, primitives = Ant(), gp.PrimitiveSet("ant", 0)
    primitives.addPrimitive(ant.if_food_ahead, 2)
    for arity in (2, 3):
        primitives.addPrimitive(progn, arity, f"progn{arity}")
    for action in (ant.move, ant.right, ant.left):
        primitives.addTerminal(action, action.__name__)
    if not hasattr(creator, "Ant"):
        creator.create("Eaten", base.Fitness, weights=(1.0,))
        creator.create("Ant", gp.PrimitiveTree, fitness=creator.Eaten)

    def subtree(pset: Any, type_: Any) -> Any:
        return gp.genGrow(pset, 0, 3, type_)

    box = base.Toolbox()
    box.register("evaluate", lambda tree: (ant.eaten_by(gp.compile(tree, primitives)),))
    box.register("select", tools.selTournament, tournsize=2)
    box.register("mate", gp.cxOnePoint)
    box.register("mutate", gp.mutUniform, expr=subtree, pset=primitives)
    for name in ("mate", "mutate"):
        box.decorate(name, gp.staticLimit(operator.attrgetter("height"), DEPTH))
    ants = [creator.Ant(gp.genHalfAndHalf(primitives, 2, DEPTH)) for _ in range(population)]
    ants, _ = algorithms.eaSimple(ants, box, 0.8, 0.15, generations - 1, verbose=False)
    return float(max(each.fitness.values[0] for each in ants))
