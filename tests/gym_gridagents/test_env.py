"""What users' tools expect of a single environment, for every id."""

import copy
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import gym_gridagents
from gym_gridagents import TASKS
from tests.gym_gridagents.common import MODES, assert_same, for_all, random_actions, short_episode

every_id = pytest.mark.parametrize("env_id", TASKS)
every_form = pytest.mark.parametrize("lanes", [None, 3])


def make(env_id, lanes, **keywords):
    return (
        gym.make(env_id, **keywords) if lanes is None else gym.make_vec(env_id, lanes, **keywords)
    )


@every_id
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_gymnasiums_checker_has_nothing_to_say(env_id, mode, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(env_id, **mode).unwrapped, skip_render_check=bool(mode))


@every_id
@every_form
def test_metadata_describes_the_task(env_id, lanes):
    env, single = make(env_id, lanes, history=2), gym.make(env_id, history=2)
    names = env.metadata["sensor_names"]
    assert len(set(names)) == len(names) == single.observation_space.nvec.size
    assert env.metadata.get("max_return") == env.spec.reward_threshold
    actions = env.metadata["action_names"]
    assert for_all(single, len(actions) - 1) in single.action_space
    assert for_all(single, len(actions)) not in single.action_space
    assert env.metadata["lane_seeds"]
    assert env.metadata["portable_kwargs"] == {}
    assert "sensor_names" not in make(env_id, lanes, obs_type="local").metadata

    frames = gym.make_vec(env_id, 2, render_mode="ansi")
    frames.reset(seed=0)
    assert env.metadata["seed_matters"] == (len(set(frames.render())) == 2)

    before = copy.deepcopy(env.metadata)
    for value in env.metadata.values():
        getattr(value, "clear", lambda: None)()
    assert make(env_id, lanes, history=2).metadata == before


@every_id
@every_form
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_results_never_change_afterwards(env_id, lanes, mode):
    env = make(env_id, lanes, max_episode_steps=20, **mode)
    kept, copies = [], []
    for step, action in enumerate(random_actions(env.action_space, 140)):
        kept.append(env.step(action) if step % 50 else env.reset(seed=step))
        copies.append(copy.deepcopy(kept[-1]))
    assert_same(tuple(kept), tuple(copies))
    assert len({id(result[-1]) for result in kept}) == len(kept)


@every_id
@every_form
def test_a_seeded_reset_equals_a_new_environment(env_id, lanes):
    used, new = (make(env_id, lanes, history=2, render_mode="rgb_array") for _ in range(2))
    used.reset(seed=1)
    for action in random_actions(used.action_space, 40):
        used.step(action)
    used.render()
    for seed in (2, None):
        assert_same(used.reset(seed=seed), new.reset(seed=seed))
        for action in random_actions(used.action_space, 20, seed=1):
            assert_same(used.step(action), new.step(action))
        assert_same(used.render(), new.render())


@every_id
@every_form
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically(env_id, lanes, clone):
    env = make(env_id, lanes, render_mode="rgb_array", render_size=128, obs_type="local", history=1)
    env.reset(seed=0)
    actions = random_actions(env.action_space, 40)
    for action in actions:
        env.step(action)
    env.render()
    twin = clone(env)
    for action in actions:
        assert_same(twin.step(action), env.step(action))
    assert_same(twin.render(), env.render())
    assert_same(twin.reset(), env.reset())


@every_id
def test_a_bad_action_raises_and_changes_nothing(env_id):
    env, untouched = (gym.make(env_id, obs_type="full", history=1) for _ in range(2))
    assert_same(env.reset(seed=0), untouched.reset(seed=0))
    good = [0, np.array(1), *(np.dtype(code).type(2) for code in "bBhHiIlLqQ")]
    bad = [
        -1,
        len(env.metadata["action_names"]),
        2**32,
        2**70,
        np.uint64(2**63),
        0.5,
        np.nan,
        "0",
        None,
        [0],
        [],
    ]
    for right, wrong in zip(good, [*bad, np.zeros((1, 1), int)], strict=True):
        if shape := env.action_space.shape:
            right, wrong = np.full(shape, right), [wrong] * shape[0]
        assert_same(env.step(right), untouched.step(np.asarray(right).tolist()))
        with pytest.raises(ValueError, match="action"):
            env.step(wrong)
    assert_same(env.step(for_all(env, 0)), untouched.step(for_all(env, 0)))


