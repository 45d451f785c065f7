"""Actions of several parts, and action masks."""

import copy
import itertools
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import SyncVectorEnv

import evolver
from evolver import EvolverError
from evolver.languages.expressions.language import Formulas
from evolver.problems.base import Request
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.spaces.action_space import Actions
from evolver.spaces.actions import FlatActions
from evolver.viewer.actor import Actor
from tests.evolver.test_evaluation import Disguised
from tests.evolver.worlds import sensor_ranges

DISCRETE = [
    Discrete(4),
    Discrete(3, start=-1),
    MultiDiscrete([[2, 3], [1, 2]], start=[[0, -1], [5, 1]]),
    MultiBinary(3),
    Dict(move=Discrete(3, start=1), arm=Tuple([MultiBinary(1), MultiDiscrete([2, 2])])),
]
MIXED = Tuple([Box(-1, 2, (2,)), Dict(a=Discrete(3), b=Box(0, 4, (), np.int32)), MultiBinary(2)])
SEEDS = [3, 0, 8]


def leaves(space, value=None):
    """Each array space in a space, with its share of a value."""
    if not isinstance(space, Tuple | Dict):
        return [(space, value)]
    keys = space.keys() if isinstance(space, Dict) else range(len(space))
    return [each for key in keys for each in leaves(space[key], value and value[key])]


def numbers(space, action):
    return [number for _, value in leaves(space, action) for number in np.ravel(value).tolist()]


def entries(space):
    """Each entry's space and its values, which are None in a Box."""
    return [
        (part, values)
        for part, _ in leaves(space)
        for values in ([None] * part.low.size if isinstance(part, Box) else sensor_ranges(part))
    ]


