"""Karel's kernels against the slow reference, and its first frames against the rules."""

import hashlib
import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import chisquare

import gym_gridagents  # noqa: F401
from tests.gym_gridagents.common import MODES
from tests.gym_gridagents.karel.reference import (
    MOVE,
    PICK,
    PUT,
    TASKS,
    TURN_LEFT,
    neighbours,
)
from tests.gym_gridagents.reference import Observed, splitmix64

every_task = pytest.mark.parametrize("env_id", TASKS)
SIZED = [env_id for env_id in TASKS if env_id != "KarelCleanHouse-v0"]
LEAST_SIZE = dict.fromkeys(SIZED, 5) | {"KarelDoorKey-v0": 6, "KarelSnake-v0": 7}
NEVER_FAIL = ["KarelMaze-v0", "KarelOneStroke-v0"]


def compare_with_reference(env_id, mistakes, steps, mode=None, **settings):
    """Play a lane for each rate of random actions; return each episode's rewards and end."""
    rng, lanes, mode = np.random.default_rng(0), len(mistakes), mode or {}
    envs = gym.make_vec(env_id, lanes, render_mode="ansi", **settings, **mode)
    episode_seeds = [splitmix64(lane) for lane in range(lanes)]
    observations, _ = envs.reset(seed=0)
    models, played, ended, finished = [None] * lanes, [None] * lanes, [True] * lanes, []
    for step in range(steps):
        starting = ended
        if step:
            actions = [
                rng.integers(5) if over or rng.random() < rate else model.task.expert()
                for model, rate, over in zip(models, mistakes, ended, strict=True)
            ]
            observations, rewards, terminated, truncated, _ = envs.step(actions)
        ended = terminated | truncated if step else [False] * lanes
        for lane, text in enumerate(envs.render()):
            if starting[lane]:
                models[lane] = Observed(TASKS[env_id](text, next(episode_seeds[lane])), 5, **mode)
                played[lane] = []
            else:
                reward, over = models[lane].step(actions[lane])
                assert abs(rewards[lane] - reward) < 1e-15
                assert terminated[lane] == over
                played[lane].append(rewards[lane])
            assert text == models[lane].task.text()
            assert observations[lane].tolist() == models[lane].observation()
            if ended[lane]:
                finished.append((played[lane], terminated[lane]))
    return finished


@every_task
def test_good_and_bad_play_follows_the_reference(env_id):
    steps = 750 if env_id == "KarelSnake-v0" else 300
    episodes = compare_with_reference(env_id, [0, 0.03, 0.1, 0.4, 1], steps)
    solved = [rewards for rewards, over in episodes if over and rewards[-1] > 0]
    assert {sum(rewards) for rewards in solved} == {1.0}
    failed = [rewards for rewards, _ in episodes if rewards[-1] == -1]
    assert bool(failed) == (env_id not in NEVER_FAIL)


@pytest.mark.parametrize("env_id", SIZED)
def test_other_sizes_follow_the_reference(env_id):
    for size in (LEAST_SIZE[env_id], 9, 15):
        compare_with_reference(env_id, [0, 0.1, 0.6], 70, size=size, max_episode_steps=50)


@every_task
@pytest.mark.parametrize("mode", MODES[1:], ids=str)
def test_each_observation_follows_the_reference(env_id, mode):
    compare_with_reference(env_id, [0.05, 0.5], 35, mode)


@every_task
def test_every_short_mistake_along_a_solution_follows_the_reference(env_id):
    """At each early point of a solution, try to pick, to put, and to put and then take back."""
    env = gym.make(env_id, render_mode="ansi")
    for point, mistake in itertools.product(range(18), [[PICK], [PUT], [PUT, PICK], [PUT, PUT]]):
        env.reset(seed=3)
        task = TASKS[env_id](env.render(), next(splitmix64(3)))
        for action in [None] * point + mistake + [MOVE]:
            action = task.expert() if action is None else action
            reward, over = task.step(action)
            assert env.step(action)[1:3] == (pytest.approx(reward, abs=1e-15), over)
            if over:
                break
        assert env.render() == task.text()


