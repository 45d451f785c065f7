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
MAX_BYTES = 4 << 30

# A pellet pays for the last few actions only, so short horizons learn much sooner than the usual
# ones. Wide batches spread torch's cost for each call.
_ANT: Values = {
    "steps": 2_000_000,
    "history": 12,
    "n_envs": 64,
    "n_steps": 100,
    "batch_size": 800,
    "n_epochs": 4,
    "learning_rate": 3e-3,
    "anneal": True,
    "gamma": 0.9,
    "gae_lambda": 0.7,
    "ent_coef": 0.07,
    "activation": "relu",
    "round_episodes": 2,
    "validation_cases": 100,
}
_RANDOM_TRAIL: Values = {**_ANT, "gamma": 0.97, "gae_lambda": 0.8, "ent_coef": 0.05}
_GARBAGE: Values = {
    **_ANT,
    "steps": 500_000,
    "history": 2,
    "n_steps": 32,
    "batch_size": 512,
    "ent_coef": 0.01,
    "round_episodes": 1,
    "validation_cases": 300,  # With fewer, a run stops at the goal while some layouts still fail.
}
# With less entropy, a team soon settles for standing in its goal and drawing.
_SOCCER: Values = {
    **_ANT,
    "history": 0,
    "n_envs": 256,
    "n_steps": 25,
    "batch_size": 1600,
    "n_epochs": 2,
    "learning_rate": 5e-3,
    "gamma": 0.95,
    "gae_lambda": 0.8,
    "ent_coef": 0.04,
    "round_episodes": 4,
}
# RecurrentPPO steps its LSTM one step at a time through any rollout in which an episode starts,
# so short rollouts are faster.
_RECURRENT_ANT: Values = {
    "steps": 1_000_000,
    "history": 1,
    "n_steps": 40,
    "batch_size": 640,
    "learning_rate": 5e-3,
    "ent_coef": 0.04,
    "net_arch": [],
}
_RECURRENT_GARBAGE: Values = {"history": 1, "n_steps": 25, "batch_size": 400}

#: id -> method -> settings
RECIPES: Mapping[str, Mapping[str, Values]] = {
    name: {"ppo": recipe, "recurrent-ppo": {**recipe, **recurrent}}
    for name, recipe, recurrent in [
        ("SantaFe-v0", _ANT, _RECURRENT_ANT),
        ("JohnMuir-v0", _ANT, _RECURRENT_ANT),
        ("LosAltos-v0", {**_ANT, "n_envs": 32, "round_episodes": 1}, _RECURRENT_ANT),
        ("RandomTrail-v0", _RANDOM_TRAIL, _RECURRENT_ANT),
        ("GarbageCollection-v0", _GARBAGE, _RECURRENT_GARBAGE),
        ("GridSoccer-v0", _SOCCER, {"steps": 1_000_000, "net_arch": []}),
    ]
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
                raise EvolverError(f"{name} is both a setting and an environment argument")
    defaults = {"goal": task.goal, "normalize_obs": False}
    settings = resolve(PPOSettings, defaults, recipe, given)
    encoder = Encoder(settings.observed(task).observation_space)
    if 4 * encoder.width * max(settings.rollout, *settings.net_arch, 1) > MAX_BYTES:
        raise EvolverError(
            f"with {encoder.width:,} inputs, a rollout or the first layer would take over "
            f"{MAX_BYTES >> 30} GiB; lower n_envs, n_steps or net_arch, or observe less"
        )
    defaults["normalize_obs"] = encoder.has_scales
    return resolve(PPOSettings, defaults, recipe, given)


def sees_more(observed: Task) -> bool:
    """Whether one of this package's tasks shows a view of the field, and not its sensors alone."""
    return observed.name in RECIPES and "sensor_names" not in observed.metadata
