"""The language of expression policies: a tree for each action, or each entry of the action."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from gymnasium import spaces

from evolver.core.arrays import Ints
from evolver.core.errors import EvolverError, unknown
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT
from evolver.genomes.tree import Tree
from evolver.languages.base import Language
from evolver.languages.brackets import Brackets, Form
from evolver.languages.derived import Derived, InputNames, not_among
from evolver.languages.expressions import c_export, python_export
from evolver.languages.expressions.formulas import formula, read_brackets, spelled
from evolver.languages.expressions.functions import ARITIES, MAX_INPUTS
from evolver.languages.expressions.policy import FormulaPolicy
from evolver.languages.expressions.symbols import Expressions
from evolver.languages.program import Item, Labels, Program
from evolver.spaces.inputs import Inputs
from evolver.spaces.interface import Interface
from evolver.spaces.names import column_names, is_numbered
from evolver.spaces.parts import Subspace

MAX_OUTPUTS = 256


@dataclass(frozen=True, eq=False, repr=False)
class Argmax(Program):
    combine = "argmax"

    def outline(self, labels: Labels) -> list[Item]:
        def box(node: Tree, number: int, children: list[Item]) -> Item:
            return Item(node.name, "function" if children else "leaf", "", (number,), children)

        titles = labels.outputs or [f"tree {number + 1}" for number in range(len(self.trees))]
        return self.outline_trees(box, titles if len(titles) > 1 else ())


@dataclass(frozen=True, eq=False, repr=False)
class Clip(Argmax):
    combine = "clip"


@dataclass(frozen=True, eq=False, repr=False)
class ByPart(Argmax):
    """For actions of several parts or entries, each of which follows its own rule."""

    combine = "by-part"


@dataclass(frozen=True)
class Formulas(Expressions, Language):
    """Its inputs are the entries of the observation, with discrete ones one-hot, then `earlier`."""

    kind = "expressions"
    default_method = "formulas"
    heads = (Argmax.combine, Clip.combine, ByPart.combine)

    outputs: tuple[str, ...]
    earlier: tuple[Derived, ...] = ()

    @classmethod
    def suits(cls, interface: Interface) -> bool:
        return interface.has_box or not interface.action_entries.is_one_choice

    @classmethod
    def of(cls, interface: Interface) -> Self:
        inputs, outputs = interface.inputs, interface.outputs.size
        if not (0 < inputs.width <= MAX_INPUTS and 0 < outputs <= MAX_OUTPUTS):
            raise EvolverError(
                f"the spaces have {inputs.width:,} inputs and {outputs:,} outputs; expressions "
                f"take 1 to {MAX_INPUTS:,} inputs and 1 to {MAX_OUTPUTS} outputs. Shrink them "
                "with a wrapper, such as gymnasium.wrappers.ResizeObservation for an image"
            )
        actions, own = interface.action_entries, interface.user_names
        numbered = [f"act{number}" for number in range(outputs)]
        parts = [] if actions.is_one_choice else actions.parts
        return cls(
            interface,
            _names(interface.input_names, inputs.parts, _numbered(inputs), bool(own.sensor_names)),
            _names(interface.action_names, parts, numbered, bool(own.action_names)),
        )

    def with_text(self) -> Self:
        """With the columns of any `Text` as inputs too, for the programs and runs of 0.1.0."""
        inputs = replace(self.interface.inputs, reads_text=True)
        if inputs.width == self.interface.inputs.width:
            return self
        return self.of(replace(self.interface, inputs=inputs))

    def as_stored(self, stored: Sequence[str]) -> Self:
        return self.with_text() if len(stored) > len(self.names) else self

    def covering(self, program: Program) -> Self:
        names = dict.fromkeys(node.name for tree in program.trees for node in tree.walk())
        if not (new := not_among(map(self.input_names.find, names), self.earlier)):
            return self
        if len(self.inputs) + len(new) > MAX_INPUTS:
            raise EvolverError(
                f"a program has at most {MAX_INPUTS:,} inputs, earlier ones included"
            )
        added = tuple(self.input_names.name(each.entry, each.ago) for each in new)
        return replace(self, inputs=self.inputs + added, earlier=self.earlier + new)

    @cached_property
    def input_names(self) -> InputNames:
        inputs = self.interface.inputs
        return InputNames(self.inputs[: inputs.width], _numbered(inputs), "_")

    @property
    def numbered_names(self) -> tuple[str, ...]:
        inputs = self.interface.inputs
        return replace(self, inputs=(*_numbered(inputs), *self.inputs[inputs.width :])).names

    @property
    def blocks(self) -> list[slice]:
        """The outputs that compete in each argmax."""
        return self.interface.outputs.blocks

    @property
    def head(self) -> str:
        """The word that its programs start with."""
        return self._form.combine

    @property
    def _form(self) -> type[Argmax]:
        if self.interface.action_entries.is_one_choice:
            return Argmax
        return Clip if isinstance(self.interface.actions, spaces.Box) else ByPart

    @property
    def labels(self) -> Labels:
        return Labels(outputs=self.outputs)

    def read(self, text: Brackets, root: Form) -> Program:
        def leaf(word: str) -> Tree:
            if source := self.input_names.find(word):
                return Tree(self.input_names.name(source.entry, source.ago))
            raise EvolverError(unknown("name", word, [*ARITIES, *self.inputs]))

        head, count = self.head, len(self.outputs)
        if root.word != head or len(root.items) != count:
            cause = f"the actions are {self.interface.actions}, so write ({head} ...) around"
            raise text.error(root.token, f"{cause} {count} tree{'s' * (count != 1)}")
        return self._form(tuple(read_brackets(text, item, leaf) for item in root.items))

    def program(self, forest: Forest[Any], genome: Ints) -> Program:
        return self._form(tuple(map(forest.tree, genome[:, ROOT])))

    def batched_policy(self) -> FormulaPolicy:
        return FormulaPolicy(
            self, self.interface.inputs, self.earlier, self.outputs, self.interface.outputs
        )

    def formulas(self, program: Program) -> dict[str, str]:
        return dict(zip(self.outputs, map(formula, program.trees), strict=True))

    def export(self, program: Program) -> str:
        trees = self._exported(program)
        return python_export.policy_source(self.inputs, trees, self.interface, self.earlier)

    def export_c(self, program: Program, name: str, text: str) -> str:
        trees = self._exported(program)
        return c_export.policy_source(self.inputs, trees, self.interface, self.earlier, name, text)

    def _exported(self, program: Program) -> dict[str, Tree]:
        """Each output's tree."""
        for _, space in self.interface.inputs.parts:
            if space.shape is None:
                kind = type(space).__name__
                raise EvolverError(f"a policy that observes {kind} cannot be exported")
        return dict(zip(self.outputs, program.trees, strict=True))


