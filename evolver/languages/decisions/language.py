"""An environment's spaces and metadata as the primitives that programs are made of."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.languages.base import BaseLanguage, Vocabulary

if TYPE_CHECKING:
    from evolver.genomes.tree import Program
    from evolver.languages.decisions.policy import Controller
    from evolver.problems.base import Judge
    from evolver.problems.task import Task

PROGNS = {"progn2": 2, "progn3": 3, "progn4": 4}
RESERVED = {*PROGNS, "progn", "cycle", "for", "network"}
MAX_SENSORS = 8192
MAX_VALUES = 16384


@dataclass(frozen=True)
class Language(BaseLanguage):
    """The symbols of one environment, numbered: actions, then sensors, then the `progn`s."""

    kind = "decision trees"
    default_method = "frontier"

    actions: tuple[str, ...]
    sensors: tuple[str, ...]
    sensor_values: tuple[int, ...]
    observation_space: spaces.Space[Any]
    first_action: int = 0

    @classmethod
    def of(
        cls,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        metadata: Mapping[str, Any],
    ) -> "Language":
        if not isinstance(action_space, spaces.Discrete):
            raise EvolverError(
                f"programs need Discrete or Box actions, not {type(action_space).__name__}; "
                "give the environment one of those with gymnasium.wrappers.TransformAction"
            )
        values = [count for _, count in _ranges(observation_space)]
        if not 0 < len(values) <= MAX_SENSORS or max(*values, int(action_space.n)) > MAX_VALUES:
            raise EvolverError(
                f"the spaces are too large: programs take 1 to {MAX_SENSORS:,} sensors, and at "
                f"most {MAX_VALUES:,} actions or values of one sensor"
            )
        language = cls(
            _names(metadata.get("action_names"), "act", int(action_space.n)),
            _names(metadata.get("sensor_names"), "obs", len(values)),
            tuple(values),
            observation_space,
            int(action_space.start),
        )
        taken = set(RESERVED)
        for name in (*language.actions, *language.sensors, *language.conditions):
            if name in taken:
                raise EvolverError(f"the name {name!r} in the environment's metadata is taken")
            taken.add(name)
        return language

    @cached_property
    def conditions(self) -> dict[str, str]:
        """The `if-` name of each two-valued sensor, with the sensor's own."""
        pairs = zip(self.sensors, self.sensor_values, strict=True)
        return {f"if-{name}": name for name, values in pairs if values == 2}

    @cached_property
    def names(self) -> tuple[str, ...]:
        """How each symbol prints."""
        sensors = (f"if-{s}" if f"if-{s}" in self.conditions else s for s in self.sensors)
        return (*self.actions, *sensors, *PROGNS)

    @cached_property
    def arities(self) -> Ints:
        return np.array([0] * len(self.actions) + [*self.sensor_values, *PROGNS.values()])

    @property
    def terminals(self) -> Ints:
        return np.arange(len(self.actions))

    def functions(self, progn: bool) -> Ints:
        """The inner nodes that a search uses. A sensor with one value tells nothing."""
        symbols = [len(self.actions) + s for s, n in enumerate(self.sensor_values) if n > 1]
        if progn or not symbols:
            symbols += [self.symbols["progn2"], self.symbols["progn3"]]
        return np.array(symbols)

    def read(self, text: str) -> "Program":
        from evolver.languages.brackets import read_program

        return read_program(text, self)

    def controller(self, program: "Program") -> "Controller":
        from evolver.languages.decisions.policy import Controller

        return Controller(program, self)

    def scorer(self, task: "Task", cache: bool) -> "Judge":
        from evolver.problems.episodes import Scorer

        return Scorer(task, cache)

    def simplified(self, program: "Program") -> "Program":
        from evolver.genomes.simplify import simplify

        return simplify(program)

    @cached_property
    def first_values(self) -> Ints:
        """The observation that each sensor's child 0 stands for."""
        return np.array([start for start, _ in _ranges(self.observation_space)])

    def readings(self, observations: Any, lanes: int) -> Ints:
        """One observation, or a vector environment's batch, as a row of sensor values a lane."""
        try:
            columns = _columns(self.observation_space, observations, lanes)
            table = columns.reshape(lanes, len(self.sensors))
            whole = table.astype(np.int64)
            if table.dtype.kind in "iub" or (table == whole).all():
                return whole - self.first_values
        except (ValueError, TypeError, LookupError):
            pass
        raise self.misfit(observations)

    def readings_of_each(self, observations: Sequence[Any]) -> Ints:
        """A list of single observations as a row of sensor values each."""
        return self.readings(_stacked(self.observation_space, observations), len(observations))

    @property
    def is_bare(self) -> bool:
        """Whether a batch of observations is already its readings, and actions start at 0."""
        shape = self.observation_space.shape
        flat = shape is not None and len(shape) <= 1
        return flat and not self.first_values.any() and self.first_action == 0

    def batch_size(self, observations: Any) -> int | None:
        return batch_size(self.observation_space, observations)

    def misfit(self, observation: Any) -> EvolverError:
        return misfit(self.observation_space, observation)

    def env_actions(self, actions: Ints) -> Ints:
        return actions + self.first_action


