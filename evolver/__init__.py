"""Genetic programming for Gymnasium environments, through `reset` and `step` alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evolver.baselines.ppo.api import train_ppo as train_ppo
    from evolver.controllers.controller import Controller as Controller
    from evolver.errors import EvolverError as EvolverError
    from evolver.errors import NoDisplayError as NoDisplayError
    from evolver.evaluation import Evaluation as Evaluation
    from evolver.evaluation import evaluate as evaluate
    from evolver.evaluation import parse as parse
    from evolver.genomes.export import export as export
    from evolver.genomes.program import Program as Program
    from evolver.genomes.program import Tree as Tree
    from evolver.policies import load as load
    from evolver.regression.estimator import SymbolicRegressor as SymbolicRegressor
    from evolver.reports.api import report as report
    from evolver.runs.api import evolve as evolve
    from evolver.runs.api import evolve_many as evolve_many
    from evolver.runs.api import make_search as make_search
    from evolver.runs.api import resume as resume
    from evolver.runs.result import Run as Run
    from evolver.runs.result import load_run as load_run
    from evolver.stopping import Interrupted as Interrupted
    from evolver.studies.api import study as study
    from evolver.teams.matches import play_matches as play_matches
    from evolver.viewer.api import watch as watch
    from evolver.viewer.saving import save_program as save_program

# Names load on first use, so that `evolver --help` does not wait for numba.
_HOMES = {
    "Controller": "controllers.controller",
    "Evaluation": "evaluation",
    "EvolverError": "errors",
    "Interrupted": "stopping",
    "NoDisplayError": "errors",
    "Program": "genomes.program",
    "Run": "runs.result",
    "SymbolicRegressor": "regression.estimator",
    "Tree": "genomes.program",
    "evaluate": "evaluation",
    "evolve": "runs.api",
    "evolve_many": "runs.api",
    "export": "genomes.export",
    "load": "policies",
    "load_run": "runs.result",
    "make_search": "runs.api",
    "parse": "evaluation",
    "play_matches": "teams.matches",
    "report": "reports.api",
    "resume": "runs.api",
    "train_ppo": "baselines.ppo.api",
    "study": "studies.api",
    "save_program": "viewer.saving",
    "watch": "viewer.api",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evolver' has no attribute {name!r}")
    return getattr(import_module(f"evolver.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
