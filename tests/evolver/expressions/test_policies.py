"""Expression policies, from their spaces to the commands."""

import copy
import json
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from gymnasium.vector import SyncVectorEnv
from PIL import Image

import evolver
from evolver import EvolverError
from evolver.problems.task import Task
from tests.evolver.expressions.reference import formula_values, random_tree, tree_values
from tests.evolver.reference import play
from tests.evolver.small_runs import result

SMALL = {"brood": 6, "training": 3, "validation": 4, "cases": 2, "test_cases": 3, "patience": 3}
SHORT = {"max_episode_steps": 12}
SPACES = [
    (Box(-1, 1, (3,)), Discrete(3, start=-1)),
    (Box(-np.inf, np.inf, (2, 2)), Box(np.float32([-1, 0]), np.float32([1, 3]))),
    (Box(0, 255, (2,), np.uint8), Box(-np.inf, np.inf, (2, 1))),
    (Box(-1, 1, ()), Box(-2, 2, (), np.float64)),
    (Discrete(3, start=2), Box(-3, 3, (2,), np.int32)),
    (Dict(b=Tuple([MultiBinary(2), Box(0, 1, (2,))]), a=MultiDiscrete([2, 3])), Discrete(2)),
]


class Sampler(gym.Env):
    """Shows random observations for a random time, and pays a weighted sum of the actions."""

    def __init__(self, observations, actions, metadata=None):
        self.observation_space, self.action_space = copy.deepcopy(observations), actions
        self.metadata = {"lane_seeds": True, "autoreset_mode": "NextStep", **(metadata or {})}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1000)))
        self._left = self.np_random.integers(2, 7)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action))
        self._left -= 1
        pay = np.ravel(action) @ np.arange(1.0, 1 + np.size(action)) * (1 + self._left)
        return self.observation_space.sample(), float(pay), bool(self._left == 0), False, {}


def sampler(observations, actions, native=False, **metadata):
    def one():
        return Sampler(observations, actions, metadata)

    many = (lambda num_envs, **_: SyncVectorEnv([one] * num_envs)) if native else None
    return EnvSpec(
        "Sampler-v0", one, max_episode_steps=5, vector_entry_point=many, disable_env_checker=True
    )


def reference_policy(trees, names, observations, actions):
    def act(observation):
        flat = gym.spaces.flatten(observations, observation).astype(float)
        columns = dict(zip(names, flat[:, None], strict=True))
        results = np.array([tree_values(tree, columns)[0] for tree in trees])
        if isinstance(actions, Discrete):
            return actions.start + results.argmax()
        results = results if actions.dtype.kind == "f" else results.round()
        return results.reshape(actions.shape).clip(actions.low, actions.high).astype(actions.dtype)

    return act


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("spaces", SPACES, ids=range(len(SPACES)))
def test_rollouts_loops_and_exports_score_as_the_reference_does(spaces, native):
    rng, spec, seeds = random.Random(0), sampler(*spaces, native), [4, 0, 9]
    env, task = gym.make(spec), Task.of(spec)
    language = task.languages[0]
    assert task.has_native_lanes == native
    for _ in range(4):
        functions = ("+", "-", "*", "div", "min", "if_less", "sqrt")
        trees = [random_tree(rng, language.inputs, 3, functions) for _ in language.outputs]
        head = "argmax" if isinstance(spaces[1], Discrete) else "clip"
        controller = evolver.parse(f"({head} {' '.join(map(str, trees))})", task)
        expected = [
            play(reference_policy(trees, language.inputs, *spaces), env, seed) for seed in seeds
        ]
        exported = {}
        exec(evolver.export(controller), exported)
        for act in (controller.act, exported["act"], lambda seen, c=controller: c.predict(seen)[0]):
            assert [play(act, env, seed) for seed in seeds] == expected
        found = evolver.evaluate(controller, task, seeds)
        assert list(zip(found.returns, found.lengths, strict=True)) == expected


@pytest.mark.parametrize("seed_matters", [True, False])
@pytest.mark.parametrize("spaces", SPACES, ids=range(len(SPACES)))
def test_a_runs_score_is_its_saved_programs(spaces, seed_matters):
    spec = sampler(*spaces, seed_matters=seed_matters)
    run = evolver.evolve(spec, generations=5, **SMALL)
    returns = []
    for seed in range(2):
        run.best.reset()
        returns.append(play(run.best.act, gym.make(spec), seed)[0])
    assert run.score == sum(returns)


@pytest.mark.parametrize(
    "text",
    [
        "(min obs0 (/ 1 0))",
        "(max -7 (/ obs0 -0))",
        "(sin (* 123456789012345 987654321098765))",
        "(* 1e-30 (* (max 1e15 1) 1e15))",
        "(min 1 (/ (if_less obs0 0 1 2) (- (div 1 0) 1)))",
    ],
)
def test_an_export_works_in_floats_throughout(text):
    controller = evolver.parse(f"(clip {text})", sampler(Box(0, 1, (1,)), Box(-9, 9, (1,))))
    exported = {}
    exec(evolver.export(controller), exported)
    assert exported["act"]([0.5]) == controller.act([0.5])


