"""Where the names of inputs and actions come from."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text, Tuple
from gymnasium.wrappers import RecordEpisodeStatistics, TransformAction, TransformObservation

import evolver
from evolver import EvolverError
from evolver.languages.registry import languages_for, read_controller
from evolver.problems.task import Task
from evolver.spaces.interface import Interface

POLE = "CartPole-v1"


def languages(observations):
    return languages_for(Interface.of(observations, Discrete(2), {}))


def test_names_come_from_the_space():
    space = Dict(
        {
            "arm": Tuple([Discrete(2, start=-1), Dict(Grip_Force=Box(0, 1))]),
            "image": Box(0, 255, (2, 1, 1), np.uint8),
        }
    )
    formulas, trees, *_ = both = languages(space)
    assert trees.sensors == ("arm[0]", "arm[1].grip-force", "image[0,0,0]", "image[1,0,0]")
    assert formulas.inputs == (
        *("arm_0_is_minus_1", "arm_0_is_0", "arm_1_grip_force", "image_0_0_0", "image_1_0_0"),
    )
    for numbered, named in [
        ("(if-prev-obs0 (if (= obs3 8) act0 act1) act1)", "(if-prev-arm[0] (if (= image[1,0,0] 8)"),
        ("(argmax obs1 prev2_obs3)", "(argmax arm_0_is_0 prev2_image_0_0_0)"),
    ]:
        assert str(controller := read_controller(numbered, both)).startswith(named)
        assert read_controller(str(controller), both).program == controller.program


def test_keys_that_cannot_serve_give_way_to_numbers():
    keys = ["a b", "a_b", "act1", "for", "obs0", "ok", "sin"]
    formulas, trees, *_ = languages(Dict({key: Box(0, 1) for key in keys}))
    assert trees.sensors == ("obs0", "obs1", "obs2", "obs3", "obs4", "ok", "sin")
    assert formulas.inputs == ("obs0", "obs1", "obs2", "obs3", "obs4", "ok", "obs6")


@pytest.mark.filterwarnings("ignore:.*no step limit")
def test_gymnasiums_tasks_have_their_own_names():
    for spec in gym.registry.values():
        is_plain = any(kind in str(spec.entry_point) for kind in ("classic_control", "toy_text"))
        if is_plain and spec.id != "CartPole-v0":
            for language in Task.of(spec).languages:
                assert not any(name.startswith(("obs", "act")) for name in language.names)
    blackjack = evolver.parse("(if (< obs0 17) act1 act0)", "Blackjack-v1")
    assert str(blackjack) == "(if (< player-sum 17) hit stick)"


@pytest.mark.parametrize(
    ("wrap", "printed"),
    [
        (RecordEpisodeStatistics, "(if (< pole-angle 0) left right)"),
        (lambda env: TransformObservation(env, np.flip, None), "(if (< obs2 0) left right)"),
        (
            lambda env: TransformAction(env, lambda a: 1 - a, None),
            "(if (< pole-angle 0) act0 act1)",
        ),
    ],
)
def test_a_wrapper_drops_the_names_that_it_may_falsify(wrap, printed):
    def make():
        return wrap(gym.make(POLE))

    numbered = evolver.parse("(if (< obs2 0) act0 act1)", make)
    assert str(numbered) == printed
    from_outside = evolver.parse("(if (< pole-angle 0) left right)", POLE)
    scores = [evolver.evaluate(each, make, range(3)).mean for each in (numbered, from_outside)]
    assert scores[0] == scores[1]


def test_a_checkpoint_may_have_numbered_symbols():
    for language in Task.of(POLE).languages[:2]:
        box = Interface.of(Box(-1, 1, (4,)), Discrete(2), {})
        assert language.was_named(type(language).of(box).names)
        assert not language.was_named(language.names[::-1])
        assert not language.was_named(language.names[:-1])


@pytest.mark.parametrize("method", ["formulas", "frontier"])
def test_a_program_in_the_users_names_works_everywhere(method, tmp_path, evolver_cli):
    names = {"sensor_names": "x, v,Tilt Angle,spin", "action_names": ["west", "east"]}
    short = {"generations": 3, "test_cases": 3, "env_kwargs": {"max_episode_steps": 40}}
    run = evolver.evolve(POLE, method, out=(out := tmp_path / "run"), **names, **short)
    assert run.text.startswith("; sensor_names: x v tilt-angle spin\n; action_names: west east\n")
    assert "pole" not in run.text
    expected = evolver.evaluate(run.best, POLE, range(3)).mean
    for again in (evolver.load(out), evolver.load(out / "best.lisp", POLE)):
        assert again.text == run.best.text
        assert evolver.evaluate(again, POLE, range(3)).mean == expected
    assert evolver_cli("eval", out, "--episodes", 2).status == 0
    assert evolver.resume(out, generations=4).text.startswith("; sensor_names: x v")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"sensor_names": "a,b"}, "sensor_names has 2 names, and this environment needs 4"),
        ({"action_names": "a,b,c"}, "action_names has 3 names, and this environment needs 2"),
        ({"sensor_names": "a,b,A,d"}, "'a' twice"),
        ({"sensor_names": "a,,c,d"}, "an empty name"),
        ({"sensor_names": "obs1,b,c,d"}, "'obs1', which is another's numbered name"),
        ({"sensor_names": "a,b,c,sin"}, "formulas cannot use the name 'sin'"),
        ({"sensor_names": "a,b,c,left"}, "'left' .* is taken"),
        ({"action_names": "go,cycle"}, "'cycle' .* is taken"),
    ],
)
def test_names_that_cannot_be_used_are_refused(names, message):
    with pytest.raises(EvolverError, match=message):
        evolver.evolve(POLE, **names)


class Mission(gym.Space):
    """Gymnasium can neither flatten nor batch it."""

    def contains(self, x):
        return isinstance(x, str)

    def __eq__(self, other):
        return isinstance(other, Mission)


class Errand(gym.Env):
    """Pays for telling whether one cell of a small picture shows an 8."""

    action_space = Discrete(2)

    def __init__(self):
        self.observation_space = Dict(
            {
                "a_note": Text(3),
                "direction": MultiDiscrete([2]),
                "image": Box(0, 255, (2, 2), np.uint8),
                "mission": Mission(),
            }
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._look(), {}

    def step(self, action):
        reward = float(action == (self._image[1, 0] == 8))
        return self._look(), reward, False, False, {}

    def _look(self):
        self._image = self.np_random.choice(np.uint8([1, 8, 9]), (2, 2))
        return {"a_note": "hi", "direction": [1], "image": self._image, "mission": "find the 8"}


def test_parts_that_are_not_numbers_are_left_out():
    with pytest.warns(UserWarning, match="not numbers: a_note, mission") as notes:
        task = Task.of(Errand, {"max_episode_steps": 6})
    assert len(notes) == 1
    # Flattened, the text comes first and has three columns.
    assert str(evolver.parse("(argmax obs3 obs7)", task)) == "(argmax direction_is_0 image_1_0)"
    right = evolver.parse("(if (= image[1,0] 8) act1 act0)", task)
    assert evolver.evaluate(right, task, range(3)).mean == 6
    module, (seen, _) = {}, Errand().reset(seed=0)
    exec(evolver.export(right), module)
    assert module["act"](seen) == right.predict(seen)[0]
    assert evolver.evolve(task, "frontier", goal=6, generations=20, test_cases=5).unseen == 6
    assert evolver.evolve(task, "formulas", generations=1, test_cases=2).generations == 1
