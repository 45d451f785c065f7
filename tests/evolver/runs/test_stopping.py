"""Runs that are killed or stopped at any moment."""

import multiprocessing
import os
import random
import signal
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

import evolver
from evolver.core import signals as stopping
from evolver.runs import loop
from tests.evolver.commands import start_python
from tests.evolver.small_runs import SEARCHES, result, small, small_search

GARBAGE = "GarbageCollection-v0"


@pytest.fixture
def _checkpoint_every_step(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0.0)
    monkeypatch.setattr(loop, "_MOST_TIME_ON_CHECKPOINTS", float("inf"))
    monkeypatch.setattr(os, "fsync", lambda _: None)  # it guards against power cuts, not kills


class Fuse:
    """Sends a signal after a number of calls and returns, so that a moment is reproducible."""

    def __init__(self, number=None, length=-1):
        self.number, self.length, self.burnt = number, length, 0

    def light(self, *_):
        if not self.burnt:
            sys.setprofile(self._burn)

    def _burn(self, *_):
        self.burnt += 1
        if self.burnt == self.length:
            signal.raise_signal(self.number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        sys.setprofile(None)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.usefixtures("_checkpoint_every_step")
@pytest.mark.parametrize("name", SEARCHES)
def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(name, tmp_path):
    settings, out = small_search(name, generations=10), tmp_path / "killed"
    with Fuse() as whole:
        unbroken = evolver.evolve(GARBAGE, out=tmp_path / "a", progress=whole.light, **settings)

    def work(length):
        fuse = Fuse(signal.SIGKILL, length)
        if out.exists():
            evolver.resume(out, progress=fuse.light)
        else:
            evolver.evolve(GARBAGE, out=out, progress=fuse.light, **settings)

    rng = random.Random(name)
    for _ in range(3):
        length = rng.randrange(1, whole.burnt // 5)
        child = multiprocessing.get_context("fork").Process(target=work, args=(length,))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
    assert result(evolver.resume(out)) == result(unbroken) == result(evolver.load_run(out))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("name", SEARCHES)
def test_a_signal_keeps_the_best_so_far_and_resuming_loses_nothing(name, number, tmp_path):
    settings, handler = small_search(name), signal.getsignal(number)
    with Fuse() as whole:
        unbroken = evolver.evolve(GARBAGE, progress=whole.light, **settings)
    fuse = Fuse(number, random.Random(f"{name}{number}").randrange(1, whole.burnt // 3))
    with pytest.raises(evolver.Interrupted) as stop, fuse:
        evolver.evolve(GARBAGE, out=tmp_path, progress=fuse.light, **settings)
    (kept,) = stop.value.runs
    assert unbroken.history["best"][: kept.generations].max() <= kept.score <= unbroken.score
    assert kept.stopped is None
    assert str(evolver.load(tmp_path)) == str(kept.best)
    assert signal.getsignal(number) == handler
    assert result(evolver.resume(tmp_path)) == result(unbroken)


@pytest.mark.parametrize("mishap", [None, SystemError])
def test_a_signal_stops_the_run_even_if_its_exception_is_lost(mishap):
    def swallow(_):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        if mishap:
            raise mishap

    with pytest.raises(evolver.Interrupted) as stop:
        evolver.evolve(GARBAGE, progress=swallow, **small("gp"))
    assert stop.value.runs[0].generations == 1


def test_a_second_signal_stops_an_operator_that_hangs(monkeypatch):
    def hang(*_):
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
        pytest.fail("not stopped")

    monkeypatch.setattr(stopping, "PATIENCE_SECONDS", -1.0)
    with pytest.raises(evolver.Interrupted):
        evolver.evolve(GARBAGE, **small("gp", selection=hang))


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


# A process leaves a mark once its runs are past their first generation.
MARKING = """
import os, pathlib, gymnasium as gym
from gymnasium.envs.toy_text import FrozenLakeEnv

class Lake(FrozenLakeEnv):
    resets = 0
    def reset(self, **kwargs):
        Lake.resets += 1
        if Lake.resets == 2000:
            pathlib.Path(f"mark-{os.getpid()}").touch()
        return super().reset(**kwargs)

gym.register("Lake-v0", Lake, max_episode_steps=5)
"""


@contextmanager
def endless_runs(folder, workers, runs=2):
    """Runs of the command, under way, and all of its child processes."""
    (folder / "lake.py").write_text(MARKING)
    words = ["lake:Lake-v0", "--method", "gp", "--runs", runs, "--workers", workers, "--out", "out"]
    sets = [
        "--generations",
        10**9,
        f"--set=population={4 if runs > 1 else 200}",
        "--set=cache=false",
    ]
    process = start_python("-m", "evolver", "run", *words, *sets, cwd=folder)
    try:
        wait_until(lambda: process.poll() or len(list(folder.glob("mark-*"))) == workers)
        yield process, psutil.Process(process.pid).children(recursive=True)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("workers", "send", "number"),
    [(1, os.kill, signal.SIGTERM), (2, os.killpg, signal.SIGINT), (2, os.kill, signal.SIGTERM)],
)
def test_the_command_stops_cleanly(workers, send, number, tmp_path):
    with endless_runs(tmp_path, workers) as (process, children):
        send(process.pid, number)
        out, errors = process.communicate(timeout=120)
        wait_until(lambda: all(map(is_gone, children)))
    (line,) = (line for line in errors.splitlines() if not line.startswith("Compiling"))
    assert process.returncode == 130
    assert line.endswith("resume out --env lake:Lake-v0")
    assert "The 2 runs average" in out
    assert all(evolver.load_run(run).generations for run in tmp_path.glob("out/seed-*"))


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_workers_that_share_one_run_end_with_it(send, number, tmp_path):
    with endless_runs(tmp_path, workers=2, runs=1) as (process, children):
        send(process.pid, number)
        out, errors = process.communicate(timeout=120)
        wait_until(lambda: all(map(is_gone, children)))
    assert "Traceback" not in errors
    if number == signal.SIGINT:
        assert (process.returncode, "Mean return" in out) == (130, True)
        assert errors.endswith("resume out --env lake:Lake-v0\n")


def test_a_stop_does_not_wait_for_workers_that_are_still_starting(tmp_path):
    # This module never finishes loading in a worker.
    (tmp_path / "slow.py").write_text(
        "import os, pathlib, time, gymnasium as gym\n"
        "from gymnasium.envs.toy_text import FrozenLakeEnv\n"
        "while os.environ.setdefault('FIRST_TO_LOAD', str(os.getpid())) != str(os.getpid()):\n"
        "    pathlib.Path('mark').touch(); time.sleep(1)\n"
        "class Lake(FrozenLakeEnv): pass\n"
        "gym.register('Slow-v0', Lake, max_episode_steps=5)"
    )
    words = ["slow:Slow-v0", "--method=gp", "--runs=2", "--workers=2", "--out=out"]
    process = start_python("-m", "evolver", "run", *words, cwd=tmp_path)
    try:
        wait_until(lambda: process.poll() or (tmp_path / "mark").exists())
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=120)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    assert (process.returncode, errors[:8], errors.count("\n")) == (130, "Stopped.", 1)


def test_workers_keep_their_runs_and_end_when_their_parent_is_killed(tmp_path):
    with endless_runs(tmp_path, 2) as (process, children):
        process.kill()
        wait_until(lambda: all(map(is_gone, children)))
    assert len(children) >= 2
    assert all(evolver.load_run(tmp_path / f"out/seed-{seed}").generations for seed in (0, 1))
