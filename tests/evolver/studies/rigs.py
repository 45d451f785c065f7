"""A small study, faults to put into it, and a way to compare study folders."""

import csv
import json
import os
import signal
from concurrent.futures import Executor, Future
from pathlib import Path

import gymnasium as gym

from tests.evolver.worlds import Echo

SETTINGS = {"population": 12, "generations": 4, "cases": 2, "test_cases": 3}


def small(**changes):
    return {
        "seeds": 3,
        "environments": [{"id": "GarbageCollection-v0", "label": "garbage"}],
        "methods": ["gp", "gp-cn"],
        "settings": SETTINGS,
    } | changes


class Inline(Executor):
    """Runs each job as it is submitted, and notes its method and seeds."""

    def __init__(self):
        self.jobs = []

    def submit(self, function, jobs, *rest):
        self.jobs.append((jobs[0].record.method, [job.record.seed for job in jobs]))
        future = Future()
        future.set_result(function(jobs, *rest))
        return future


def outcomes(study):
    """All that each run's folder says, but for seconds and for what the score cache saved."""
    found = {}
    for path in Path(study).glob("*/*/seed-*/run.json"):
        record, folder = json.loads(path.read_text()), path.parent
        del record["summary"]["seconds"], record["summary"]["simulated"]
        rows = []
        if (folder / "history.csv").exists():
            lines = (folder / "history.csv").read_text().splitlines()
            rows = [row | {"seconds": None} for row in csv.DictReader(lines)]
        best = [file.read_text() for file in folder.glob("best.lisp")]
        found[folder.relative_to(study).as_posix()] = record, rows, best
    assert found
    return found


class _Trap(gym.Wrapper):
    resets = 0

    def __init__(self, marker, victim, planner):
        super().__init__(Echo())
        self._planner = planner
        self._marker, self._victim = marker, victim

    def reset(self, **options):
        _Trap.resets += os.getpid() != self._planner
        if self._marker and _Trap.resets >= 200:
            try:
                with Path(self._marker).open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                self._marker = None
            else:
                if self._victim == "worker":
                    os.kill(os.getpid(), signal.SIGKILL)
                os.kill(os.getppid(), signal.SIGINT)
        return super().reset(**options)


def trap(marker=None, victim="worker"):
    """An `Echo` study. Given a path, the first worker to be well under way writes its id there,
    and then kills itself or sends Ctrl-C to the process that started it."""

    planner = os.getpid()

    def echo():
        return gym.wrappers.TimeLimit(_Trap(marker, victim, planner), 6)

    environments = [{"id": echo, "args": {"max_episode_steps": 6}}]
    return small(environments=environments, settings=SETTINGS | {"cache": False, "generations": 6})
