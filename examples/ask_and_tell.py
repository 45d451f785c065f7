"""Drive a search yourself, scoring its programs however you like.

Here the ant has 100 steps, and each turn costs it a twentieth of a pellet.
"""

import gymnasium as gym

import evolver

MOVE = 0
env = gym.make("gym_gridagents:SantaFe-v0", max_episode_steps=100)


def score(controller, seed):
    controller.reset()
    observation, _ = env.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        action = controller.act(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        total += reward - 0.05 * (action != MOVE)
        over = terminated or truncated
    return total


search = evolver.make_search("SantaFe-v0", method="gp", seed=0, population=100)
while search.generation < 10:
    request = search.ask()
    generation = search.tell([score(controller, seed) for controller, seed in request.pairs()])
    print(f"generation {search.generation}: best {generation.best:.2f}, mean {generation.mean:.2f}")
print(search.best.program.pretty())