@every_id
@every_form
@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"obs_typ": "full"}, "unexpected keyword argument 'obs_typ'.*obs_type, history"),
        ({"obs_type": "pixels"}, "sensors.*local.*full"),
        ({"history": -1}, "history must be"),
        ({"history": np.array([1, 2])}, "history must be"),
        ({"history": 10**6}, "history must be"),
        ({"view_size": 5}, "obs_type='local'"),
        ({"obs_type": "local", "view_size": 4}, "odd"),
        ({"render_size": 1}, "render_size must be"),
    ],
)
def test_a_bad_keyword_names_the_right_ones(env_id, lanes, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(env_id, lanes, **keywords)


@every_form
def test_stepping_needs_a_reset_and_a_valid_seed(lanes):
    env = make("GarbageCollection-v0", lanes).unwrapped
    for seed in (-1, 1.5, "1"):
        with pytest.raises((TypeError, ValueError), match="seed must be"):
            env.reset(seed=seed)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.action_space.sample())


@pytest.mark.parametrize("env_id", ["GarbageCollection-v0", "GridSoccer-v0"])
def test_each_coded_value_has_a_name(env_id):
    env = gym.make(env_id)
    sensors = env.metadata.get("player_sensor_names", env.metadata["sensor_names"])
    assert env.metadata["value_names"]
    for sensor, names in env.metadata["value_names"].items():
        assert len(set(names)) == env.observation_space.nvec[sensors.index(sensor)]


def test_unseeded_environments_differ():
    envs = [gym.make("RandomTrail-v0", obs_type="full") for _ in range(2)]
    assert not np.array_equal(envs[0].reset()[0], envs[1].reset()[0])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_the_module_prefix_works_in_workers(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        episodes = pool.map(short_episode, [f"gym_gridagents:{env_id}" for env_id in TASKS])
    assert episodes == [short_episode(env_id) for env_id in TASKS]


def test_it_runs_with_no_writable_folder(tmp_path):
    package = tmp_path / "gym_gridagents"
    source = Path(gym_gridagents.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()  # A file in the way stops even root.
    home = str(package / "__pycache__")
    script = f"""if True:
        import gymnasium as gym, gym_gridagents
        assert gym_gridagents.__path__ == [{str(package)!r}]
        envs = [gym.make(env_id) for env_id in gym_gridagents.TASKS]
        envs[0].reset()
        print(envs[0].step(0))
    """
    variables = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": "", "NUMBA_OPT": "0"}
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)
    assert output.strip() == "(1, 1.0, False, False, {})"
    assert not list(tmp_path.rglob("*.nbi"))


@every_form
@pytest.mark.parametrize("env_id", ["SantaFe-v0", "GridSoccer-v0", "KarelSnake-v0"])
def test_the_callers_action_buffer_is_neither_kept_nor_changed(env_id, lanes):
    env, plain = (make(env_id, lanes, history=2) for _ in range(2))
    env.reset(seed=0), plain.reset(seed=0)
    buffer = np.zeros(env.action_space.shape, np.int64)
    for action in random_actions(env.action_space, 30):
        buffer[...] = action
        result = env.step(buffer)
        assert np.array_equal(buffer, action)
        buffer[...] = -1
        assert_same(result, plain.step(action))


@every_form
def test_an_unexpected_keyword_gets_pythons_own_words(lanes):
    """TorchRL passes these two, and drops each that the message names."""
    with pytest.raises(TypeError, match=r"got an unexpected keyword argument 'frameskip'; .*trail"):
        make("SantaFe-v0", lanes, frameskip=1, from_pixels=False)
    with pytest.raises(TypeError, match="got an unexpected keyword argument 'from_pixels'"):
        make("SantaFe-v0", lanes, from_pixels=False)
