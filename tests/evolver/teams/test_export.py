import random

import gymnasium as gym
import pytest

import evolver
from evolver.problems.task import Task
from tests.evolver.samples import KINDS, random_text

SOCCER = "GridSoccer-v0"


@pytest.mark.parametrize("kind", [*KINDS, "team"])
def test_an_exported_team_acts_as_its_controller(kind):
    rng, task, env = random.Random(0), Task.of(SOCCER), gym.make(SOCCER)
    player = task.languages[0]
    for _ in range(5):
        trees = " ".join(random_text(rng, player, "tree") for _ in range(3))
        text = f"(team {trees})" if kind == "team" else random_text(rng, player, kind)
        team, module = evolver.parse(text, task), {}
        exec(evolver.export(team), module)
        for seed in (0, 1):
            team.reset()
            module["reset"]()
            observation = env.reset(seed=seed)[0]
            for _ in range(25):
                actions = module["act"](observation)
                assert actions == team.act(observation).tolist()
                observation = env.step(actions)[0]
    with pytest.raises(ValueError, match="3 players needs 11 readings"):
        module["act"](observation[:11])
