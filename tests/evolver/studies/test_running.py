import os
import signal
from concurrent.futures import BrokenExecutor
from pathlib import Path

import numpy as np
import pytest

import evolver
from evolver.runs.evolution import Evolution
from evolver.runs.folder import held
from evolver.runs.pools import Pool
from evolver.studies.running import StudySchedule
from tests.evolver.studies.rigs import SETTINGS, Inline, outcomes, small, trap


def inline(design, out, **options):
    executor = Inline()
    return evolver.study(design, out, executor=executor, **{"workers": 1} | options), executor.jobs


def test_a_run_of_a_study_is_the_run_that_evolve_makes(tmp_path):
    result, _ = inline(small(), tmp_path)
    assert (result.finished, result.failures) == (6, [])
    kept = evolver.load_run(tmp_path / "garbage/gp-cn/seed-2")
    alone = evolver.evolve("GarbageCollection-v0", "gp-cn", 2, **SETTINGS)
    assert (kept.text, kept.score, kept.unseen) == (alone.text, alone.score, alone.unseen)
    assert list(kept.history["best"]) == list(alone.history["best"])


def test_the_command_prints_scores_as_runs_end_and_a_table_at_the_end(evolver_cli, monkeypatch):
    monkeypatch.setattr("evolver.studies.api.Workers", lambda count: Pool(Inline(), count))
    Path("s.toml").write_text(
        'seeds = 2\nenvironments = ["SantaFe-v0"]\nsettings = { generations = 2 }\n'
        'methods = [{ method = "gp", label = "[/b]" }, "scripted"]'
    )
    status, out, news = evolver_cli("study", "s.toml", "--no-report", "--workers", 1)
    mean = np.mean([evolver.evolve("SantaFe-v0", "gp", s, generations=2).score for s in (0, 1)])
    koza = evolver.evaluate(evolver.load("scripted", "SantaFe-v0"), "SantaFe-v0").mean
    assert status == 0
    assert {line.partition("runs] ")[2] for line in news[1:]} == {
        f"[/b] on SantaFe-v0: 2 runs average {mean:g}",
        f"scripted on SantaFe-v0: seed 0 scores {koza:g}",
    }
    rows = [line.split()[:3] for line in out.splitlines()[1:3]]
    assert rows == [["[/b]", "2", f"{mean:.2f}"], ["scripted", "1", f"{koza:.2f}"]]


def test_jobs_are_groups_of_seeds_longest_first_and_split_for_idle_workers(tmp_path):
    methods = ["gp", {"method": "gp-cn", "settings": {"generations": 7}}]
    _, jobs = inline(small(methods=methods), tmp_path / "one")
    assert jobs == [("gp-cn", [0, 1, 2]), ("gp", [0, 1, 2])]
    _, jobs = inline(small(methods=methods), tmp_path / "three", workers=3)
    assert jobs == [("gp-cn", [0, 2]), ("gp", [0, 1, 2]), ("gp-cn", [1])]
    assert outcomes(tmp_path / "one") == outcomes(tmp_path / "three")


def test_stopping_midway_and_running_again_changes_nothing_and_repeats_nothing(
    tmp_path, monkeypatch
):
    inline(small(), tmp_path / "whole")
    monkeypatch.setattr(StudySchedule, "turn_seconds", 0)  # a generation a turn

    class Breaking(Inline):
        def submit(self, *job):
            if len(self.jobs) == 4:
                raise BrokenExecutor("power cut")
            return super().submit(*job)

    with pytest.raises(evolver.EvolverError, match="power cut"):
        evolver.study(small(), tmp_path / "cut", executor=Breaking(), workers=1)
    assert evolver.load_run(tmp_path / "cut/garbage/gp/seed-0").generations == 2
    assert len(inline(small(), tmp_path / "cut")[1]) == 4
    assert outcomes(tmp_path / "cut") == outcomes(tmp_path / "whole")
    assert inline(small(), tmp_path / "cut")[1] == []


