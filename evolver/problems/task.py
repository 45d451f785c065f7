"""What the evolver knows of an environment, all of it read through Gymnasium's API."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

import gym_gridagents  # noqa: F401  (registers the ids)
from evolver.core.errors import EvolverError, unknown
from evolver.languages.base import BaseLanguage
from evolver.languages.brackets import MAX_PERIOD
from evolver.languages.decisions.language import Language
from evolver.languages.expressions.policy_language import PolicyLanguage, calls_for_expressions
from evolver.languages.teams.language import TeamLanguage

EnvSource: TypeAlias = "str | EnvSpec | Callable[..., gym.Env[Any, Any]] | Task"

FALLBACK_STEP_LIMIT = 1000
DEFAULT_CASES = 10
# No search trains or validates on the seeds from here up to 2**32.
FIRST_UNSEEN_SEED = 1_000_000


@dataclass(frozen=True)
class Task:
    """An environment with its arguments."""

    source: EnvSpec | Callable[..., gym.Env[Any, Any]]
    kwargs: dict[str, Any]
    name: str
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    metadata: dict[str, Any]
    step_limit: int
    goal: float | None
    """The return of one episode that counts as solving it."""
    deterministic: bool
    """Whether a seed and the actions fix an episode."""

    @classmethod
    def of(cls, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None) -> "Task":
        """Describe an id, a spec or a function that makes an environment."""
        kwargs = checked_kwargs(env_kwargs)
        if isinstance(env, Task):
            return cls.of(env.source, env.kwargs | kwargs) if kwargs else env
        source = _find_spec(env) if isinstance(env, str) else env
        if isinstance(source, gym.Env):
            raise EvolverError(
                "episodes are played side by side, so one environment is not enough: give its id, "
                "its .spec, or a function that makes one, such as lambda: gym.make(...)"
            )
        if not (isinstance(source, EnvSpec) or callable(source)):
            raise EvolverError(
                f"give an environment's id or a function that makes one, not {type(env).__name__}"
            )
        limit = kwargs.get("max_episode_steps")
        if limit is not None and not (
            type(limit) is int and (0 < limit <= MAX_PERIOD or limit == -1)
        ):
            raise EvolverError(
                f"max_episode_steps must be a whole number from 1 to {MAX_PERIOD:,}, or -1 for "
                f"none, not {limit!r:.80}"
            )
        if "render_mode" in kwargs:
            raise EvolverError("leave render_mode out: `watch` chooses it, and training needs none")
        probe = _make(source, kwargs)
        spec, metadata = probe.spec, dict(probe.metadata)
        probe.close()
        name = spec.id if spec else type(probe.unwrapped).__name__
        own_limit = spec.max_episode_steps if spec else None
        if limit is not None and own_limit is not None and not 0 < limit <= own_limit:
            raise EvolverError(
                f"the function's environment stops itself after {own_limit:,} steps; "
                "pass max_episode_steps to gym.make inside the function"
            )
        if limit is None or limit == -1:
            limit = own_limit
        if limit is None:
            limit = FALLBACK_STEP_LIMIT
            warnings.warn(
                f"{name} states no step limit, so episodes stop after {limit:,} steps; "
                "the environment argument max_episode_steps sets another",
                stacklevel=2,
            )
        if isinstance(source, EnvSpec):
            kwargs |= metadata.get("portable_kwargs", {})
        goal = metadata.get("max_return", spec.reward_threshold if spec else None)
        return cls(
            source,
            kwargs,
            name,
            probe.observation_space,
            probe.action_space,
            metadata,
            limit,
            float(goal) if goal is not None and math.isfinite(goal) else None,
            not (spec and spec.nondeterministic),
        )

    @cached_property
    def language(self) -> BaseLanguage:
        """The language that suits the spaces."""
        if "players" in self.metadata and isinstance(self.action_space, gym.spaces.MultiDiscrete):
            return TeamLanguage.of(self.observation_space, self.action_space, self.metadata)
        if calls_for_expressions(self.observation_space, self.action_space):
            return PolicyLanguage.of(self.observation_space, self.action_space, self.metadata)
        return Language.of(self.observation_space, self.action_space, self.metadata)

    @property
    def title(self) -> str:
        """The name, with any arguments."""
        shown = {key: str(value) for key, value in self.kwargs.items()}
        arguments = ", ".join(
            f"{key}={text if len(text) <= 20 and text.isprintable() else '...'}"
            for key, text in shown.items()
        )
        return f"{self.name} ({arguments})" if arguments else self.name

    @property
    def seed_matters(self) -> bool:
        return bool(self.metadata.get("seed_matters", True)) or not self.deterministic

    @property
    def default_cases(self) -> int:
        return DEFAULT_CASES if self.seed_matters else 1

    def unseen_seeds(self, count: int) -> range:
        """Seeds for testing. One is enough where the seed changes nothing."""
        return range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + (count if self.seed_matters else 1))

    def make(self, **more: Any) -> gym.Env[Any, Any]:
        """One environment. It may outlast `step_limit`, which is the caller's to apply."""
        return _make(self.source, self.kwargs | more)

    @property
    def has_native_lanes(self) -> bool:
        """Whether `make_native` gives lanes that equal single environments, seed for seed."""
        return (
            isinstance(self.source, EnvSpec)
            and self.source.vector_entry_point is not None
            and not self.source.additional_wrappers
            and bool(self.metadata.get("lane_seeds"))
        )

    def make_native(self, lanes: int, **more: Any) -> gym.vector.VectorEnv[Any, Any, Any]:
        assert isinstance(self.source, EnvSpec)
        return gym.make_vec(self.source, lanes, "vector_entry_point", **(self.kwargs | more))


def checked_kwargs(env_kwargs: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(env_kwargs, Mapping | None):
        raise EvolverError(f"env_kwargs must be a dict, not {env_kwargs!r:.80}")
    return {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in (env_kwargs or {}).items()
    }


def _find_spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    if module:
        try:
            import_module(module)
        except (ImportError, TypeError) as error:
            hint = "; name the module without .py" if module.endswith(".py") else ""
            raise EvolverError(f"cannot import {module!r} for {env_id!r}: {error}{hint}") from error
    if name not in gym.registry:
        ids = [env_id.removesuffix(name) + each for each in gym.registry]
        hint = "`gridagents list` shows this package's, and one of your own is MODULE:ID"
        raise EvolverError(unknown("environment", env_id, ids, hint))
    return gym.spec(name)


def _make(
    source: EnvSpec | Callable[..., gym.Env[Any, Any]], kwargs: dict[str, Any]
) -> gym.Env[Any, Any]:
    if not isinstance(source, EnvSpec):
        env = source(**{key: kwargs[key] for key in kwargs if key != "max_episode_steps"})
        if not isinstance(env, gym.Env):
            raise EvolverError(f"the function made {type(env).__name__}, not a gymnasium.Env")
        return env
    try:
        return gym.make(source, **kwargs)
    except (TypeError, ValueError, LookupError, OSError, ImportError, gym.error.Error) as error:
        cause = error.__cause__ if isinstance(error, TypeError) and error.__cause__ else error
        said = f"it knows no {cause}" if isinstance(cause, KeyError) else cause
        raise EvolverError(f"cannot make {source.id}: {said}") from error
