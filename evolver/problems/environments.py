"""Making an environment from what the user names, and stepping it safely."""

import copy
import inspect
import os
from collections.abc import Callable, Container, Iterator
from importlib import import_module
from typing import Any, NoReturn, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

import gym_gridagents  # noqa: F401  (registers the ids)
from evolver.core.errors import EvolverError, environment_blamed, unknown
from evolver.problems.masks import Masks
from evolver.spaces.inputs import refuse_nan
from evolver.spaces.known_names import KNOWN_NAMES

Env: TypeAlias = gym.Env[Any, Any]
Source: TypeAlias = EnvSpec | Callable[..., Env]

_OLD_API = "uses the old Gym API ({}); port it to Gymnasium's, or wrap it with shimmy"
_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.bool_})
# Wrappers that have a `step` of their own, and hand each reward on as it is.
_KEEP_REWARDS = frozenset(
    """AddRenderObservation Autoreset DelayObservation FrameStackObservation HumanRendering Monitor
    OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo RenderCollection
    TimeAwareObservation TimeLimit""".split()  # noqa: SIM905
)
_REWARD_NEUTRAL_STEPS = (gym.Wrapper.step, gym.ObservationWrapper.step, gym.ActionWrapper.step)
# Likewise those that hand on observations and actions as they are.
_KEEP_NAMES = _KEEP_REWARDS - {
    *("AddRenderObservation", "DelayObservation", "FrameStackObservation", "TimeAwareObservation")
}
_KEEP_OBSERVATIONS = (gym.Wrapper.step, gym.RewardWrapper.step, gym.ActionWrapper.step)
_KEEP_ACTIONS = (gym.Wrapper.step, gym.RewardWrapper.step, gym.ObservationWrapper.step)


def find_source(env: object) -> Source:
    """The spec or function that an id, `MODULE:ID`, `MODULE:FUNCTION` or an object stands for."""
    if isinstance(env, gym.Env):
        return lambda: env
    if isinstance(env, EnvSpec) or callable(env):
        return env
    if not isinstance(env, str):
        raise _not_an_environment(env, "give an environment's id or a function that makes one, not")
    if env not in gym.registry and env and os.path.exists(env):  # noqa: PTH110  (Path's can raise)
        raise EvolverError(
            f"{env} is a file or folder, where an environment belongs: an id, MODULE:ID or "
            "MODULE:FUNCTION, with no .py. A policy goes first in `evolver eval POLICY --env ENV`"
        )
    module, _, name = env.rpartition(":")
    try:
        members = vars(import_module(module)) if module else {}
    except (ImportError, TypeError) as error:
        hint = "; name the module without .py" if module.endswith(".py") else ""
        raise EvolverError(f"cannot import {module!r} for {env!r}: {error}{hint}") from error
    if name in gym.registry:
        return gym.spec(name)
    if callable(members.get(name)):
        return find_source(members[name])
    known = [*gym.registry, *(key for key in members if callable(members[key]))]
    hint = "`gridagents list` shows this package's; your own is MODULE:ID or MODULE:FUNCTION"
    raise EvolverError(
        unknown("environment", env, [env.removesuffix(name) + k for k in known], hint)
    )


def make(source: Source, kwargs: dict[str, Any]) -> Env:
    """Make one environment. A function gets every argument but `max_episode_steps`."""
    if isinstance(source, EnvSpec):
        try:
            with environment_blamed(source.id):
                return gym.make(source, **kwargs)
        except (TypeError, ValueError, LookupError, OSError, ImportError, gym.error.Error) as error:
            cause = error.__cause__ if isinstance(error, TypeError) and error.__cause__ else error
            said = f"it knows no {cause}" if isinstance(cause, KeyError) else cause
            if "gymnasium.Env" in str(said):
                said = "it " + _OLD_API.format("it is no gymnasium.Env")
            raise EvolverError(f"cannot make {source.id}: {said}") from error
    with environment_blamed(getattr(source, "__name__", "function")):
        env = source(**{key: kwargs[key] for key in kwargs if key != "max_episode_steps"})
    if not isinstance(env, gym.Env):
        raise _not_an_environment(env, "the function must make a gymnasium.Env, not")
    return env


def _not_an_environment(thing: object, wanted: str) -> EvolverError:
    name = type(thing).__name__
    if hasattr(thing, "step") and not hasattr(thing, "num_envs"):
        return EvolverError(f"{name} " + _OLD_API.format("it is no gymnasium.Env"))
    return EvolverError(f"{wanted} {name}")


def takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def layers(env: Env) -> Iterator[Env]:
    """Each wrapper from the outside in, and then the environment itself."""
    yield env
    while isinstance(env, gym.Wrapper):
        yield (env := env.env)


def may_change_rewards(layer: Env) -> bool:
    """Whether a layer is a wrapper under which the inner environment's goal may be untrue."""
    keeps_them = _is_stock(layer, _KEEP_REWARDS) or type(layer).step in _REWARD_NEUTRAL_STEPS
    return isinstance(layer, gym.Wrapper) and not keeps_them


