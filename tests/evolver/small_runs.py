"""Runs that take milliseconds, and what must be equal between two of them."""

import numpy as np

from evolver.methods import catalogue

# The methods for decision trees. Those of other languages are tested with their language.
METHODS = {name: each for name, each in catalogue.METHODS.items() if each.kind == "decision trees"}

SHORT = {"max_episode_steps": 60}
STEADY = {"replacement": "steady-state", "offspring": 7}
# Every named method, and the one other way to go through a generation.
SEARCHES = {name: (name, {}) for name in METHODS} | {"steady-state": ("gp-cn-cp-e", STEADY)}


def small(method, **more):
    """Keyword arguments of `evolve`, with those of the small settings that `method` has."""
    wanted = {"population": 24, "generations": 6, "cases": 2, "test_cases": 5}
    wanted |= {"brood": 24, "training": 4, "validation": 8, "patience": 50, "cycles": 2}
    fields = catalogue.METHODS[method].settings.model_fields
    known = {name: value for name, value in wanted.items() if name in fields}
    return {"method": method, "env_kwargs": SHORT, "stop_at_goal": False, **known, **more}


def small_search(name, **more):
    method, settings = SEARCHES[name]
    return small(method, **(settings | more))


def result(run):
    """All of a run but its times and its cache misses."""
    history = {name: column.tolist() for name, column in run.history.items() if name != "seconds"}
    return run.text, run.summary.model_dump(exclude={"seconds", "simulated"}), history


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def read_arrays(path):
    with np.load(path) as file:
        return dict(file)


def write_arrays(path, arrays):
    np.savez(path, **arrays)
