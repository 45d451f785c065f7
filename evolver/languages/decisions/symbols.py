"""The symbols of programs that branch on discrete sensors."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError
from evolver.languages.base import Language
from evolver.languages.brackets import tidy
from evolver.languages.program import Labels
from evolver.spaces.interface import Interface

PROGNS = {"progn2": 2, "progn3": 3, "progn4": 4}
RESERVED = {*PROGNS, "progn", "cycle", "for", "network"}
MAX_SENSORS = 8192
MAX_VALUES = 16384


@dataclass(frozen=True)
class DecisionSymbols(Language):
    """Numbered in this order: the actions, the sensors, the `progn`s, and any links to genes."""

    has_links: ClassVar[bool] = False
    """Whether a leaf can link to another gene of its genome."""

    actions: tuple[str, ...]
    sensors: tuple[str, ...]
    sensor_values: tuple[int, ...]
    """Each sensor's number of values."""

    @classmethod
    def suits(cls, interface: Interface) -> bool:
        return isinstance(interface.actions, spaces.Discrete) and interface.inputs.ranges[1].all()

    @classmethod
    def of(cls, interface: Interface) -> Self:
        values, count = interface.inputs.ranges[1].tolist(), spaces.flatdim(interface.actions)
        if len(values) > MAX_SENSORS or max(*values, count) > MAX_VALUES:
            raise EvolverError(
                f"the spaces are too large: programs take 1 to {MAX_SENSORS:,} sensors, and at "
                f"most {MAX_VALUES:,} actions or values of one sensor"
            )
        actions = _names(interface.action_names, "act", count)
        sensors = _names(interface.input_names, "obs", len(values))
        language = cls(interface, actions, sensors, tuple(values))
        taken = {*RESERVED, *cls.heads}
        for name in (*actions, *sensors, *language.conditions):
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
        sensors = (f"if-{s}" if f"if-{s}" in self.conditions else s for s in self.sensors)
        return (*self.actions, *sensors, *PROGNS)

    @cached_property
    def arities(self) -> Ints:
        return np.array([0] * len(self.actions) + [*self.sensor_values, *PROGNS.values()])

    @property
    def terminals(self) -> Ints:
        return np.arange(len(self.actions))

    def functions(self, progn: bool) -> Ints:
        """A sensor with one value tells nothing, and is left out."""
        symbols = [len(self.actions) + s for s, n in enumerate(self.sensor_values) if n > 1]
        if progn or not symbols:
            symbols += [self.symbols["progn2"], self.symbols["progn3"]]
        return np.array(symbols)

    @property
    def first_action(self) -> int:
        """The environment's number for action 0."""
        return int(getattr(self.interface.actions, "start", 0))

    @property
    def labels(self) -> Labels:
        firsts = self.interface.inputs.ranges[0].tolist()
        return Labels(dict(zip(self.names[len(self.actions) :], firsts, strict=False)))

    def per_player(self, genomes: Ints) -> Ints:
        """Shape (genomes, players, genes, fields), with one player if all run the same program."""
        return genomes[:, None]


def _names(given: tuple[str, ...], prefix: str, count: int) -> tuple[str, ...]:
    # A wrapper that changes a space still shows the names of the environment inside it.
    listed = given if len(given) == count else ("",) * count
    names = (re.sub(r"[\s();]+", "-", tidy(name)).strip("-") for name in listed)
    return tuple(name or f"{prefix}{index}" for index, name in enumerate(names))
