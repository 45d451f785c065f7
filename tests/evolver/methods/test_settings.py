"""The paper's values, and the checks on a user's."""

import numpy as np
import pytest

import evolver
from evolver import EvolverError
from evolver.core.settings import fields, flattened
from evolver.methods.catalogue import METHODS
from evolver.problems.task import Task

GARBAGE, ANT = "GarbageCollection-v0", "SantaFe-v0"
RATES = ("tournament", "elites", "crossover", "node_mutation", "subtree_mutation", "inversion")
TABLE_3 = dict(zip(RATES, (2, 1, 0.8, 0.05, 0.1, 0.2), strict=True)) | {"max_depth": 6}
TABLE_4 = {
    **dict(zip(RATES, (4, 1, 1.0, 0, 0, 0), strict=True)),
    **dict(zip((f"diversity.{r}" for r in RATES), (2, 0, 0.8, 0.2, 0.1, 0.1), strict=True)),
    "crossover_points": "depth-dependent",
    "diversity.crossover_points": "uniform",
    "diversity.migration": 100,
    "diversity.newcomers": 0.1,
}
KOZA = {"population": 500, "generations": 51, "selection": "proportionate", "max_depth": 17}
KOZA |= {"crossover": 0.9, "inner_bias": 0.9, "creation": "ramped", "elites": 0, "trees": 1}
KOZA |= {"node_mutation": 0, "subtree_mutation": 0, "inversion": 0}


def settings(env_id, method, **given):
    return flattened(METHODS[method].settings_for(Task.of(env_id), given).model_dump())


@pytest.mark.parametrize(
    ("env_id", "method", "expected"),
    [
        (GARBAGE, "gp", {**TABLE_3, "trees": 1, "population": 300, "generations": 1000}),
        (GARBAGE, "gp-cn", {**TABLE_3, "trees": 2, "cases": 10, "progn": False, "goal": 10}),
        (ANT, "gp-cn", {"population": 500, "generations": 10_000, "cases": 1, "progn": True}),
        (ANT, "gp-cn-cp", {**TABLE_3, "tables.share": 0.25, "tables.alpha": 0.5, "periods": None}),
        (GARBAGE, "gp-cn-il", {**TABLE_4, "tables": None}),
        (GARBAGE, "gp-cn-il-e", {**TABLE_4, "periods.gamma": 12, "periods.gamma_every": 100}),
        (ANT, "gp-cn-e", {"periods.gamma": 16, "periods.gamma_every": 1000}),
        (ANT, "gp-cn-il-cp-e", {**TABLE_4, "tables.elite": 0.1, "periods.mutation": 0.05}),
        (GARBAGE, "gnp-cn", {"nodes": 18, "controls": 10, "crossover": 0.1, "mutation": 0.01}),
        (ANT, "koza", KOZA),
    ],
)
def test_defaults_are_the_published_values(env_id, method, expected):
    found = settings(env_id, method)
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("given", "name", "value"),
    [
        ({"max_episodes": 1e6}, "max_episodes", 1_000_000),
        ({"max-depth": np.int32(4)}, "max_depth", 4),
        ({"goal": "None"}, "goal", None),
        ({"creation": "FULL"}, "creation", "full"),
        ({"Selection": "Over_Selection"}, "selection", "over-selection"),
        ({"tables": True}, "tables.alpha", 0.5),
        ({"tables.alpha": 0.1}, "tables.share", 0.25),
        ({"diversity": False}, "diversity", None),
        ({"diversity": {"tournament": 3}}, "diversity.node_mutation", 0.2),
        ({"population": 30}, "diversity.migration", 10),
    ],
)
def test_ways_to_give_a_setting(given, name, value):
    assert settings(ANT, "gp-cn-il", **given)[name] == value


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"populaton": 5}, "did you mean 'population'"),
        ({"max_episode_steps": 600}, "not a setting: .*env_kwargs"),
        ({"population": 2.5}, "population cannot be 2.5"),
        ({"population": True}, "population cannot be True"),
        ({"crossover": 80}, "less than or equal to 1"),
        ({"crossover": np.nan}, "crossover cannot be nan"),
        ({"selection": "rank"}, "'proportionate'"),
        ({"tables": 3}, "true or false"),
        ({"tables.alpha": 0}, "tables.alpha cannot be 0"),
        ({"elites": 500}, "fewer than the population"),
        ({"exclusive": True}, "add up to at most 1"),
        ({"periods": True}, "trees of 2 or more"),
        ({"diversity.migration": 251}, "fit an island of 250"),
        ({"population": 10**6, "cases": 10**5}, "GiB of memory"),
        ({"population": 10**6, "trees": 1000, "creation": "full"}, "GiB of memory"),
        ({"method": "gnp-cn", "population": 10**6, "nodes": 10**4}, "GiB of memory"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_made(given, message, tmp_path):
    with pytest.raises(EvolverError, match=message):
        evolver.evolve(ANT, out=tmp_path / "run", **({"method": "gp"} | given))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", METHODS)
def test_every_setting_says_what_it_means(method):
    assert not [name for name, field in fields(METHODS[method].settings) if not field.description]


@pytest.mark.parametrize("method", METHODS)
def test_every_methods_settings_are_listed_without_naming_an_environment(method, evolver_cli):
    assert "max_episodes" in evolver_cli("methods", method).out
