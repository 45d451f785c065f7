"""The tuned settings for each task. Other environments get the defaults of `PPOSettings`."""

from collections.abc import Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from evolver.baselines.encoding import Encoder
from evolver.baselines.ppo.settings import OBSERVING, PPOSettings
from evolver.errors import EvolverError, unknown
from evolver.methods.resolve import flattened, resolve
from evolver.task import Task

Values = Mapping[str, Any]

METHODS = ("ppo", "recurrent-ppo")

_ANT: Values = {
    "steps": 2_000_000,
    "history": 8,
    "n_epochs": 4,
    "ent_coef": 0.03,
    "validation_cases": 100,
}
_GARBAGE: Values = {**_ANT, "history": 2, "ent_coef": 0.01}
_RECURRENT: Values = {"history": 1, "steps": 500_000}

#: id -> method -> settings
RECIPES: Mapping[str, Mapping[str, Values]] = {
    name: {"ppo": recipe, "recurrent-ppo": {**recipe, **_RECURRENT}}
    for name, recipe in {
        "SantaFe-v0": _ANT,
        "JohnMuir-v0": _ANT,
        "LosAltos-v0": _ANT,
        "RandomTrail-v0": _ANT,
        "GarbageCollection-v0": _GARBAGE,
    }.items()
}


def settings_for(task: Task, method: str, given: Values) -> PPOSettings:
    """The settings that a run would use: the user's, over the task's recipe."""
    if method not in METHODS:
        raise EvolverError(unknown("PPO method", str(method), METHODS))
    given = flattened(given)
    recipe = dict(RECIPES.get(task.name, {}).get(method, {}))
    if not isinstance(task.source, EnvSpec):
        recipe.pop("history", None)
        for name in OBSERVING:
            if given.get(name) is not None:
                raise EvolverError(f"the setting {name} needs an id; let the function pass it on")
    elif recipe:
        for name in task.kwargs.keys() & OBSERVING:
            if given.setdefault(name, task.kwargs[name]) != task.kwargs[name]:
                raise EvolverError(
                    f"{name} is both a setting and an environment argument; give one"
                )
    defaults = {"goal": task.goal, "normalize_obs": False}
    observed = resolve(PPOSettings, defaults, recipe, given).observed(task)
    defaults["normalize_obs"] = Encoder(observed.observation_space).has_scales
    return resolve(PPOSettings, defaults, recipe, given)


def sees_more(observed: Task) -> bool:
    """Whether one of this package's tasks shows a view of the field, and not its sensors alone."""
    return observed.name in RECIPES and "sensor_names" not in observed.metadata