def _numbered(inputs: Inputs) -> list[str]:
    return [f"obs{number}" for number in inputs.column_numbers]


def _names(
    given: Sequence[str], parts: Sequence[Subspace], numbered: Sequence[str], is_users: bool
) -> tuple[str, ...]:
    """A name for each column: from `given` if they can all be used, or else from the space.

    `given` may name the columns or the entries. The user's must be usable.
    """
    whole = numbered[0].rstrip("0123456789")
    if given and len(given) == sum(part.ranges().shape[1] for part in parts) != len(numbered):
        given = column_names(parts, given, whole)
    if len(given) == len(numbered):
        if all(words := _words(given)):
            return tuple(words)
        if is_users:
            raise EvolverError(
                f"formulas cannot use the name {given[words.index('')][:80]!r}: each must be a "
                "different identifier, and no function or Python keyword"
            )
    words = _words(column_names(parts, (), whole) or [""] * len(numbered))
    pairs = zip(words, numbered, strict=True)
    return tuple(word if word and not is_numbered(word) else number for word, number in pairs)


def _words(names: Sequence[str]) -> list[str]:
    """Names as identifiers, but empty where they cannot be used."""
    words = [re.sub(r"\W+", "_", name.lower()).strip("_") for name in names]
    uses = Counter([*words, *Formulas.heads])
    return [word if spelled(word) == word and uses[word] == 1 else "" for word in words]
