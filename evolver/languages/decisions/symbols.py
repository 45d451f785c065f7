"""The symbols of programs that branch on discrete sensors, and on tests of any input."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.tree import Tree
from evolver.languages.base import Language
from evolver.languages.brackets import number_text
from evolver.languages.decisions.cases import labelled
from evolver.languages.decisions.thresholds import useful_tests
from evolver.languages.derived import Derived, InputNames, not_among
from evolver.languages.program import Labels, Program
from evolver.spaces.interface import Interface
from evolver.spaces.names import entry_names, is_numbered, joint_names, plain

PROGNS = {"progn2": 2, "progn3": 3, "progn4": 4}
RESERVED = {*PROGNS, "progn", "cycle", "for", "network"}
MAX_SENSORS = 8192
MAX_VALUES = 16384

_TEST = re.compile(r"if \(([<=]) (\S+) (\S+)\)")


@dataclass(frozen=True)
class DecisionSymbols(Language):
    """Numbered in this order: the actions, the sensors, the `progn`s, and any links to genes.

    The sensors are the entries of the observation, and then those in `derived`.
    """

    has_links: ClassVar[bool] = False
    """Whether a leaf can link to another gene of its genome."""

    actions: tuple[str, ...]
    entries: tuple[str, ...]
    """The names of the entries of the observation."""
    derived: tuple[Derived, ...] = ()

    @classmethod
    def suits(cls, interface: Interface) -> bool:
        is_readable = all(part.is_array for part in interface.inputs.parts)
        return is_readable and interface.action_entries.count > 0

    @classmethod
    def is_preferred(cls, interface: Interface) -> bool:
        return not interface.has_box

    @classmethod
    def of(cls, interface: Interface) -> Self:
        values, count = interface.inputs.ranges[1].tolist(), interface.action_entries.count
        if len(values) > MAX_SENSORS or max(*values, count) > MAX_VALUES:
            raise EvolverError(
                f"the spaces are too large: programs take 1 to {MAX_SENSORS:,} sensors, and at "
                f"most {MAX_VALUES:,} actions or values of one sensor"
            )
        given, taken = interface.action_names, {*RESERVED, *cls.heads}
        if not interface.action_entries.is_one_choice:
            given = tuple(joint_names(interface.action_entries, given))
        # A wrapper that changes a space still shows the names of the environment inside it.
        actions = _or_numbered(map(plain, given if len(given) == count else [""] * count), "act")
        entries = list(map(plain, interface.input_names))
        if len(entries) != len(values):
            entries = list(map(plain, entry_names(interface.inputs.parts, "obs")))
            entries = _without_clashes(entries, {*taken, *actions, "state-machine"})
        language = cls(interface, actions, _or_numbered(entries, "obs"))
        for name in (*actions, *language.entries, *language.conditions):
            if name in taken:
                raise EvolverError(f"the name {name!r} for a sensor or an action is taken")
            taken.add(name)
        return language

    def extended(self, wanted: Iterable[Derived | None]) -> Self:
        """This language, with those of some derived sensors that it lacks."""
        if not (new := not_among(wanted, self.derived)):
            return self
        if self.interface.players:
            raise EvolverError("a team's players branch on their sensors, with no tests or prev-")
        if len(self.sensors) + len(new) > MAX_SENSORS:
            raise EvolverError(
                f"a program has at most {MAX_SENSORS:,} sensors, tests and earlier inputs in all"
            )
        return replace(self, derived=self.derived + new)

    def with_tests(self, examples: Floats) -> Self:
        """This language, with a pool of tests for the entries of any `Box`.

        Args:
            examples: Real observations, of shape (rows, entries).
        """
        entries = np.flatnonzero(self.interface.inputs.ranges[1] == 0).tolist()
        return self.extended(useful_tests(examples, entries)[: MAX_SENSORS - len(self.sensors)])

    def for_search(self, examples: Callable[[], Floats]) -> Self:
        return self.with_tests(examples()) if self.interface.inputs.has_box else self

    def as_stored(self, stored: Sequence[str]) -> Self:
        return self.extended(map(self._source, filter(_TEST.fullmatch, stored)))

    def covering(self, program: Program) -> Self:
        names = (node.name for tree in program.trees for node in tree.walk() if node.children)
        return self.extended(self._source(n) for n in dict.fromkeys(names) if n not in self.symbols)

    def printed(self, program: Program) -> Tree:
        return labelled(program.as_tree(), self._branch_values)

    @cached_property
    def input_names(self) -> InputNames:
        return InputNames(self.entries, [f"obs{n}" for n in range(len(self.entries))], "-")

    @cached_property
    def sources(self) -> tuple[Derived, ...]:
        """What each sensor reads."""
        return (*map(Derived, range(len(self.entries))), *self.derived)

    def values_of(self, source: Derived) -> range:
        """The environment's own values for a sensor: none if it is an entry of a `Box`."""
        first, count = self.interface.inputs.ranges[:, source.entry].tolist()
        return range(2) if source.comparison else range(first, first + count)

    def branch_name(self, source: Derived) -> str:
        """How a branch on a sensor prints."""
        name = self.input_names.name(source.entry, source.ago)
        if source.comparison:
            return f"if ({source.comparison} {name} {number_text(source.number)})"
        return f"if-{name}" if len(self.values_of(source)) == 2 else name

    @cached_property
    def sensors(self) -> tuple[str, ...]:
        """Each sensor's name, such as `sum`, `prev-sum` or `sum < 17`."""
        return tuple(
            infix(self.branch_name(each)) if each.comparison else self.input_names.name(*each[:2])
            for each in self.sources
        )

    @cached_property
    def sensor_values(self) -> tuple[int, ...]:
        """Each sensor's number of values. An entry of a `Box` has one, as only tests read it."""
        return tuple(max(1, len(self.values_of(each))) for each in self.sources)

    @cached_property
    def branches(self) -> Ints:
        """The symbols of the sensors that a program can branch on."""
        is_discrete = [bool(self.values_of(each)) for each in self.sources]
        return len(self.actions) + np.flatnonzero(is_discrete)

    @cached_property
    def conditions(self) -> dict[str, str]:
        """The printed name of each two-valued sensor, with the sensor's own."""
        pairs = zip(self.names[len(self.actions) :], self.sensors, strict=False)
        return {printed: own for printed, own in pairs if printed != own}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.actions, *map(self.branch_name, self.sources), *PROGNS)

    @property
    def numbered_names(self) -> tuple[str, ...]:
        actions, entries = [""] * len(self.actions), [""] * len(self.entries)
        return replace(
            self, actions=_or_numbered(actions, "act"), entries=_or_numbered(entries, "obs")
        ).names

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
    def labels(self) -> Labels:
        return Labels({name: values.start for name, values in self._branch_values.items()})

    def per_player(self, genomes: Ints) -> Ints:
        """Shape (genomes, players, genes, fields), with one player if all run the same program."""
        return genomes[:, None]

    @cached_property
    def _branch_values(self) -> dict[str, range]:
        values = map(self.values_of, self.sources)
        return dict(zip(self.names[len(self.actions) :], values, strict=False))

    def _source(self, name: str) -> Derived | None:
        """The inverse of `branch_name`."""
        if not (test := _TEST.fullmatch(name)):
            return self.input_names.find(name) or self.input_names.find(name.removeprefix("if-"))
        source = self.input_names.find(test[2])
        return source and source._replace(comparison=test[1], number=float(test[3]))


def infix(name: str) -> str:
    """A node's name in a drawing, where `if (< sum 17)` is `sum < 17`."""
    test = _TEST.fullmatch(name)
    return f"{test[2]} {test[1]} {test[3]}" if test else name


def _or_numbered(names: Iterable[str], prefix: str) -> tuple[str, ...]:
    return tuple(name or f"{prefix}{index}" for index, name in enumerate(names))


def _without_clashes(names: list[str], taken: set[str]) -> list[str]:
    """A space's keys were not chosen for programs, so those that cannot serve become empty."""
    uses = Counter([*names, *taken, *(f"if-{name}" for name in names)])
    return [name if uses[name] == 1 and not is_numbered(name) else "" for name in names]
