"""The run folder: extending it, moving it, and all that can go wrong with it."""

import errno
import json
import os
import random
import shutil
import sys
from itertools import product

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver import EvolverError
from tests.evolver.runs.stored.regenerate import FOLDER, NEW_IN_FORMAT_2, STORED
from tests.evolver.small_runs import SEARCHES, contents, result, small, small_search
from tests.evolver.worlds import Echo

ANT = "SantaFe-v0"


@pytest.fixture
def folder(tmp_path):
    return evolver.evolve(ANT, out=tmp_path / "run", **small("gp-cn-cp")).folder


def edit_record(folder, **changes):
    path = folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_resuming_is_refused(folder, message, **arguments):
    before = contents(folder)
    with pytest.raises(EvolverError, match=message):
        evolver.resume(folder, **({"generations": 9} | arguments))
    assert contents(folder) == before


@pytest.mark.parametrize("name", SEARCHES)
def test_an_extended_run_equals_a_longer_one(name, tmp_path):
    evolver.evolve_many(ANT, [2, 10], out=tmp_path, **small_search(name, generations=3))
    longer = evolver.evolve_many(ANT, [2, 10], **small_search(name))
    assert list(map(result, evolver.resume(tmp_path, generations=6))) == list(map(result, longer))


def test_new_limits_are_stored_before_the_work_goes_on(folder):
    seen = []
    evolver.resume(folder, generations=9, progress=lambda _: seen.append(evolver.load_run(folder)))
    assert (seen[0].generations, seen[0].settings["generations"]) == (6, 9)


def assert_scores_are_real(run, policy):
    if run.method not in ("team", "coevolve"):  # whose score is from the seeds of its last final
        total = evolver.evaluate(policy, run.task, range(2)).returns.sum()
        assert total == pytest.approx(run.score)
    if run.task.seed_matters:
        unseen = evolver.evaluate(policy, run.task, range(10**6, 10**6 + 5))
        assert unseen.mean == pytest.approx(run.unseen)


@pytest.mark.parametrize("name", ["frontier", "formulas", "coevolve", "steady"])
def test_interrupted_folders_of_format_1_resume_from_what_they_had_found(name, tmp_path):
    copy = shutil.copytree(FOLDER / "interrupted" / name, tmp_path / name)
    run = evolver.load_run(copy)
    assert (run.record.format, run.stopped) == (1, None)
    same = evolver.resume(copy, generations=run.generations)
    assert (same.best.text, same.score) == (run.best.text, run.score)
    longer = evolver.resume(copy, generations=run.generations + 4)
    assert longer.history_csv.startswith(run.history_csv)
    assert_scores_are_real(longer, longer.best)


@pytest.mark.parametrize(
    ("number", "name"), [*product([1], STORED), *product([2], STORED | NEW_IN_FORMAT_2)]
)
def test_stored_folders_keep_opening_and_resuming(name, number, tmp_path):
    parent = FOLDER if number == 1 else FOLDER / f"format-{number}"
    copy = shutil.copytree(parent / name, tmp_path / name)
    run = evolver.load_run(copy)
    assert run.record.format == number
    assert_scores_are_real(run, evolver.load(copy))
    same = evolver.resume(copy)  # which may have names where the stored text has numbers
    assert (same.best.text, *result(same)[1:]) == (run.best.text, *result(run)[1:])
    longer = evolver.resume(copy, generations=9)
    assert longer.history_csv.startswith(run.history_csv)
    assert longer.generations == 9
    assert_scores_are_real(longer, longer.best)


def test_a_folder_holds_its_map_and_works_when_moved(tmp_path):
    trail = tmp_path / "trail.txt"
    trail.write_text("S##.\n..#.\n.##.\n")
    run = evolver.evolve(ANT, out=tmp_path / "a", **small("gp", env_kwargs={"trail": trail}))
    trail.unlink()
    moved = run.folder.rename(tmp_path / "b")
    assert evolver.resume(moved, generations=7).settings["goal"] == 5
    assert str(tmp_path).encode() not in b"".join(contents(moved).values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"population": 30}, "cannot change population"),
        ({"tables": False}, "cannot change tables"),
        ({"generations": 5}, "has had 6 generations"),
        ({"env": "JohnMuir-v0"}, "cannot change its environment"),
        ({"env_kwargs": {"max_episode_steps": 61}}, "cannot change its environment"),
        ({"env_kwargs": {"trail": "S#\n.#\n"}}, "cannot change its environment"),
        ({"env": lambda: gym.make(ANT)}, "step limit of 60"),
    ],
)
def test_a_run_cannot_become_another(folder, arguments, message):
    assert_resuming_is_refused(folder, message, **arguments)


def test_functions_have_to_be_given_again(tmp_path):
    def pick(fitness, count, rng):
        return rng.integers(len(fitness), size=count)

    evolver.evolve(Echo, out=tmp_path, **small("gp", selection=pick))
    assert_resuming_is_refused(tmp_path, "name it again")
    assert_resuming_is_refused(tmp_path, "used a function as selection", env=Echo)
    resumed = evolver.resume(tmp_path, lambda: Echo(), selection=pick, generations=8)
    longer = evolver.evolve(Echo, **small("gp", selection=pick, generations=8))
    assert result(resumed) == result(longer)


