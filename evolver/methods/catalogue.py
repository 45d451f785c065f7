"""The named methods. To add one, add a line to `METHODS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evolver.core.errors import EvolverError, unknown
from evolver.core.settings import choosable, fields, flattened, resolve
from evolver.expressions.settings import FormulaSettings, formula_defaults
from evolver.languages.decisions.language import Language, of_sensors
from evolver.languages.expressions.policy_language import PolicyLanguage
from evolver.languages.teams.language import TeamLanguage
from evolver.methods.paper import ISLANDS, Values, paper_defaults
from evolver.problems.task import Task
from evolver.search.base import Search
from evolver.search.formulas import FormulaSearch
from evolver.search.frontier import FrontierSearch
from evolver.search.gnp import GNPSearch
from evolver.search.gp import GPSearch
from evolver.search.settings import FrontierSettings, GPSettings, NetworkSettings, Settings
from evolver.search.teams import SelfPlaySearch, TeamSearch
from evolver.teams.settings import SelfPlaySettings, TeamSettings, self_play_defaults, team_defaults


@dataclass(frozen=True)
class Method:
    summary: str
    values: Values
    """What sets this method apart. An empty group, such as "tables", switches a part on."""
    search: Callable[[Task, Any, int], Search] = GPSearch
    settings: type[Settings] = GPSettings
    defaults: Callable[[Task, Values], Values] = paper_defaults
    kinds: tuple[str, ...] = (Language.kind,)
    """The kinds of language that it can evolve."""

    def settings_for(self, task: Task, given: Values) -> Settings:
        """The settings that a run would use: the user's, over the method's, over the task's."""
        kind = task.language.kind
        usable = {name: each for name, each in METHODS.items() if kind in each.kinds}
        if kind not in self.kinds:
            raise EvolverError(
                f"this method evolves {' or '.join(self.kinds)}, and the spaces of {task.name} "
                f"call for {kind}; the methods for those are: {', '.join(usable)}"
            )
        for key in sorted(flattened(given).keys() - dict(fields(self.settings))):
            if owners := [name for name, each in usable.items() if key in choosable(each.settings)]:
                raise EvolverError(
                    f"this method has no setting {key}; it is for {', '.join(owners)}"
                )
        defaults = {"cases": task.default_cases, "goal": task.goal, **self.defaults(task, given)}
        return resolve(self.settings, defaults, self.values, given)


def _frontier_defaults(task: Task, given: Values) -> Values:
    """A default budget, which gives way to any that the user names."""
    values = {
        "max_size": max(400, 8 * max(of_sensors(task.language).sensor_values)),
        "generations": 10**9,
    }
    if given.keys() & {"generations", "max_episodes", "max_seconds"}:
        return values
    return values | {"generations": 3000, "max_seconds": 60}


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
        "edits the smallest program known for each score",
        {"progn": True, "max_depth": 12},
        FrontierSearch,
        FrontierSettings,
        _frontier_defaults,
    ),
    "gp": Method("one tree", {}),
    "gnp-cn": Method("a network with control nodes", {}, GNPSearch, NetworkSettings),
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
        (TeamLanguage.kind,),
    ),
    "coevolve": Method(
        "a team, by self-play with a hall of fame",
        {},
        SelfPlaySearch,
        SelfPlaySettings,
        self_play_defaults,
        (TeamLanguage.kind,),
    ),
    "formulas": Method(
        "arithmetic trees, for Box observations or actions",
        {},
        FormulaSearch,
        FormulaSettings,
        formula_defaults,
        (PolicyLanguage.kind,),
    ),
}


def find_method(name: str) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        raise EvolverError(unknown("method", name, METHODS))
    return METHODS[name]


def is_self_play(name: str) -> bool:
    """Whether a method's scores are against a run's own rivals, and so do not compare."""
    return name in METHODS and issubclass(METHODS[name].settings, SelfPlaySettings)
