"""Folders of format 1, as users have them on their disks."""

import shutil

import pytest

import evolver
from evolver.reports.results import Results
from tests.evolver.studies.rigs import Inline, outcomes
from tests.evolver.studies.stored.regenerate import DESIGN, FOLDER


def test_a_stored_study_is_read_and_grows_without_repeating_a_run(tmp_path):
    study = shutil.copytree(FOLDER / "study", tmp_path / "study")
    (environment,) = Results([study]).environments
    runs = {method.label: len(method.results) for method in environment.methods}
    assert (environment.label, runs) == ("the ant", {"gp": 2, "scripted": 1, "ppo": 1})
    assert [claim.worse for claim in environment.claims] == [["ppo"]]
    executor = Inline()
    evolver.study(DESIGN | {"seeds": 3}, study, executor=executor)
    assert executor.jobs == [("gp", [2])]
    assert outcomes(study).items() > outcomes(FOLDER / "study").items()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 2}', "newer format 2"),
        ('{"format": 1}', "damaged: title"),
        ("", "damaged: Expecting value"),
    ],
)
def test_a_later_or_damaged_manifest_is_named(tmp_path, content, message):
    (tmp_path / "study.json").write_text(content)
    with pytest.raises(evolver.EvolverError, match=message):
        Results([tmp_path])


def test_a_studys_slimmed_ppo_run_says_why_it_cannot_go_on():
    with pytest.raises(evolver.EvolverError, match="keep_everything"):
        evolver.resume(next(FOLDER.glob("study/*/ppo/seed-0")), steps=256)


def test_a_stored_ppo_run_plays_and_goes_on(tmp_path):
    folder = shutil.copytree(FOLDER / "ppo", tmp_path / "ppo")
    run = evolver.load_run(folder)
    assert run.record.format == 1
    score = evolver.evaluate(evolver.load(folder), run.task, deterministic=True).mean
    assert score == pytest.approx(run.unseen_greedy)
    longer = evolver.resume(folder, steps=256)
    assert (longer.steps, longer.generations) == (256, 2)
    assert longer.history_csv.startswith(run.history_csv)
