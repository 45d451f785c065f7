"""Each public call is documented, and the examples in all docstrings run."""

import doctest
import inspect
import pkgutil
from functools import partial
from importlib import import_module

import gymnasium
import pytest

import evolver
import gym_gridagents

MODULES = [
    module.name
    for package in (evolver, gym_gridagents)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    if not module.name.endswith("__main__")
]
CALLS = [name for name in evolver.__all__ if inspect.isfunction(getattr(evolver, name))]


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_gives_its_arguments_result_errors_and_an_example(name):
    call = getattr(evolver, name)
    text, signature = inspect.getdoc(call), inspect.signature(call)
    returns = ["Returns:"] if signature.return_annotation is not None else []
    assert [part for part in ["Args:", *returns, "Raises:", ">>>"] if part not in text] == []
    if "so are the other arguments" not in text:
        assert [parameter for parameter in signature.parameters if parameter not in text] == []


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"evolver": evolver, "gym": gymnasium, "partial": partial}
    results = [doctest.testmod(import_module(name), extraglobs=names) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 30
