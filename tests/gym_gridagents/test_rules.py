"""The kernels against the slow reference, the published answers and pinned layouts."""

import hashlib
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

import gym_gridagents  # noqa: F401
from tests.gym_gridagents import reference
from tests.gym_gridagents.common import MODES

TRAILS = ["SantaFe-v0", "JohnMuir-v0", "LosAltos-v0", "RandomTrail-v0"]
GARBAGE = "GarbageCollection-v0"


def compare_with_reference(env_id, settings, mode, seed, lanes=11, steps=60):
    """Random play through episodes and autoresets; returns how many episodes were completed."""
    rng = np.random.default_rng(seed)
    envs = gym.make_vec(env_id, lanes, render_mode="ansi", **settings, **mode)
    actions = envs.single_action_space.n

    def model_of(text):
        if env_id == GARBAGE:
            task = reference.Garbage(text, settings.get("capacity", 2))
        else:
            task = reference.Ant(text)
        return reference.Observed(task, actions, **mode)

    observations, _ = envs.reset(seed=seed)
    models, ended, completed = [model_of(text) for text in envs.render()], [False] * lanes, 0
    for _ in range(steps):
        assert observations in envs.observation_space
        assert observations.reshape(lanes, -1).tolist() == [m.observation() for m in models]
        chosen = rng.integers(actions, size=lanes) * (rng.random(lanes) < 0.6)
        observations, rewards, terminated, truncated, _ = envs.step(chosen)
        for lane in range(lanes):
            if ended[lane]:
                models[lane] = model_of(envs.render()[lane])
            expected = (0, False) if ended[lane] else models[lane].step(chosen[lane])
            assert (rewards[lane], terminated[lane]) == expected
        ended, completed = terminated | truncated, completed + terminated.sum()
    assert list(envs.render()) == [model.task.text() for model in models]
    return completed


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("env_id", [*TRAILS, GARBAGE])
def test_each_task_follows_the_reference(env_id, mode):
    compare_with_reference(env_id, {}, mode, seed=1, lanes=2, steps=20)


def random_map(rng, shape, symbols):
    cells = np.full(shape[0] * shape[1], ".")
    cells[rng.permutation(len(cells))[: len(symbols)]] = list(symbols)
    return cells.reshape(shape)


def text_of(cells):
    return "".join("".join(row) + "\n" for row in cells)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_ant_on_small_random_maps(mode):
    rng, completed = np.random.default_rng(0), 0
    for seed, shape in enumerate([(1, 2), (5, 1), (2, 2), (3, 4), (6, 5)]):
        food = "#" * rng.integers(1, shape[0] * shape[1])
        trail = text_of(random_map(rng, shape, rng.choice(list(">v<^")) + food))
        settings = {"trail": trail, "stay": bool(seed % 2)}
        completed += compare_with_reference("SantaFe-v0", settings, mode, seed)
    assert completed > 10


@pytest.mark.parametrize("pellets", [31, 32, 33, 95, 96, 97, 192, 287, 288, 330])
def test_ant_around_each_word_of_food(pellets):
    trail = text_of(random_map(np.random.default_rng(pellets), (9, 37), ">" + "#" * pellets))
    compare_with_reference("SantaFe-v0", {"trail": trail}, {}, pellets, lanes=35, steps=120)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_garbage_on_random_fields(mode):
    completed = 0
    for seed, (size, trash, capacity) in enumerate(
        [(4, 1, 1), (4, 2, 1), (5, 5, 3), (6, 14, 20), (13, 6, 2)]
    ):
        settings = {"size": size, "trash": trash, "capacity": capacity}
        completed += compare_with_reference(GARBAGE, settings, mode, seed)
    inner = random_map(np.random.default_rng(0), (2, 7), "<DTTTT")
    layout = text_of(np.pad(inner, 1, constant_values="#"))
    assert completed + compare_with_reference(GARBAGE, {"layout": layout}, mode, 0) > 5