def test_a_folder_never_causes_an_import(folder, monkeypatch):
    (folder / "stranger.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(folder)
    edit_record(folder, env="stranger:SantaFe-v0")
    for opening in (evolver.load, evolver.resume, lambda path: evolver.load_run(path).best):
        with pytest.raises(EvolverError, match="name it again"):
            opening(folder)
    assert "stranger" not in sys.modules


class Trap:
    def __reduce__(self):
        return sys.exit, ()


def test_a_checkpoint_is_never_unpickled(folder):
    np.savez(folder / "checkpoint.npz", rng=np.array([Trap()]))
    assert_resuming_is_refused(folder, "checkpoint.npz is damaged")


def test_a_cut_or_corrupted_checkpoint_is_refused(folder):
    path = folder / "checkpoint.npz"
    sound = path.read_bytes()
    at = sound.index(b"generation,best")
    for damaged in (b"", sound[:-40], sound[:at] + b"G" + sound[at + 1 :]):
        path.write_bytes(damaged)
        assert_resuming_is_refused(folder, "checkpoint.npz is damaged")
    path.unlink()
    assert_resuming_is_refused(folder, "cannot go on without .*checkpoint.npz")
    assert str(evolver.load(folder))


@pytest.mark.parametrize("name", STORED)
def test_a_checkpoint_with_wrong_arrays_is_refused_or_harmless(name, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    rng, refused = random.Random(0), 0
    with np.load(FOLDER / name / "checkpoint.npz") as file:
        sound = dict(file)
    for key, array in sound.items():
        damages = [
            None,
            array.ravel()[:-1],
            array.astype(complex if array.dtype.kind != "U" else "S"),
        ]
        if array.dtype == np.int64 and array.ndim:
            damages += [array + rng.choice([1, 2**16, 2**42]), -array]
        for damage in damages:
            copy = shutil.copytree(FOLDER / name, tmp_path / "run", dirs_exist_ok=True)
            arrays = {k: v for k, v in (sound | {key: damage}).items() if v is not None}
            np.savez(copy / "checkpoint.npz", **arrays)
            try:
                run = evolver.resume(copy, generations=7)
            except EvolverError as error:
                assert "checkpoint.npz" in str(error), key
                refused += 1
            else:
                assert run.generations == len(run.history["best"]) == 7, key
                assert run.best.size
    assert refused > 2 * len(sound)


@pytest.mark.parametrize("tables", [0, 1, 3])
def test_a_checkpoint_with_too_few_or_many_tables_is_refused(folder, tables):
    with np.load(folder / "checkpoint.npz") as file:
        arrays = dict(file)
    arrays["frequencies"] = arrays["frequencies"][:1].repeat(tables, axis=0)
    np.savez(folder / "checkpoint.npz", **arrays)
    assert_resuming_is_refused(folder, f"it has {tables} probability tables, not 2")


def test_another_runs_checkpoint_is_refused(folder):
    edit_record(folder, seed=1)
    assert_resuming_is_refused(folder, "belongs to another run")


def test_a_newer_format_is_refused(folder):
    edit_record(folder, format=3, settings="as yet unknown")
    assert_resuming_is_refused(folder, "format 3 .* upgrade")


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", '{"format": "1"}', '{"format": 1}'])
def test_a_damaged_record_is_refused(folder, text):
    (folder / "run.json").write_text(text)
    assert_resuming_is_refused(folder, "run.json is damaged")


@pytest.mark.parametrize("writes_that_fit", range(6))
def test_a_full_disk_is_named_and_destroys_nothing(folder, writes_that_fit, monkeypatch):
    room = iter(range(writes_that_fit))

    def sync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    names = contents(folder).keys()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(EvolverError, match=r"cannot write .*No space left"):
            evolver.resume(folder, generations=8)
            evolver.resume(folder, generations=9)
    assert contents(folder).keys() == names
    longer = evolver.evolve(ANT, **small("gp-cn-cp", generations=9))
    assert result(evolver.resume(folder, generations=9)) == result(longer)


def test_a_folder_has_one_writer(tmp_path):
    refusals = []

    def intrude(news):
        if news.done < 1:
            for attempt in (evolver.resume, lambda out: evolver.evolve(ANT, out=out)):
                with pytest.raises(EvolverError) as refusal:
                    attempt(tmp_path)
                refusals.append(str(refusal.value))

    run = evolver.evolve(ANT, out=tmp_path, progress=intrude, **small("gp"))
    assert "another process is writing" in refusals[0]
    assert "never overwrites" in refusals[1]
    assert result(run) == result(evolver.load_run(tmp_path))


def test_an_error_in_mid_run_keeps_what_was_found(tmp_path):
    def fail(_):
        raise RuntimeError

    with pytest.raises(RuntimeError):
        evolver.evolve(ANT, out=tmp_path, progress=fail, **small("gp"))
    assert result(evolver.resume(tmp_path)) == result(evolver.evolve(ANT, **small("gp")))


def test_a_stored_argument_cannot_name_a_module_to_import(tmp_path, monkeypatch):
    evolver.evolve("SantaFe-v0", out=tmp_path / "run", **small("gp"))
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    record = json.loads((tmp_path / "run/run.json").read_text())
    record["env_kwargs"]["game"] = "planted:Game"
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    with pytest.raises(evolver.EvolverError, match="game must be"):
        evolver.load(tmp_path / "run")
