"""Grid soccer against its slow reference, and the claims that its page makes."""

import hashlib
import warnings
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from pettingzoo.test import parallel_api_test, parallel_seed_test

from gym_gridagents.rendering import pen
from gym_gridagents.soccer import layout, opponents
from gym_gridagents.soccer.parallel import parallel_env
from gym_gridagents.soccer.senses import MINE, SHIFTS, Sensors
from tests.gym_gridagents.common import assert_same, random_actions
from tests.gym_gridagents.soccer.reference import ACTIONS, Match
from tests.gym_gridagents.test_vector import native_and_sync, play_both

SOCCER = "GridSoccer-v0"
WEIGHTS = {"goal_weight": 2.5, "possession_weight": 0.01, "pass_weight": 0.3, "out_weight": 0.7}
PITCHES = [
    {},
    {"players": 1, "height": 3, "length": 4},
    {"players": 2, "height": 5, "length": 8},
    {"players": 11, "height": 13, "length": 21},
    {"players": 4, "height": 21, "length": 6},
]


def reward_of(events):
    goals = 2.5 * (events["goal"] - events["conceded"])
    return goals + 0.01 * events["possession"] + 0.3 * events["pass"] - 0.7 * events["out"]


def scripted(name, match, player):
    return opponents.OPPONENTS[name](Sensors(*match.sensors(player)), match.size)


def sloppy_actions(match, rng):
    """Mostly sensible play, which reaches far more of the rules than random play does."""
    return [
        rng.integers(9) if rng.random() < 0.4 else scripted("competent", match, player)
        for player in match.players
    ]


