"""Users' own policies as players: Stable-Baselines3 models, functions, and objects that act."""

import inspect
import io
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from evolver.core.errors import EvolverError
from evolver.problems.normalization import NOT_NORMALIZED, Normalization, was_normalized
from evolver.problems.policies import Player, torch_seeded
from evolver.problems.probing import global_generators_kept
from evolver.problems.task import Task
from evolver.spaces.action_space import as_batch
from evolver.spaces.inputs import batch_size

# What only training needs. Schedules are pickled code, which another Python may not run, and a
# replay buffer can take gigabytes.
_LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(("learning_rate", "clip_range", "verbose"), 0.0),
    **dict.fromkeys(("lr_schedule", "exploration_schedule", "clip_range_vf", "seed"), None),
    "buffer_size": 1,
    "optimize_memory_usage": False,
    "replay_buffer_class": None,
}


class ModelPolicy(Player):
    """A Stable-Baselines3 model, behind the normalisation that it was trained with.

    `network.obs_to_tensor(preprocessed(observations))` is what the network's own methods take.

    Attributes:
        model: The model. One from a file is for acting, and lacks its schedules and its buffer.
        normalization: Its `VecNormalize` statistics.
        statistics_file: The name of the file that they are from, if any.
    """

    greedy = True

    def __init__(
        self, task: Task, model: Any, normalization: Normalization, statistics_file: str = ""
    ) -> None:
        check_spaces(model, task)
        self.reads_masks = self.plays_alone = _names(model.predict, "action_masks")
        super().__init__(replace(task, obeys_masks=self.reads_masks))
        if self.reads_masks and not self.task.reports_masks:
            raise EvolverError(
                f"the model chooses under action masks, and {task.name} gives none; name a "
                "function that makes it with its ActionMasker"
            )
        self.model, self.normalization = model, normalization
        self.statistics_file = statistics_file
        self.seed(0)

    @classmethod
    def of(cls, model: Any, task: Task) -> "ModelPolicy":
        """A model object, whose statistics are those of the environment that it holds."""
        if (wrapper := model.get_vec_normalize_env()) is not None:
            return cls(task, model, Normalization.of(wrapper))
        check_spaces(model, task)
        if model.get_env() is None and was_normalized(model, task):
            raise EvolverError(
                "the model seems to have been trained under VecNormalize, and has no statistics; "
                'open it with evolver.load("FILE.zip", ENV), which finds them'
            )
        return cls(task, model, NOT_NORMALIZED)

    def __repr__(self) -> str:
        return f"<ModelPolicy {type(self.model).__name__} on {self.task.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        self.model.save(content := io.BytesIO())  # which leaves out its environment
        rest = self.normalization, self.statistics_file
        return _unpacked, (self.task, type(self.model), content.getvalue(), *rest)

    @property
    def network(self) -> Any:
        """The model's torch module."""
        return self.model.policy

    def preprocessed(self, observations: Any) -> Any:
        """One observation or a batch, as `network` was trained on them."""
        return self.normalization(observations)

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def on(self, task: Task) -> "ModelPolicy":
        return ModelPolicy(task, self.model, self.normalization, self.statistics_file)

    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        arguments = self.preprocessed(observations), state, starts, greedy
        keywords = {"action_masks": masks} if self.reads_masks else {}
        if greedy:
            actions, state = self.model.predict(*arguments, **keywords)
        else:
            seed = int(self._rng.integers(2**31))
            with torch_seeded(seed), global_generators_kept():
                np.random.seed(seed)  # noqa: NPY002  (DQN explores with these two)
                self.model.action_space.seed(seed)
                actions, state = self.model.predict(*arguments, **keywords)
        return as_batch(self.task.action_space, actions, lanes), state


