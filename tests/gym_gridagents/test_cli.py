"""The `gridagents` command."""

import pytest
from typer.testing import CliRunner

from gym_gridagents import TASKS
from gym_gridagents.cli import app


def test_list_has_a_line_for_each_task():
    result = CliRunner().invoke(app, ["list"])
    rows = [line.split()[:3] for line in result.output.splitlines()]
    assert ["SantaFe-v0", "400", "89"] in rows
    assert {row[0] for row in rows} >= TASKS.keys()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SantaFe"], "choose from SantaFe-v0"),
        (["SantaFe-v0", "--env-arg", "stay"], "KEY=VALUE"),
        (["SantaFe-v0", "--env-arg", "trial=x"], "the keywords are trail"),
        (["SantaFe-v0", "--env-arg", "trail=Missing.trl"], "Missing.trl: no such file"),
        (["GarbageCollection-v0", "--env-arg", "size=2"], "size must be"),
        (["SantaFe-v0", "--env-arg", "stay=yes"], "True or False"),
        (["SantaFe-v0", "--env-arg", "stay=True"], "no display"),
    ],
)
def test_play_fails_with_one_clear_line(arguments, message, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    result = CliRunner().invoke(app, ["play", *arguments])
    assert result.exit_code == 2
    assert message in result.output
    assert result.output.count("\n") == 1