@pytest.mark.parametrize("pitch", PITCHES, ids=str)
def test_two_sides_follow_the_reference(pitch):
    lanes, rng = 19, np.random.default_rng(0)
    envs = gym.make_vec(SOCCER, lanes, opponent=None, **pitch, **WEIGHTS)
    assert envs.metadata["action_names"] == ACTIONS.split()
    observations, _ = envs.reset(seed=5)
    matches = [Match(5 + lane, **pitch) for lane in range(lanes)]
    for _ in range(300 // (2 + matches[0].size)):
        assert observations in envs.observation_space
        for match, observation in zip(matches, observations.tolist(), strict=True):
            assert observation == [value for p in match.players for value in match.sensors(p)]
        actions = [sloppy_actions(match, rng) for match in matches]
        observations, rewards, _, _, info = envs.step(actions)
        events = [match.step(chosen) for match, chosen in zip(matches, actions, strict=True)]
        first, second = np.array([list(map(reward_of, sides)) for sides in events]).T
        assert_same(rewards, info["first_reward"])
        np.testing.assert_allclose([rewards, info["second_reward"]], [first, second], atol=1e-12)
    seen = sum((match.seen for match in matches), Counter())
    assert seen.keys() >= {"goal", "out", "tackle", "interception"}
    assert pitch or seen.keys() >= {"pass", "pick-up"}


@pytest.mark.parametrize("opponent", opponents.OPPONENTS)
def test_a_scripted_side_follows_the_reference(opponent):
    env, rng = gym.make(SOCCER, opponent=opponent, first_to=2, **WEIGHTS), np.random.default_rng(1)
    endings = 0
    for seed in range(3):
        (observation, _), match, over = env.reset(seed=seed), Match(seed), False
        while not over:
            assert observation.tolist() == [v for p in match.team(0) for v in match.sensors(p)]
            ours = sloppy_actions(match, rng)[:3]
            theirs = [
                int(9 * match.roll(0, p)) if opponent == "random" else scripted(opponent, match, p)
                for p in match.team(1)
            ]
            observation, reward, terminated, truncated, info = env.step(ours)
            assert reward == pytest.approx(reward_of(match.step(ours + theirs)[0]))
            assert (terminated, info) == (2 in match.goals, {})
            over, endings = terminated or truncated, endings + terminated
    assert endings


@pytest.mark.parametrize("opponent", [None, "chaser"])
def test_the_views_follow_the_reference(opponent):
    pitch, rng = {"players": 2, "height": 5, "length": 8}, np.random.default_rng(2)
    local = gym.make(SOCCER, opponent=opponent, obs_type="local", view_size=5, **pitch)
    full = gym.make(SOCCER, opponent=opponent, obs_type="full", **pitch)
    local.reset(seed=0), full.reset(seed=0)
    match, sides = Match(0, **pitch), 1 if opponent else 2
    for _ in range(60):
        actions = sloppy_actions(match, rng)[: 2 * sides]
        match.step(actions + [scripted(opponent, match, p) for p in match.players[2 * sides :]])
        windows = [v for player in match.players[: 2 * sides] for v in match.local_view(player, 2)]
        planes = [flag for side in range(sides) for flag in match.full_view(side)]
        for env, view in ((local, windows), (full, planes)):
            observation = env.step(actions)[0]
            assert observation[: len(view)].tolist() == view
            assert observation[len(view) :].sum() == 2 * sides * len(SHIFTS)


def goal_differences(first, second, matches):
    """Of two functions from one player's sensors to its action."""
    readings = np.arange(3 << SHIFTS[-1])[:, None] >> SHIFTS & [7, *[1] * 9, 3]
    tables = np.array(
        [[team(Sensors(*r), 3) for r in readings.tolist()] for team in (first, second)]
    )
    envs, total = gym.make_vec(SOCCER, matches, opponent=None), 0
    observations, _ = envs.reset(seed=0)
    for _ in range(200):
        packed = observations.reshape(matches, 6, -1) @ (1 << np.array(SHIFTS))
        observations, rewards, *_ = envs.step(tables[[0, 0, 0, 1, 1, 1], packed])
        total += rewards
    return total


@pytest.mark.parametrize("team", [opponents.chaser, opponents.competent])
def test_identical_teams_win_equally_often(team):
    differences = goal_differences(team, team, 4000)
    wins, losses = (differences > 0).sum(), (differences < 0).sum()
    assert wins + losses > 2000
    assert abs(wins - losses) < 3 * np.sqrt(wins + losses)


def without_passes(sensors, players):
    action = opponents.competent(sensors._replace(mate_ahead=0), players)
    assert action != layout.PASS
    return action


def without_positions(sensors, players):
    return opponents.competent(sensors, players) if sensors.ball == MINE else layout.TO_BALL


@pytest.mark.parametrize(
    ("rival", "share"), [(opponents.chaser, 0.8), (without_passes, 0.8), (without_positions, 0.8)]
)
def test_the_competent_team_beats_simpler_ones(rival, share):
    differences = goal_differences(opponents.competent, rival, 1000)
    assert (differences > 0).sum() > share * (differences != 0).sum()


def test_the_scripted_teams_and_a_seeds_match_are_pinned():
    digest = hashlib.sha256()
    for name in opponents.OPPONENTS:
        digest.update(repr(opponents.script(name, 3)).encode())
    assert digest.hexdigest()[:12] == "f357acae9cad"
    env = gym.make(SOCCER, render_mode="ansi", height=5, length=9)
    env.reset(seed=0)
    assert env.render().split() == [
        "#....:....#",
        "#...>:....#",
        "[>...:...<]",
        "#..>.:{<..#",
        "#....:....#",
    ]


@pytest.mark.parametrize("autoreset", AutoresetMode)
def test_the_two_sided_form_keeps_the_contracts(autoreset):
    keywords = gym.make(SOCCER).metadata["two_sided_kwargs"] | PITCHES[2] | WEIGHTS
    native, sync = native_and_sync(SOCCER, 5, autoreset, max_episode_steps=12, **keywords)
    assert native.metadata["sides"] == 2
    assert_same(native.reset(seed=3), sync.reset(seed=3))
    assert play_both(native, sync, 40)[1]
    with warnings.catch_warnings(action="error"):
        check_env(gym.make(SOCCER, **keywords).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(
    "keywords",
    [
        {"opponent": "expert"},
        {"opponent": ["chaser"]},
        {"players": 0},
        {"players": 12},
        {"height": 10},
        {"length": 10**6},
        {"first_to": 0},
        {"pass_weight": float("nan")},
        {"out_weight": "1"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(keywords):
    with pytest.raises(ValueError, match=f"{next(iter(keywords))} must be"):
        gym.make(SOCCER, **keywords)


def test_a_frame_shows_both_teams_and_the_score():
    env = gym.make(SOCCER, render_mode="rgb_array", opponent="chaser")
    env.reset(seed=0)
    first = env.render()
    for shirt, half in ((pen.BLUE, first[:, :256]), (pen.ORANGE, first[:, 256:])):
        wearing = [(np.abs(part - np.array(shirt)) < 8).all(axis=2).sum() for part in (half, first)]
        assert wearing[0] == wearing[1] > 300
    while not env.step([layout.LOWER_FLAG] * 3)[1]:
        assert_same(env.render()[-32:, :256], first[-32:, :256])
    assert (env.render()[-32:, :256] != first[-32:, :256]).any()


@pytest.mark.parametrize("keywords", [{}, {"first_to": 1, **PITCHES[2]}], ids=str)
def test_pettingzoos_checks_have_nothing_to_say(keywords):
    with warnings.catch_warnings(action="error"):
        parallel_api_test(parallel_env(**keywords), num_cycles=250)
        parallel_seed_test(lambda: parallel_env(**keywords), num_cycles=100)


def test_the_parallel_form_is_the_same_match():
    ours, plain = parallel_env(**WEIGHTS), gym.make(SOCCER, opponent=None, **WEIGHTS)
    ours.reset(seed=4), plain.reset(seed=4)
    agents = ours.possible_agents
    with pytest.raises(ValueError, match="orange_2"):
        ours.step({"blue_0": 0})
    for actions in random_actions(plain.action_space, 200):
        observations, rewards, *_ = ours.step(dict(zip(agents, actions, strict=True)))
        expected, *_, info = plain.step(actions)
        assert_same(np.concatenate([observations[agent] for agent in agents]), expected)
        assert list(rewards.values()) == [info["first_reward"]] * 3 + [info["second_reward"]] * 3
    with pytest.raises(gym.error.ResetNeeded):
        ours.step({})
    with pytest.raises(TypeError, match="opponent"):
        parallel_env(opponent="chaser")
