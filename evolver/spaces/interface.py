"""All that a program knows of an environment: its inputs, its actions and their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces

from evolver.core.errors import EvolverError
from evolver.spaces.inputs import Inputs


@dataclass(frozen=True)
class Interface:
    """For a team, the inputs, actions and names are those of one player."""

    inputs: Inputs
    actions: "spaces.Discrete[Any] | spaces.Box"
    input_names: tuple[str, ...]
    action_names: tuple[str, ...]
    """Both as the metadata gives them, and so perhaps empty or of the wrong length."""
    players: int | None = None
    """The size of the team, if a team plays."""

    @classmethod
    def of(
        cls,
        observations: spaces.Space[Any],
        actions: spaces.Space[Any],
        metadata: Mapping[str, Any],
    ) -> "Interface":
        """Read an environment's spaces and metadata, or raise EvolverError if no program fits."""
        names, players = metadata.get("sensor_names"), None
        if "players" in metadata and isinstance(actions, spaces.MultiDiscrete):
            observations, actions = _one_player(observations, actions, metadata)
            names, players = metadata.get("player_sensor_names"), int(metadata["players"])
        if not isinstance(actions, spaces.Discrete | spaces.Box):
            raise EvolverError(
                f"programs need Discrete or Box actions, not {type(actions).__name__}; "
                "give the environment one of those with gymnasium.wrappers.TransformAction"
            )
        action_names = _texts(metadata.get("action_names"))
        return cls(Inputs(observations), actions, _texts(names), action_names, players)

    @property
    def has_box(self) -> bool:
        return self.inputs.has_box or isinstance(self.actions, spaces.Box)


def _texts(names: Sequence[object] | None) -> tuple[str, ...]:
    return () if names is None else tuple(map(str, names))


def _one_player(
    observations: spaces.Space[Any], actions: spaces.Space[Any], metadata: Mapping[str, Any]
) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    if metadata.get("sides", 1) != 1:
        raise EvolverError(
            "this is the environment's two-sided form; name the one-sided form, from which "
            "the method coevolve and matches between teams find it"
        )
    players, names = metadata["players"], metadata.get("player_sensor_names")
    choices, values = (_share(space, players) for space in (actions, observations))
    if len(choices) != 1 or not values or (names is not None and len(names) != len(values)):
        raise EvolverError(
            f"a team of {players!r} needs MultiDiscrete spaces, counted from 0, that hold the "
            "same sensors for one player after another, and one action for each; "
            "observations with a history or a view of the field do not"
        )
    return spaces.MultiDiscrete(values), spaces.Discrete(choices[0])


def _share(space: spaces.Space[Any], players: Any) -> list[int]:
    """The numbers of values in one player's part of a space; none if the parts are not alike."""
    if not isinstance(space, spaces.MultiDiscrete) or space.nvec.ndim != 1 or space.start.any():
        return []
    counts: list[int] = space.nvec.tolist()
    if players not in range(1, len(counts) + 1):
        return []
    share = counts[: len(counts) // int(players)]
    return share if share * int(players) == counts else []
