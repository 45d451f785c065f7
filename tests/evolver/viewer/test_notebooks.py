"""What Jupyter shows. A stand-in takes the place of its kernel."""

import base64
import html
import io
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import pytest
from gymnasium import spaces
from PIL import Image

import evolver
from evolver.viewer.api import episode_gif
from evolver.viewer.drawing import program_svg
from tests.evolver.samples import controller_of, trees_for

ANT, SHORT = "SantaFe-v0", {"max_episode_steps": 3}


def pictures(page):
    return [base64.b64decode(data) for data in re.findall(r';base64,([^"]*)"', page)]


def listed(page):
    return html.unescape(re.search(r"<pre.*?>(.*)</pre>", page, re.DOTALL)[1])


def facts(page):
    names, values = (re.findall(f"<{tag} .*?>(.*?)</{tag}>", page) for tag in ("th", "td"))
    return dict(zip(names, values, strict=True))


@pytest.fixture
def shown(monkeypatch):
    """The outputs of a cell."""
    outputs, shell = [], SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    display = SimpleNamespace(display=lambda forms, raw: outputs.append(forms))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    return outputs


def test_a_controller_shows_its_drawing_and_text_and_a_program_its_drawing():
    ant = evolver.load("scripted", ANT)
    page = ant._repr_html_()
    assert pictures(page) == [program_svg(ant.program, ant.language).encode()]
    assert listed(page) == ant.text
    assert ant.program._repr_svg_() == program_svg(ant.program)


def test_formulas_are_shown_in_infix():
    pole = evolver.parse("(argmax 0 (+ pole_angle 1))", "CartPole-v1")
    assert listed(pole._repr_html_()) == "left = 0\nright = pole_angle + 1"


def test_a_large_program_shows_only_the_start_of_its_text():
    ant = evolver.parse("(progn3 move left " * 400 + "move" + ")" * 400, ANT)
    page = ant._repr_html_()
    assert not pictures(page)
    assert listed(page).endswith(f"... {len(ant.text.splitlines()):,} lines in all")
    assert len(page) < 5000
    assert ant.program._repr_svg_() is None


def test_names_stay_text():
    names = {"action_names": ["<script>", "</pre>&amp"], "sensor_names": ['"><b>']}
    language = trees_for(spaces.Discrete(2), spaces.Discrete(2), names)
    controller = controller_of("(obs0 act0 act1)", language)
    page = controller._repr_html_()
    assert listed(page) == controller.text
    assert re.findall(r"<(\w+)", page) == ["img", "pre"]


def test_a_run_shows_mean_returns_its_curve_and_its_program():
    run = evolver.evolve("GarbageCollection-v0", "gp", generations=3, population=20, cases=4)
    page = run._repr_html_()
    assert float(facts(page)["mean return"]) == pytest.approx(run.score / 4, rel=1e-4)
    assert facts(page)["nodes"] == str(run.best.size)
    curve, drawing = pictures(page)
    assert b"Mean return" in curve
    assert [drawing] == pictures(run.best._repr_html_())


def test_a_run_whose_environment_is_gone_shows_its_text(tmp_path):
    evolver.evolve(
        lambda: gym.make("FrozenLake-v1"), "gp", generations=1, population=5, out=tmp_path
    )
    run = evolver.load_run(tmp_path)
    page = run._repr_html_()
    assert not pictures(page)
    assert listed(page) == run.text.rstrip()


def test_every_stored_run_shows_itself():
    folders = [path.parent for path in Path(__file__).parents[1].glob("*/stored/*/run.json")]
    runs = [evolver.load_run(folder) for folder in folders if "regression" not in folder.parts]
    assert {"ppo", "team", "gnp-cn"} <= {run.method for run in runs}
    for run in runs:
        assert facts(run._repr_html_())["steps"] == f"{run.steps:,}"


def test_watch_plays_inline(shown):
    evolver.watch("scripted", env=ANT, env_kwargs=SHORT)
    ((gif,),) = (pictures(each["text/html"]) for each in shown)
    assert Image.open(io.BytesIO(gif)).n_frames == 4
    ant = evolver.load("scripted", ANT)
    assert gif == episode_gif(ant, gym.make(ANT, **SHORT).spec, name="scripted")


def test_watch_can_still_save_or_open_a_window(shown, tmp_path, monkeypatch):
    evolver.watch("scripted", env=ANT, env_kwargs=SHORT, save=tmp_path / "ant.gif")
    with pytest.raises(evolver.NoDisplayError):
        evolver.watch("scripted", env=ANT, inline=False)
    monkeypatch.setattr(sys.modules["IPython"], "get_ipython", object)  # as in a terminal
    with pytest.raises(evolver.NoDisplayError):
        evolver.watch("scripted", env=ANT)
    assert not shown