def _is_stock(layer: Env, names: Container[str]) -> bool:
    """Whether it is Gymnasium's or Stable-Baselines3's wrapper of one of these names."""
    return type(layer).__name__ in names and type(layer).__module__.startswith(("gymn", "stable_b"))


def known_names(env: Env, despite_wrappers: bool = False) -> dict[str, list[str]]:
    """Metadata with the names of one of Gymnasium's tasks, unless a wrapper may falsify them."""
    *wrappers, inner = layers(env)
    known = KNOWN_NAMES.get(inner.spec.name) if inner.spec else None
    if not (known and type(inner).__module__.startswith("gymnasium.")):
        return {}
    is_box = isinstance(inner.action_space, gym.spaces.Box)
    actions = known.continuous_actions if is_box and known.continuous_actions else known.actions
    names = {"sensor_names": known.sensors.split(), "action_names": actions.split()}
    for wrapper in () if despite_wrappers else wrappers:
        kind, is_stock = type(wrapper), _is_stock(wrapper, _KEEP_NAMES)
        if not (is_stock or kind.step in _KEEP_OBSERVATIONS):
            names.pop("sensor_names", None)
        if not (is_stock or kind.step in _KEEP_ACTIONS):
            names.pop("action_names", None)
    return names


class Guarded(gym.Wrapper[Any, Any, Any, Any]):
    """An environment whose results are plain values, and whose faults are named.

    It gets its own copy of each action, which it may keep. With `copies_observations`, the
    caller likewise gets its own copy of each observation. With `obeys_masks`, a forbidden action
    gives way to the next allowed one.
    """

    def __init__(
        self, env: Env, name: str, closes: bool, copies_observations: bool, obeys_masks: bool = True
    ) -> None:
        super().__init__(env)
        self._name, self._closes, self._copies = name, closes, copies_observations
        self._is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
        self._has_stepped = False
        self._masks = Masks.of([*layers(env)]) if obeys_masks else None
        self.mask: np.ndarray | None = None
        """Which choices the newest observation allows, if the environment says."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        try:
            observation, info = self.env.reset(seed=seed)
            if not isinstance(info, dict):
                raise TypeError("reset must return an observation and a dict")
        except (Exception, SystemExit) as error:
            self._raise_explained(error)
        self._read_mask(info)
        return self._kept(observation) if self._copies else observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        action = int(action) if self._is_discrete else _copied(action)
        if self.mask is not None and self._masks:
            action, self.mask = self._masks.actions.allowed(action, self.mask), None
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
        except (Exception, SystemExit) as error:
            self._raise_explained(error)
        self._has_stepped = True
        if not (type(reward) in _PLAIN_NUMBERS and type(terminated) is type(truncated) is bool):
            reward, terminated, truncated = map(self._number, (reward, terminated, truncated))
            terminated, truncated = bool(terminated), bool(truncated)
        if self._masks and (info or self._masks.method) and not (terminated or truncated):
            self._read_mask(info)
        observation = self._kept(observation) if self._copies else observation
        return observation, float(reward), terminated, truncated, {}

    def close(self) -> None:
        if self._closes:
            self.env.close()

    def _read_mask(self, info: Any) -> None:
        try:
            self.mask = self._masks.newest(info) if self._masks else None
        except Exception:
            with environment_blamed(self._name):
                raise

    def _kept(self, observation: Any) -> Any:
        refuse_nan(observation)
        return _copied(observation)

    def _number(self, value: Any) -> Any:
        if type(value) in _PLAIN_NUMBERS:
            return value
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            raise EvolverError(
                f"{self._name} gave {value!r:.80} as a reward or flag, which must be one number"
            )
        return np.asarray(value).item()

    def _raise_explained(self, error: BaseException) -> NoReturn:
        """Name the old Gym API if that is the cause, or else note whose error this is."""
        if not self._has_stepped:
            for layer in reversed(list(layers(self.env))):
                if sign := _sign_of_old_api(layer):
                    raise EvolverError(f"{self._name} {_OLD_API.format(sign)}") from error
        with environment_blamed(self._name):
            if isinstance(error, SystemExit | StopIteration):  # Python would take these as an end
                raise RuntimeError(repr(error)).with_traceback(error.__traceback__) from error
            raise error


def _copied(value: Any) -> Any:
    return value.copy() if type(value) is np.ndarray else copy.deepcopy(value)


def _sign_of_old_api(env: Env) -> str | None:
    if not takes(env.reset, "seed"):
        return "reset takes no seed"
    try:
        first: Any = env.reset(seed=0)
        if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
            return "reset returns no info"
        count = len(env.step(env.action_space.sample()))
    except (
        Exception,
        SystemExit,
    ) as error:  # the caller is already handling a failure, most likely this one
        count = 4 if "values to unpack (expected 4" in str(error) else 5
    return "step has four values in place of five" if count == 4 else None
