"""All that a user may give as `start=`, as the text that the setting holds."""

import os
import re

from evolver.api.opening import load_run
from evolver.baselines.models.opening import ModelFiles
from evolver.baselines.untrained import UNTRAINED
from evolver.core.errors import EvolverError
from evolver.core.files import checked_path, read_user_text
from evolver.core.settings import Values
from evolver.languages.controller import Controller
from evolver.problems.task import Task
from evolver.runs.evolution import plan_evolution
from evolver.runs.front import Entry
from evolver.runs.result import Run
from evolver.runs.trainer import Job

# A program has brackets or is one action's name, and no name has any of these characters.
_PATH = re.compile(r"[^(;]*[./\\][^(;]*")


def plan_from_start(task: Task, method: str | None, given: Values) -> Job:
    return plan_evolution(task, method, with_start(task, given))


def with_start(task: Task, given: Values) -> Values:
    """Settings in which any start is text. This opens files, so they must be the user's own."""
    start = given.get("start")
    return given if start is None else {**given, "start": _text(start, task)}


def _text(start: object, task: Task) -> str:
    if isinstance(start, str) and not os.path.exists(start):  # noqa: PTH110  (it never raises)
        if start in UNTRAINED:
            start = UNTRAINED[start](task)
        elif not _PATH.fullmatch(start):
            return start
    if isinstance(start, str | os.PathLike):
        path = checked_path(start)
        if not (path.is_dir() or ModelFiles.named_by(path)):
            return read_user_text(path)
        start = load_run(path) if path.is_dir() else path
    start = start.policy if isinstance(start, Entry) else start
    if isinstance(start, Controller):
        return start.source
    if isinstance(start, Run) and start.text:
        return start.text
    raise EvolverError(
        "start takes a program, or a run that evolved one; `evolver distill --teacher` makes a "
        "program from any other policy"
    )
