"""A distillation is an ordinary run: budgets, folders, resuming, studies and commands."""

import json
import shlex
import shutil

import gymnasium as gym
import pytest
from stable_baselines3 import PPO

import evolver
from evolver import EvolverError
from evolver.problems.task import Task
from tests.evolver.distillation.stored.regenerate import FOLDER, SMALL, TINY_PPO
from tests.evolver.distillation.worlds import LENGTH, SORTING, Quiz, sorting_rule
from tests.evolver.small_runs import contents, result

GARBAGE, POLE = "GarbageCollection-v0", "CartPole-v1"
ROUNDS = TINY_PPO | {"round_episodes": 1}


@pytest.mark.parametrize(
    ("env", "arguments", "stops"),
    [
        (GARBAGE, {"teacher": "scripted"}, (1, 5, 10, 12)),
        (POLE, {"ppo": ROUNDS, "goal": 17}, (2, 6, 14, 22)),  # in PPO, in fitting, in refining
    ],
)
def test_a_run_that_is_stopped_and_resumed_equals_an_unbroken_one(env, arguments, stops, tmp_path):
    def until(generation):
        def interrupt(news):
            if news.generation >= generation:
                raise KeyboardInterrupt

        return interrupt

    settings = SMALL | arguments | {"generations": stops[-1], "stop_at_goal": False}
    again = {"teacher": arguments.get("teacher")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evolver.runs.trainer.PROGRESS_SECONDS", 0)
        with pytest.raises(evolver.Interrupted):
            evolver.distill(env, out=tmp_path, progress=until(stops[0]), **settings)
        for stop in stops[1:-1]:
            with pytest.raises(evolver.Interrupted):
                evolver.resume(tmp_path, progress=until(stop), **again)
            assert evolver.load_run(tmp_path).generations == stop
    assert result(evolver.resume(tmp_path, **again)) == result(evolver.distill(env, **settings))


def test_steps_count_all_that_is_played_and_keep_to_the_budget():
    task, played = Task.of(SORTING), []
    _ = task.traits, task.sample, task.has_independent_copies

    def note(news):
        played.append(Quiz.steps)

    Quiz.steps = 0
    run = evolver.distill(task, steps=1500, cache=False, test_cases=1, ppo=TINY_PPO, progress=note)
    tests = 3 * LENGTH  # the program, and the teacher both ways
    assert (run.teacher_steps, run.stopped) == (64, "steps")
    assert run.steps == played[-1] - tests
    assert 750 < run.steps <= 1500


def test_ppo_takes_at_most_half_of_a_budget():
    ppo = {name: value for name, value in ROUNDS.items() if name != "steps"}
    assert 64 <= evolver.distill(POLE, steps=256, ppo=ppo, **SMALL).teacher_steps <= 128
    run = evolver.distill(POLE, generations=8, ppo=ppo, **SMALL)
    assert run.teacher_steps == 3 * 32


def test_the_stored_folder_keeps_opening_and_resuming(tmp_path):
    copy = shutil.copytree(FOLDER / "format-2", tmp_path / "run")
    run = evolver.load_run(copy)
    assert (run.record.kind, run.teacher_steps) == ("distilled", 64)
    assert evolver.evaluate(evolver.load(copy), run.task, range(2)).returns.sum() == run.score
    assert result(evolver.resume(copy)) == result(run)
    longer = evolver.resume(copy, generations=run.generations + 3)
    assert longer.history_csv.startswith(run.history_csv)
    assert longer.generations == run.generations + 3


def test_a_folder_never_opens_the_model_that_it_names(evolver_cli, tmp_path, monkeypatch):
    PPO("MlpPolicy", gym.make(POLE), seed=0, device="cpu").save("my model.zip")
    words = "--set", "generations=3", "--set", "test_cases=2", "--out", "run"
    made = evolver_cli("distill", POLE, "--teacher", "my model.zip", *words)
    assert made.status == 0
    assert "The teacher's mean" in made.out
    before = contents(tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(PPO, "load", None)
        refused = evolver_cli("resume", "run", "--generations", 4)
        assert evolver_cli("eval", "run").status == 0
    assert "name it again with --teacher" in refused.errors[0]
    assert "cannot change teacher" in evolver_cli("resume", "run", "--teacher", "random").errors[0]
    assert contents(tmp_path / "run") == before
    longer = shlex.split(made.out.partition("Give it longer: ")[2])
    assert evolver_cli(*longer[longer.index("resume") :]).status == 0
    assert evolver.load_run("run").generations > 3


def test_a_study_distils_and_reports(tmp_path):
    settings = {"teacher": "scripted", "generations": 3, "test_cases": 4}
    environment = {"id": GARBAGE, "args": {"max_episode_steps": 30}}
    methods = [{"method": "distill", "settings": settings}, "scripted"]
    design = {"seeds": 2, "environments": [environment], "methods": methods}
    assert not evolver.study(design, tmp_path, workers=1).failures
    (stored,) = (evolver.load_run(path) for path in tmp_path.glob("*/distill/seed-1"))
    alone = evolver.distill(GARBAGE, seed=1, env_kwargs=environment["args"], **settings)
    assert (stored.text, stored.steps) == (alone.text, alone.steps)
    plan = json.loads((stored.folder.parent / "plan.json").read_text())
    assert plan["settings"]["teacher"] == "scripted"
    assert "distill" in evolver.report(tmp_path, animations=False).read_text("utf-8")


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        (SORTING, {"teacher": 3}, "is no policy"),
        (SORTING, {"teacher": lambda _: 9}, "no action of Discrete"),
        (SORTING, {"teacher": "missing.lisp"}, "no run folder or program file"),
        (SORTING, {"teacher": sorting_rule, "ppo": {"gamma": 0.5}}, "ppo.gamma is for the PPO"),
        (SORTING, {"teacher": sorting_rule, "start": "act0"}, "takes no start"),
        (SORTING, {"ppo": {"gama": 0.5}}, "did you mean 'ppo.gamma'"),
        ("GridSoccer-v0", {"teacher": "scripted"}, "played by a team"),
    ],
)
def test_bad_requests_name_their_cause_and_leave_nothing(env, arguments, message, tmp_path):
    with pytest.raises(EvolverError, match=message):
        evolver.distill(env, out=tmp_path / "run", **arguments)
    assert not list(tmp_path.iterdir())
