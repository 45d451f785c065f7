"""Going on from a user's program: the method, the settings and the search that it calls for."""

from collections.abc import Callable
from typing import Any

from evolver.core.errors import EvolverError
from evolver.core.settings import Values
from evolver.genomes.fixed import Template, has_fixed
from evolver.languages.controller import Controller
from evolver.languages.networks.language import Network
from evolver.languages.registry import read_controller
from evolver.languages.trees.language import Cycle
from evolver.problems.base import Problem
from evolver.problems.task import Task
from evolver.search.base import Search
from evolver.search.settings import Settings

_SPARE_LEVELS, _SPARE_NODES = 3, 30

Maker = Callable[[Problem, Any, int], Search]


def read_start(task: Task, given: Values) -> Controller | None:
    """The program that some settings name, in any names that they give."""
    if not isinstance(text := given.get("start"), str):
        return None
    named = task.named(given.get("sensor_names"), given.get("action_names"))
    try:
        start = named.read(text)
    except EvolverError as error:
        raise EvolverError(f"start: {error}") from None
    # A search looks the start's words up among the run's, where they could mean something else.
    run_names = named.languages[0].interface.user_names
    for (setting, own), asked in zip(_names(start).items(), run_names, strict=True):
        if asked and own != asked:
            raise EvolverError(
                f"the start has its own {setting}, {' '.join(own):.200}; leave that setting out"
            )
    return start


def _names(program: Controller) -> dict[str, tuple[str, ...]]:
    return program.language.interface.user_names._asdict()


def room_for(start: Controller, settings: Settings, given: Values) -> Values:
    """Settings over a method's own, under which a program fits and can grow."""
    program, own = start.program, type(settings).model_fields
    depth, size = (max(getattr(tree, by) for tree in program.trees) for by in ("depth", "size"))
    least = {"max_depth": (depth, _SPARE_LEVELS), "max_size": (size, _SPARE_NODES)}
    values: dict[str, Any] = {setting: names for setting, names in _names(start).items() if names}
    if isinstance(program, Network):
        least["nodes"], values["controls"] = (len(program.nodes), 0), len(program.turns)
    elif isinstance(program, Cycle):
        values["trees"] = max(2, len(program.trees))
    for name in sorted(least.keys() & own.keys()):
        (needed, spare), held = least[name], getattr(settings, name)
        most = held if name in given else min(r.le for r in own[name].metadata if hasattr(r, "le"))
        if needed > most:
            raise EvolverError(f"the start needs a {name} of {needed:,}, and the most is {most:,}")
        values[name] = min(most, max(held, needed + spare))
    return {name: value for name, value in values.items() if name in own}


def started(make: Maker, problem: Problem, settings: Settings, seed: int) -> Search:
    """A new search, which goes on from `settings.start` if there is one."""
    if settings.start is None:
        return make(problem, settings, seed)
    start = read_controller(settings.start, problem.languages)  # type: ignore[arg-type]
    search = make(problem.covering(start), settings, seed)
    search.go_on_from(start)
    return search


def simplified(program: Controller, start: Controller | None) -> Controller:
    """The program itself, where simplifying it would rewrite one of the start's fixed parts."""
    simple = program.simplified()
    if not (start and has_fixed(start.program.trees)):
        return simple
    template = Template(simple.language.covering(start.program), start.program.trees)
    return simple if template.fits(simple.forest, simple.genome[None])[0] else program
