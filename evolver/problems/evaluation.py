"""One way to score every kind of policy."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any, cast

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.languages.batched import Act, BatchedPolicy
from evolver.languages.controller import Controller
from evolver.problems.base import FAILED, Request
from evolver.problems.episodes import Episodes
from evolver.problems.own_policies import FunctionPolicy, ModelPolicy, is_model
from evolver.problems.policies import AnyPolicy, Player, Policy, RandomPolicy, torch_seeded
from evolver.problems.rollout import Rollouts
from evolver.problems.task import EnvSource, Task, unseen_seeds
from evolver.spaces.action_space import as_batch
from evolver.spaces.inputs import refuse_nan

TEST_EPISODES = 100
MAX_EPISODES = 10_000_000
_MOST_COPIES = 32


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. `str()` gives a one-line summary.

    Attributes:
        seeds: Each episode's seed.
        returns: Each episode's sum of rewards.
        lengths: Each episode's number of steps.

    Example:
        >>> print(evolver.evaluate(evolver.parse("move", "SantaFe-v0"), "SantaFe-v0"))
        return 3 in 400 steps
    """

    seeds: Ints
    returns: Floats
    lengths: Ints

    @property
    def mean(self) -> float:
        """The mean return."""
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


def parse(text: str, env: EnvSource, env_kwargs: Mapping[str, Any] | None = None) -> Controller:
    """Read a program that is written in an environment's names.

    Args:
        text: The program, in any language that suits the environment.
        env: An id, `MODULE:ID`, `MODULE:FUNCTION`, a function that makes an environment, or one.
        env_kwargs: Arguments for the environment.

    Returns:
        A controller, with `reset`, `act` and `predict`.

    Raises:
        EvolverError: The text is no such program. The message gives the line and the column.

    Example:
        >>> evolver.parse("(if-food-ahead move right)", "SantaFe-v0").size
        3
    """
    if not isinstance(text, str):
        raise EvolverError(f"parse takes text, not {type(text).__name__}; evolver.load opens files")
    if os.path.splitext(text)[1] and os.path.isfile(text):  # noqa: PTH113, PTH122  (Path's can raise)
        raise EvolverError(f"{text} is a file, and parse takes text; evolver.load opens files")
    return Task.of(env, env_kwargs).read(text)


def evaluate(
    policy: AnyPolicy,
    env: EnvSource,
    seeds: Iterable[int] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    deterministic: bool | None = None,
) -> Evaluation:
    """Score a policy, as a plain loop of `reset` and `step` would.

    Args:
        policy: A controller; a Stable-Baselines3 model, or anything with its `predict`; a
            function from an observation to an action; or an object with `reset` and `act`.
        env: An id, `MODULE:ID`, `MODULE:FUNCTION`, a function that makes an environment, or one.
        seeds: One for each episode; they also fix what a policy samples. By default 100 that no
            search trains on, of which one is kept if the environment rightly says that its seed
            changes nothing.
        env_kwargs: Arguments for the environment.
        deterministic: Whether to play greedily or by sampling. By default a PPO run's policy
            plays the way that validated better, and any other greedily.

    Returns:
        Each episode's return and length, and the mean return.

    Raises:
        EvolverError: The policy does not fit the environment, a reward or an observation is NaN,
            or a formula overflows.

    Example:
        >>> koza = evolver.load("scripted", "SantaFe-v0")
        >>> evolver.evaluate(koza, "SantaFe-v0").mean
        79.0
    """
    task, greedy = Task.of(env, env_kwargs), is_greedy(policy, deterministic)
    cases = checked_seeds(unseen_seeds(TEST_EPISODES) if seeds is None else seeds)
    policy = ready_for(policy, task)
    if isinstance(policy, Controller):
        returns, lengths = play_program(policy, task, cases)
    else:
        # Someone else's model sends what it chooses, as it would in a plain loop.
        own = policy.task if isinstance(policy, Player) else replace(task, obeys_masks=False)
        with closing(Rollouts(own, one_by_one=plays_alone(policy))) as rollouts:
            returns, lengths = play_by_predict(policy, rollouts, cases, greedy)
    kept = 1 if seeds is None and greedy and task.confirms_no_chance(returns) else len(cases)
    return Evaluation(cases[:kept], returns[:kept], lengths[:kept])


