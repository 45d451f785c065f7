import ast
import random
import subprocess
import sys

import numpy as np
import pytest
from gymnasium import spaces

import evolver
from tests.evolver.samples import (
    KINDS,
    LANGUAGES,
    controller_of,
    random_readings,
    random_text,
    trees_for,
)
from tests.evolver.worlds import Witness

SPACES = [
    spaces.Discrete(5, start=-2),
    spaces.Discrete(2, start=7),
    spaces.Discrete(2, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[1, -5], [0, 9]]),
    spaces.MultiBinary([2, 2]),
    spaces.Tuple([spaces.Discrete(3), spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2)])]),
    spaces.Dict({"z": spaces.Discrete(3, start=1), "a'\"]\n": spaces.MultiDiscrete([2, 3])}),
    spaces.Dict({3: spaces.Discrete(3), 1: spaces.Dict({(0, 1): spaces.Discrete(2)})}),
]


def imported(controller):
    module = {}
    exec(evolver.export(controller), module)
    return module


def assert_acts_alike(controller, observations):
    module = imported(controller)
    for episode in (observations[:7], observations):
        module["reset"]()
        controller.reset()
        assert [module["act"](o) for o in episode] == [controller.act(o) for o in episode], str(
            controller
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
def test_random_programs_act_as_their_controllers(language, kind):
    rng = random.Random(0)
    for _ in range(40):
        controller = controller_of(random_text(rng, language, kind), language)
        assert_acts_alike(controller, random_readings(rng, language, 60))


@pytest.mark.parametrize("space", SPACES, ids=range(len(SPACES)))
def test_every_kind_of_space_is_read(space):
    rng, actions = random.Random(1), spaces.Discrete(3, start=-1)
    language, world = trees_for(space, actions, {}), Witness(space, actions)
    observations = [world.reset(seed=seed)[0] for seed in range(40)]
    for kind in KINDS * 4:
        assert_acts_alike(controller_of(random_text(rng, language, kind), language), observations)


@pytest.mark.parametrize("level", ["(if-obs0 {} act1)", "(progn2 {} act0)", "(obs3 act0 {} act0)"])
def test_the_deepest_programs(level):
    text, language = "act1", LANGUAGES["narrow"]
    for _ in range(500):
        text = level.format(text)
    readings = [[1, 0, 0, 1]] * 3 + random_readings(random.Random(2), language, 20)
    assert_acts_alike(controller_of(text, language), readings)


def test_a_loop_of_branches_does_the_first_action_and_stays_where_the_walk_began():
    text = "(network (for 9 a) (a (if-obs0 x b)) (b (if-obs0 y b)) (x (act1 a)) (y (act2 a)))"
    act = imported(controller_of(text, LANGUAGES["ant"]))["act"]
    assert [act([0]), act([1])] == [0, 1]


def test_hostile_names_stay_text():
    names = ['"""+exit+"""', "a'b\\", "{0}\x00\ud800", "class", "é\u202e#", "'\""]
    metadata = {"action_names": names[:4], "sensor_names": names[4:]}
    language = trees_for(spaces.MultiDiscrete([2, 3]), spaces.Discrete(4), metadata)
    rng = random.Random(3)
    for kind in KINDS * 3:
        controller = controller_of(random_text(rng, language, kind), language)
        assert_acts_alike(controller, random_readings(rng, language, 30))
        assert list(imported(controller)["ACTIONS"]) == names[:4]
        assert evolver.export(controller).isascii()


@pytest.mark.parametrize("reading", [2, -1, 0.5])
def test_an_observation_outside_the_space_is_refused(reading):
    act = imported(controller_of("(if-obs0 act1 act2)", LANGUAGES["ant"]))["act"]
    with pytest.raises(ValueError, match="outside"):
        act([reading])
    assert act(np.array([1])) == 1


def test_the_module_runs_with_no_packages(tmp_path):
    path = evolver.save_program(evolver.load("scripted", "SantaFe-v0"), tmp_path / "ant.py")
    nodes = ast.walk(ast.parse(path.read_text(), feature_version=(3, 10)))
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)
    code = "import ant; print([ant.act(food) for food in (1, 0, 0, 0)])"
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"[0, 2, 1, 1]"  # move, left, right, right


def test_what_is_no_program_is_refused():
    with pytest.raises(evolver.EvolverError, match="only programs"):
        evolver.export(evolver.load("random", "SantaFe-v0"))