def test_a_study_can_grow_but_its_runs_cannot_change(tmp_path):
    inline(small(), tmp_path)
    _, jobs = inline(small(seeds=4, methods=["gp", "random"], title="More"), tmp_path)
    assert jobs == [("gp", [3]), ("random", [0])]
    before = outcomes(tmp_path), (tmp_path / "study.json").read_text()
    for methods, message in [
        ([{"method": "gp", "settings": {"elites": 2}}], "elites was 1 and is now 2"),
        ([{"method": "gp", "args": {"trash": 3}}], "trash was None and is now 3"),
        ([{"method": "koza", "label": "gp-cn"}], "method was 'gp-cn' and is now 'koza'"),
    ]:
        with pytest.raises(evolver.EvolverError, match=message):
            inline(small(methods=methods), tmp_path)
    assert (outcomes(tmp_path), (tmp_path / "study.json").read_text()) == before


def test_a_folder_in_other_use_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(evolver.EvolverError, match="holds no study"):
        inline(small(), tmp_path)
    (tmp_path / "busy").mkdir()
    with held(tmp_path / "busy"), pytest.raises(evolver.EvolverError, match="another process"):
        inline(small(), tmp_path / "busy")


def test_one_failed_run_spares_the_rest_of_its_batch_and_is_tried_again(tmp_path, monkeypatch):
    inline(small(), tmp_path / "whole")
    advance = Evolution.advance

    def faulty(run, *news):
        if (run.job.record.method, run.job.record.seed, run.search.generation) == ("gp", 1, 2):
            raise RuntimeError("bad luck")
        return advance(run, *news)

    with monkeypatch.context() as patch:
        patch.setattr(Evolution, "advance", faulty)
        result, _ = inline(small(), tmp_path / "out")
    assert (result.finished, result.failures) == (
        5,
        [("garbage", "gp", 1, "RuntimeError: bad luck")],
    )
    error = tmp_path / "out/garbage/gp/seed-1/error.txt"
    assert "Traceback" in error.read_text()
    assert inline(small(), tmp_path / "out")[1] == [("gp", [1])]
    assert outcomes(tmp_path / "out") == outcomes(tmp_path / "whole")
    assert not error.exists()


def test_a_finished_run_is_slimmed_without_changing_its_curve(tmp_path):
    settings = {"population": 6, "generations": 1001, "max_depth": 4}
    design = small(seeds=1, environments=["SantaFe-v0"], methods=["gp"], settings=settings)
    inline(design, tmp_path / "slim")
    inline(design | {"keep_everything": True}, tmp_path / "all")
    slim, full = (evolver.load_run(tmp_path / n / "SantaFe-v0/gp/seed-0") for n in ("slim", "all"))
    assert [(run.folder / "checkpoint.npz").exists() for run in (slim, full)] == [False, True]
    assert len(slim.history["best"]) < 250
    assert len(set(full.history["best"])) > 2
    latest = np.searchsorted(slim.history["generation"], range(1001), side="right") - 1
    assert list(slim.history["best"][latest]) == list(full.history["best"])


def test_a_killed_local_worker_costs_no_run_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    inline(trap(), tmp_path / "inline")
    result = evolver.study(trap(tmp_path / "killed"), tmp_path / "out", workers=2)
    assert (tmp_path / "killed").exists()
    assert not list(tmp_path.glob("evolver-*"))
    assert (result.finished, result.failures) == (6, [])
    assert outcomes(tmp_path / "out") == outcomes(tmp_path / "inline")


def test_a_run_that_always_kills_its_worker_fails_alone(tmp_path):
    def fatal(fitness, count, rng):
        os.kill(os.getpid(), signal.SIGKILL)

    methods = [{"method": "koza", "settings": {"selection": fatal}, "seeds": 1}, "gp"]
    result = evolver.study(small(methods=methods), tmp_path, workers=2)
    assert (result.finished, [failure.method for failure in result.failures]) == (3, ["koza"])


def test_ctrl_c_stops_a_long_study_and_keeps_its_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(StudySchedule, "turn_seconds", 10**6)
    design = trap(tmp_path / "sent", victim="parent")
    design["settings"] |= {"generations": 10**9, "population": 8}
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            evolver.study(design, tmp_path / "out", workers=1)
    finally:
        signal.signal(signal.SIGINT, earlier)
    run = evolver.load_run(tmp_path / "out/echo/gp/seed-0")
    assert run.generations >= 2
    assert (run.folder / "checkpoint.npz").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "sent").read_text()), 0)
