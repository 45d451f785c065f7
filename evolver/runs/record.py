"""`run.json`: what a run was asked to do and how far it got."""

import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal

from gymnasium.envs.registration import EnvSpec, registry
from pydantic import BaseModel, ConfigDict, Field

from evolver.core.errors import EvolverError
from evolver.problems.task import EnvSource, Task, checked_kwargs

FORMAT = 1
_PACKAGES = ("gym-gridagents", "gymnasium", "numpy", "numba")


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Summary(_Model):
    score: float
    """The best program's summed return over the training cases. For PPO it is a mean: the best
    policy's, on the validation seeds."""
    unseen: float | None = None
    """Its mean return on unseen seeds, once the run has ended and where seeds matter."""
    solved: bool
    generations: int
    candidates: int
    episodes: int
    steps: int
    simulated: int
    seconds: float
    stopped: Literal["goal", "generations", "episodes", "steps", "time"] | None
    """Why the run ended, if it has."""
    greedy: bool = True
    """False if `score` and `unseen` are those of a PPO policy that samples its actions."""
    unseen_greedy: float | None = None
    unseen_sampled: float | None = None
    """A PPO policy's mean return on unseen seeds, played each way."""
    sees_more: bool = False
    """Whether a PPO policy sees more of the field than the paper's sensors show."""


class Record(_Model):
    format: int = FORMAT
    kind: str = "evolved"
    env: str
    env_kwargs: dict[str, Any]
    env_is_registered: bool
    """Whether `env` and `env_kwargs` are enough to make the environment again."""
    method: str
    settings: dict[str, Any]
    seed: int = Field(ge=0)
    versions: dict[str, str]
    summary: Summary | None = None

    @classmethod
    def of(
        cls, task: Task, method: str, settings: Mapping[str, Any], seed: int, kind: str = "evolved"
    ) -> "Record":
        kwargs = {key: value for key, value in task.kwargs.items() if _is_json(value)}
        source = task.source
        registered = isinstance(source, EnvSpec) and registry.get(source.id) == source
        return cls(
            kind=kind,
            env=task.name,
            env_kwargs=kwargs,
            env_is_registered=registered and len(kwargs) == len(task.kwargs),
            method=method,
            settings=storable(settings),
            seed=seed,
            versions=versions(),
        )

    def task(
        self, env: "EnvSource | None" = None, env_kwargs: Mapping[str, Any] | None = None
    ) -> Task:
        """The run's environment, or the one that the caller names in its place.

        An argument of None takes a stored one back to its default.
        A record never causes an import: its id has to be registered already.
        """
        if isinstance(env, Task):  # its arguments are settled
            return Task.of(env, env_kwargs)
        if env is None:
            if not (self.env_is_registered and self.env in registry):
                raise EvolverError(
                    f"this run's environment, {self.env[:80]!r}, is not one that is registered "
                    "here; name it again with --env MODULE:ID, or env= in Python"
                )
            env = registry[self.env]
        name = env.rpartition(":")[2] if isinstance(env, str) else getattr(env, "id", self.env)
        # A function does not take the arguments that were given to `gym.make`.
        same = name == self.env and not (callable(env) and self.env_is_registered)
        stored = self.env_kwargs if same else {}
        merged = stored | checked_kwargs(env_kwargs)
        cleared = {key for key in stored if merged[key] is None and stored[key] is not None}
        return Task.of(env, {key: merged[key] for key in merged if key not in cleared})

    def own_task(self, env: "EnvSource | None", env_kwargs: Mapping[str, Any] | None) -> Task:
        """`task`, for going on with the run: it has to be the one that the run began on."""
        task = self.task(env, env_kwargs)
        again = storable(Record.of(task, self.method, {}, 0).env_kwargs)
        made_anew = callable(env) and self.env_is_registered  # its arguments cannot be seen
        if task.name != self.env or not (made_anew or again == self.env_kwargs):
            raise EvolverError(f"a run cannot change its environment, {self.env}, or its arguments")
        return task


def storable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON values. A user's function is stored as its name alone."""
    text = json.dumps(settings, default=lambda f: {"function": getattr(f, "__name__", "?")})
    return dict(json.loads(text))


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


@cache
def versions() -> dict[str, str]:
    found = {}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = "not installed"
    return found | {"python": platform.python_version()}
