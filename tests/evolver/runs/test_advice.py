"""What an unsolved run says about itself, and the method called "default"."""

import json
from dataclasses import replace

import pytest
from gymnasium.wrappers import TransformReward

import evolver
from evolver.methods import catalogue
from evolver.problems.task import Task
from evolver.reports.results import Results
from tests.evolver.contracts.homemade import LIMIT, SMALL_GP, Walk, options, printed_commands
from tests.evolver.studies.rigs import Inline


def with_history(run, best):
    rows = [f"{n},{score},0,0,0,{n + 1},{n + 1},0" for n, score in enumerate(best)]
    summary = run.summary.model_copy(update={"generations": len(best), "score": best[-1]})
    return replace(
        run,
        history_csv="\n".join([run.history_csv.partition("\n")[0], *rows]),
        summary=summary,
        record=run.record.model_copy(update={"summary": summary}),
    )


@pytest.mark.parametrize(
    ("best", "verdict", "words", "generations"),
    [
        ([40, 50, 60, 70, 80, 80], "improving", "rose from 60 to 80", 18),
        ([40, 70, 80, 80, 80, 80], "stalled", "stalled at a mean return of 80", 18),
        ([0, 0, 0, 0, 1, 2], "random", "never beat a random policy", 18),
        ([40, 80], "too short", "too soon", 30),
    ],
)
def test_the_verdict_follows_the_history(best, verdict, words, generations):
    advice = with_history(evolver.evolve("SantaFe-v0", **SMALL_GP), best).advice
    assert (advice.verdict, advice.budget) == (verdict, {"generations": generations})
    assert words in str(advice)


def test_flat_rewards_never_beat_random_play_and_a_solved_run_needs_no_advice():
    flat = evolver.evolve(
        lambda: TransformReward(Walk(), lambda _: -1), env_kwargs=LIMIT, **SMALL_GP
    )
    assert "random policy, whose mean return is -12 in 100 episodes" in flat.advice.finding
    assert evolver.evolve(Walk, env_kwargs=LIMIT, goal=0, **SMALL_GP).advice is None


def test_the_commands_that_it_prints_work(evolver_cli):
    words = ["run", "GarbageCollection-v0", "--env-arg", "max_episode_steps=2", "--out", "a b"]
    finished = evolver_cli(*words, "--seed=4", *options(SMALL_GP))
    *_, another, longer = printed_commands(finished)
    assert json.loads(evolver_cli(*longer, "--json").out)["generations"] == 9
    again = json.loads(evolver_cli(*another, "--json").out)
    assert (again["seed"], again["generations"], again["steps"]) == (5, 3, 2 * again["episodes"])


def test_default_is_a_name_in_commands(evolver_cli):
    name = catalogue.default_method(Task.of("CartPole-v1"))
    assert f"is {name}" in " ".join(
        evolver_cli("methods", "default", "--env=CartPole-v1").out.split()
    )
    assert "default" in evolver_cli("methods").out.split()
    finished = evolver_cli("run", "SantaFe-v0", "--method=default", "--generations=1", "--json")
    assert json.loads(finished.out)["method"] == "frontier"


def test_a_study_mixes_environments_under_the_name_default(tmp_path, monkeypatch):
    ids = ["FrozenLake-v1", "CartPole-v1"]
    design = {"seeds": 1, "methods": ["default"], "settings": {"max_episodes": 30, "test_cases": 2}}
    design["environments"] = [{"id": each, "args": LIMIT} for each in ids]
    assert evolver.study(design, tmp_path, executor=Inline()).finished == 2
    methods = [evolver.load_run(tmp_path / each / "default/seed-0").method for each in ids]
    assert methods == [catalogue.default_method(Task.of(each)) for each in ids]
    assert len(set(methods)) == 2
    environments = Results([tmp_path]).environments
    assert [[method.label for method in each.methods] for each in environments] == [["default"]] * 2

    monkeypatch.setattr(catalogue, "default_method", lambda _: "gp")  # as a later release might
    assert evolver.study(design | {"seeds": 2}, tmp_path, executor=Inline()).finished == 4
    assert [evolver.load_run(tmp_path / each / "default/seed-1").method for each in ids] == methods
