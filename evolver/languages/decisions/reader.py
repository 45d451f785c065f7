"""Reading the parts that all decision programs have: branches, sequences and timed turns."""

import re
from collections.abc import Callable

from evolver.core.errors import unknown
from evolver.genomes.tree import Tree
from evolver.languages.brackets import MAX_LEVELS, MAX_PERIOD, Brackets, Form
from evolver.languages.decisions.symbols import PROGNS, DecisionSymbols


class Reader:
    """Its errors give the line, the column and the cause."""

    def __init__(self, text: Brackets, language: DecisionSymbols) -> None:
        self.text = text
        self.arities = dict(zip(language.names, language.arities.tolist(), strict=True))
        self._conditions = {sensor: name for name, sensor in language.conditions.items()}

    def tree(self, form: Form, depth: int = 0) -> Tree:
        if depth > MAX_LEVELS:
            raise self.text.too_deep(form)
        name, items = self.head(form)
        self.text.expect(form, self.arities[name])
        children = []
        for item in items:  # not a comprehension, which would halve the depth that Python allows
            children.append(self.tree(item, depth + 1))
        return Tree(name, tuple(children))

    def head(self, form: Form) -> tuple[str, list[Form]]:
        """A form's name as it prints, and its items in that name's order."""
        if form.word in self.arities:
            return form.word, form.items
        if form.word in self._conditions:
            return self._conditions[form.word], form.items[::-1]
        if form.word == "progn":
            if (name := f"progn{len(form.items)}") in PROGNS:
                return name, form.items
            cause = f"progn takes 2 to 4 children, not {len(form.items)}"
        elif form.word in ("cycle", "network", "state-machine"):
            cause = f"a {form.word} can only be the whole program"
        else:
            cause = unknown("name", form.word, self.arities)
        raise self.text.error(form.token, cause)

    def period(self, turn: Form) -> int:
        """The P of `(for P ...)`."""
        if turn.word != "for" or len(turn.items) != 2:
            raise self.text.error(turn.token, "expected (for P TREE)")
        period = turn.items[0]
        digits = re.fullmatch("[0-9]{1,10}", period.word)
        if period.items or not digits or not 1 <= int(period.word) <= MAX_PERIOD:
            cause = f"P must be a whole number from 1 to {MAX_PERIOD:,}"
            raise self.text.error(period.token, cause)
        return int(period.word)

    def linker(
        self, definitions: list[Form], noun: str, link: Callable[[int], Tree]
    ) -> Callable[[Form], Tree]:
        """A function that reads a reference to one of `(NAME BODY)` as `link(its number)`."""
        links: dict[str, Tree] = {}
        for form in definitions:
            if form.word in links:
                raise self.text.error(form.token, f"the {noun} {form.word[:80]!r} is defined twice")
            self.text.expect(form, 1)
            links[form.word] = link(len(links))

        def read(form: Form) -> Tree:
            if form.word not in links:
                raise self.text.error(form.token, unknown(noun, form.word, links))
            self.text.expect(form, 0)
            return links[form.word]

        return read
