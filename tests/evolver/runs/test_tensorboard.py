"""TensorBoard's own reader finds each run's curves under Stable-Baselines3's tags."""

from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import evolver
from evolver.runs import loop
from evolver.runs.returns import RETURNS, TrainingReturns
from evolver.studies.running import StudySchedule
from tests.evolver.studies.rigs import SETTINGS, Inline, small

GARBAGE = "GarbageCollection-v0"


def points(folder, tag):
    events = EventAccumulator(str(folder)).Reload().Scalars(tag)
    return np.array([[event.step, event.value] for event in events])


def best_by_step(run):
    return pytest.approx(np.column_stack([run.history["steps"], run.history["best"] / 2]))


def test_a_run_is_logged_as_it_goes_and_each_point_once(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_MOST_TIME_ON_CHECKPOINTS", np.inf)
    monkeypatch.setattr("evolver.runs.trainer.PROGRESS_SECONDS", 0)
    folder, seen = tmp_path / f"gp-{GARBAGE}-seed-0", []

    def look(news):
        if news.generation == 3 and news.done < 1:
            seen.append(len(points(folder, "rollout/ep_rew_mean")))

    run = evolver.evolve(GARBAGE, "gp", tensorboard=tmp_path, progress=look, **SETTINGS)
    assert seen[0] == 2
    for tag in ("rollout/ep_rew_mean", "eval/mean_reward"):
        assert points(folder, tag) == best_by_step(run)
    assert points(folder, "eval/unseen_reward")[0] == pytest.approx([run.steps, run.unseen])


def test_commands_print_and_log_means_and_a_resumed_log_is_whole(evolver_cli):
    sets = [f"--set={name}={value}" for name, value in SETTINGS.items()]
    out = evolver_cli("run", GARBAGE, "--method=gp", *sets, "--out=a", "--tensorboard=a/logs").out
    run = evolver.load_run("a")
    assert f"Mean return {run.score / 2:g} (goal 10) on 2 training seeds" in out
    assert evolver_cli("resume", "a", "--generations=6", "--tensorboard=a/logs").status == 0
    first, second = sorted(Path("a/logs").iterdir())
    assert points(first, "eval/mean_reward") == best_by_step(run)
    assert points(second, "eval/mean_reward") == best_by_step(evolver.load_run("a"))
    status, _, (error,) = evolver_cli("run", GARBAGE, "--out=b", "--tensorboard=a/run.json/logs")
    assert (status, "is no folder" in error, Path("b").exists()) == (1, True, False)


def test_a_studys_run_has_one_log_over_all_its_turns(tmp_path, monkeypatch):
    monkeypatch.setattr(StudySchedule, "turn_seconds", 0)
    design, logs = small(seeds=2, methods=["gp", "scripted"]), tmp_path / "logs"
    evolver.study(design, tmp_path / "study", executor=Inline(), tensorboard=logs)
    assert len(list(logs.iterdir())) == 2
    for seed in range(2):
        run = evolver.load_run(tmp_path / f"study/garbage/gp/seed-{seed}")
        assert points(logs / f"gp-garbage-seed-{seed}", "eval/mean_reward") == best_by_step(run)


def test_ppo_logs_its_training_episodes_and_its_validation(tmp_path):
    tiny = {"steps": 256, "n_envs": 2, "n_steps": 64, "batch_size": 64, "n_epochs": 1}
    run = evolver.train_ppo(
        "CartPole-v1", tensorboard=tmp_path, validation_cases=2, test_cases=2, **tiny
    )
    (folder,) = tmp_path.iterdir()
    assert points(folder, "eval/mean_reward") == pytest.approx(np.array([[256, run.score]]))
    assert points(folder, "rollout/ep_rew_mean")[-1, 1] == pytest.approx(run.history["mean"][0])


def test_a_mean_is_of_the_last_hundred_episodes_even_if_a_round_is_played_again():
    returns, notes = np.random.default_rng(0).integers(0, 9, 300).tolist(), TrainingReturns(10, 1)
    for first, played in ((0, 150), (150, 70), (150, 150)):
        notes.start_round(first)
        for steps in range(10, played + 1, 10):
            notes.note(steps, returns[first : first + steps])
    rows = np.loadtxt(notes.files()[RETURNS].splitlines()[1:], delimiter=",")
    wanted = [[end, np.mean(returns[max(0, end - 100) : end])] for end in range(10, 301, 10)]
    assert rows == pytest.approx(np.array(wanted), rel=1e-5)
