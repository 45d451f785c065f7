"""Frames, windows and the keyboard."""

import os
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pygame
import pytest

from gym_gridagents import TASKS
from gym_gridagents.play import play_by_keyboard
from gym_gridagents.rendering import pen
from tests.gym_gridagents.common import assert_same, for_all, random_actions

every_id = pytest.mark.parametrize("env_id", TASKS)


@pytest.fixture
def windows(monkeypatch):
    """Every window opened during the test, on a display that shows nothing."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame.quit()
    opened, open_window = [], pygame.Window

    def record(*args, **keywords):
        opened.append(open_window(*args, **keywords))
        return opened[-1]

    monkeypatch.setattr(pygame, "Window", record)
    yield opened
    pygame.quit()


def shown(window):
    return pen.pixels(window.get_surface())


def area_of(colour, frame):
    return (np.abs(frame.astype(int) - colour).max(axis=2) < 8).sum()


def test_heavy_imports_wait_until_needed_and_print_nothing():
    script = """if True:
        import sys, gymnasium as gym, gym_gridagents
        assert not {"numba", "pygame"} & sys.modules.keys()
        envs = [gym.make(env_id, render_mode="rgb_array") for env_id in gym_gridagents.TASKS]
        for env in envs:
            env.reset(), env.step(env.action_space.sample())
        assert "pygame" not in sys.modules
        assert all(env.render().shape[1:] == (512, 3) for env in envs)
        assert envs[0].render().shape == (544, 512, 3)
        assert not sys.modules["pygame"].display.get_init()
    """
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYGAME", "DISPLAY"))}
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_process_with_a_window_can_be_terminated():
    script = """if True:
        import signal, gymnasium as gym
        gym.make("gym_gridagents:SantaFe-v0", render_mode="human").reset()
        signal.raise_signal(signal.SIGTERM)
    """
    variables = {k: v for k, v in os.environ.items() if not k.startswith("SDL")}
    variables["SDL_VIDEODRIVER"] = "dummy"
    done = subprocess.run([sys.executable, "-c", script], env=variables)
    assert done.returncode == -signal.SIGTERM


@every_id
def test_a_frame_does_not_depend_on_earlier_frames(env_id):
    keywords = {"render_mode": "rgb_array", "render_size": 200, "max_episode_steps": 25}
    watched, unwatched = (
        gym.make_vec(env_id, 2, **keywords),
        gym.make_vec(env_id, 2, "sync", **keywords),
    )
    watched.reset(seed=0), unwatched.reset(seed=0)
    first = watched.render()
    kept = tuple(frame.copy() for frame in first)
    for actions in random_actions(watched.action_space, 45):
        watched.step(actions), unwatched.step(actions)
        last = watched.render()
    assert_same(last, unwatched.render())
    assert_same(first, kept)


def test_an_ant_frame_shows_food_marks_path_and_heading():
    trail = ".....\n.....\nS#..#\n.....\n.....\n"
    env = gym.make("SantaFe-v0", trail=trail, render_mode="rgb_array")
    env.reset()
    for _ in range(3):
        env.step(0)
    frame = env.render()
    for column, colour in [(0, pen.PATH), (1, pen.faded(pen.VERMILION, 0.3))]:
        assert area_of(colour, frame[255:257, 64 + 96 * column :][:, :2]) == 4
    assert area_of(pen.VERMILION, frame[:, 430:]) > 500
    assert area_of(pen.VERMILION, frame[:, :200]) == 0
    for direction in [(0, 1), (1, 0), (0, -1), (-1, 0)]:
        offsets = np.argwhere((np.abs(env.render() - np.array(pen.BLUE)) < 8).all(axis=2))
        offsets -= (256, 64 + 96 * 3)
        tip = offsets[np.hypot(*offsets.T).argmax()]
        assert tuple(np.round(tip / np.hypot(*tip))) == direction
        env.step(1)


@pytest.mark.parametrize("capacity", [2, 5])
def test_a_garbage_frame_shows_the_load(capacity):
    layout = "######\n#>TTD#\n######\n"
    env = gym.make(
        "GarbageCollection-v0", layout=layout, capacity=capacity, render_mode="rgb_array"
    )
    env.reset()
    loads = []
    for column in (2, 3, 4):
        env.step(0)
        loads.append(area_of(pen.ORANGE, env.render()[:, 1 + 85 * column :][:, :85]))
    assert 0 == loads[2] < loads[0] < loads[1]


@pytest.mark.parametrize("size", [64, 333, 1024])
@pytest.mark.parametrize("shape", ["1 2", "2 1", "1024 2", "3 700", "100 100", "1024 1024"])
def test_the_ant_can_be_found_on_any_map_at_any_size(shape, size):
    trail = f"{shape}\n\n#" if shape != "2 1" else "2 1\n #"
    env = gym.make("SantaFe-v0", trail=trail, render_mode="rgb_array", render_size=size)
    env.reset()
    frame = env.render()
    assert frame.shape[1] >= size
    assert (frame[:, :, 2].astype(int) - frame[:, :, 0] > 60).sum() >= 4


@every_id
def test_the_window_shows_the_frames_and_drains_events(env_id, windows):
    env, frames = (gym.make(env_id, render_mode=mode) for mode in ("human", "rgb_array"))
    env.reset(seed=0), frames.reset(seed=0)
    pygame.event.post(pygame.Event(pygame.USEREVENT))
    env.step(for_all(env, 0)), frames.step(for_all(env, 0))
    assert not pygame.event.peek(pygame.USEREVENT)
    assert_same(shown(windows[0]), frames.render())
    env.close()


@pytest.mark.parametrize("closer", ["user", "close", "pygame.quit"])
def test_closing_one_window_leaves_the_others_working(closer, windows):
    first, second = (
        gym.make("SantaFe-v0", render_mode="human"),
        gym.make_vec("GarbageCollection-v0", 3, render_mode="human", render_size=128),
    )
    first.reset(), second.reset()
    before = shown(windows[1])
    if closer == "user":
        pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=windows[0]))
        second.render(), first.step(0)
        assert len(windows) == 2
    elif closer == "close":
        first.close()
    else:
        pygame.quit()
    second.step([1, 1, 1])
    assert not np.array_equal(shown(windows[-1]), before)
    first.close(), second.close()


def test_the_keyboard_plays_retries_and_quits(windows, capsys):
    pygame.display.init()
    keys = ["down", "right", "up", "up", "n", "left", "left", "left", "r", "escape"]
    events = iter([pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(key))] for key in keys)
    env = gym.make("SantaFe-v0", trail="S.\n#.\n", render_mode="rgb_array", max_episode_steps=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pygame.event, "get", lambda: next(events))
        play_by_keyboard(env, "ant", 4)
    assert capsys.readouterr().out.splitlines()[1:] == [
        "ant, seed 4: done, score 1 in 2 steps",
        "ant, seed 5: out of time, score 0 in 3 steps",
    ]


def test_the_keyboard_follows_karels_action_names(windows, capsys):
    pygame.display.init()
    keys = ["space", "left", "up", "space", "down", "escape"]
    events = iter([pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(key))] for key in keys)
    env = gym.make("KarelHarvester-v0", size=6, render_mode="rgb_array", history=5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pygame.event, "get", lambda: next(events))
        play_by_keyboard(env, "karel", 0)
    instructions, result = capsys.readouterr().out.splitlines()
    assert "Space: pick-marker, Down: put-marker" in instructions
    assert result == "karel, seed 0: failed, score -0.875 in 5 steps"
    assert env.step(0)[0][4::5].tolist() == [0, 4, 3, 0, 1]


def test_a_karel_frame_shows_the_markers_under_the_robot_and_behind_it():
    env = gym.make("KarelSeeder-v0", render_mode="rgb_array")
    env.reset(seed=1)
    areas = []
    for action in (1, 4, 0, 4):
        env.step(action)
        areas.append(area_of(pen.ORANGE, env.render()))
    assert 0 == areas[0] < areas[1] < areas[2] < areas[3]
