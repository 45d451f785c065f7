"""The language of expression policies: a tree for each action, or each entry of the action."""

import re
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
from evolver.languages.brackets import NUMBER, Brackets, Form, tidy
from evolver.languages.derived import Derived, InputNames, not_among
from evolver.languages.expressions.export import module_source
from evolver.languages.expressions.formulas import checked_number, formula, spelled
from evolver.languages.expressions.functions import ARITIES, MAX_INPUTS, MAX_LEVELS
from evolver.languages.expressions.policy import FormulaPolicy
from evolver.languages.expressions.symbols import Expressions
from evolver.languages.program import Item, Labels, Program
from evolver.spaces.actions import Clipped, Largest
from evolver.spaces.interface import Interface

MAX_OUTPUTS = 256


@dataclass(frozen=True)
class Argmax(Program):
    combine = "argmax"

    def outline(self, labels: Labels) -> list[Item]:
        def box(node: Tree, number: int, children: list[Item]) -> Item:
            return Item(node.name, "function" if children else "leaf", "", (number,), children)

        titles = labels.outputs or [f"tree {number + 1}" for number in range(len(self.trees))]
        return self.outline_trees(box, titles if len(titles) > 1 else ())


@dataclass(frozen=True)
class Clip(Argmax):
    combine = "clip"


@dataclass(frozen=True)
class Formulas(Expressions, Language):
    """Its inputs are the entries of the observation, with discrete ones one-hot, then `earlier`."""

    kind = "expressions"
    default_method = "formulas"
    heads = (Argmax.combine, Clip.combine)

    outputs: tuple[str, ...]
    earlier: tuple[Derived, ...] = ()

    @classmethod
    def suits(cls, interface: Interface) -> bool:
        return interface.has_box

    @classmethod
    def of(cls, interface: Interface) -> Self:
        inputs, outputs = interface.inputs.width, spaces.flatdim(interface.actions)
        if not (0 < inputs <= MAX_INPUTS and 0 < outputs <= MAX_OUTPUTS):
            raise EvolverError(
                f"the spaces have {inputs:,} inputs and {outputs:,} outputs; expressions take "
                f"1 to {MAX_INPUTS:,} inputs and 1 to {MAX_OUTPUTS} outputs"
            )
        input_names = _names(interface.input_names, "obs", inputs)
        return cls(interface, input_names, _names(interface.action_names, "act", outputs))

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
        width = self.interface.inputs.width
        return InputNames(self.inputs[:width], [f"obs{n}" for n in range(width)], "_")

    @cached_property
    def to_actions(self) -> Largest | Clipped:
        space = self.interface.actions
        return Clipped(space) if isinstance(space, spaces.Box) else Largest(space)

    @property
    def _form(self) -> type[Argmax]:
        return Clip if isinstance(self.interface.actions, spaces.Box) else Argmax

    @property
    def labels(self) -> Labels:
        return Labels(outputs=self.outputs)

    def read(self, text: Brackets, root: Form) -> Program:
        functions = {tidy(name): name for name in ARITIES}

        def leaf(word: str) -> Tree:
            if NUMBER.fullmatch(word):
                return checked_number(float(word))
            if source := self.input_names.find(word):
                return Tree(self.input_names.name(source.entry, source.ago))
            raise EvolverError(unknown("name", word, [*ARITIES, *self.inputs]))

        def tree(form: Form, depth: int) -> Tree:
            if depth > MAX_LEVELS:
                raise text.error(form.token, f"the tree is more than {MAX_LEVELS} levels deep")
            if name := functions.get(form.word):
                text.expect(form, ARITIES[name])
                return Tree(name, tuple(tree(item, depth + 1) for item in form.items))
            try:
                found = leaf(form.word)
            except EvolverError as error:
                raise text.error(form.token, str(error)) from None
            text.expect(form, 0)
            return found

        head, count = self._form.combine, len(self.outputs)
        if root.word != head or len(root.items) != count:
            cause = f"the actions are {self.interface.actions}, so write ({head} ...) around"
            raise text.error(root.token, f"{cause} {count} tree{'s' * (count != 1)}")
        return self._form(tuple(tree(item, 0) for item in root.items))

    def program(self, forest: Forest[Any], genome: Ints) -> Program:
        return self._form(tuple(map(forest.tree, genome[:, ROOT])))

    def batched_policy(self) -> FormulaPolicy:
        return FormulaPolicy(
            self, self.interface.inputs, self.earlier, self.outputs, self.to_actions
        )

    def formulas(self, program: Program) -> dict[str, str]:
        return dict(zip(self.outputs, map(formula, program.trees), strict=True))

    def export(self, program: Program) -> str:
        trees = dict(zip(self.outputs, program.trees, strict=True))
        inputs, action = self.interface.inputs, self.to_actions.source()
        return module_source(self.inputs, trees, inputs, self.earlier, action)


def _names(given: Sequence[str], prefix: str, count: int) -> tuple[str, ...]:
    """The environment's names as plain words, or numbered ones if they cannot all be used."""
    names = tuple(re.sub(r"\W+", "_", name.lower()).strip("_") for name in given)
    usable = {name for name in names if spelled(name) == name and name not in Formulas.heads}
    if len(usable) == len(names) == count:
        return names
    return tuple(f"{prefix}{index}" for index in range(count))