class Strict(gym.Env):
    """Pays a weighted sum of the action's entries, and raises on a forbidden one."""

    metadata = {"lane_seeds": True, "render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, actions, masks, render_mode=None):
        self.observation_space, self.action_space, self._masks = Discrete(5), actions, masks
        if masks == "method":
            self.action_masks = lambda: self.flags

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._look()

    def step(self, action):
        for part, value in leaves(self.action_space, action):
            assert part.contains(np.asarray(value, part.dtype)), action
        row = numbers(self.action_space, action)
        for value, allowed in zip(row, self.allowed, strict=True):
            if allowed and value not in allowed:
                raise ValueError("forbidden")
        self._steps += 1
        seen, info = self._look()
        return (
            seen,
            float(np.dot(row, 3.0 ** np.arange(len(row))) * self._steps),
            False,
            False,
            info,
        )

    def _look(self):
        self.allowed, self.flags = [], []
        for _, values in entries(self.action_space):
            allowed = [v for v in values or () if not self._masks or self.np_random.random() < 0.6]
            self.allowed.append(allowed := allowed or list(values or ())[-1:])
            self.flags += [value in allowed for value in values or ()]
        info = {"action_mask": np.array(self.flags, np.int8)} if self._masks == "info" else {}
        return int(self.np_random.integers(5)), info


def strict(actions, masks):
    """It has a native vector form, and `gym.make` hides its method behind wrappers."""

    def one(render_mode=None):
        return Strict(copy.deepcopy(actions), masks)

    one.metadata = Strict.metadata
    return EnvSpec(
        "Strict-v0",
        one,
        max_episode_steps=8,
        disable_env_checker=True,
        vector_entry_point=lambda num_envs, **_: SyncVectorEnv([one] * num_envs),
    )


def returns(act, spec, masked):
    env, totals = gym.make(spec), []
    for seed in SEEDS:
        (seen, _), total = env.reset(seed=seed), 0.0
        for _ in range(8):
            seen, reward, *_ = env.step(act(seen, env.unwrapped.flags if masked else None))
            total += reward
        totals.append(total)
    return totals


def expected_returns(choose, spec):
    """`choose(observation, allowed values)` gives an action's entries."""
    env, totals = gym.make(spec).unwrapped, []
    for seed in SEEDS:
        (seen, _), total = env.reset(seed=seed), 0.0
        for step in range(1, 9):
            total += step * sum(3**n * value for n, value in enumerate(choose(seen, env.allowed)))
            seen, _ = env._look()
        totals.append(total)
    return totals


def assert_scores(controller, spec, masks, expected):
    module = {}
    exec(evolver.export(controller), module)

    def predict(seen, mask):
        return controller.predict(seen, action_masks=mask)[0]

    for act in (controller.act, module["act"], predict):
        assert returns(act, spec, masks) == expected
    assert evolver.evaluate(controller, spec, SEEDS).returns.tolist() == expected
    if not masks:
        assert evolver.evaluate(Disguised(controller), spec, SEEDS).returns.tolist() == expected
    actor = Actor(["it"], [controller], Task.of(spec))
    actor.reset(SEEDS[0])
    while not actor.done:
        actor.step()
    assert actor.score == expected[0]


@pytest.mark.parametrize("masks", [None, "info", "method"])
@pytest.mark.parametrize("space", DISCRETE, ids=range(len(DISCRETE)))
def test_trees_take_joint_actions_or_the_next_allowed_values(space, masks):
    spec, rng = strict(space, masks), random.Random(0)
    joint = list(itertools.product(*sensor_ranges(space)))
    table = [rng.randrange(len(joint)) for _ in range(5)]
    controller = evolver.parse(f"(obs0 {' '.join(f'act{number}' for number in table)})", spec)
    assert evolver.parse(controller.text, spec).program == controller.program

    def choose(seen, allowed):
        pairs = zip(joint[table[seen]], allowed, strict=True)
        return [next((each for each in own if each >= value), own[0]) for value, own in pairs]

    assert_scores(controller, spec, masks, expected_returns(choose, spec))


@pytest.mark.parametrize("masks", [None, "info"])
@pytest.mark.parametrize("space", [*DISCRETE[2:], MIXED], ids=range(4))
def test_formulas_have_a_tree_for_each_output(space, masks):
    spec, rng = strict(space, masks), random.Random(0)
    language = next(each for each in Task.of(spec).languages if isinstance(each, Formulas))
    tables = [[rng.randint(-6, 12) / 4 for _ in range(5)] for _ in language.outputs]
    sums = (
        "".join(f"(+ (* {w} obs_is_{n}) " for n, w in enumerate(table)) + "0" + ")" * 5
        for table in tables
    )
    controller = evolver.parse(f"(by-part {' '.join(sums)})", spec)

    def choose(seen, allowed):
        results, row = (table[seen] for table in tables), []
        for (part, values), own in zip(entries(space), allowed, strict=True):
            if isinstance(part, Box):
                value = min(max(next(results), part.low.min()), part.high.max())
                row.append(float(value if part.dtype.kind == "f" else round(value)))
            elif isinstance(part, MultiBinary):
                value = int(next(results) > 0)
                row.append(value if value in own else own[0])
            else:
                row.append(max(own, key={value: next(results) for value in values}.get))
        return row

    assert_scores(controller, spec, masks, expected_returns(choose, spec))


def test_blocks_are_the_outputs_of_each_argmax():
    (language,) = Task.of(strict(MIXED, None)).languages
    assert (language.blocks, language.head) == ([slice(2, 5)], "by-part")
    assert Task.of("CartPole-v1").languages[0].blocks == [slice(0, 2)]
    assert Task.of("Pendulum-v1").languages[0].blocks == []


@pytest.mark.parametrize(
    ("space", "names", "last"),
    [
        (MultiDiscrete([2, 3]), None, "act[1,2]"),
        (Dict(move=Discrete(3, start=1), fire=MultiBinary(1)), None, "move=3,fire=1"),
        (MultiDiscrete([2, 3]), "turn,speed", "turn=1,speed=2"),
        (Tuple([Discrete(2), MultiBinary(1)]), "left,right,fire", "right+fire"),
    ],
)
def test_joint_actions_have_readable_names(space, names, last):
    assert Task.of(strict(space, None)).named(None, names).languages[0].actions[-1] == last


def test_too_many_joint_actions_leave_only_formulas():
    assert [each.kind for each in Task.of(strict(MultiBinary(9), None)).languages] == [
        Formulas.kind
    ]


@pytest.mark.parametrize(
    ("space", "method"), [(DISCRETE[-1], "gp"), (DISCRETE[0], "frontier"), (MIXED, "formulas")]
)
def test_runs_and_random_play_send_nothing_forbidden(space, method):
    spec = strict(space, "method")
    run = evolver.evolve(spec, method, generations=2, cases=3, test_cases=3)
    assert evolver.evaluate(run.best, spec, SEEDS).returns.tolist() == returns(
        run.best.act, spec, True
    )
    player = evolver.load("random", spec)
    assert np.ptp(evolver.evaluate(player, spec, SEEDS).returns)
    assert np.ptp(returns(player.act, spec, True))


def test_someone_elses_model_is_scored_as_in_a_plain_loop():
    spec = strict(Discrete(4), "info")
    assert not Task.of(spec).has_native_lanes
    with pytest.raises(ValueError, match="forbidden"):
        evolver.evaluate(Disguised(evolver.parse("act0", spec)), spec, SEEDS)


@pytest.mark.parametrize("space", [DISCRETE[1], DISCRETE[-1]], ids=range(2))
def test_a_recording_has_joint_actions_and_their_masks(space):
    task, joint = Task.of(strict(space, "info")), list(itertools.product(*sensor_ranges(space)))
    ours = evolver.parse("act0", task)
    request = Request.every(ours.forest, ours.genome[None], np.array([1]))
    (outcome,) = Episodes(task).score([request._replace(recorded=True, noise=0.7)])
    seen, env = outcome.transitions, task.make().unwrapped
    env.reset(seed=1)
    assert len(set(seen.actions[1:])) > 1
    for step in range(1, 9):
        allowed = [all(map(list.__contains__, env.allowed, row)) for row in joint]
        assert seen.allowed[step - 1].tolist() == allowed
        row = joint[seen.actions[step]]
        assert seen.rewards[step] == step * sum(3**n * value for n, value in enumerate(row))
        env._look()


def test_masks_may_have_the_form_that_sample_takes():
    space = Dict(a=MultiDiscrete([2, 3]), b=MultiBinary(3), c=Box(0, 1), d=Discrete(2))
    given = {
        "a": (np.int8([1, 0]), np.int8([0, 1, 1])),
        "b": np.int8([0, 1, 2]),
        "c": None,
        "d": None,
    }
    assert "".join(str(int(flag)) for flag in Actions(space).mask(given)) == "1001110011111"


@pytest.mark.parametrize("mask", [[1, 0], "yes", [1, 0, 0, None], np.full(4, np.nan), {"a": 1}])
def test_a_mask_that_does_not_fit_is_refused(mask):
    with pytest.raises(EvolverError, match=r"action mask .* does not fit Discrete\(4\)"):
        evolver.parse("act0", strict(Discrete(4), None)).act(0, mask)


def test_a_mask_that_allows_nothing_changes_nothing():
    assert evolver.parse("act2", strict(Discrete(4), None)).act(0, [0] * 4) == 2
    assert evolver.parse("(argmax 0 1)", "CartPole-v1").act(np.zeros(4), [0, 0]) == 1


def test_a_mask_from_inside_a_wrapper_that_changes_the_actions_is_ignored():
    def fewer():
        inner = gym.make("Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3")
        return gym.wrappers.TransformAction(inner, int, Discrete(2))

    assert evolver.evaluate(evolver.parse("act0", fewer), fewer, [0]).mean == -200


def test_a_teams_players_each_obey_their_share_of_a_mask():
    team = evolver.load("scripted", "GridSoccer-v0")
    seen, _ = (env := gym.make("GridSoccer-v0")).reset(seed=0)
    wanted = np.arange(len(env.action_space))
    mask = np.eye(env.action_space.nvec[0], dtype=bool)[wanted].ravel()
    module = {}
    exec(evolver.export(team), module)
    assert team.act(seen, mask).tolist() == module["act"](seen, mask) == wanted.tolist()


@pytest.mark.parametrize("space", [*DISCRETE, Tuple([Box(-1, 2, (2, 1)), Discrete(3)])], ids=str)
def test_ppos_flat_actions_lie_in_the_space(space):
    flat = FlatActions(space)
    flat.space.seed(0)
    actions = flat.for_env(np.array([flat.space.sample() for _ in range(20)]))
    assert all(map(space.contains, actions))
    assert len({tuple(numbers(space, action)) for action in actions}) > 2