@pytest.mark.parametrize("side", [9, 41, 255])
@pytest.mark.parametrize("env_id", ["JohnMuir-v0", "RandomTrail-v0", GARBAGE])
def test_windows_wider_than_the_map(env_id, side):
    mode = {"obs_type": "local", "view_size": side}
    compare_with_reference(env_id, {}, mode, seed=side, lanes=1, steps=1 + 200 // side)


def test_history_holds_a_load_too_large_for_a_byte():
    layout = "#" * 304 + "\n#>" + "T" * 300 + "D#\n" + "#" * 304
    env = gym.make(GARBAGE, layout=layout, capacity=300, history=1, max_episode_steps=-1)
    env.reset()
    observations = [env.step(0)[0] for _ in range(300)]
    assert observations[-1][[1, 7]].tolist() == [300, 299]


def test_garbage_in_a_wide_batch():
    compare_with_reference(GARBAGE, {}, {}, seed=3, lanes=70, steps=260)


def test_garbage_across_the_largest_field():
    cells = np.pad(np.full((1022, 1022), "."), 1, constant_values="#")
    cells[1, 1], cells[1, 2], cells[1022, 1022], cells[1022, 1] = ">", "T", "T", "D"
    env = gym.make(GARBAGE, layout=text_of(cells))
    assert env.reset()[0].tolist() == [2, 0, 2, 0, 1]
    assert env.step(0)[0].tolist() == [2, 1, 3, 1, 8]


def koza(sees_food):
    """Koza's published program, as a generator of actions."""
    while True:
        if sees_food():
            yield 0
            continue
        yield 2
        yield 0 if sees_food() else 1
        yield from (1, 2, 1)
        yield 0 if sees_food() else 2
        yield 0


@pytest.mark.parametrize(
    ("env_id", "limit", "eaten", "steps"),
    [
        ("SantaFe-v0", 200, 55, 200),
        ("SantaFe-v0", None, 79, 400),
        ("SantaFe-v0", 600, 89, 545),
        ("JohnMuir-v0", None, 78, 200),
        ("LosAltos-v0", None, 116, 3000),
    ],
)
def test_kozas_program_gives_the_known_answers(env_id, limit, eaten, steps):
    env = gym.make(env_id, max_episode_steps=limit)
    observation, rewards = env.reset()[0], []
    program, terminated, truncated = koza(lambda: observation), False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(next(program))
        rewards.append(reward)
    assert (sum(rewards), len(rewards), terminated) == (eaten, steps, eaten == 89)


def first_frames(env_id, seeds):
    envs = gym.make_vec(env_id, len(seeds), render_mode="ansi")
    envs.reset(seed=list(seeds))
    return envs.render()


def hops_of(text):
    """Follow a trail, taking the nearest pellet within three empty cells and one turn."""
    ant, hops = reference.Ant(text), []
    while ant.food:
        gap, turn = next(
            (gap, turn)
            for gap in range(4)
            for turn in (0, 1, -1)
            if ant.wrap(ant.relative(gap + (not turn), turn)) in ant.food
        )
        for action in [0] * gap + {0: [], 1: [1], -1: [2]}[turn] + [0]:
            ant.step(action)
        hops.append((gap, abs(turn)))
    return hops


def test_random_trails_have_santa_fes_hops_and_can_be_completed():
    trails, seen = first_frames("RandomTrail-v0", range(200)), set()
    for hops in map(hops_of, trails):
        assert len(hops) == 89
        assert sum(gap + turn + 1 for gap, turn in hops) <= 400
        seen |= set(hops)
    assert seen == set(hops_of(first_frames("SantaFe-v0", [0])[0]))
    assert len(set(trails)) == len(trails)


def test_garbage_layouts_are_uniform():
    frames = first_frames(GARBAGE, range(8100))
    assert all(frame.count("T") == 10 and frame.count("D") == 1 for frame in frames)
    for symbols, cells in [("D", 81), ("T", 81), (">v<^", 81), (">", 81)]:
        counts = Counter(i for frame in frames for i, c in enumerate(frame) if c in symbols)
        observed = np.array(list(counts.values()))
        assert len(observed) == cells
        assert ((observed - observed.mean()) ** 2 / observed.mean()).sum() < 135  # p = 0.0001
    assert all(1850 < sum(arrow in frame for frame in frames) < 2200 for arrow in ">v<^")


def splitmix64(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


@pytest.mark.parametrize("seed", [0, 7, 2**62, 2**64 - 1])
def test_a_seed_becomes_layouts_as_documented(seed):
    env, episodes = gym.make(GARBAGE, render_mode="ansi"), splitmix64(seed)
    for episode in range(3):
        draws = (bits >> 32 for bits in splitmix64(next(episodes)))
        heading, cells = next(draws) * 4 >> 32, []
        while len(cells) < 12:
            cell = 1 + (next(draws) * 9 >> 32), 1 + (next(draws) * 9 >> 32)
            cells += [cell] * (cell not in cells)
        env.reset(seed=None if episode else seed)
        task = reference.Garbage(env.render())
        assert (task.heading, task.cell, task.dump) == (heading, *cells[:2])
        assert task.trash == set(cells[2:])


@pytest.mark.parametrize(
    ("env_id", "digest"),
    [
        ("SantaFe-v0", "34c61404d0e1"),
        ("JohnMuir-v0", "49fe5c133563"),
        ("LosAltos-v0", "a1efe84d87fb"),
        ("RandomTrail-v0", "8d031b163378"),
        (GARBAGE, "89c35df5d850"),
    ],
)
def test_layouts_are_pinned(env_id, digest):
    """If this fails, a seed's meaning has changed, and the id needs a new version number."""
    frames = first_frames(env_id, [0, 1, 2, 2**62, 2**100])
    assert hashlib.sha256("".join(frames).encode()).hexdigest()[:12] == digest
