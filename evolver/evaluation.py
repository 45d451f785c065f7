"""One way to score every kind of policy."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from evolver.arrays import Floats, Ints
from evolver.controllers.controller import Controller
from evolver.drivers import Policy, policy_driver
from evolver.errors import EvolverError
from evolver.genomes.text import read_program
from evolver.lanes import LanePool
from evolver.requests import Request
from evolver.rollout import roll_out
from evolver.scorer import Scorer
from evolver.task import EnvSource, Task

TEST_EPISODES = 100
MAX_EPISODES = 10_000_000


@dataclass(frozen=True)
class Evaluation:
    """One episode for each seed."""

    seeds: Ints
    returns: Floats
    lengths: Ints

    @property
    def mean(self) -> float:
        return float(self.returns.mean())


def parse(text: str, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None) -> Controller:
    """Read a program that is written in an environment's names."""
    language = Task.of(env, env_kwargs).language
    return Controller(read_program(text, language), language)


def evaluate(
    policy: Policy,
    env: EnvSource,
    seeds: Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    deterministic: bool = True,
) -> Evaluation:
    """Play one episode for each seed: by default, 100 seeds that no search trains on.

    `policy` is a controller, or anything with Stable-Baselines3's `predict`.
    """
    task = Task.of(env, env_kwargs)
    cases = checked_seeds(task.unseen_seeds(TEST_EPISODES) if seeds is None else seeds)
    if isinstance(policy, Controller):
        controller = fitted(policy, task)
        request = Request.every(controller.forest, controller.genome[None], cases)
        with closing(Scorer(task, cache=False)) as scorer:
            (outcome,) = scorer.score([request])
        return Evaluation(cases, outcome.returns, outcome.lengths)
    if not hasattr(policy, "predict"):
        raise EvolverError(f"{policy!r:.80} is no policy; evolver.parse and evolver.load make them")
    with closing(LanePool(task)) as pool:
        drivers = partial(policy_driver, policy, deterministic, task.action_space)
        return Evaluation(cases, *roll_out(pool, cases, drivers))


def fitted(controller: Controller, task: Task) -> Controller:
    """A controller in a task's own language, which may number the same names differently."""
    language = task.language
    if controller.language == language:
        return controller
    try:
        return Controller(read_program(controller.program.pretty(), language), language)
    except EvolverError as error:
        raise EvolverError(f"the program does not fit {task.name}: {error}") from error


def checked_seeds(seeds: Iterable[int], most: int = MAX_EPISODES) -> Ints:
    if not isinstance(seeds, Iterable):
        raise EvolverError(f"seeds must be a list or a range, not {seeds!r}")
    listed = list(islice(seeds, most + 1))
    if not 0 < len(listed) <= most:
        raise EvolverError(f"give between 1 and {most:,} seeds")
    for seed in listed:
        if not (type(seed) is int or isinstance(seed, Integral)) or not 0 <= seed < 2**63:
            raise EvolverError(f"a seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")
    return np.array(listed, np.int64)
