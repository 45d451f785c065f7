"""Turning what formulas or a network compute into an environment's actions."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.spaces.action_space import Actions
from evolver.spaces.parts import parts_of
from gym_gridagents.jit import inlined, kernel

LARGEST, POSITIVE, CLIPPED, ROUNDED = range(4)
# The columns of a plan, which has a row for each entry of an action.
_RULE, _OUTPUT, _FIRST, _COUNT, _MASK_START = range(5)


class Entry(NamedTuple):
    """A row of a plan."""

    rule: int
    output: int
    """The first of its outputs. Only `LARGEST` has more than one."""
    first: int
    values: int
    mask_start: int


class Outputs:
    """A category has an output for each value, and takes the largest; of equals, the first.

    A binary entry is 1 if its output is above 0. An entry of a `Box` is its output, clipped to
    the bounds, and rounded if the type is an integer.
    """

    def __init__(self, actions: Actions) -> None:
        self.actions, self.size = actions, 0
        self.entries: list[Entry] = []
        self.bounds = np.zeros((2, actions.ranges.shape[1]))
        for part, span in zip(actions.parts, actions.spans, strict=True):
            rule = LARGEST if part.is_categorical else POSITIVE
            if isinstance(box := part.space, spaces.Box):
                rule = CLIPPED if box.low.dtype.kind == "f" else ROUNDED
                # An unbounded action must still fit its type.
                most = float(np.finfo(box.low.dtype.name).max) if rule == CLIPPED else np.inf
                bounds = np.array([box.low.ravel(), box.high.ravel()], np.float64)
                self.bounds[:, span] = bounds.clip(-most, most)
            starts = actions.mask_starts[span].tolist()
            for (first, count), start in zip(part.ranges().T.tolist(), starts, strict=True):
                self.entries.append(Entry(rule, self.size, first, count, start))
                self.size += count if rule == LARGEST else 1
        self.plan = np.array(self.entries, np.int64)
        self.blocks = [
            slice(e.output, e.output + e.values) for e in self.entries if e.rule == LARGEST
        ]
        """The outputs that compete in each argmax."""

    def __call__(self, values: Floats, masks: Flags | None = None) -> np.ndarray:
        """A batch of actions, from finite values of shape (lanes, outputs)."""
        return self.actions.batch(self.rows(values, masks))

    def rows(self, values: Floats, masks: Flags | None = None) -> Floats:
        """The same actions' entries. `masks` has one for each lane."""
        values = np.array(values, np.float64, order="C")
        if masks is not None and self.actions.mask_size:
            _obey(values, self.plan, masks.reshape(len(values), self.actions.mask_size))
        rows = np.empty((len(values), len(self.plan)))
        _choose(values, self.plan, self.bounds, rows)
        return rows


class FlatActions:
    """An action space as Stable-Baselines3 needs it: flat, and numbered from 0.

    A `Tuple` or `Dict` is a `MultiDiscrete` or, if a part is a `Box`, a `Box` of its `Outputs`.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        boxes = [part.space for part in parts_of(space) if isinstance(part.space, spaces.Box)]
        if not Actions.can_read(space) or not all(
            box.is_bounded() and box.low.dtype.kind == "f" for box in boxes
        ):
            raise EvolverError(
                "PPO needs Discrete, MultiDiscrete, MultiBinary or bounded floating-point Box "
                f"actions, or a Tuple or Dict of those, not {space!s:.200}; wrap the environment "
                "in gymnasium.wrappers.TransformAction"
            )
        self._actions = actions = Actions(space)
        self._outputs = Outputs(actions) if boxes and actions.is_nested else None
        self.space: spaces.Space[Any]
        if self._outputs:
            bounds = np.repeat(np.array([[-1], [1]], np.float32), self._outputs.size, axis=1)
            for entry, own in zip(self._outputs.entries, self._outputs.bounds.T, strict=True):
                if entry.rule == CLIPPED:
                    bounds[:, entry.output] = own
            self.space = spaces.Box(*bounds)
        elif boxes:
            self.space = spaces.flatten_space(space)
        elif actions.is_one_choice:
            self.space = spaces.Discrete(actions.count)
        elif isinstance(space, spaces.MultiBinary):
            self.space = spaces.MultiBinary(spaces.flatdim(space))
        else:
            self.space = spaces.MultiDiscrete(actions.ranges[1])

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """A batch of the environment's own actions."""
        if self._outputs:
            return self._outputs(actions.reshape(-1, self._outputs.size))
        firsts = self._actions.ranges[0]
        return self._actions.batch(actions.reshape(-1, len(firsts)) + firsts)

    # Stable-Baselines3 hands a vector environment one array, which a Tuple or Dict cannot be. So
    # each copy of such an environment converts its own actions.

    def for_lanes(self, actions: np.ndarray) -> np.ndarray:
        """The actions for a vector environment whose copies are `adapted`."""
        return actions if self._actions.is_nested else self.for_env(actions)

    def adapted(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        if not self._actions.is_nested:
            return env
        return gym.wrappers.TransformAction(env, lambda flat: self.for_env(flat)[0], self.space)


@inlined
def choose(values: Floats, plan: Ints, bounds: Floats, rows: Floats) -> None:
    """Fill in the entries of each lane's action."""
    for entry in range(len(plan)):
        rule, output = plan[entry, _RULE], plan[entry, _OUTPUT]
        for lane in range(len(values)):
            value = values[lane, output]
            if rule == LARGEST:
                best = output
                for other in range(output + 1, output + plan[entry, _COUNT]):
                    best = other if values[lane, other] > values[lane, best] else best
                rows[lane, entry] = plan[entry, _FIRST] + best - output
            elif rule == POSITIVE:
                rows[lane, entry] = 1.0 if value > 0 else 0.0
            else:
                value = max(min(value, bounds[1, entry]), bounds[0, entry])
                rows[lane, entry] = np.rint(value) if rule == ROUNDED else value


@kernel
def _choose(values: Floats, plan: Ints, bounds: Floats, rows: Floats) -> None:
    choose(values, plan, bounds, rows)


@kernel
def _obey(values: Floats, plan: Ints, masks: Flags) -> None:
    """Change the values so that they choose what is allowed, where anything is."""
    for lane in range(len(values)):
        for entry in plan:
            own, output = masks[lane, entry[_MASK_START] :], entry[_OUTPUT]
            allowed = 0
            for choice in range(entry[_COUNT]):
                allowed += own[choice]
            if entry[_RULE] == POSITIVE and allowed == 1:
                values[lane, output] = 1.0 if own[1] else 0.0
            for choice in range(entry[_COUNT] if entry[_RULE] == LARGEST and allowed else 0):
                if not own[choice]:
                    values[lane, output + choice] = -np.inf