def play_program(
    controller: Controller, task: Task, seeds: Ints, rival: Controller | None = None
) -> tuple[Floats, Ints]:
    """A program's returns and lengths, in compiled code. With a `rival`, they play matches."""
    sides = [Request.every(c.forest, c.genome[None], seeds) for c in (rival, controller) if c]
    with closing(Episodes(task, cache=False)) as problem:
        (outcome,) = problem.score([sides[-1]._replace(rivals=sides[0] if rival else None)])
    if len(failed := seeds[outcome.returns == FAILED]):
        raise EvolverError(
            f"a formula overflows or divides by zero in {len(failed):,} of {len(seeds):,} "
            f"episodes, first on seed {failed[0]}"
        )
    return outcome.returns, outcome.lengths


def play_by_predict(
    policy: Policy, rollouts: Rollouts, seeds: Ints, greedy: bool, max_copies: int | None = None
) -> tuple[Floats, Ints]:
    """A call of `predict` is slow, so copies play side by side where that is known to be safe."""
    draws = int(np.random.SeedSequence(seeds.view(np.uint32)).generate_state(1)[0])
    task, most = rollouts.task, min(_MOST_COPIES, max_copies or _MOST_COPIES)
    is_alone = plays_alone(policy)

    def start(episodes: Ints) -> tuple[Act, None]:
        state, starts = None, np.ones(len(episodes), bool)

        def act(observations: Any, mask: Flags | None = None) -> np.ndarray:
            nonlocal state, starts
            refuse_nan(observations)
            masks = {} if mask is None else {"action_masks": mask}
            actions, state = policy.predict(observations, state, starts, greedy, **masks)
            starts = np.zeros_like(starts)
            return as_batch(task.action_space, [actions] if is_alone else actions, len(episodes))

        return act, None

    if isinstance(policy, Player):
        policy.seed(draws)
    with torch_seeded(draws):
        copies = most if task.is_gymnasiums_own and not task.is_one_object else 1
        copies = 0 if is_alone else copies
        return rollouts.play(seeds, start, BatchedPolicy.most_lanes, copies)


def plays_alone(policy: Policy) -> bool:
    return isinstance(policy, Player) and policy.plays_alone


def is_greedy(policy: AnyPolicy, wish: bool | None = None) -> bool:
    """Whether a policy plays without chance. Programs and the random policy have no choice."""
    if isinstance(policy, Controller | RandomPolicy):
        return isinstance(policy, Controller)
    if wish is None:
        return policy.greedy if isinstance(policy, Player) else True
    return wish


def ready_for(policy: AnyPolicy, task: Task) -> Policy:
    """A policy to play `task` with. One of ours is copied, so that the caller's keeps its place."""
    check_policy(policy)
    if isinstance(policy, Player):
        return policy.on(task)
    if is_model(policy):
        return ModelPolicy.of(policy, task)
    if not isinstance(policy, Controller):
        return cast(Policy, policy) if hasattr(policy, "predict") else FunctionPolicy(task, policy)
    if policy.language in task.languages:
        return Controller(policy.program, policy.language, trusted=True)
    try:  # another task may number the same names differently
        return task.read(policy.text)
    except EvolverError as error:
        raise EvolverError(f"the program does not fit {task.name}: {error}") from error


def is_policy(given: object) -> bool:
    return hasattr(given, "predict") or callable(getattr(given, "act", given))


def check_policy(policy: object) -> None:
    if isinstance(policy, type):
        raise EvolverError(f"{policy.__name__} is a class, and no policy; pass an instance of it")
    if not is_policy(policy):
        raise EvolverError(
            f"{policy!r:.80} is no policy; give one such as run.best, what evolver.parse or "
            "evolver.load returns, or a function from an observation to an action"
        )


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
