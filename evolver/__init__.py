"""Genetic programming for Gymnasium environments, through `reset` and `step` alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evolver.api.opening import load as load
    from evolver.api.opening import load_run as load_run
    from evolver.api.training import distill as distill
    from evolver.api.training import evolve as evolve
    from evolver.api.training import evolve_many as evolve_many
    from evolver.api.training import make_search as make_search
    from evolver.api.training import resume as resume
    from evolver.api.training import train_ppo as train_ppo
    from evolver.core.errors import EvolverError as EvolverError
    from evolver.core.errors import NoDisplayError as NoDisplayError
    from evolver.core.signals import Interrupted as Interrupted
    from evolver.genomes.tree import Tree as Tree
    from evolver.languages.controller import Controller as Controller
    from evolver.languages.controller import export as export
    from evolver.languages.program import Program as Program
    from evolver.problems.evaluation import Evaluation as Evaluation
    from evolver.problems.evaluation import evaluate as evaluate
    from evolver.problems.evaluation import parse as parse
    from evolver.problems.matches import play_matches as play_matches
    from evolver.regression.estimator import SymbolicRegressor as SymbolicRegressor
    from evolver.reports.api import report as report
    from evolver.runs.result import Run as Run
    from evolver.studies.api import study as study
    from evolver.viewer.api import watch as watch
    from evolver.viewer.saving import save_program as save_program

# Names load on first use, so that `evolver --help` does not wait for numba.
_HOMES = {
    "Controller": "languages.controller",
    "Evaluation": "problems.evaluation",
    "EvolverError": "core.errors",
    "Interrupted": "core.signals",
    "NoDisplayError": "core.errors",
    "Program": "languages.program",
    "Run": "runs.result",
    "SymbolicRegressor": "regression.estimator",
    "Tree": "genomes.tree",
    "distill": "api.training",
    "evaluate": "problems.evaluation",
    "evolve": "api.training",
    "evolve_many": "api.training",
    "export": "languages.controller",
    "load": "api.opening",
    "load_run": "api.opening",
    "make_search": "api.training",
    "parse": "problems.evaluation",
    "play_matches": "problems.matches",
    "report": "reports.api",
    "resume": "api.training",
    "save_program": "viewer.saving",
    "study": "studies.api",
    "train_ppo": "api.training",
    "watch": "viewer.api",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evolver' has no attribute {name!r}")
    return getattr(import_module(f"evolver.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
