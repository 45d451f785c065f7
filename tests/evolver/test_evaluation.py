"""Known answers, through `evaluate` and through a plain loop."""

import gymnasium as gym
import numpy as np
import pytest

import evolver
from evolver import EvolverError
from tests.evolver.reference import play

KOZA = """
(if-food-ahead move
  (progn3 left
          (progn2 (if-food-ahead move right) (progn2 right (progn2 left right)))
          (progn2 (if-food-ahead move left) move)))
"""


@pytest.mark.parametrize(
    ("env_id", "limit", "eaten", "steps"),
    [
        ("SantaFe-v0", 200, 55, 200),
        ("SantaFe-v0", None, 79, 400),
        ("SantaFe-v0", 544, 88, 544),
        ("SantaFe-v0", np.int64(600), 89, 545),
        ("JohnMuir-v0", None, 78, 200),
        ("LosAltos-v0", None, 116, 3000),
    ],
)
def test_kozas_program(env_id, limit, eaten, steps):
    ant, kwargs = evolver.parse(KOZA, env_id), {"max_episode_steps": limit} if limit else {}
    result = evolver.evaluate(ant, env_id, env_kwargs=kwargs)
    assert (result.returns.tolist(), result.lengths.tolist()) == ([eaten], [steps])
    env = gym.make(env_id, max_episode_steps=limit and int(limit))
    assert play(ant.act, env, 0) == (eaten, steps)
    assert evolver.load("scripted", env_id).program == ant.program


def test_the_scripted_program_clears_1000_garbage_layouts():
    collector = evolver.load("scripted", "GarbageCollection-v0")
    result = evolver.evaluate(collector, "GarbageCollection-v0", range(1000))
    assert collector.size == 38
    assert result.returns.tolist() == [10] * 1000
    env = gym.make("GarbageCollection-v0")
    for seed in range(0, 1000, 50):
        collector.reset()
        assert play(collector.act, env, seed) == (10, result.lengths[seed])


class Disguised:
    """A controller that `evaluate` can know only by `predict`."""

    def __init__(self, controller):
        self.predict = controller.predict


@pytest.mark.parametrize("env_id", ["RandomTrail-v0", "GarbageCollection-v0"])
def test_any_policy_with_predict_scores_the_same(env_id):
    controller = evolver.load("scripted", env_id)
    plain, disguised = (evolver.evaluate(p, env_id) for p in (controller, Disguised(controller)))
    assert plain.seeds.tolist() == list(range(1_000_000, 1_000_100))
    assert disguised.returns.tolist() == plain.returns.tolist()
    assert disguised.lengths.tolist() == plain.lengths.tolist()


def test_a_controller_moves_to_an_environment_that_has_its_names():
    ant = evolver.parse(KOZA, "SantaFe-v0")
    assert evolver.evaluate(ant, "SantaFe-v0", env_kwargs={"stay": True}).mean == 79
    with pytest.raises(EvolverError, match="does not fit GarbageCollection-v0"):
        evolver.evaluate(ant, "GarbageCollection-v0")


@pytest.mark.parametrize("seeds", [[], 5, [-1], [0.5], [2**63], "12", range(10**12)], ids=repr)
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(EvolverError, match="seed"):
        evolver.evaluate(evolver.parse("move", "SantaFe-v0"), "SantaFe-v0", seeds)