def test_overflow_is_worst_and_stops_no_run():
    spec = sampler(Box(500, 1000, (1,)), Box(-1, 1, (1,)))
    for text in ("(exp (* 9 obs0))", "(/ 0 0)", "(min 1 (- (log 0) (log 0)))"):
        controller = evolver.parse(f"(clip {text})", spec)
        with pytest.raises(EvolverError, match=r"overflows .* 2 of 2 episodes, first on seed 3"):
            evolver.evaluate(controller, spec, [3, 4])
        with pytest.raises(EvolverError, match=r"act0 gives (inf|nan) on the inputs \[600"):
            controller.act([600])
    run = evolver.evolve(spec, generations=5, functions="exp * /", **SMALL)
    assert run.unseen > 0


def test_a_seed_fixes_the_run_through_batching_and_resuming(tmp_path):
    settings = {"env_kwargs": SHORT, **SMALL}
    whole = evolver.evolve("Pendulum-v1", seed=1, generations=12, **settings)
    batch = evolver.evolve_many("Pendulum-v1", [0, 1], generations=12, **settings)
    evolver.evolve("Pendulum-v1", seed=1, generations=5, out=tmp_path, **settings)
    assert result(evolver.resume(tmp_path, generations=12)) == result(whole) == result(batch[1])
    assert result(batch[0]) != result(whole)


def test_a_search_can_be_stored_between_any_two_generations():
    def make():
        return evolver.make_search("Pendulum-v1", env_kwargs=SHORT, goal=0, **SMALL)

    steady, restored, rng = make(), make(), np.random.default_rng(0)
    for generation in range(12):
        state, restored = restored.state(), make()
        restored.restore(state)
        while steady.generation == generation:
            asked = [[(str(c), seed) for c, seed in s.ask().pairs()] for s in (steady, restored)]
            assert asked[0] == asked[1]
            returns = rng.normal(size=len(asked[0]))
            steady.tell(returns), restored.tell(returns)


def test_cart_pole_needs_no_flags_and_every_command_works(evolver_cli):
    done = json.loads(evolver_cli("run", "CartPole-v1", "--json").out)
    folder = done["folder"]
    assert (done["stopped"], ";" in done["program"]) == ("goal", False)
    assert done["unseen"] >= 475

    shown = evolver_cli("show", folder).out
    formulas = [line.partition(" = ")[2] for line in shown.splitlines() if line.startswith(";")]
    observations = np.random.default_rng(0).normal(size=(200, 4))
    names = "cart_position", "cart_velocity", "pole_angle", "pole_angular_velocity"
    columns = dict(zip(names, observations.T, strict=True))
    expected = np.argmax([formula_values(text, columns) for text in formulas], axis=0)
    assert evolver.load(folder).predict(observations)[0].tolist() == expected.tolist()

    Path("mine.lisp").write_text(shown)
    scored = evolver_cli("eval", "mine.lisp", "--env", "CartPole-v1", "--episodes", 2, "--json")
    assert json.loads(scored.out)["mean"] >= 475
    assert evolver_cli("show", folder, "--save", "tree.svg").status == 0
    assert ">right<" in Path("tree.svg").read_text()
    brief = ("--env-arg", "max_episode_steps=3")
    assert evolver_cli("watch", folder, *brief, "--save", "a.gif").status == 0
    with Image.open("a.gif") as picture:
        assert picture.n_frames > 1


def test_the_environments_names_are_used_where_they_can_be():
    spaces = Box(0, 1, (2,)), Discrete(2)
    spec = sampler(*spaces, sensor_names=["Pole angle", "speed"], action_names=["left", "right"])
    controller = evolver.parse("\ufeff(ARGMAX 0 ; rest\r\n (* pole-angle +2.50))", spec)
    assert controller.formulas == {"left": "0", "right": "pole_angle*2.5"}
    assert Task.of(sampler(*spaces, sensor_names=["sin", "x"])).languages[0].inputs == (
        "obs0",
        "obs1",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(+ obs0 1)", r"write \(argmax ...\) around 2 trees"),
        ("(argmax 0)", "around 2 trees"),
        ("(argmax 0\n obs9)", "line 2, column 2: unknown name 'obs9'"),
        ("(argmax 0 (sin 1 2))", "sin takes 1 child, not 2"),
        ("(argmax 0 1e999)", "not a finite number"),
        ("(argmax 0 nan)", "unknown name 'nan'"),
        ("(argmax 0 " + "(abs " * 101 + "1" + ")" * 102, "more than 100 levels"),
    ],
    ids=range(7),
)
def test_bad_text_is_refused(text, cause):
    with pytest.raises(EvolverError, match=cause):
        evolver.parse(text, "CartPole-v1")


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("Pendulum-v1", {"method": "gp-cn"}, "call for expressions; the methods .* are: formulas"),
        ("SantaFe-v0", {"method": "formulas"}, "call for decision trees"),
        ("CartPole-v1", {"functions": "+ tan"}, "unknown function 'tan'"),
        (sampler(Box(0, 1, (2,)), Sequence(Discrete(2))), {}, "not Sequence"),
        (sampler(Sequence(Discrete(2)), Box(0, 1)), {}, "Sequence.* cannot be read as numbers"),
        (sampler(Box(0, 1, (96, 96, 3)), Discrete(2)), {}, "27,648 inputs"),
    ],
)
def test_what_cannot_apply_says_so(env, settings, cause):
    with pytest.raises(EvolverError, match=cause):
        evolver.evolve(env, **settings)
