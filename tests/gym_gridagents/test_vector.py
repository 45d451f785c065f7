"""The native vector environment against `SyncVectorEnv` and Gymnasium's wrappers, for every id."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from gym_gridagents import TASKS, checks
from tests.gym_gridagents.common import MODES, SHORT, assert_same, for_all, random_actions

every_id = pytest.mark.parametrize("env_id", TASKS)
every_autoreset = pytest.mark.parametrize("autoreset", AutoresetMode)


def native_and_sync(env_id, lanes, autoreset, **keywords):
    mode = {"autoreset_mode": autoreset}
    native = gym.make_vec(env_id, lanes, **mode, **keywords)
    return native, gym.make_vec(env_id, lanes, "sync", vector_kwargs=mode, **keywords)


def assert_same_step(ours, theirs):
    assert_same(ours[:4], theirs[:4])
    our_info, their_info = dict(ours[4]), dict(theirs[4])
    finals = [tuple(info.pop("final_obs", ())) for info in (our_info, their_info)]
    for our_final, their_final in zip(*finals, strict=True):
        assert np.array_equal(our_final, their_final)
    assert_same(our_info, their_info)


def play_both(native, sync, steps):
    """Random play, with a partial reset whenever one is needed and sometimes when not."""
    endings = np.zeros(2, int)
    for step, actions in enumerate(random_actions(native.action_space, steps)):
        actions *= step % 2  # Moving more often finishes more episodes.
        result = native.step(actions)
        assert_same_step(result, sync.step(actions))
        endings += result[2].sum(), result[3].sum()
        mask = (result[2] | result[3]) & (native.autoreset_mode is AutoresetMode.DISABLED)
        mask[step % native.num_envs] |= step % 13 == 0
        if mask.any():
            options, seed = {"reset_mask": mask}, step if step % 3 else None
            ours = native.reset(seed=seed, options=options)
            assert_same(ours, sync.reset(seed=seed, options=options))  # Needs the mask still there.
    return endings


@every_id
@every_autoreset
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_native_equals_sync(env_id, autoreset, mode):
    keywords = SHORT.get(env_id, {}) | mode
    native, sync = native_and_sync(env_id, 5, autoreset, max_episode_steps=12, **keywords)
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    endings = 0
    for seed in (7, [3, 2**62, 3, 2**80, 0], None, [None, 1, None, 1, 2]):
        assert_same(native.reset(seed=seed), sync.reset(seed=seed))
        endings += play_both(native, sync, 30)
    assert endings[1] > 0
    assert endings[0] > 0 or env_id not in SHORT


@every_id
def test_lanes_that_share_seeds_equal_single_environments(env_id):
    native, sync = native_and_sync(env_id, 45, AutoresetMode.NEXT_STEP, max_episode_steps=10)
    seeds = [lane % 7 for lane in range(45)]
    assert_same(native.reset(seed=np.array(seeds)), sync.reset(seed=seeds))
    play_both(native, sync, 35)


@every_id
@pytest.mark.parametrize("limit", [None, 100, 600, -1])
@pytest.mark.parametrize("form", ["single", "sync", "vector_entry_point"])
def test_the_step_limit_is_exact(env_id, limit, form):
    if form == "single":
        env = gym.make(env_id, max_episode_steps=limit)
    else:
        env = gym.make_vec(env_id, 1, form, max_episode_steps=limit)
    turn = for_all(env, 1)
    env.reset(seed=0)
    registered = gym.spec(env_id).max_episode_steps
    last = registered if limit is None else limit
    for step in range(1, max(registered, 600) + 2):
        terminated, truncated = env.step(turn)[2:4]
        assert truncated == (step == last)
        if terminated or truncated:
            break


def test_an_episode_can_end_both_ways_at_once():
    envs = gym.make_vec("SantaFe-v0", 1, trail="S#\n", max_episode_steps=1)
    envs.reset()
    assert [part.tolist() for part in envs.step([0])[1:4]] == [[1.0], [True], [True]]


@every_id
@pytest.mark.parametrize("autoreset", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_episode_statistics_match_plain_sums(env_id, autoreset):
    keywords = SHORT.get(env_id, {}) | {"autoreset_mode": autoreset, "max_episode_steps": 15}
    envs = wrappers.RecordEpisodeStatistics(gym.make_vec(env_id, 4, **keywords))
    envs.reset(seed=0)
    sums, total = np.zeros(4), 0
    for actions in random_actions(envs.action_space, 300):
        _, rewards, terminated, truncated, info = envs.step(actions)
        sums, ended = sums + rewards, terminated | truncated
        if ended.any():
            assert info["episode"]["r"][ended].tolist() == sums[ended].tolist()
            total, sums[ended] = total + abs(sums[ended]).sum(), 0
    assert total > 0


@every_id
def test_gymnasiums_wrappers_work_as_on_sync(env_id):
    def wrap(envs):
        envs = wrappers.DtypeObservation(wrappers.FlattenObservation(envs), np.float32)
        envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))
        return wrappers.DictInfoToList(wrappers.ClipReward(envs, 0, 1))

    pair = native_and_sync(env_id, 3, AutoresetMode.NEXT_STEP, max_episode_steps=8)
    native, sync = map(wrap, pair)
    assert_same(native.reset(seed=0), sync.reset(seed=0))
    for actions in random_actions(native.action_space, 20):
        assert_same(native.step(actions), sync.step(actions))
    with pytest.raises(gym.error.Error, match="wrappers"):
        gym.make_vec(env_id, 2, wrappers=[gym.wrappers.FlattenObservation])


@every_id
def test_bad_actions_raise_and_change_nothing(env_id):
    envs, untouched = (gym.make_vec(env_id, 3, obs_type="full", history=1) for _ in range(2))
    envs.reset(seed=0), untouched.reset(seed=0)
    plain = np.array([0, 1, 2])
    frozen = plain.copy()
    frozen.flags.writeable = False
    good = [plain.astype(code) for code in ("i1", "u1", "i4", "u8", ">i8")]
    good += [[0, 1, 2], (0, 1, 2), frozen, plain.repeat(2)[::2], np.array([2, 1, 0])[::-1]]
    count = len(envs.metadata["action_names"])
    bad = [
        np.array(values) for values in ([0, 0, count], [-1, 0, 0], [0, 2**32, 0], [0, 0], [0] * 4)
    ]
    bad += [plain + 0.5, plain[:, None], plain[None], 0, [0, None, 0]]
    if agents := envs.single_action_space.shape:
        good, bad, (plain,) = (
            [np.asarray(each)[..., None].repeat(agents[0], -1) for each in group]
            for group in (good, bad, [plain])
        )
    for right, wrong in zip(good, bad, strict=True):
        with pytest.raises(ValueError, match="action"):
            envs.step(wrong)
        assert_same(envs.step(right), untouched.step(plain))


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        ("LosAltos-v0", {"obs_type": "full"}),
        ("SantaFe-v0", {"render_mode": "rgb_array"}),
        ("GridSoccer-v0", {"history": 1024}),
        ("GarbageCollection-v0", {"size": 1024, "trash": 10**6}),
    ],
)
def test_what_cannot_fit_in_memory_is_refused(env_id, keywords, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**33))
    with pytest.raises(ValueError, match=r"GiB of memory.* has 8.0; lower num_envs"):
        gym.make_vec(env_id, 10**6, **keywords)


def test_a_containers_memory_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**33))
    monkeypatch.setattr(checks, "_CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    checks.check_memory(2**30, "this", "ask for less")
    limit.write_text("max\n")
    checks.check_memory(2**30, "this", "ask for less")
    limit.write_text(f"{2**29}\n")
    with pytest.raises(ValueError, match=r"1\.0 GiB.* has 0\.5"):
        checks.check_memory(2**30, "this", "ask for less")


def test_misuse_is_refused():
    envs = gym.make_vec("SantaFe-v0", 2, autoreset_mode="Disabled", max_episode_steps=1)
    with pytest.raises(gym.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ValueError, match="each of 2 lanes"):
        envs.reset(seed=[1, 2, 3])
    with pytest.raises(ValueError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.array([1, 0])})
    envs.reset()
    envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    for keywords in ({"num_envs": 0}, {"max_episode_steps": 0}, {"autoreset_mode": "same"}):
        with pytest.raises(ValueError, match=next(iter(keywords))):
            gym.make_vec("SantaFe-v0", **keywords)


@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 4}])
def test_get_attr_and_call_equal_syncs(limit):
    keywords = {"render_mode": "ansi", "size": 6, **limit}
    native, sync = native_and_sync("KarelSeeder-v0", 3, AutoresetMode.NEXT_STEP, **keywords)
    native.reset(seed=0), sync.reset(seed=0)
    play_both(native, sync, 12)
    names = "action_space observation_space render_mode _max_episode_steps _elapsed_steps"
    for name in names.split():
        assert native.get_attr(name) == sync.get_attr(name)
    assert native.call("render") == sync.call("render")
    assert native.get_attr("metadata") == (gym.make("KarelSeeder-v0").metadata,) * 3
    ours, theirs = native.get_attr("spec")[2], sync.get_attr("spec")[2]
    assert (ours.id, ours.kwargs) == (theirs.id, theirs.kwargs)
    assert gym.make(ours).spec.max_episode_steps == theirs.max_episode_steps


def test_a_lane_refuses_what_needs_an_environment_object():
    envs = gym.make_vec("SantaFe-v0", 2)
    assert envs.call("render") == (None, None)
    with pytest.raises(AttributeError, match=r"no attribute 'action_masks'.*\"sync\""):
        envs.call("action_masks")
    with pytest.raises(AttributeError, match=r"cannot set 'stay'.*\"sync\""):
        envs.set_attr("stay", True)