@pytest.mark.parametrize("env_id", ["KarelMaze-v0", "KarelOneStroke-v0", "KarelSnake-v0"])
def test_a_cell_holds_at_most_ten_markers(env_id):
    env = gym.make(env_id, render_mode="ansi")
    env.reset(seed=1)
    task, seen = TASKS[env_id](env.render(), next(splitmix64(1))), set()
    for action in [*[PUT] * 12, MOVE, *[TURN_LEFT] * 2, *[PUT] * 11, *[PICK] * 12]:
        assert env.step(action)[2] == task.step(action)[1]
        assert env.render() == task.text()
        seen |= set(env.render().partition("robot")[0])
    assert seen >= set("123456789*")


def first_frames(env_id, count, **settings):
    envs = gym.make_vec(env_id, count, render_mode="ansi", **settings)
    envs.reset(seed=0)
    return [TASKS[env_id](text, next(splitmix64(seed))) for seed, text in enumerate(envs.render())]


def assert_uniform(values, allowed):
    counts = Counter(values)
    assert counts.keys() == set(allowed)
    assert chisquare(list(counts.values())).pvalue > 1e-4


def cells(rows, columns):
    return list(itertools.product(rows, columns))


@pytest.mark.parametrize(
    ("name", "starts", "markers"),
    [
        ("StairClimber", [(11 - stair, stair) for stair in range(1, 10)], 1),
        ("FourCorners", cells([10], range(2, 10)), 0),
        ("Harvester", cells([6], range(2, 6)), 36),
        ("DoorKey", cells(range(1, 7), range(1, 4)), 2),
        ("OneStroke", cells(range(1, 7), range(1, 7)), 0),
        ("Seeder", cells(range(1, 7), range(2, 6)), 0),
        ("Snake", cells(range(1, 7), range(2, 6)), 1),
    ],
)
def test_the_robot_starts_facing_east_on_a_uniform_cell(name, starts, markers):
    tasks = first_frames(f"Karel{name}-v0", 500)
    assert_uniform([task.cell for task in tasks], starts)
    assert {(task.heading, len(task.first_marked)) for task in tasks} == {(0, markers)}


def test_the_marker_is_on_a_higher_stair():
    tasks = first_frames("KarelStairClimber-v0", 400, size=7)
    pairs = [(task.cell[1], task.first_marked[0]) for task in tasks]
    assert set(pairs) == {(a, (6 - b, b)) for a in range(1, 5) for b in range(a + 1, 6)}
    assert_uniform([goal for a, goal in pairs if a == 1], [(4, 2), (3, 3), (2, 4), (1, 5)])
    steps = {(6 - i, i + j) for i in range(1, 5) for j in (1, 2)}
    assert tasks[0].free == set(cells(range(1, 6), range(1, 6))) - steps


def test_top_off_marks_a_uniform_set_of_a_uniform_size():
    tasks = first_frames("KarelTopOff-v0", 600)
    assert {(task.cell, task.heading) for task in tasks} == {((10, 1), 0)}
    assert_uniform([len(task.first_marked) for task in tasks], range(1, 9))
    assert_uniform([it for task in tasks for it in task.first_marked], cells([10], range(2, 11)))


def test_clean_house_has_ten_markers_beside_walls_and_one_at_the_door():
    tasks = first_frames("KarelCleanHouse-v0", 300)
    assert {(task.cell, task.heading, task.markers.total()) for task in tasks} == {((1, 13), 1, 11)}
    assert all(task.markers[2, 12] == 1 for task in tasks)
    beside_walls = {cell for cell in tasks[0].free if tasks[0].walls & set(neighbours(cell))}
    allowed = beside_walls - {(1, 13), (2, 12), (3, 10), (4, 11), (5, 11), (6, 10)}
    assert_uniform([it for task in tasks for it in task.first_marked if it != (2, 12)], allowed)


@pytest.mark.parametrize(("size", "divider"), [(8, 4), (9, 5)])
def test_the_key_and_the_goal_are_in_their_own_rooms(size, divider):
    tasks, rows = first_frames("KarelDoorKey-v0", 400, size=size), range(1, size - 1)
    assert_uniform([task.key for task in tasks], cells(rows, range(1, divider)))
    assert_uniform([task.goal for task in tasks], cells(rows, range(divider + 1, size - 1)))
    assert all(task.cell != task.key and task.walls >= {*cells(rows, [divider])} for task in tasks)


def every_maze(size):
    """The open cells of each maze that the rules can make."""

    def dig(opened, stack):
        if not stack:
            yield frozenset(opened)
            return
        *rest, cell = stack
        ways = {(2 * r - cell[0], 2 * c - cell[1]): (r, c) for r, c in neighbours(cell)}
        new = [it for it in ways if it not in opened and min(it) > 0 and max(it) < size - 1]
        for order in itertools.permutations(new):
            yield from dig(opened | {*new, *map(ways.get, new)}, [*rest, *order])

    return set(dig({(size - 2, 1)}, [(size - 2, 1)]))


