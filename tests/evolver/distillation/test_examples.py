"""How much each choice counts, and what a teacher's advice is."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, PPO

import evolver
from evolver.core.rng import seeded
from evolver.distillation import examples as module
from evolver.distillation.examples import Examples
from evolver.distillation.teacher import Episode, Teacher
from evolver.problems.task import Task
from evolver.spaces.interface import Interface
from tests.evolver.distillation.stored.regenerate import TINY_PPO
from tests.evolver.distillation.worlds import LENGTH, quiz

INTERFACE = Interface.of(spaces.Discrete(1000), spaces.Discrete(2), {})


def gathered(chances, taken, loss):
    chances, count = np.array(chances), len(taken)
    advised, allowed = chances.argmax(axis=1)[:, None] + 0.0, np.ones((count, 2), bool)
    rows, examples = np.arange(count)[:, None] + 0.0, Examples(INTERFACE, False)
    examples.note(Episode(0.0, rows, allowed, np.array(taken)[:, None], advised, chances), loss)
    examples.gather(seeded(0))
    return examples


def test_a_choice_costs_more_the_surer_the_teacher_is():
    even, leaning, sure = gathered([[0.5, 0.5], [0.7, 0.3], [1, 0]], [0, 0, 0], 0).costs
    assert not (even.any() or leaning[0] or sure[0])
    assert 0 < leaning[1] < sure[1] / 3


def test_a_loss_is_blamed_on_the_steps_that_left_the_advice():
    before, after = (gathered([[1, 0]] * 3, [0, 1, 0], loss).weights for loss in (0, 0.8))
    assert after - before == pytest.approx([0, 0.8, 0])


def test_a_sample_of_too_many_examples_keeps_their_weight(monkeypatch):
    arguments = [[1, 0]] * 1000, [1] * 10 + [0] * 990, 1.0
    whole = gathered(*arguments)
    monkeypatch.setattr(module, "_MOST_ROWS", 200)
    sample = gathered(*arguments)
    assert len(sample.rows) == 200
    assert sample.rows[:10].ravel().tolist() == list(range(10))
    assert sample.costs.sum() == pytest.approx(whole.costs.sum(), rel=0.05)


@pytest.mark.parametrize(
    "actions", [spaces.Discrete(3), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])]
)
def test_a_models_chances_are_how_often_it_samples_each_action(actions):
    env = quiz(spaces.Box(-1, 1, (3,)), actions, lambda *_: 0)
    model = PPO("MlpPolicy", env.make(), seed=0, device="cpu")
    with torch.no_grad():
        model.policy.action_net.weight *= 200
    episode = Teacher(model, Task.of(env)).demonstrate(0, True)
    assert len(episode.inputs) == LENGTH
    drawn = model.predict(np.tile(episode.inputs[0], (4000, 1)))[0].reshape(4000, -1)
    shares = np.concatenate([np.bincount(column.astype(int)) / 4000 for column in drawn.T])
    assert episode.chances[0] == pytest.approx(shares, abs=0.03)
    assert (episode.taken == episode.advised).all()


def test_a_dqn_prefers_its_own_action():
    model = DQN("MlpPolicy", gym.make("CartPole-v1"), buffer_size=1, seed=0, device="cpu")
    episode = Teacher(model, Task.of("CartPole-v1")).demonstrate(0, True)
    assert (episode.chances.argmax(axis=1) == episode.advised[:, 0]).all()
    assert episode.chances.min() > 0


def test_a_teacher_with_a_history_advises_on_its_own_view_of_the_programs_episode():
    task = Task.of("GarbageCollection-v0", {"max_episode_steps": 20})
    policy = evolver.train_ppo(task, history=2, validation_cases=1, test_cases=1, **TINY_PPO).best
    program = task.read("(progn3 move move left)")
    episode = Teacher(policy, task).follow(program, 7, None)
    plain, own = task.make(), policy.task.make()
    seen, view = plain.reset(seed=7)[0], own.reset(seed=7)[0]
    program.reset()
    for inputs, (advised,) in zip(episode.inputs, episode.advised, strict=True):
        assert (inputs.tolist(), advised) == (
            seen.tolist(),
            policy.predict(view, None, None, True)[0],
        )
        action = program.act(seen)
        seen, view = plain.step(action)[0], own.step(action)[0]
