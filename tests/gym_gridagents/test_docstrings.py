"""The examples in the docstrings of the public calls."""

import doctest
import importlib

import gymnasium as gym
import pytest

MODULES = ["", ".env", ".vector", ".sb3", ".game", ".lanes", ".views", ".soccer.parallel"]


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_give_what_they_show(module):
    results = doctest.testmod(importlib.import_module(f"gym_gridagents{module}"))
    gym.registry.pop("HurriedMaze-v0", None)
    assert results.attempted
    assert not results.failed
