import io
import os
import re
import subprocess
import sys

import numpy as np
import pygame
import pytest
from PIL import Image, ImageColor, ImageSequence
from scipy import ndimage
from typer.testing import CliRunner

import evolver
from evolver import EvolverError
from evolver.cli import app
from evolver.languages.drawing.outline import Outline
from evolver.languages.drawing.styles import LIT
from evolver.problems.task import Task
from evolver.viewer import window
from evolver.viewer.actor import Actor
from evolver.viewer.api import episode_gif
from evolver.viewer.gif import encode
from evolver.viewer.stage import CAPTION_HEIGHT, Board, Stage, legend
from tests.evolver.worlds import Echo

ANT, GARBAGE = "SantaFe-v0", "GarbageCollection-v0"
SOCCER = "GridSoccer-v0"
SHORT = {"max_episode_steps": 12}


def frames(gif):
    pictures = ImageSequence.Iterator(Image.open(io.BytesIO(gif)))
    return [np.asarray(picture.convert("RGB")).astype(int) for picture in pictures]


def stage_of(*names, seed=0, **arguments):
    task = Task.of(GARBAGE, arguments)
    return Stage([Actor([name], [evolver.load(name, task)], task) for name in names], seed)


class Lamp(Echo):
    """Shines as brightly as its digit, and has no step limit of its own."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self):
        return np.full((8, 8, 3), 100 * self._digit, np.uint8)


class Parrot:
    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return observation, None


def test_actors_play_the_episodes_that_evaluate_scores():
    stage = stage_of("scripted", "scripted")
    for seed in (3, 4):
        stage.reset(seed)
        while not stage.done:
            stage.step()
        result = evolver.evaluate(evolver.load("scripted", GARBAGE), GARBAGE, [seed])
        for actor in stage.actors:
            assert (actor.score, actor.steps) == (result.returns[0], result.lengths[0])


def test_each_player_of_a_match_has_its_own_action_lit(monkeypatch):
    task = Task.of(SOCCER)
    shared = evolver.parse("(progn2 (if-coin to-ball block) (if-mate-closer pass shoot))", task)
    actor = Actor(["a", "b"], [evolver.load("scripted", task), shared], task)
    stage, taken, step = Stage([actor], 0), [], actor._env.step
    monkeypatch.setattr(actor._env, "step", lambda action: taken.append(action) or step(action))
    for _ in range(40):
        players = [tracer for side in actor.tracers for tracer in side]
        lit = [Outline(each.program).path(each.node)[-1].label for each in players]
        stage.step()
        assert lit == [task.metadata["action_names"][action] for action in taken[-1]]
    orange = (np.asarray(stage.frame())[:, 522:] == ImageColor.getrgb(LIT)).all(axis=2)
    pills = ndimage.binary_erosion(orange, np.ones((3, 3)))
    assert ndimage.label(ndimage.binary_dilation(pills, np.ones((12, 12))))[1] == 6


def test_a_matchs_panels_name_the_team_its_side_and_its_players_from_0():
    task = Task.of(SOCCER, {"players": 2})
    actor = Actor(["early", "x" * 300 + "-late"], [evolver.load("scripted", task)] * 2, task)
    titles = [title for _, _, title, _ in Board(actor, (860, 440))._places]
    assert titles[:2] == ["early (blue), player 0", "early (blue), player 1"]
    assert re.fullmatch(r"…x{1,60}-late \(orange\), player 1", titles[3])


def test_none_takes_a_runs_argument_back_for_all_who_are_watched(tmp_path, monkeypatch):
    arguments = {"trail": "S#.\n", **SHORT}
    run = evolver.evolve(ANT, "gp", env_kwargs=arguments, out=tmp_path / "run", generations=1)
    seen = []

    def record(stage):
        seen.extend((actor.task.goal, actor.task.step_limit) for actor in stage.actors)
        return b""

    monkeypatch.setattr("evolver.viewer.api.record", record)
    for policy in (run, run.folder, run.folder / "best.lisp"):
        options = {"save": tmp_path / "a.gif", "overwrite": True}
        evolver.watch(policy, "scripted", env_kwargs={"trail": None}, **options)
    evolver.watch(run, "scripted", **options)
    assert seen == [(89, 12)] * 6 + [(1, 12)] * 2


def test_a_legend_explains_the_sensors_that_a_program_reads():
    class Named(Lamp):
        metadata = Lamp.metadata | {"sensor_names": ["digit"], "value_names": {"digit": "abc"}}

    task = Task.of(Named, SHORT)
    reading, blind = (
        Actor([""], [evolver.parse(text, task)], task)
        for text in ("(digit act0 act1 act2)", "act0")
    )
    assert legend([reading, reading], 80) == ["digit: 0 a, 1 b, 2 c"]
    assert legend([blind], 80) == []


def test_a_policy_with_no_environment_plays_in_that_of_a_run_beside_it(tmp_path):
    run = evolver.evolve(ANT, "gp", population=4, generations=1, env_kwargs=SHORT, out=tmp_path)
    for known in (run, tmp_path, tmp_path / "best.lisp"):
        evolver.watch("random", known, save=tmp_path / "both.gif", overwrite=True)
        assert len(frames((tmp_path / "both.gif").read_bytes())) == 13


def test_show_prints_a_run_whose_environment_is_not_registered(evolver_cli):
    run = evolver.evolve(Echo, "gp", population=4, generations=1, env_kwargs=SHORT, out="run")
    assert evolver_cli("show", "run") == (0, run.text, [])


def test_a_gif_shows_the_environments_own_frames():
    task = Task.of(ANT, SHORT)
    controller = evolver.load("scripted", task)
    shown = frames(episode_gif(controller, task))
    assert len(shown) == 13
    env = task.make(render_mode="rgb_array")
    observation, _ = env.reset()
    for frame in shown:
        true = env.render()
        field = frame[CAPTION_HEIGHT:, 10:][: len(true), : true.shape[1]]
        assert np.abs(field - true).mean() < 0.3
        observation, *_ = env.step(controller.act(observation))


def test_encoding_keeps_every_frame_and_its_time():
    rng, pictures = np.random.default_rng(0), [np.zeros((20, 30, 3), np.uint8)]
    for changes in (5, 0, 40, 1):
        pictures.append(pictures[-1].copy())
        places = rng.integers(20, size=changes), rng.integers(30, size=changes)
        pictures[-1][places] = rng.integers(256, size=(changes, 3))
    gif = encode((Image.fromarray(picture), 50) for picture in pictures)
    assert np.array_equal(frames(gif), pictures)
    assert Image.open(io.BytesIO(gif)).info.items() >= {"duration": 50, "loop": 0}.items()


def test_a_long_episode_skips_steps_but_not_its_end():
    task = Task.of(GARBAGE, {"max_episode_steps": 23, "render_size": 256})
    policy = evolver.load("random", task)
    every, some = (frames(episode_gif(policy, task, most_frames=most)) for most in (99, 6))
    assert (len(every), len(some)) == (24, 6)
    assert np.abs(every[-1] - some[-1]).mean() < 0.1


@pytest.mark.parametrize("make", [Lamp, lambda: Lamp("rgb_array")])
def test_any_policy_on_any_environment_that_renders(make, tmp_path):
    path = tmp_path / "lamp.GIF"
    evolver.watch(Parrot(), env=make, env_kwargs={"max_episode_steps": 3}, seed=1, save=path)
    assert [frame[100, 100, 0] for frame in frames(path.read_bytes())] == [100, 200, 0, 100]


def test_a_run_and_its_folder_side_by_side_on_frozen_lake(tmp_path):
    folder, path = tmp_path / "run", tmp_path / "lake.gif"
    run = evolver.evolve("FrozenLake-v1", "gp", population=10, generations=1, out=folder)
    evolver.watch(run, folder, env_kwargs={"max_episode_steps": 4}, names=["a", "a"], save=path)
    for frame in frames(path.read_bytes()):
        left, right = np.split(frame[:, 10:], 2, axis=1)
        assert np.abs(left - right).mean() < 0.1 < left.std()


def test_watching_leaves_a_controller_where_it_was():
    controller = evolver.parse("(progn3 move left right)", ANT)
    controller.act(0)
    episode_gif(controller, Task.of(ANT, SHORT))
    assert [controller.act(0), controller.act(0)] == [2, 1]


class Blank(Lamp):
    def render(self):
        return None


@pytest.mark.parametrize(
    ("make", "cause"),
    [(Echo, "render_modes"), (lambda: Lamp(), "must take render_mode"), (Blank, "RGB picture")],
)
def test_an_environment_that_cannot_render_says_why(make, cause):
    with pytest.raises(EvolverError, match=f"cannot watch .*{cause}"):
        episode_gif(Parrot(), Task.of(make, SHORT))


@pytest.mark.parametrize(
    ("policies", "options", "cause"),
    [
        ([], {}, "between 1 and"),
        ([Parrot()], {}, "env="),
        ([3], {"env": ANT}, "no policy"),
        (["scripted"], {"env": ANT, "seed": -1}, "seed"),
        (["scripted"], {"env": ANT, "names": "a"}, "names"),
    ],
)
def test_bad_calls_name_their_cause(policies, options, cause):
    with pytest.raises(EvolverError, match=cause):
        evolver.watch(*policies, **options)


@pytest.mark.parametrize(("command", "suffix"), [("watch", "gif"), ("show", "py")])
def test_a_bad_target_is_refused_before_anything_is_opened(command, suffix, tmp_path):
    (tmp_path / f"folder.{suffix}").mkdir()
    (mine := tmp_path / f"mine.{suffix}").write_text("mine")
    causes = {
        "x.txt": "must end in",
        f"missing/x.{suffix}": "cannot write",
        f"folder.{suffix}": "is a folder",
        mine.name: "--force",
    }
    for name, cause in causes.items():
        result = CliRunner().invoke(app, [command, "no-such-run", "--save", str(tmp_path / name)])
        assert isinstance(result.exception, EvolverError)
        assert cause in str(result.exception)
    assert mine.read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("watch", "a.gif", b"GIF89a"),
        ("show", "a.svg", b"<svg"),
        ("show", "a.PNG", b"\x89PNG"),
        ("show", "a.py", b'"""'),
        ("show", "a.c", b"/*"),
    ],
)
def test_force_replaces_a_file_with_its_suffixs_format(command, name, start, tmp_path):
    (path := tmp_path / name).write_text("old")
    options = ["--env", ANT, "--env-arg", "max_episode_steps=2", "--save", str(path), "--force"]
    result = CliRunner().invoke(app, [command, "scripted", *options], catch_exceptions=False)
    assert result.stdout == f"saved {path}\n"
    assert path.read_bytes().startswith(start)


