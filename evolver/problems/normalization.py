"""What Stable-Baselines3's `VecNormalize` does to observations, and whether a model needs it."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Flags, Floats
from evolver.problems.probing import random_actions
from evolver.problems.task import Task

_PROBE_STEPS, _PROBE_RESETS = 400, 10
_LEAP = 3.0
"""A change of this many times the largest in random play is taken for no step's doing."""
_SHARE_THAT_LEAPS = 0.25


@dataclass(frozen=True, eq=False)
class Normalization:
    """A `VecNormalize`'s statistics, which no longer change."""

    moments: Mapping[str | None, tuple[Floats, Floats]]
    """The mean and the standard deviation of each normalised key of a `Dict`, or under None those
    of a `Box`. It is empty if only rewards were normalised."""
    clip: float
    last_seen: Any
    """The wrapper's newest batch of observations, as the environment gave them."""

    @classmethod
    def of(cls, wrapper: Any) -> "Normalization":
        """From a `VecNormalize`, or anything with its attributes."""
        running = wrapper.obs_rms if wrapper.norm_obs else {}
        moments = {
            key: (np.array(each.mean, float), np.sqrt(each.var + wrapper.epsilon))
            for key, each in (running if isinstance(running, dict) else {None: running}).items()
        }
        return cls(moments, float(wrapper.clip_obs), getattr(wrapper, "old_obs", None))

    def __call__(self, observations: Any) -> Any:
        """One observation or a batch, as the model saw them in training."""
        done = {
            key: ((_part(observations, key) - mean) / deviation)
            .clip(-self.clip, self.clip)
            .astype(np.float32)
            for key, (mean, deviation) in self.moments.items()
        }
        return done.get(None, observations) if None in done or not done else observations | done

    def fits(self, space: spaces.Space[Any]) -> bool:
        parts: Mapping[Any, Any] = space.spaces if isinstance(space, spaces.Dict) else {None: space}
        return all(
            key in parts and parts[key].shape == mean.shape == deviation.shape
            for key, (mean, deviation) in self.moments.items()
        )

    def was_saved_with(self, model: Any) -> bool:
        """Whether the model's last observation is this wrapper's, which no chance brings about."""
        if self.last_seen is None or model._last_obs is None or not np.size(self.last_seen):
            return False
        return np.array_equal(_numbers(self(self.last_seen)), _numbers(model._last_obs))


NOT_NORMALIZED = Normalization({}, np.inf, None)


def is_surely_plain(model: Any) -> bool:
    """Whether a model shows beyond doubt that its observations were not normalised."""
    can_be = isinstance(model.observation_space, spaces.Box | spaces.Dict)
    return not can_be or (model._last_original_obs is None and model.num_timesteps > 0)


def was_normalized(model: Any, task: Task, known: Sequence[Normalization] = ()) -> bool | None:
    """Whether a model was trained under `VecNormalize`. None if it has kept no trace of training.

    A model does not say so, but it keeps `_last_obs` and `_last_original_obs`. An on-policy one
    has the second only under that wrapper. In an off-policy one it is then the first before
    normalisation, and otherwise the observation of one step earlier.

    Args:
        model: A Stable-Baselines3 model.
        task: Its environment.
        known: Statistics that may be the model's.
    """
    seen, original = model._last_obs, model._last_original_obs
    if is_surely_plain(model):
        return False
    if original is None:
        return None
    if not hasattr(model, "replay_buffer"):
        return True
    if seen is None:
        return None
    after, before = _numbers(seen), _numbers(original)
    change = np.abs(after - before).sum()
    if not change or all(part.dtype.kind != "f" for part in _parts(seen)):
        return False
    if [part.dtype for part in _parts(seen)] != [part.dtype for part in _parts(original)]:
        return True  # normalising gives float32
    if any(np.abs(after - _numbers(each(original))).sum() < change / 4 for each in known):
        return True
    if _is_inside(original, space := model.observation_space) and not _is_inside(seen, space):
        return True
    return not _may_follow(before, after, task)


def _may_follow(before: Floats, after: Floats, task: Task) -> bool:
    """Whether a step or a reset could lead from each row to the next, to judge by random play."""
    starts, olds, news = _random_play(task)
    largest = np.abs(news - olds).max(axis=0)
    if not (moves := largest > 0).any():
        return True
    no_step = np.abs(after - before) > _LEAP * largest
    no_start = np.abs(after - starts.mean(axis=0)) > np.ptp(starts, axis=0) + largest
    shares = np.minimum(no_step[:, moves].mean(axis=1), no_start[:, moves].mean(axis=1))
    is_angle = _on_circle(np.vstack([news, before])).all(axis=0) & moves[1:] & moves[:-1]
    return bool(shares.mean() < _SHARE_THAT_LEAPS and _on_circle(after)[:, is_angle].all())


def _random_play(task: Task) -> tuple[Floats, Floats, Floats]:
    """First observations, those before each step, and those after it."""
    olds, news = [], []
    with closing(task.guarded()) as env:
        starts = np.vstack([_numbers(env.reset(seed=n)[0], 1) for n in range(_PROBE_RESETS)])
        last = starts[-1:]
        for number, action in enumerate(random_actions(env, 0, _PROBE_STEPS)):
            observation, _, *ends, _ = env.step(action)
            olds.append(last)
            news.append(_numbers(observation, 1))
            last = _numbers(env.reset(seed=number)[0], 1) if any(ends) else news[-1]
    return starts, np.vstack(olds), np.vstack(news)


def _on_circle(rows: Floats) -> Flags:
    """Which neighbouring entries could be an angle's cosine and sine, which normalising spoils."""
    return np.asarray(np.abs(np.hypot(rows[:, 1:], rows[:, :-1]) - 1) < 1e-4)


def _is_inside(observations: Any, space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Dict):
        return all(_is_inside(observations[key], part) for key, part in space.items())
    if not isinstance(space, spaces.Box):
        return True
    return bool(((space.low <= observations) & (observations <= space.high)).all())


def _part(observations: Any, key: str | None) -> np.ndarray:
    return np.asarray(observations if key is None else observations[key])


def _parts(observations: Any) -> list[np.ndarray]:
    keys = sorted(observations) if isinstance(observations, dict) else [None]
    return [_part(observations, key) for key in keys]


def _numbers(observations: Any, lanes: int | None = None) -> Floats:
    """A batch, in shape (lanes, entries)."""
    return np.hstack([p.reshape(lanes or len(p), -1) for p in _parts(observations)], dtype=float)
