"""The tuned settings for each task. Other environments get the defaults of `PPOSettings`."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from evolver.baselines.ppo.settings import OBSERVING, Learning, PPOSettings
from evolver.core.clock import CutShort
from evolver.core.errors import EvolverError, unknown
from evolver.core.memory import check_memory
from evolver.core.settings import Values, flattened, resolve
from evolver.methods.portfolios import has_categories
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.spaces.action_space import Actions
from evolver.spaces.actions import FlatActions
from evolver.spaces.inputs import Inputs

METHODS = ("ppo", "recurrent-ppo")
_TORCH_BYTES = 300 << 20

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

_KAREL: Values = {
    **_ANT,
    "steps": 1_000_000,
    "history": 4,
    "gamma": 0.97,
    "gae_lambda": 0.8,
    "ent_coef": 0.02,
    "round_episodes": 4,
}
_KAREL_TASKS = (
    *("StairClimber", "Maze", "FourCorners", "TopOff", "Harvester"),
    *("CleanHouse", "DoorKey", "OneStroke", "Seeder", "Snake"),
)

# For a teacher with no recipe. Entropy finds rare rewards, and leaves choices that do not matter
# visibly open.
_DISCRETE_TEACHER: Values = {
    "batch_size": 512,
    "n_epochs": 4,
    "learning_rate": 2e-3,
    "ent_coef": 0.01,
    "activation": "relu",
}
# Where inputs are categories too, a step is a whole move, so horizons are shorter.
_GRID_TEACHER: Values = {**_DISCRETE_TEACHER, "gamma": 0.97, "gae_lambda": 0.9}
# A teacher that sees just what a program does is easier to imitate, and garbage needs no memory.
_TEACHERS: Mapping[str, Values] = {"GarbageCollection-v0": {"history": 0}}
_TEACHERS_ROUND = 16_000  # the least steps whose returns show whether a teacher still gains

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
        *((f"Karel{name}-v0", _KAREL, _RECURRENT_ANT) for name in _KAREL_TASKS),
    ]
}


def settings_for(
    task: Task, method: str, given: Values, fallback: Values | None = None
) -> PPOSettings:
    """The settings that a run would use: the user's, over the task's recipe or else `fallback`."""
    if method not in METHODS:
        raise EvolverError(unknown("PPO method", method, METHODS))
    given = flattened(given)
    recipe = dict(RECIPES.get(task.name, {}).get(method, fallback or {}))
    if not isinstance(task.source, EnvSpec):
        recipe.pop("history", None)
        for name in OBSERVING:
            if given.get(name) is not None:
                raise EvolverError(f"the setting {name} needs an id; let the function pass it on")
    elif "sees_more" in task.metadata:  # so it takes these arguments in the same sense
        for name in task.kwargs.keys() & OBSERVING:
            if given.setdefault(name, task.kwargs[name]) != task.kwargs[name]:
                raise EvolverError(f"{name} is both a setting and an environment argument")
    defaults = {"goal": task.goal, "normalize_obs": False}
    settings = resolve(PPOSettings, defaults, recipe, given)
    if (lanes := _most_lanes(task, settings, "n_envs" in given)) < settings.n_envs:
        recipe |= {"n_envs": lanes, "n_steps": settings.rollout // lanes}
    remedy = "lower n_envs, n_steps, batch_size or net_arch, or observe less"
    check_memory(training_bytes(task, method, settings), remedy)
    defaults["normalize_obs"] = _passes_zero_to_one(settings.observed(task))
    return resolve(PPOSettings, defaults, recipe, given)


def teacher_settings(
    task: Task, given: Values, goal: float | None, most_steps: int | None, max_copies: int | None
) -> Learning:
    """Those of a PPO that is trained to be distilled. The user's stand over the other arguments."""
    FlatActions(task.action_space)
    for name in sorted(given.keys() - Learning.model_fields.keys()):
        raise EvolverError(
            unknown("setting", f"ppo.{name}", [f"ppo.{n}" for n in Learning.model_fields])
        )
    fallback = {} if Actions(task.action_space).has_box else _DISCRETE_TEACHER
    if has_categories(Episodes(task, cache=False)):
        fallback = _GRID_TEACHER
    is_as_registered = isinstance(task.source, EnvSpec) and not task.kwargs.keys() & OBSERVING
    recipe = _TEACHERS.get(task.name, {}) if is_as_registered else {}
    given = {"goal": goal, "max_copies": max_copies, **recipe, **given}
    settings = settings_for(task, "ppo", given, fallback)
    own = {
        "steps": min(settings.steps, most_steps or settings.steps),
        "round_episodes": -(-_TEACHERS_ROUND // (task.step_limit * settings.n_envs)),
    }
    values = settings.model_dump(include=set(Learning.model_fields))
    return Learning.model_validate(values | {name: own[name] for name in own.keys() - given.keys()})


def _most_lanes(task: Task, settings: PPOSettings, were_named: bool) -> int:
    lanes = settings.n_envs
    if settings.max_copies and lanes > settings.max_copies and not task.has_native_lanes:
        if were_named:
            raise EvolverError(f"n_envs must be at most max_copies, {settings.max_copies}")
        lanes = max(n for n in range(1, settings.max_copies + 1) if lanes % n == 0)
    if lanes == 1 or task.has_native_lanes:
        return lanes
    with suppress(CutShort):
        if task.is_one_object or task.traits.cut_at is None:
            if not task.has_independent_copies and were_named:
                raise EvolverError(f"copies of {task.name} share their state, so n_envs must be 1")
            return lanes if task.has_independent_copies else 1
    return lanes if were_named else 1  # there was no time to see whether copies share their state


def _passes_zero_to_one(task: Task) -> bool:
    """Whether an input can lie outside 0 to 1, by its bounds or in real play."""
    inputs = Inputs(task.observation_space)
    boxes = [part.space for part in inputs.parts if isinstance(part.space, spaces.Box)]
    values = [bound for box in boxes for bound in (box.low, box.high)]
    if boxes and not task.has_native_lanes:
        values += [inputs.one_hot(seen, 1) for seen in task.traits.observations]
    return any((each < 0).any() or (each > 1).any() for each in values)


def training_bytes(task: Task, method: str, settings: Learning) -> int:
    """About the least memory that a run takes. The actor and the critic each have every layer."""
    inputs = Inputs(settings.observed(task).observation_space).width
    memory = 0 if method == "ppo" else settings.lstm_hidden_size
    layers = [inputs, *([memory] if memory else []), *settings.net_arch]
    weights = sum(a * b for a, b in pairwise(layers)) + memory * (3 * inputs + 4 * memory)
    stored = settings.rollout * (inputs + 4 * memory + 8)  # twice, while it is being flattened
    activations = settings.batch_size * (inputs + 2 * sum(layers[1:]) + 8 * memory)
    # Each weight has a gradient and Adam's two moments, and all are copied for checkpoints.
    return _TORCH_BYTES + 4 * (2 * stored + activations + 2 * 12 * weights)