@pytest.mark.parametrize("size", [5, 8])
def test_the_mazes_are_those_that_the_rules_can_make(size):
    tasks = first_frames("KarelMaze-v0", 500, size=size)
    assert {frozenset(task.free) for task in tasks} == every_maze(size)
    assert {(task.cell, task.heading, len(task.first_marked)) for task in tasks} == {
        ((size - 2, 1), 0, 1)
    }
    assert {task.first_marked[0] for task in tasks} == set().union(*every_maze(size)) - {
        (size - 2, 1)
    }


@pytest.mark.parametrize("env_id", ["KarelMaze-v0", "KarelStairClimber-v0"])
def test_a_wall_follower_solves_size_100(env_id):
    env = gym.make(env_id, size=100, max_episode_steps=40_000)
    (front, _, right, _), _ = env.reset(seed=0)
    action, terminated, truncated = MOVE, False, False
    while not (terminated or truncated):
        turned_right = action == 2
        action = MOVE if turned_right else 2 if right else MOVE if front else TURN_LEFT
        (front, _, right, _), reward, terminated, truncated, _ = env.step(action)
    assert (reward, terminated) == (1, True)


def test_thousands_of_rewards_sum_to_exactly_one():
    env = gym.make("KarelOneStroke-v0", size=100, max_episode_steps=-1, render_mode="ansi")
    env.reset(seed=0)
    task, total, terminated = TASKS["KarelOneStroke-v0"](env.render()), 0, False
    task.walls = set()  # The way round the room needs only the robot's pose.
    task.outcome, task.markers = lambda: None, Counter()
    while not terminated:
        task.step(action := task.expert())
        _, reward, terminated, _, _ = env.step(action)
        total += reward
    assert total == 1


@pytest.mark.parametrize("env_id", SIZED)
def test_a_size_that_cannot_hold_the_task_is_refused(env_id):
    for size in (LEAST_SIZE[env_id] - 1, 1025, 8.0):
        with pytest.raises((ValueError, TypeError), match=f"size must be .* {LEAST_SIZE[env_id]} "):
            gym.make(env_id, size=size)


def test_clean_house_has_no_size():
    with pytest.raises(TypeError, match="unexpected keyword argument 'size'"):
        gym.make("KarelCleanHouse-v0", size=20)


@every_task
def test_playing_on_after_the_end_stays_inside_the_walls(env_id):
    env = gym.make(env_id, obs_type="full", render_mode="ansi", max_episode_steps=-1)
    env.reset(seed=0)
    for action in np.random.default_rng(0).choice(5, 2000, p=[0.5, 0.15, 0.15, 0.1, 0.1]):
        env.step(action)
    *rows, robot = env.render().splitlines()
    assert rows[int(robot.split()[1])][int(robot.split()[2])] != "#"


PINNED = {
    "KarelStairClimber-v0": "8342efe9e91d",
    "KarelMaze-v0": "61cfd017e5bc",
    "KarelFourCorners-v0": "d90f833059ea",
    "KarelTopOff-v0": "c4a2dbbace39",
    "KarelHarvester-v0": "102be1bba959",
    "KarelCleanHouse-v0": "2ebd16bf9667",
    "KarelDoorKey-v0": "87b16d0114b3",
    "KarelOneStroke-v0": "be77c1ae5391",
    "KarelSeeder-v0": "887cafed13bc",
    "KarelSnake-v0": "64f794adcbbd",
}


@every_task
def test_seeds_keep_their_layouts(env_id):
    envs = gym.make_vec(env_id, 5, render_mode="ansi")
    envs.reset(seed=[0, 1, 2, 1000, 2**63])
    first = envs.render()
    envs.reset()
    digest = hashlib.sha256("".join(first + envs.render()).encode()).hexdigest()[:12]
    assert digest == PINNED[env_id]


def test_a_frame_as_text():
    env = gym.make("KarelMaze-v0", render_mode="ansi")
    assert env.reset(seed=1)[0].tolist() == [1, 1, 0, 0]
    rows = "######## ######## #.1...## #.###.## #...#.## #.###.## #...#.## ########"
    assert env.render().splitlines() == [*rows.split(), "robot 6 1 east"]