def batch_size(space: spaces.Space[Any], observations: Any) -> int | None:
    """How many observations a batch holds, or None for a single observation."""
    while isinstance(space, spaces.Tuple | spaces.Dict):
        key, space = next(iter(_parts(space).items()))
        observations = observations[key]
    return len(observations) if np.ndim(observations) > len(space.shape or ()) else None


def misfit(space: spaces.Space[Any], observation: Any) -> EvolverError:
    shown = " ".join(repr(observation).split())[:100]
    return EvolverError(f"the observation {shown} is outside {space}")


def of_sensors(language: Vocabulary) -> Language:
    """For the parts that know only decision trees."""
    if not isinstance(language, Language):
        raise EvolverError(f"this works on {Language.kind}, not on {type(language).__name__}")
    return language


def tidy(name: str) -> str:
    """A name as programs spell it."""
    return name.lower().replace("_", "-")


def _names(given: Sequence[str] | None, prefix: str, count: int) -> tuple[str, ...]:
    # A wrapper that changes a space still shows the names of the environment inside it.
    if given is None or len(given) != count:
        return tuple(f"{prefix}{index}" for index in range(count))
    names = (re.sub(r"[\s();]+", "-", tidy(str(name))).strip("-") for name in given)
    return tuple(name or f"{prefix}{index}" for index, name in enumerate(names))


def _ranges(space: spaces.Space[Any]) -> list[tuple[int, int]]:
    """The first value and the number of values of each sensor in a space."""
    match space:
        case spaces.Discrete():
            return [(int(space.start), int(space.n))]
        case spaces.MultiDiscrete():
            return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
        case spaces.MultiBinary():
            return [(0, 2)] * int(np.prod(space.shape))
        case spaces.Tuple() | spaces.Dict():
            return [span for inner in _parts(space).values() for span in _ranges(inner)]
    raise EvolverError(
        f"programs need discrete or Box observations, not {type(space).__name__}; "
        "turn them into those with gymnasium.wrappers.TransformObservation"
    )


def _parts(space: "spaces.Tuple[Any] | spaces.Dict") -> dict[Any, spaces.Space[Any]]:
    return dict(space.spaces if isinstance(space, spaces.Dict) else enumerate(space.spaces))


def _columns(space: spaces.Space[Any], value: Any, lanes: int) -> np.ndarray:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = [_columns(inner, value[key], lanes) for key, inner in _parts(space).items()]
        return np.concatenate(parts, axis=1)
    return np.asarray(value).reshape(lanes, -1)


def _stacked(space: spaces.Space[Any], values: Sequence[Any]) -> Any:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = _parts(space).items()
        return {key: _stacked(inner, [value[key] for value in values]) for key, inner in parts}
    return values