class FunctionPolicy(Player):
    """A function of one observation, or an object with `act` and perhaps `reset`.

    It may remember anything, so it is scored on one episode after another.
    """

    greedy = plays_alone = True

    def __init__(self, task: Task, given: Any) -> None:
        self.given = given
        self._act: Callable[..., Any] = getattr(given, "act", given)
        self._reset: Callable[[], Any] | None = getattr(given, "reset", None)
        self.reads_masks = _names(self._act, "action_mask")
        super().__init__(replace(task, obeys_masks=self.reads_masks))

    def seed(self, seed: int) -> None:
        """Any draws are the function's own."""

    def on(self, task: Task) -> "FunctionPolicy":
        return FunctionPolicy(task, self.given)

    def _choose(
        self, observations: Any, lanes: int, state: Any, starts: Any, greedy: bool, masks: Any
    ) -> tuple[np.ndarray, bool]:
        if self._reset and lanes > 1:
            raise EvolverError("an object with reset and act plays one episode at a time")
        if self._reset and (state is None or np.any(starts)):
            self._reset()
        space = self.task.observation_space
        is_batch = batch_size(space, observations) is not None
        seen = iterate(batch_space(space, lanes), observations) if is_batch else [observations]
        actions = [
            self._checked(
                self._act(each, action_mask=None if masks is None else masks[lane])
                if self.reads_masks
                else self._act(each)
            )
            for lane, each in enumerate(seen)
        ]
        return as_batch(self.task.action_space, actions, lanes), True

    def _checked(self, action: Any) -> Any:
        """A `Box` may be overstepped, as in a plain loop. Nothing is rounded to a choice."""
        space = self.task.action_space
        try:
            if isinstance(space, spaces.Tuple | spaces.Dict):
                return action
            numbers = np.asarray(action).reshape(space.shape or ())
            if numbers.dtype.kind in "biuf" and np.isfinite(numbers).all():
                if isinstance(space, spaces.Box):
                    return numbers
                if (whole := numbers.astype(space.dtype)) in space and (whole == numbers).all():
                    return whole
        except (TypeError, ValueError):
            pass
        raise EvolverError(f"the policy returned {action!r:.80}, which is no action of {space}")


def is_model(policy: object) -> bool:
    """Whether it is a Stable-Baselines3 model. That library is not loaded to find out."""
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and isinstance(policy, base.BaseAlgorithm)


def read_model(algorithm: Any, content: bytes) -> Any:
    """A model to act with, from the content of its .zip. This runs the pickles in it."""
    with torch_seeded(0):  # making the network draws its first weights
        left_out: dict[str, Any] = _LEFT_OUT | {"replay_buffer_kwargs": {}}
        return algorithm.load(io.BytesIO(content), device="cpu", custom_objects=left_out)


def check_spaces(model: Any, task: Task) -> None:
    for kind in ("observation", "action"):
        own, given = (getattr(each, f"{kind}_space") for each in (model, task))
        if not _is_alike(own, given):
            raise EvolverError(
                f"the model does not fit {task.name}: its {kind}s are {_outline(own):.200}, not "
                f"{_outline(given):.200}; name the environment with the arguments and wrappers "
                "of training"
            )


def _names(function: Callable[..., Any], parameter: str) -> bool:
    """`**kwargs` does not count: a decorator or a torch module only passes those on."""
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False


def _outline(space: spaces.Space[Any]) -> str:
    """A `Box` prints its bounds first, which can be too long for its shape to show."""
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_outline(part)}' for key, part in space.items())})"
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)


def _is_alike(own: spaces.Space[Any], given: spaces.Space[Any]) -> bool:
    if isinstance(own, spaces.Dict) and isinstance(given, spaces.Dict):
        return own.keys() == given.keys() and all(_is_alike(own[key], given[key]) for key in own)
    if isinstance(own, spaces.Box) and isinstance(given, spaces.Box):
        is_image = len(given.shape) == 3 and given.dtype == np.uint8
        channels_first = given.shape[-1:] + given.shape[:-1]
        return own.shape == given.shape or (is_image and own.shape == channels_first)
    return own == given


def _unpacked(task: Task, algorithm: Any, content: bytes, *rest: Any) -> ModelPolicy:
    return ModelPolicy(task, read_model(algorithm, content), *rest)
