import sys

import gymnasium as gym
import pytest


@pytest.fixture
def register():
    """Register an environment as Homemade-v0. Ids that a test registers go when it ends."""
    before = set(gym.registry)

    def add(entry_point, **options):
        gym.register("Homemade-v0", entry_point, **{"max_episode_steps": 12, **options})
        return "Homemade-v0"

    yield add
    for name in gym.registry.keys() - before:
        del gym.registry[name]


@pytest.fixture
def own_module(tmp_path, register):
    """Write mine.py into the folder that `evolver_cli` runs in."""
    yield (tmp_path / "mine.py").write_text
    sys.modules.pop("mine", None)
