"""The examples. The one with PPO is run beside the baselines."""

import re
import runpy

import gymnasium as gym
import pytest

from tests.evolver.commands import ROOT


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "score", "least"),
    [
        ("own_environment", r"unseen corridors: (\S+) of 12", 12),
        ("own_operators", r"Food eaten: (\S+) of 89", 45),
        ("formulas", r"unseen seeds: (\S+)\nyear = .*\nCeres, at 2.77, takes 4.6", 475),
        ("ask_and_tell", r"generation 10: best (\S+),", 10),
    ],
)
def test_the_example_finds_a_good_program(name, score, least, capsys):
    try:
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    finally:
        gym.registry.pop("Corridor-v0", None)
    assert float(re.search(score, capsys.readouterr().out)[1]) >= least


def test_the_readmes_example_saves_the_walk_where_there_is_no_display(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("evolver.viewer.window.has_display", lambda: False)
    runpy.run_path(str(ROOT / "examples" / "evolve_and_watch.py"), run_name="__main__")
    (gif,) = tmp_path.iterdir()
    assert gif.read_bytes().startswith(b"GIF")
    said = capsys.readouterr().out
    assert "It eats 89 of 89" in said
    assert gif.name in said
