"""The named methods. To add one, add a line to `METHODS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from evolver.core.errors import EvolverError, unknown
from evolver.core.settings import Values, as_spelt_in, choosable, fields, flattened, resolve
from evolver.languages.controller import Controller
from evolver.languages.expressions.language import Formulas
from evolver.languages.teams.language import Teams
from evolver.languages.trees.language import Trees
from evolver.methods.defaults import (
    formula_defaults,
    frontier_defaults,
    self_play_defaults,
    team_defaults,
    time_budget,
)
from evolver.methods.paper import ISLANDS, paper_defaults
from evolver.methods.portfolios import for_categories, for_quantities, has_categories
from evolver.methods.starting import read_start, room_for
from evolver.problems.base import Problem
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.search.base import Search
from evolver.search.formula_settings import FormulaSettings
from evolver.search.gnp import NetworkBreeder
from evolver.search.gp import TreeBreeder
from evolver.search.linear import LinearSearch
from evolver.search.population import PopulationSearch
from evolver.search.settings import FrontierSettings, GPSettings, NetworkSettings, Settings
from evolver.search.team_settings import SelfPlaySettings, TeamSettings
from evolver.search.teams import TeamSearch
from evolver.search.values import ValueSearch


@dataclass(frozen=True)
class Method:
    """A search and its settings. Put one in `METHODS` to use it by name.

    Attributes:
        summary: One line for `evolver methods`.
        values: Its own settings. An empty group, such as "tables", switches a part on.
        search: Makes the search from a problem, the settings and a seed.
        settings: The class of its settings.
        defaults: Gives the defaults that depend on the task, or on the user's settings.
        kind: The `kind` of language that it evolves.

    Example:
        >>> greedy = Method("gp with large tournaments", {"tournament": 20})
    """

    summary: str
    values: Values
    search: Callable[[Problem, Any, int], Search] = partial(PopulationSearch, breeder=TreeBreeder)  # noqa: RUF009
    settings: type[Settings] = GPSettings
    defaults: Callable[[Task, Values], Values] = paper_defaults
    kind: str = Trees.kind

    def settings_for(self, task: Task, given: Values) -> Settings:
        """The settings that a run would use: the user's, over the method's, over the task's."""
        kind = task.languages[0].kind
        kinds = {kind} if kind == Teams.kind else {each.kind for each in task.languages}
        usable = {name: each for name, each in METHODS.items() if each.kind in kinds}
        if self.kind not in kinds:
            raise EvolverError(
                f"this method evolves {self.kind}, and the spaces of {task.name} "
                f"call for {kind}; the methods for those are: {', '.join(usable)}"
            )
        for key in sorted(flattened(given).keys() - dict(fields(self.settings))):
            if owners := [name for name, each in usable.items() if key in choosable(each.settings)]:
                raise EvolverError(
                    f"this method has no setting {key}; it is for {', '.join(owners)}"
                )
        defaults = {"cases": task.default_cases, "goal": task.goal, **self.defaults(task, given)}
        settings = resolve(self.settings, defaults, self.values, given)
        if not (start := read_start(task, given)):
            return settings
        values = {**self.values, **room_for(start, settings, given)}
        return resolve(self.settings, defaults, values, {**given, "start": start.source})


_CN: Values = {"trees": 2}
_CP: Values = {"tables": {}}
_E: Values = {"periods": {}}
_KOZA: Values = {
    "population": 500,
    "generations": 51,
    "selection": "proportionate",
    "elites": 0,
    "exclusive": True,
    "crossover": 0.9,
    "inner_bias": 0.9,
    "node_mutation": 0.0,
    "subtree_mutation": 0.0,
    "inversion": 0.0,
    "creation": "ramped",
    "max_depth": 17,
}

METHODS: dict[str, Method] = {
    "frontier": Method(
        "small trees and state machines, whichever is gaining",
        {"progn": True, "max_depth": 12},
        for_categories,
        FrontierSettings,
        frontier_defaults,
    ),
    "gp": Method("one tree", {}),
    "gnp-cn": Method(
        "a network with control nodes",
        {},
        partial(PopulationSearch, breeder=NetworkBreeder),
        NetworkSettings,
    ),
    "gp-cn": Method("trees that take turns, each for P actions", _CN),
    "gp-cn-cp": Method("gp-cn, partly sampled from conditional probability tables", {**_CN, **_CP}),
    "gp-cn-il": Method("gp-cn on a performance island and a diversity island", {**_CN, **ISLANDS}),
    "gp-cn-e": Method("gp-cn, evolving each P", {**_CN, **_E}),
    "gp-cn-cp-e": Method("gp-cn-cp, evolving each P", {**_CN, **_CP, **_E}),
    "gp-cn-il-e": Method("gp-cn-il, evolving each P", {**_CN, **ISLANDS, **_E}),
    "gp-cn-il-cp": Method(
        "gp-cn-il, with tables feeding the diversity island", {**_CN, **ISLANDS, **_CP}
    ),
    "gp-cn-il-cp-e": Method("gp-cn-il-cp, evolving each P", {**_CN, **ISLANDS, **_CP, **_E}),
    "koza": Method("Koza's classic set-up", _KOZA),
    "team": Method(
        "a team, against the environment's own opponent",
        {},
        TeamSearch,
        TeamSettings,
        team_defaults,
        Teams.kind,
    ),
    "coevolve": Method(
        "a team, by self-play with a hall of fame",
        {},
        TeamSearch,
        SelfPlaySettings,
        self_play_defaults,
        Teams.kind,
    ),
    "formulas": Method(
        "linear policies and other formulas, whichever is gaining",
        {},
        for_quantities,
        FormulaSettings,
        formula_defaults,
        Formulas.kind,
    ),
    "linear": Method(
        "a linear policy, tuned by CMA-ES and then pruned",
        {},
        LinearSearch,
        Settings,
        time_budget,
        Formulas.kind,
    ),
    "values": Method(
        "a decision tree, fitted to a plan on the transitions seen",
        {},
        ValueSearch,
        Settings,
        time_budget,
    ),
}


DEFAULT = "default"


def default_method(task: Task) -> str:
    """The method that suits a task's spaces, and what random play shows of its observations."""
    first = task.languages[0]
    if first.kind == Formulas.kind and has_categories(Episodes(task, cache=False)):
        return Trees.default_method
    return first.default_method


def method_name(task: Task, name: str | None, start: Controller | None = None) -> str:
    """The name in `METHODS` that a user's stands for. By default a start's language decides."""
    name = as_spelt_in([DEFAULT, *METHODS], name)
    if name is not None and name != DEFAULT:
        return name
    is_team = task.languages[0].kind == Teams.kind
    return start.language.default_method if start and not is_team else default_method(task)


def find_method(name: str) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise EvolverError(unknown("method", name, METHODS))
    return METHODS[name]


def is_self_play(name: str) -> bool:
    """Whether a method's scores are against a run's own rivals, and so do not compare."""
    return name in METHODS and issubclass(METHODS[name].settings, SelfPlaySettings)
