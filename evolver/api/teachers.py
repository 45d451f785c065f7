"""Opening the teacher that a user names for a distillation."""

import os

from evolver.api.opening import open_policy
from evolver.core.settings import Values
from evolver.distillation.planning import NamedTeacher, plan_distillation
from evolver.problems.evaluation import check_policy
from evolver.problems.task import Task
from evolver.runs.result import Run
from evolver.runs.trainer import Job


def plan_with_teacher(task: Task, method: str | None, given: Values) -> Job:
    return plan_distillation(task, method, with_teacher(task, given))


def with_teacher(task: Task, given: Values) -> Values:
    """Settings in which any `teacher` has been opened. They must be the user's own, never a
    folder's, since a model file can run any code."""
    if (teacher := given.get("teacher")) is None:
        return given
    if isinstance(teacher, str | os.PathLike):
        return {**given, "teacher": NamedTeacher(str(teacher), open_policy(teacher, task)[0])}
    check_policy(policy := teacher.best if isinstance(teacher, Run) else teacher)
    name = getattr(policy, "__name__", type(policy).__name__)
    return {**given, "teacher": NamedTeacher(name, policy)}
