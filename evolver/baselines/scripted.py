"""The programs that ship with the package."""

from importlib.resources import files

from evolver.core.errors import EvolverError
from evolver.languages.brackets import Brackets, Form
from evolver.languages.controller import Controller
from evolver.problems.evaluation import parse
from evolver.problems.task import EnvSource, Task

_PROGRAMS = {
    "SantaFe-v0": "koza.lisp",
    "JohnMuir-v0": "koza.lisp",
    "LosAltos-v0": "koza.lisp",
    "RandomTrail-v0": "koza.lisp",
    "GarbageCollection-v0": "garbage.lisp",
    "GridSoccer-v0": "soccer.lisp",
}


def scripted(env: EnvSource) -> Controller:
    """Koza's published ant on a trail, a collector that clears every layout, or a soccer team."""
    task = Task.of(env)
    if task.name not in _PROGRAMS:
        raise EvolverError(f"{task.name} has no scripted program; {', '.join(_PROGRAMS)} have")
    text = (files(__package__) / "programs" / _PROGRAMS[task.name]).read_text()
    if players := task.metadata.get("players"):  # the file has a keeper and an outfield player
        keeper, other = map(_written, Brackets(text).forms().items)
        text = f"(team {keeper * (players > 1)} {other * max(players - 1, 1)})"
    return parse(text, task)


def _written(form: Form) -> str:
    return f"({form.word} {' '.join(map(_written, form.items))})"
