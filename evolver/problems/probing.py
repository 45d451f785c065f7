"""Finding out by random play what an environment does not say, or may say wrongly.

These are guesses. They steer a search and the cache, and never replace a reported episode.
"""

import copy
import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from evolver.core.clock import pulse
from evolver.problems.environments import Env
from evolver.spaces.inputs import Inputs

Episode = list[tuple[Any, float, bool]]
"""Each observation, with its reward and whether it ends the episode."""

_MOST_TRIALS, _LONGEST_TRIAL, _SAMPLE_STEPS = 24, 200, 50
# Any difference settles that seeds matter, but showing that they do not takes longer.
_ENOUGH_STEPS, _ENOUGH_IF_ALL_ALIKE = 600, 3600


class Traits(NamedTuple):
    seed_matters: bool
    repeats: bool
    """Whether a seed and the actions fix an episode."""
    observations: list[Any]


def probe(env: Env, step_limit: int) -> Traits:
    """Play the same random actions twice on one seed and once on another, a few times over."""
    seed_matters, repeats, steps, observations = False, True, 0, []
    for trial in range(_MOST_TRIALS):
        actions = random_actions(env, trial, min(step_limit, _LONGEST_TRIAL))
        first, other, again = (play(env, 2 * trial + offset, actions) for offset in (0, 1, 0))
        repeats &= are_alike(first, again)
        seed_matters |= not (repeats and are_alike(first, other))
        observations += [observation for observation, *_ in first + other]
        steps += len(first) + len(other) + len(again)
        if steps >= (_ENOUGH_STEPS if seed_matters else _ENOUGH_IF_ALL_ALIKE):
            break
    return Traits(seed_matters, repeats, observations)


def sample(env: Env, step_limit: int) -> list[float] | None:
    """See `Task.sample`."""
    actions, space = random_actions(env, 0, min(step_limit, _SAMPLE_STEPS)), env.observation_space
    episode, again = (play(env, 0, actions) for _ in range(2))
    if not (space.is_np_flattenable and are_alike(episode, again)):
        return None
    observations, rewards, _ = zip(*episode, strict=True)
    seen = np.array([Inputs(space).rows(each, 1) for each in observations], np.float64)
    sums = [
        len(episode),
        sum(rewards),
        *(float(side.sum()) for side in (seen.clip(0), seen.clip(None, 0))),
    ]
    return sums if np.isfinite(sums).all() else None


def are_independent(env: Env, other: Env, step_limit: int) -> bool:
    """Whether playing one copy leaves another's episode alone, global generators aside."""
    actions, others = (
        random_actions(env, seed, min(step_limit, _LONGEST_TRIAL)) for seed in (0, 1)
    )

    def disturb(step: int) -> None:
        with global_generators_kept():
            play(other, 1 + step, others)

    return are_alike(play(env, 0, actions), play(env, 0, actions, disturb))


def random_actions(env: Env, seed: int, count: int) -> list[Any]:
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def play(
    env: Env, seed: int, actions: list[Any], before_step: Callable[[int], None] | None = None
) -> Episode:
    """Take the actions until the episode ends. `env` must copy its observations."""
    episode = [(env.reset(seed=seed)[0], 0.0, False)]
    for step, action in enumerate(actions):
        if before_step and not step & (step - 1):  # at 0, 1, 2, 4, ..., as a reset may be slow
            before_step(step)
        pulse.beat()
        observation, reward, terminated, truncated, _ = env.step(action)
        episode.append((observation, float(reward), terminated or truncated))
        if terminated or truncated:
            break
    return episode


def are_alike(first: Episode, second: Episode) -> bool:
    return list(map(pickle.dumps, first)) == list(map(pickle.dumps, second))


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Put Python's and NumPy's global generators back after this block."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
