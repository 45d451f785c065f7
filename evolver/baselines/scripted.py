"""The programs that ship with the package."""

from importlib.resources import files

from evolver.core.errors import EvolverError
from evolver.genomes.tree import Program
from evolver.languages.brackets import read_program
from evolver.languages.controller import BaseController
from evolver.languages.teams.language import TEAM, TeamLanguage
from evolver.problems.task import EnvSource, Task

_PROGRAMS = {
    "SantaFe-v0": "koza.lisp",
    "JohnMuir-v0": "koza.lisp",
    "LosAltos-v0": "koza.lisp",
    "RandomTrail-v0": "koza.lisp",
    "GarbageCollection-v0": "garbage.lisp",
    "GridSoccer-v0": "soccer.lisp",
}


def scripted(env: EnvSource) -> BaseController:
    """Koza's published ant on a trail, a collector that clears every layout, or a soccer team."""
    task = Task.of(env)
    if task.name not in _PROGRAMS:
        raise EvolverError(f"{task.name} has no scripted program; {', '.join(_PROGRAMS)} have")
    language = task.language
    text = (files(__package__) / "programs" / _PROGRAMS[task.name]).read_text()
    if not isinstance(language, TeamLanguage):
        return language.controller(language.read(text))
    keeper, other = read_program(text, language.player, [TEAM]).trees
    trees = (keeper, *[other] * (language.players - 1)) if language.players > 1 else (other,)
    return language.controller(Program(TEAM, trees, (0,) * len(trees)))
