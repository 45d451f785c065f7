"""The paper's values for its two tasks, and their counterparts for any other."""

from collections.abc import Mapping

from evolver.core.settings import Values
from evolver.languages.trees.language import Trees
from evolver.methods.defaults import widest_sensor
from evolver.problems.task import Task

_ANT: Values = {
    "population": 500,
    "generations": 10_000,
    "progn": True,
    "creation": "ramped",
    "periods.gamma": 16,
    "periods.gamma_every": 1000,
}
_GARBAGE: Values = {
    "population": 300,
    "generations": 1000,
    "periods.gamma": 12,
    "periods.gamma_every": 100,
}
_BY_ID: Mapping[str, Values] = {
    "SantaFe-v0": _ANT,
    "JohnMuir-v0": _ANT,
    "LosAltos-v0": _ANT,
    "RandomTrail-v0": {**_ANT, "generations": 1000, "periods.gamma_every": 100},
    "GarbageCollection-v0": _GARBAGE,
}

# Table 4. The performance island takes the plain settings.
ISLANDS: Values = {
    "tournament": 4,
    "crossover": 1.0,
    "crossover_points": "depth-dependent",
    "node_mutation": 0.0,
    "subtree_mutation": 0.0,
    "inversion": 0.0,
    "diversity": {},
}
_DIVERSITY_ISLAND: Values = {
    "diversity.elites": 0,
    "diversity.node_mutation": 0.2,
    "diversity.inversion": 0.1,
    "diversity.newcomers": 0.1,
}
_MIGRATION, _NETWORK_NODES = 100, 18


def paper_defaults(task: Task, given: Values) -> Values:
    """The values that depend on the task or on the population that the user has given."""
    language = Trees.of(task.languages[0].interface).for_search(task.observed_inputs)
    kinds_of_node = len(language.terminals) + len(language.branches)
    values = {
        "population": 300,
        "generations": 100,
        "max_size": max(2000, 4 * widest_sensor(task)),
        "nodes": max(_NETWORK_NODES, 2 * kinds_of_node),
        "periods.gamma": max(1, task.step_limit // 20),
        "periods.gamma_every": 10,
        **_DIVERSITY_ISLAND,
        **_BY_ID.get(task.name, {}),
    }
    population = given.get("population", values["population"])
    if isinstance(population, int):
        values["diversity.migration"] = min(_MIGRATION, max(population, 0) // 3)
        values["offspring"] = max(1, population // 10)
    return values
