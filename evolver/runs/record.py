"""`run.json`: what a run was asked to do and how far it got."""

import json
import platform
import zlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from math import nan
from typing import Any, Literal

from gymnasium.envs.registration import EnvSpec, registry
from pydantic import Field, model_validator

from evolver.core.validation import Stored
from evolver.problems.task import Task
from evolver.runs.arguments import encoded

FORMAT = 2
RECORD, HISTORY, BEST, CHECKPOINT = "run.json", "history.csv", "best.lisp", "checkpoint.npz"
Stop = Literal["goal", "generations", "episodes", "steps", "time"]
# Each setting that is a budget, with the count that it limits and the name for stopping there.
LIMITS: dict[str, tuple[str, Stop]] = {
    "generations": ("generations", "generations"),
    "max_episodes": ("episodes", "episodes"),
    "steps": ("steps", "steps"),
    "max_seconds": ("seconds", "time"),
}
_PACKAGES = ("gym-gridagents", "gymnasium", "numpy", "numba")


class Summary(Stored):
    score: float
    """The best program's summed return over the training cases. For PPO it is a mean: the best
    policy's, on the validation seeds."""
    score_episodes: int | None = None
    """If `score` is from an unfinished generation: the episodes whose mean it is scaled from.
    With 0 of them it is NaN."""
    unseen: float | None = None
    """Its mean return on unseen seeds, once the run has ended and where seeds matter."""
    unseen_episodes: int | None = None
    """If time ran out during that test: the episodes that it had."""
    solved: bool
    size: int | None = None
    """The number of nodes in the simplified program."""
    is_start: bool = False
    """Whether the program is the one that the run started from, as nothing has beaten it."""
    generations: int
    candidates: int
    episodes: int
    steps: int
    simulated: int
    seconds: float
    stopped: Stop | None
    """Why the run ended, if it has."""
    greedy: bool = True
    """False if `score` and `unseen` are those of a PPO policy that samples its actions."""
    unseen_greedy: float | None = None
    unseen_sampled: float | None = None
    """A PPO policy's mean return on unseen seeds, played each way."""
    sees_more: bool = False
    """Whether a PPO policy sees more of the field than the paper's sensors show."""
    teacher_steps: int | None = None
    """In a distillation, those of `steps` that trained the teacher."""
    teacher_unseen: float | None = None
    """The teacher's mean return on the unseen seeds: greedy or sampled, whichever is more."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_no_score(cls, given: Any) -> Any:
        has_none = isinstance(given, dict) and given.get("score_episodes") == 0
        return given | {"score": nan} if has_none else given


class Record(Stored):
    format: int = FORMAT
    kind: str = "evolved"
    env: str
    """The environment's id or class, or a regression's table."""
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    """As `arguments.encoded` writes them."""
    env_is_registered: bool = False
    """Whether `env` is an id that makes the environment."""
    env_function: str | None = None
    """Otherwise MODULE:FUNCTION, if it has such a name. It is shown, and never imported."""
    wrappers: list[str] | None = None
    step_limit: int | None = None
    sample: list[float] | None = None
    made_with: int | None = None
    """These four tell the environment from another of its name. See `Task`; this is a checksum."""
    probe_steps: int | None = None
    """Where the time budget cut the random play short, so that resuming can do the same."""
    method: str
    settings: dict[str, Any]
    seed: int = Field(0, ge=0)
    versions: dict[str, str]
    summary: Summary | None = None

    @property
    def cases(self) -> int:
        """The number of returns that a score is the sum of."""
        return int(self.settings.get("cases", 1))

    @classmethod
    def of(cls, task: Task, kind: str, method: str, settings: Mapping[str, Any]) -> "Record":
        source = task.source
        module, name = (getattr(source, key, "__main__") for key in ("__module__", "__qualname__"))
        is_importable = name.isidentifier() and "__main__" not in (module, name)
        return cls(
            kind=kind,
            env=task.name,
            env_kwargs={key: encoded(value) for key, value in task.kwargs.items()},
            env_is_registered=isinstance(source, EnvSpec) and registry.get(source.id) == source,
            env_function=f"{module}:{name}" if is_importable else None,
            wrappers=list(task.wrappers),
            step_limit=task.step_limit,
            sample=None if task.has_native_lanes else task.sample,
            made_with=checksum(task.made_with),
            probe_steps=getattr(vars(task).get("traits"), "cut_at", None),
            method=method,
            settings=storable(settings),
            seed=0,
            versions=versions(),
        )


def checksum(arguments: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(encoded(arguments), sort_keys=True).encode())


def storable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON values. A user's function is stored as its name alone."""
    text = json.dumps(settings, default=lambda f: {"function": getattr(f, "__name__", "?")})
    return dict(json.loads(text))


@cache
def versions() -> dict[str, str]:
    found = {}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = "not installed"
    return found | {"python": platform.python_version()}
