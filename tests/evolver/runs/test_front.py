"""A run's front: the best program at each size."""

from itertools import pairwise
from pathlib import Path

import pytest
from PIL import Image

import evolver
from evolver import EvolverError
from evolver.problems.task import FIRST_FRESH_SEED, Task
from evolver.runs.front import Front
from tests.evolver.search.stand_ins import Bet, Imitate, Lock, limited

ANT = "SantaFe-v0"
TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("env", "method", "generations"),
    [
        (ANT, None, 200),
        (ANT, "gp", 5),
        ("GarbageCollection-v0", None, 30),
        (limited(Bet, 1), "values", 15),
        (limited(Imitate, 2), "linear", 80),
    ],
)
def test_each_entry_is_larger_and_better_than_the_last_and_scores_as_it_says(
    env, method, generations
):
    front = evolver.evolve(env, method, generations=generations).front
    assert len(front) >= 2
    assert all(a.size < b.size and a.mean < b.mean for a, b in pairwise(front))
    for entry in front[0], front[-1]:
        seeds = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + entry.episodes)
        assert entry.size == entry.policy.size
        assert entry.mean == pytest.approx(evolver.evaluate(entry.policy, env, seeds).mean)


def test_noise_does_not_put_a_worse_program_on_the_front():
    task = Task.of(limited(Bet, 1))
    texts = ["act0", "act1", "(if (< obs0 17) act1 act0)", "(if (< obs0 10) act1 act0)"]
    texts.append("(if (< obs0 17) act1 (if (< obs0 19) act1 act0))")
    front = Front.of(map(task.read, texts), task)
    assert [str(entry.policy) for entry in front] == texts[1:3]
    assert [entry.mean for entry in front] == pytest.approx([17 / 32, 1], abs=0.03)


class LuckyLock(Lock):
    """The prize is drawn, which random play never gets far enough to see."""

    def reset(self, *, seed=None, options=None):
        self.prize = seed % 5
        return super().reset()

    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward * self.prize, *rest


def test_the_front_notices_chance_that_only_good_programs_meet():
    task = Task.of(limited(LuckyLock, 12))
    key = task.read(f"(obs0 {' '.join(f'act{n}' for n in Lock.CODE)} act0)")
    assert not task.seed_matters
    assert Front.of([key], task)[0].mean == pytest.approx(2, abs=0.01)


def test_a_stored_run_has_the_same_front_in_the_users_names(tmp_path):
    run = evolver.evolve(ANT, out=tmp_path, action_names="go,r,l")
    assert repr(evolver.load_run(tmp_path).front) == repr(run.front)
    assert run.front[-1].mean == 89 and "go" in str(run.front[-1].policy)
    (tmp_path / "contenders.json").write_text("[[0, 5]]")
    with pytest.raises(EvolverError, match=r"contenders\.json .* damaged"):
        _ = evolver.load_run(tmp_path).front
    (tmp_path / "contenders.json").unlink()
    assert [str(entry.policy) for entry in evolver.load_run(tmp_path).front] == [str(run.best)]


def test_a_size_picks_the_best_program_that_is_no_larger():
    task = Task.of(ANT)
    front = Front.of(map(task.read, ["move", "(if-food-ahead move right)"]), task)
    assert [front.at_most(size).size for size in (1, 2.0, 3, 99)] == [1, 1, 3, 3]
    with pytest.raises(EvolverError, match="at most 0 nodes; it has 1, 3"):
        front.at_most(0)
    assert "image/svg" in front._repr_html_() and "(if-food-ahead move right)" in repr(front)


def test_the_commands_start_from_a_file_and_pick_a_size(evolver_cli, tmp_path):
    (tmp_path / "ant.lisp").write_text("(if-food-ahead (fixed move) right)")
    assert evolver_cli("run", ANT, "--start", "ant.lisp", "--out", "run").status == 0
    front = evolver.load_run("run").front
    assert all(str(entry.policy).startswith("(if-food-ahead move") for entry in front)
    assert evolver_cli("show", "run", "--front", "--save", "f.png").out.startswith(repr(front))
    assert Image.open("f.png").width > 500
    small = front.at_most(9)
    assert evolver_cli("show", "run", "--size", 9).out == f"{small.policy.text}\n"
    assert f"return {small.mean:g} in" in evolver_cli("eval", "run", "--size", 9).out
    brief = "--env-arg", "max_episode_steps=3"
    assert evolver_cli("watch", "run", "random", "--size", 9, *brief, "--save", "a.gif").status == 0
    assert "only the folder" in evolver_cli("eval", "ant.lisp", "--size", 9).errors[0]
    assert "none is given" in evolver_cli("watch", "random", "--size", 9).errors[0]


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("runs/stored/interrupted", "name one, such as"),
        ("runs/nowhere", "there is no run folder"),
        ("studies/stored/ppo", "only the folder of an evolved run"),
    ],
)
def test_a_folder_with_no_front_is_told_what_it_is(folder, cause):
    with pytest.raises(EvolverError, match=cause):
        evolver.load(TESTS / folder, size=9)


def test_a_studys_scripted_program_opens_as_a_run_with_no_history():
    run = evolver.load_run(*TESTS.glob("studies/stored/study/*/scripted/seed-0"))
    assert [entry.mean for entry in run.front] == [run.mean]
    assert not len(run.history["best"]) and "if-food-ahead" in run._repr_html_()


def test_the_command_lists_a_regressions_front(evolver_cli):
    folder = TESTS / "regression/stored/format-1"
    (chosen,) = (
        row for row in evolver_cli("show", folder, "--front").out.split("\n") if "*" in row[:1]
    )
    assert chosen.endswith(evolver_cli("show", folder).out.strip())
