"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import evolver
from evolver.runs import pools
from evolver.studies.running import StudySchedule
from tests.evolver.studies.rigs import Inline, outcomes, trap

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, the scheduler and the workers. Each has a folder of its own."""

    def start(name, *words):
        (home := tmp_path / name).mkdir()
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *LOOPBACK],
            cwd=home,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3]), "TMPDIR": str(home)},
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        options = ["worker", address, "--nthreads", "1", "--no-nanny"]
        yield address, scheduler, [start(name, *options) for name in ("first", "second")]


@pytest.mark.filterwarnings("ignore:.*no workers yet")
def test_results_equal_local_ones_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    address, scheduler, workers = cluster
    ant = {"id": "SantaFe-v0", "settings": {"generations": 3}}
    local, remote = trap(), trap(tmp_path / "killed")
    for design in (local, remote):
        design["environments"].append(ant)
    evolver.study(local, tmp_path / "local", executor=Inline())
    monkeypatch.setattr(StudySchedule, "turn_seconds", 0)  # so that checkpoints travel
    result = evolver.study(remote, tmp_path / "remote", cluster=address)
    dead = [worker.pid for worker in workers if worker.poll() is not None]
    assert dead == [int((tmp_path / "killed").read_text())]
    assert (result.finished, result.failures) == (12, [])
    assert outcomes(tmp_path / "remote") == outcomes(tmp_path / "local")

    with pytest.raises(evolver.EvolverError, match="scheduler is gone"):
        evolver.study(local, tmp_path / "cut", cluster=address, progress=lambda _: scheduler.kill())
    assert not list((tmp_path / "cut").rglob("error.txt"))


def test_no_scheduler_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(evolver.EvolverError, match="no Dask scheduler answers"):
            evolver.study(trap(), tmp_path / "out", cluster=f"127.0.0.1:{deaf.getsockname()[1]}")
    assert not (tmp_path / "out").exists()
