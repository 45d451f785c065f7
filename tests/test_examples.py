"""Every example runs, and prints what it promises."""

import re
import runpy
import shutil
import sys

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

import evolver
from tests.evolver.commands import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Run an example as a script in an empty folder; gives its output and its variables."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out, variables

    yield run
    gym.registry.pop("Corridor-v0", None)


def number(pattern, text):
    return float(re.search(pattern, text)[1])


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda script: script.stem)
def test_every_example_has_a_test(script):
    assert f"test_{script.stem}" in globals()


def test_ask_and_tell(example):
    said, made = example("ask_and_tell")
    best = number(r"generation 10: best (\S+),", said)
    assert best > number(r"generation 1: best (\S+),", said)
    program = evolver.parse(said[said.index("(") :], "SantaFe-v0")
    assert made["score"](program, 0) == pytest.approx(best)


def test_evolve_and_watch(example, tmp_path, monkeypatch):
    monkeypatch.setattr("evolver.viewer.window.has_display", lambda: False)
    said, _ = example("evolve_and_watch")
    (gif,) = tmp_path.iterdir()
    assert gif.read_bytes().startswith(b"GIF")
    assert "It eats 89 of 89" in said
    assert gif.name in said


def test_formulas(example):
    said, _ = example("formulas")
    assert number(r"unseen seeds: (\S+)", said) >= gym.spec("CartPole-v1").reward_threshold
    assert number(r"takes (\S+) years", said) == pytest.approx(2.77**1.5, abs=0.02)


def test_own_environment(example):
    said, _ = example("own_environment")
    assert "unseen corridors: 12 of 12" in said
    check_env(gym.make("Corridor-v0").unwrapped)


def test_own_environment_from_the_command_in_its_docstring(evolver_cli):
    script = EXAMPLES / "own_environment.py"
    command = re.search(r"evolver (run .*)", script.read_text("utf-8"))[1]
    shutil.copy(script, ".")
    try:
        finished = evolver_cli(*command.split())
    finally:
        gym.registry.pop("Corridor-v0", None)
        sys.modules.pop("own_environment", None)
    assert finished.status == 0
    assert "pit-ahead" in finished.out


def test_own_operators(example):
    said, _ = example("own_operators")
    assert number(r"Food eaten: (\S+) of 89", said) >= 45


def test_ppo_to_c(example, tmp_path):
    said, made = example("ppo_to_c", "--ppo-steps", "1", "--steps", "3000")
    run = made["run"]
    assert number(r"nodes: (\S+)", said) == pytest.approx(run.unseen, abs=0.051)
    assert (tmp_path / "policy.c").read_text() == evolver.export(run.best, "c")
    assert run.teacher_unseen >= evolver.evaluate(made["model"], "CartPole-v1").mean


def test_ppo_vs_gp(example):
    said, made = example("ppo_vs_gp", "--steps", "1", "--generations", "5")
    sampled = evolver.evaluate(made["model"], "SantaFe-v0", deterministic=False).mean
    assert number(r"PPO, sampled +(\S+)", said) == pytest.approx(sampled, abs=0.051)
    assert number(r"evolved +(\S+)", said) == made["run"].score


def test_ppo_vs_gp_says_how_to_get_its_extra(example, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[rl\]"'):
        example("ppo_vs_gp")


def test_random_agent(example):
    said, made = example("random_agent")
    assert "###########" in said
    assert number(r"One episode: (\S+) of 10", said) <= made["scores"].max() <= 10
    # The same agent, by another route.
    mean = evolver.evaluate(
        evolver.load("random", "GarbageCollection-v0"), "GarbageCollection-v0", seeds=range(1000)
    ).mean
    assert number(r"4,096 episodes: (\S+) on average", said) == pytest.approx(mean, abs=0.1)
