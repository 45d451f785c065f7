"""Finding out by random play what an environment does not say, or may say wrongly.

These are guesses. They steer a search and the cache, and never replace a reported episode.
"""

import copy
import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from evolver.core.clock import CutShort, pulse
from evolver.problems.environments import Env, Guarded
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
    cut_at: int | None = None
    """The steps that were played, if that was fewer than it takes."""


def probe(env: Env, step_limit: int, most_steps: int | None = None) -> Traits:
    """Play the same random actions twice on one seed and once on another, a few times over.

    If the pulse cuts this short, giving `cut_at` as `most_steps` gets the same traits again.
    """
    seed_matters, repeats, steps, counted = False, True, 0, _Counted(env, most_steps)
    observations: list[Any] = []
    for trial in range(_MOST_TRIALS):
        actions = random_actions(env, trial, min(step_limit, _LONGEST_TRIAL))
        counted.seen = []
        try:
            first, other, again = (play(counted, 2 * trial + n, actions) for n in (0, 1, 0))
        except CutShort:  # with no whole trial to go by, assume the worst
            seen = observations + counted.seen
            return Traits(seed_matters or not trial, repeats and trial > 0, seen, counted.steps)
        repeats &= are_alike(first, again)
        seed_matters |= not (repeats and are_alike(first, other))
        observations += [observation for observation, *_ in first + other]
        steps += len(first) + len(other) + len(again)
        if steps >= (_ENOUGH_STEPS if seed_matters else _ENOUGH_IF_ALL_ALIKE):
            break
    return Traits(seed_matters, repeats, observations)


class _Counted(gym.Wrapper[Any, Any, Any, Any]):
    """Notes observations, and allows so many steps."""

    def __init__(self, env: Env, most_steps: int | None) -> None:
        super().__init__(env)
        self.steps, self._most_steps = 0, most_steps
        self.seen: list[Any] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.seen.append((result := self.env.reset(seed=seed))[0])
        return result

    def step(self, action: Any) -> Any:
        if self.steps == self._most_steps:
            raise CutShort
        self.seen.append((result := self.env.step(action))[0])
        self.steps += 1
        return result


def sample(env: Env, step_limit: int) -> list[float] | None:
    """See `Task.sample`."""
    actions, space = random_actions(env, 0, min(step_limit, _SAMPLE_STEPS)), env.observation_space
    try:
        episode, again = (play(env, 0, actions) for _ in range(2))
    except CutShort:
        return None
    if not (space.is_np_flattenable and are_alike(episode, again)):
        return None
    observations, rewards, _ = zip(*episode, strict=True)
    seen = np.array([Inputs(space).rows(each, 1) for each in observations], np.float64)
    with np.errstate(over="ignore"):
        sides = [float(side.sum()) for side in (seen.clip(0), seen.clip(None, 0))]
    sums = [len(episode), sum(rewards), *sides]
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


def random_returns(env: Guarded, seeds: range, cutoff: int, enough_steps: int) -> Iterator[float]:
    """A random policy's return on each seed, until it has taken enough steps."""
    space: Any = copy.deepcopy(env.action_space)
    space.seed(0)
    takes_mask = isinstance(space, gym.spaces.Discrete)
    for seed in seeds:
        env.reset(seed=seed)
        total = 0.0
        for _ in range(cutoff):
            pulse.beat()
            mask = env.mask.ravel().astype(np.int8) if takes_mask and env.mask is not None else None
            _, reward, terminated, truncated, _ = env.step(space.sample(mask))
            total, enough_steps = total + reward, enough_steps - 1
            if terminated or truncated:
                break
        yield total
        if enough_steps <= 0:
            return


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
