"""Checking a request for a distillation, without loading torch."""

from functools import partial
from typing import Any, NamedTuple

from evolver.baselines.ppo.planning import torch_versions
from evolver.baselines.ppo.recipes import teacher_settings, training_bytes
from evolver.baselines.ppo.result import require_rl
from evolver.core.errors import EvolverError
from evolver.core.settings import Values, flattened, resolve
from evolver.distillation.lessons import Lessons
from evolver.distillation.settings import KIND, METHOD, DistillSettings
from evolver.distillation.teacher import Teacher
from evolver.distillation.training import Distilling
from evolver.problems.policies import AnyPolicy
from evolver.problems.task import Task
from evolver.runs.record import LIMITS, Record
from evolver.runs.trainer import Job

DEFAULT_STEPS = 2_000_000
_SEARCH_BYTES, _COST_OF_A_STEP = 100 << 20, 2000


class NamedTeacher(NamedTuple):
    """A policy that the user has given, with the name under which a folder notes it."""

    name: str
    policy: AnyPolicy


def plan_distillation(task: Task, method: str | None, given: Values) -> Job:
    """`given["teacher"]` is a `NamedTeacher` or None. A name alone is from a folder, and is never
    opened, since a model file can run any code."""
    given = flattened(given)
    if isinstance(teacher := given.get("teacher"), str):
        raise EvolverError(
            f"this run learns from the teacher {teacher!r:.80}, which a folder does not hold; "
            "name it again with --teacher POLICY, or teacher= in Python"
        )
    settings = settings_for(task, given | {"teacher": teacher and teacher.name})
    task = task.named(settings.sensor_names, settings.action_names)
    if task.languages[0].interface.players:
        raise EvolverError(
            f"{task.name} is played by a team, and only one program can be distilled"
        )
    _ = task.traits  # now, while the time for it is limited and no other copy is open
    record, memory = Record.of(task, KIND, METHOD, settings.model_dump()), _SEARCH_BYTES
    if settings.ppo:
        require_rl("distilling with no teacher")
        record = record.model_copy(update={"versions": record.versions | torch_versions()})
        memory += training_bytes(task, "ppo", settings.ppo)
    elif teacher:
        Teacher(teacher.policy, task).try_out()
    return Job(
        partial(Distilling, policy=teacher and teacher.policy),
        task,
        settings,
        record,
        partial(Lessons, task, settings.cache, max_copies=settings.max_copies),
        memory,
        cost=(settings.steps or DEFAULT_STEPS) * _COST_OF_A_STEP,
        shares_episodes=True,
    )


def settings_for(task: Task, given: Values) -> DistillSettings:
    """The settings that a run would use. The default budget gives way to any that is named."""
    own = {name: value for name, value in given.items() if name.partition(".")[0] != "ppo"}
    ppo = {name[4:]: value for name, value in given.items() if name.startswith("ppo.")}
    if own.get("start") is not None:
        raise EvolverError("a distillation takes no start; give that program as its teacher")
    defaults: dict[str, Any] = {
        "generations": 10**9,
        "cases": task.default_cases,
        "goal": task.goal,
        "match_teacher": "goal" not in own,
    }
    settings, steps = resolve(DistillSettings, defaults, {}, own), DEFAULT_STEPS
    if settings.teacher is None:
        half = settings.steps and max(1, settings.steps // 2)
        learning = teacher_settings(task, ppo, settings.goal, half, settings.max_copies)
        settings, steps = settings.model_copy(update={"ppo": learning}), 2 * learning.steps
    elif ppo:
        raise EvolverError(
            f"ppo.{min(ppo)} is for the PPO that is trained where no teacher is given"
        )
    return settings if own.keys() & LIMITS.keys() else settings.model_copy(update={"steps": steps})
