"""Policies as expressions: a tree for each action, or for each dimension of the action."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.genomes.tree import Program
from evolver.languages.base import BaseLanguage
from evolver.languages.decisions.language import batch_size, misfit
from evolver.languages.expressions.formulas import formula, spelled
from evolver.languages.expressions.functions import MAX_INPUTS
from evolver.languages.expressions.language import Expressions

if TYPE_CHECKING:
    from evolver.languages.controller import BaseController
    from evolver.problems.base import Judge
    from evolver.problems.task import Task

LARGEST, CLIP = "argmax", "clip"
MAX_OUTPUTS = 256


def calls_for_expressions(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> bool:
    """Whether there is a `Box` anywhere in the spaces."""

    def holds_box(space: spaces.Space[Any]) -> bool:
        if isinstance(space, spaces.Tuple):
            return any(map(holds_box, space.spaces))
        if isinstance(space, spaces.Dict):
            return any(map(holds_box, space.spaces.values()))
        return isinstance(space, spaces.Box)

    return holds_box(observations) or holds_box(actions)


@dataclass(frozen=True)
class PolicyLanguage(Expressions, BaseLanguage):
    """The inputs are the entries of the observation, as Gymnasium flattens it."""

    kind = "expressions"
    default_method = "formulas"

    outputs: tuple[str, ...]
    observation_space: spaces.Space[Any]
    action_space: "spaces.Discrete[Any] | spaces.Box"

    @classmethod
    def of(
        cls,
        observations: spaces.Space[Any],
        actions: spaces.Space[Any],
        metadata: Mapping[str, Any],
    ) -> "PolicyLanguage":
        if not isinstance(actions, spaces.Discrete | spaces.Box):
            raise EvolverError(
                f"expressions need Discrete or Box actions, not {type(actions).__name__}; "
                "give the environment one of those with gymnasium.wrappers.TransformAction"
            )
        if not observations.is_np_flattenable:
            raise EvolverError(
                f"Gymnasium cannot flatten {type(observations).__name__} observations to numbers; "
                "turn them into a Box with gymnasium.wrappers.TransformObservation"
            )
        inputs, outputs = spaces.flatdim(observations), spaces.flatdim(actions)
        if not (0 < inputs <= MAX_INPUTS and 0 < outputs <= MAX_OUTPUTS):
            raise EvolverError(
                f"the spaces have {inputs:,} inputs and {outputs:,} outputs; expressions take "
                f"1 to {MAX_INPUTS:,} inputs and 1 to {MAX_OUTPUTS} outputs"
            )
        return cls(
            _names(metadata.get("sensor_names"), "obs", inputs),
            _names(metadata.get("action_names"), "act", outputs),
            observations,
            actions,
        )

    @property
    def combine(self) -> str:
        return CLIP if isinstance(self.action_space, spaces.Box) else LARGEST

    def read(self, text: str) -> Program:
        from evolver.languages.expressions.text import read_policy

        return read_policy(text, self)

    def controller(self, program: Program) -> "BaseController":
        from evolver.expressions.controller import ExpressionController

        return ExpressionController(program, self)

    def scorer(self, task: "Task", cache: bool) -> "Judge":
        from evolver.expressions.scorer import ExpressionScorer

        return ExpressionScorer(task, self)

    def text(self, program: Program) -> str:
        """The program, and below it each tree's formula as a comment."""
        pairs = zip(self.outputs, program.trees, strict=True)
        formulas = [f"; {output} = {formula(tree)}" for output, tree in pairs]
        return "\n".join([program.pretty(), *formulas])

    def readings(self, observations: Any, lanes: int) -> Floats:
        """One observation, or a vector environment's batch, as a row of inputs a lane."""
        space = self.observation_space
        try:
            if not isinstance(space, spaces.Box):
                single = batch_size(space, observations) is None
                each = (
                    [observations] if single else iterate(batch_space(space, lanes), observations)
                )
                return self.readings_of_each(list(each))
            return np.asarray(observations, np.float64).reshape(lanes, len(self.inputs))
        except (ValueError, TypeError, LookupError):
            raise misfit(space, observations) from None

    def readings_of_each(self, observations: Sequence[Any]) -> Floats:
        """A list of single observations as a row of inputs each."""
        space, rows = self.observation_space, observations
        try:
            if not isinstance(space, spaces.Box):
                rows = [spaces.flatten(space, each) for each in observations]
            return np.asarray(rows, np.float64).reshape(len(rows), len(self.inputs))
        except (ValueError, TypeError, LookupError):
            raise misfit(space, observations) from None

    @property
    def is_bare(self) -> bool:
        return False

    def env_actions(self, results: Floats) -> np.ndarray:
        """The trees' finite results, in a row a lane, as the environment's actions."""
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            chosen: np.ndarray = results.argmax(axis=1) + space.start
            return chosen
        shaped = results.reshape(len(results), *space.shape)
        if space.low.dtype.kind != "f":
            shaped = np.rint(shaped)
        else:  # an unbounded action must still fit its type
            most = np.finfo(space.low.dtype.name).max
            shaped = np.maximum(np.minimum(shaped, most), -most)
        clipped: np.ndarray = np.maximum(np.minimum(shaped, space.high), space.low)
        return clipped.astype(space.dtype)


def _names(given: Sequence[str] | None, prefix: str, count: int) -> tuple[str, ...]:
    """The environment's names as plain words, or numbered ones if they cannot all be used."""
    listed = () if given is None else given
    names = tuple(re.sub(r"\W+", "_", str(name).lower()).strip("_") for name in listed)
    usable = {name for name in names if spelled(name) == name and name not in (LARGEST, CLIP)}
    if len(usable) == len(names) == count:
        return names
    return tuple(f"{prefix}{index}" for index in range(count))
