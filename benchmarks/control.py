"""Evolve expression policies for Gymnasium's control tasks, and test them on 100 unseen seeds.

    python benchmarks/control.py [--envs CartPole-v1 ...] [--seeds 0 1 2 3 4]

The settings are the defaults, less the time limit, so that a busy machine gives the same runs.
"""

import argparse
import time

import evolver
from evolver.methods.catalogue import find_method
from evolver.task import Task

TARGETS = {
    "CartPole-v1": 475,
    "MountainCar-v0": -110,
    "Acrobot-v1": -100,
    "MountainCarContinuous-v0": 90,
    "Pendulum-v1": -200,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--envs", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    options = parser.parse_args()
    evolver.evolve("CartPole-v1", seed=1000, env_kwargs={"max_episode_steps": 5}, generations=2)
    for env in options.envs:
        defaults = find_method("formulas").settings_for(Task.of(env), {})
        budget = {"generations": defaults.generations, "max_episodes": defaults.max_episodes}
        passed = 0
        for seed in options.seeds:
            start = time.process_time()
            run = evolver.evolve(env, seed=seed, **budget)
            seconds = time.process_time() - start
            passed += run.unseen >= TARGETS[env]
            print(
                f"{env} seed {seed}: mean {run.unseen:.1f}, {run.episodes:,} episodes, "
                f"{seconds:.1f} CPU s, {run.best.size} nodes, stopped by {run.stopped}",
                *(f"    {name} = {formula}" for name, formula in run.best.formulas.items()),
                sep="\n",
                flush=True,
            )
        print(f"{env}: {passed} of {len(options.seeds)} runs reach {TARGETS[env]}\n", flush=True)


if __name__ == "__main__":
    main()