def test_no_display_is_one_line_that_names_save():
    command = [sys.executable, "-m", "evolver", "watch", "random", "--env", "FrozenLake-v1"]
    env = {key: value for key, value in os.environ.items() if not re.search("DISPLAY|XDG|SDL", key)}
    if sys.platform != "linux":
        env["SDL_VIDEODRIVER"] = "dummy"
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    assert "no display" in line
    assert "--save" in line


def test_the_keys_pause_step_change_speed_and_layout():
    stage = stage_of("scripted", seed=5)
    playback, (actor,) = window.Playback(stage), stage.actors
    first = stage.frame()
    playback.speed = 8
    playback.advance(0.125)
    playback.press(pygame.K_SPACE)
    playback.advance(1)
    assert actor.steps == 1
    playback.press(pygame.K_RIGHT)
    assert actor.steps == 2
    for key in (pygame.K_SPACE, pygame.K_UP, pygame.K_DOWN, pygame.K_DOWN):
        playback.press(key)
    assert [playback.advance(0.125), playback.advance(0.125), actor.steps] == [False, True, 3]
    playback.press(pygame.K_n)
    assert (stage.seed, actor.steps) == (6, 0)
    assert stage.frame() != first
    playback.press(pygame.K_p)
    assert stage.frame() == first


def test_the_window_takes_keys_until_it_is_closed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    stage = stage_of("scripted", "random")
    pygame.display.init()
    for key in (pygame.K_n, pygame.K_RIGHT, pygame.K_RIGHT, pygame.K_q):
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key))
    window.show(stage)
    pygame.display.quit()
    assert (stage.seed, [actor.steps for actor in stage.actors]) == (1, [2, 2])
