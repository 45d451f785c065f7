"""One run's episodes, shared among processes."""

import os
import threading
from contextlib import closing
from functools import partial

import numpy as np
import psutil
import pytest
from gymnasium.wrappers import TransformReward

import evolver
from evolver.core.errors import is_from_environment
from evolver.problems import sharing
from evolver.problems.base import Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from tests.evolver.contracts.homemade import HOMING_TREE, LIMIT, SMALL_GP, BoxWalk, Walk
from tests.evolver.small_runs import result


class Noted(Walk):
    """Its episodes differ in length, and it notes in a folder which processes make and close it."""

    def __init__(self, folder, in_a_worker=None, parent=None):
        self.folder, self.mishap = folder, in_a_worker if parent != os.getpid() else None
        self.note("made")

    def note(self, event):
        with (self.folder / f"{event}-{os.getpid()}").open("a") as file:
            file.write(".")

    def reset(self, *, seed=None, options=None):
        if seed and self.mishap:  # seed 0 is the sample by which a worker checks its copy
            self.mishap()
        if seed:
            self.note("played")
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *_ = super().step(action)
        return observation, reward, bool(self.np_random.random() < 0.2), False, {}

    def close(self):
        self.note("closed")


def noted(folder, event):
    return {int(f.name.split("-")[1]): len(f.read_text()) for f in folder.glob(f"{event}-*")}


def assert_all_is_closed(folder):
    assert noted(folder, "made") == noted(folder, "closed")
    assert not any(map(psutil.pid_exists, noted(folder, "made").keys() - {os.getpid()}))


@pytest.fixture
def _eager(monkeypatch):
    """Any work is worth sharing, and this process waits for its workers before it plays."""
    invite = sharing.Sharing._invite

    def invite_and_wait(self, useful):
        for _ in range(2):  # the first may only start a worker
            invite(self, useful)
            while not all(worker.is_free for worker in self._workers):
                self._listen(1.0)

    monkeypatch.setattr(sharing, "LEAST_SECONDS", 1e-12)
    monkeypatch.setattr(sharing, "LEAST_NATIVE_SECONDS", 1e-12)
    monkeypatch.setattr(sharing.Sharing, "_invite", invite_and_wait)


def request_of(text, task, count, **form):
    program = evolver.parse(text, task)
    return Request.every(program.forest, program.genome[None], np.arange(count))._replace(**form)


@pytest.mark.usefixtures("_eager")
def test_every_form_of_request_comes_back_whole_and_in_order(tmp_path):
    task = Task.of(lambda: Noted(tmp_path), LIMIT)
    forms = [{}, {"steps": 3}, {"traced": True}, {"recorded": True, "noise": 0.3}]
    requests = [request_of(HOMING_TREE, task, 200, **form) for form in forms]
    with closing(Episodes(task)) as alone, closing(Episodes(task, workers=2)) as shared:
        np.testing.assert_equal(shared.score(requests), alone.score(requests))
    assert len(noted(tmp_path, "played")) == 2
    assert_all_is_closed(tmp_path)


@pytest.mark.usefixtures("_eager")
@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (BoxWalk, {"method": "formulas", "generations": 2, "brood": 4, "validation": 8}),
        ("GarbageCollection-v0", {**SMALL_GP, "population": 2000, "cases": 4, "cache": False}),
    ],
)
def test_workers_change_no_result(env, settings):
    alone, shared = (evolver.evolve(env, workers=n, env_kwargs=LIMIT, **settings) for n in (1, 2))
    assert result(shared) == result(alone)


@pytest.mark.usefixtures("_eager")
@pytest.mark.parametrize(
    ("mishap", "error"), [(lambda: 1 / 0, ZeroDivisionError), (partial(os._exit, 1), ValueError)]
)
def test_a_failure_in_a_worker_keeps_the_best(mishap, error, tmp_path):
    def when_armed():
        if (tmp_path / "armed").exists():
            mishap()

    def arm(news):
        if news.generation:
            (tmp_path / "armed").touch()

    env = partial(Noted, tmp_path, when_armed, os.getpid())
    settings = SMALL_GP | {"generations": 10**6, "cache": False}
    with pytest.raises(error, match=r"division by zero|died while playing Noted") as raised:
        evolver.evolve(env, workers=2, env_kwargs=LIMIT, progress=arm, **settings)
    assert raised.value.runs[0].generations
    if error is ZeroDivisionError:
        assert is_from_environment(raised.value)
        assert_all_is_closed(tmp_path)


@pytest.mark.usefixtures("_eager")
@pytest.mark.parametrize("cause", ["one object", "cannot be sent", "another episode"])
def test_an_environment_that_cannot_travel_stays_here(cause, tmp_path):
    lock = threading.Lock()
    env = {
        "one object": Noted(tmp_path),
        "cannot be sent": lambda: lock and Noted(tmp_path),
        "another episode": lambda: TransformReward(Noted(tmp_path), lambda _: os.getpid()),
    }[cause]
    with pytest.warns(UserWarning, match=f"Noted is played in one process: .*{cause}"):
        run = evolver.evolve(env, workers=2, env_kwargs=LIMIT, **SMALL_GP)
    assert result(run) == result(evolver.evolve(env, env_kwargs=LIMIT, **SMALL_GP))
    assert list(noted(tmp_path, "played")) == [os.getpid()]


@pytest.mark.parametrize(("seconds", "started"), [(1e9, False), (0.0, True)])
def test_unasked_only_a_slow_environment_gets_workers(seconds, started, monkeypatch):
    starts = []
    monkeypatch.setattr(sharing, "LEAST_SECONDS", 1e-12)
    monkeypatch.setattr(sharing, "SECONDS_BEFORE_STARTING", seconds)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setattr(sharing.Sharing, "_start_worker", lambda _: starts.append(1))
    evolver.evolve("SantaFe-v0", workers=None, **SMALL_GP)
    assert not starts
    evolver.evolve(Walk, workers=None, env_kwargs=LIMIT, **SMALL_GP)
    assert bool(starts) == started
