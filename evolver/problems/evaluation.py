"""One way to score every kind of policy."""

import copy
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.drivers import Policy, policy_driver
from evolver.languages.controller import BaseController
from evolver.problems.base import FAILED, Request
from evolver.problems.lanes import LanePool
from evolver.problems.policies import Player, RandomPolicy
from evolver.problems.rollout import roll_out
from evolver.problems.task import FIRST_UNSEEN_SEED, EnvSource, Task

TEST_EPISODES = 100
MAX_EPISODES = 10_000_000
# Held while torch's global generator is on loan.
TORCH_LOCK = threading.RLock()


@dataclass(frozen=True)
class Evaluation:
    """One episode for each seed."""

    seeds: Ints
    returns: Floats
    lengths: Ints

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    def __str__(self) -> str:
        returns = self.returns
        if len(returns) == 1:
            return f"return {self.mean:g} in {self.lengths[0]} steps"
        return (
            f"mean return {self.mean:.4g} (sd {returns.std(ddof=1):.3g}, {returns.min():g} to "
            f"{returns.max():g}), mean length {self.lengths.mean():.4g}, "
            f"on {len(returns):,} seeds from {self.seeds.min()}"
        )


def parse(text: str, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None) -> BaseController:
    """Read a program that is written in an environment's names."""
    if not isinstance(text, str):
        raise EvolverError(f"parse takes text, not {type(text).__name__}; evolver.load opens files")
    language = Task.of(env, env_kwargs).language
    return language.controller(language.read(text))


def evaluate(
    policy: Policy,
    env: EnvSource,
    seeds: Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    deterministic: bool | None = None,
) -> Evaluation:
    """Play one episode for each seed: by default, 100 seeds that no search trains on.

    `policy` is a controller, or anything with Stable-Baselines3's `predict`. `deterministic`
    plays it greedily or by sampling; by default a PPO run's policy plays the way that validated
    better, and any other greedily. The seeds fix the samples too.
    """
    task = Task.of(env, env_kwargs)
    greedy = is_greedy(policy, deterministic)
    cases = checked_seeds(unseen_seeds(task, greedy) if seeds is None else seeds)
    if isinstance(policy, BaseController):
        controller = fitted(policy, task)
        request = Request.every(controller.forest, controller.genome[None], cases)
        with closing(controller.language.scorer(task, cache=False)) as scorer:
            (outcome,) = scorer.score([request])
        if len(failed := cases[outcome.returns == FAILED]):
            raise EvolverError(
                f"a formula overflows or divides by zero in {len(failed):,} of {len(cases):,} "
                f"episodes, first on seed {failed[0]}"
            )
        return Evaluation(cases, outcome.returns, outcome.lengths)
    policy = ready_for(policy, task)
    draws = int(np.random.SeedSequence(cases.view(np.uint32)).generate_state(1)[0])
    if isinstance(policy, Player):
        policy.seed(draws)
        task = policy.task
    with closing(LanePool(task)) as pool, _torch_seeded(draws):
        drivers = partial(policy_driver, policy, greedy, task.action_space)
        return Evaluation(cases, *roll_out(pool, cases, drivers))


def is_greedy(policy: Policy, wish: bool | None = None) -> bool:
    """Whether a policy plays without chance. Programs and the random policy have no choice."""
    if isinstance(policy, BaseController | RandomPolicy):
        return isinstance(policy, BaseController)
    if wish is None:
        return policy.greedy if isinstance(policy, Player) else True
    return wish


def unseen_seeds(task: Task, greedy: bool, count: int = TEST_EPISODES) -> range:
    """Seeds for testing. A policy that samples needs them all, even where seeds change nothing."""
    every = range(FIRST_UNSEEN_SEED, FIRST_UNSEEN_SEED + count)
    return task.unseen_seeds(count) if greedy else every


@contextmanager
def _torch_seeded(seed: int) -> Iterator[None]:
    """Fix what a Stable-Baselines3 model samples, and leave the caller's generators alone."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with TORCH_LOCK, torch.random.fork_rng(devices):
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            generator.manual_seed(seed)
        yield


def fitted(controller: BaseController, task: Task) -> BaseController:
    """A controller in a task's own language, which may number the same names differently."""
    language = task.language
    if controller.language == language:
        return controller
    try:
        return language.controller(language.read(controller.program.pretty()))
    except EvolverError as error:
        raise EvolverError(f"the program does not fit {task.name}: {error}") from error


def ready_for(policy: Policy, task: Task) -> Policy:
    """A policy to play `task` with. One of ours is copied, so that the caller's keeps its place."""
    if isinstance(policy, BaseController):
        return copy.copy(fitted(policy, task))
    check_policy(policy)
    return policy.on(task) if isinstance(policy, Player) else policy


def check_policy(policy: object) -> None:
    if not hasattr(policy, "predict"):
        raise EvolverError(f"{policy!r:.80} is no policy; evolver.parse and evolver.load make them")


def checked_seeds(seeds: Iterable[int], most: int = MAX_EPISODES) -> Ints:
    if not isinstance(seeds, Iterable):
        raise EvolverError(f"seeds must be a list or a range, not {seeds!r}")
    listed = [] if isinstance(seeds, range) and seeds[most:] else list(islice(seeds, most + 1))
    if not 0 < len(listed) <= most:
        raise EvolverError(f"give between 1 and {most:,} seeds")
    for seed in listed:
        if not (type(seed) is int or isinstance(seed, Integral)) or not 0 <= seed < 2**63:
            raise EvolverError(f"a seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")
    return np.array(listed, np.int64)
