"""Finding out which actions an environment allows now."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import gymnasium as gym

from evolver.core.arrays import Flags
from evolver.core.errors import EvolverError
from evolver.spaces.action_space import Actions


@dataclass(frozen=True)
class Masks:
    """Reads an `action_masks()` method, as sb3-contrib does, or else `info["action_mask"]`."""

    actions: Actions
    method: Callable[[], Any] | None
    may_be_stale: bool
    """Whether a wrapper has changed the actions, so that `info` may be about the inner ones."""

    @classmethod
    def of(cls, layers: Sequence[gym.Env[Any, Any]]) -> "Masks | None":
        """For an environment's layers, outermost first. None if no action can be masked."""
        space = layers[0].action_space
        if not (Actions.can_read(space) and (actions := Actions(space)).mask_size):
            return None
        alike = [*takewhile(lambda layer: getattr(layer, "action_space", None) == space, layers)]
        methods = (getattr(layer, "action_masks", None) for layer in alike)
        return cls(actions, next(filter(callable, methods), None), len(alike) < len(layers))

    def newest(self, info: Any) -> Flags | None:
        """The mask after the `reset` or `step` that returned `info`, if there is one."""
        if self.method:
            given = self.method()
        else:
            given = info.get("action_mask") if isinstance(info, dict) else None
        try:
            return None if given is None else self.actions.mask(given)
        except EvolverError:
            if self.may_be_stale and not self.method:
                return None
            raise
