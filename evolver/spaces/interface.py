"""All that a program knows of an environment: its inputs, its actions and their names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from gymnasium import spaces

from evolver.core.errors import EvolverError
from evolver.spaces.action_space import Actions
from evolver.spaces.actions import Outputs
from evolver.spaces.inputs import Inputs, numeric_parts
from evolver.spaces.names import is_numbered, plain


class UserNames(NamedTuple):
    """Names that replace the environment's. An empty list replaces none."""

    sensor_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Interface:
    """For a team, the inputs, actions and names are those of one player."""

    inputs: Inputs
    actions: spaces.Space[Any]
    input_names: tuple[str, ...]
    action_names: tuple[str, ...]
    """Both as the user or the metadata gives them. The latter may have the wrong length."""
    players: int | None = None
    """The size of the team, if a team plays."""
    user_names: UserNames = field(default_factory=UserNames)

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
        entries = Actions(actions)  # which refuses a space that it cannot read
        inputs = Inputs(observations, entries.has_box and not numeric_parts(observations))
        action_names = _texts(metadata.get("action_names"))
        return cls(inputs, actions, _texts(names), action_names, players)

    @cached_property
    def action_entries(self) -> Actions:
        return Actions(self.actions)

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.action_entries)

    @cached_property
    def env_actions(self) -> Actions:
        """What `step` takes: for a team, an action for each player."""
        if not self.players:
            return self.action_entries
        return Actions(spaces.MultiDiscrete([self.action_entries.count] * self.players))

    @property
    def has_box(self) -> bool:
        return self.inputs.has_box or self.action_entries.has_box

    def renamed(self, names: UserNames) -> "Interface":
        """With the user's names. Raises EvolverError if they are too few or many, or clash."""
        if not any(names):
            return self
        entries = self.action_entries
        actions = {self.outputs.size} | (
            set() if entries.is_one_choice else {entries.ranges.shape[1]}
        )
        given = UserNames(
            _checked("sensor_names", names.sensor_names, {self.inputs.size}, "obs"),
            _checked("action_names", names.action_names, actions, "act"),
        )
        given = UserNames(*(new or old for new, old in zip(given, self.user_names, strict=True)))
        return replace(
            self,
            input_names=given.sensor_names or self.input_names,
            action_names=given.action_names or self.action_names,
            user_names=given,
        )


def _checked(setting: str, given: Sequence[str], counts: set[int], own: str) -> tuple[str, ...]:
    """`own` starts the numbered names of this list, which keep their meaning."""
    names = tuple(map(plain, given))
    if names and len(names) not in counts:
        wanted = " or ".join(f"{count:,}" for count in sorted(counts))
        raise EvolverError(
            f"{setting} has {len(names):,} names, and this environment needs {wanted}"
        )
    uses = Counter(names)
    for index, name in enumerate(names):
        if not name or uses[name] > 1:
            raise EvolverError(
                f"{setting} has {f'{name[:80]!r} twice' if name else 'an empty name'}"
            )
        if is_numbered(name) and name != f"{own}{index}":
            raise EvolverError(
                f"{setting} cannot have {name[:80]!r}, which is another's numbered name"
            )
    return names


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
