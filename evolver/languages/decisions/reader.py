"""Reading the parts that all decision programs have: branches, sequences and timed turns."""

import math
import re
from collections.abc import Callable
from functools import cached_property

from evolver.core.errors import EvolverError, unknown
from evolver.genomes.fixed import MARK, Fixed
from evolver.genomes.tree import Tree
from evolver.languages.brackets import MAX_LEVELS, MAX_NODES, MAX_PERIOD, NUMBER, Brackets, Form
from evolver.languages.decisions.cases import read_arms
from evolver.languages.decisions.symbols import PROGNS, DecisionSymbols
from evolver.languages.derived import COMPARISONS, Derived

_MISUSES = {
    "if": "expected (if (< NAME NUMBER) THEN ELSE) or (if (= NAME NUMBER) THEN ELSE)",
    "case": "expected (case NAME ((VALUE ...) TREE) ... (else TREE))",
    MARK: "expected (fixed TREE), inside a tree, a cycle, a team or a formula",
    **{
        word: f"a {word} can only be the whole program"
        for word in ("cycle", "network", "state-machine")
    },
}

# DEAP's and EpochX's names, which give way to the environment's own.
_OTHER_NAMES = {
    **{name.replace("progn", other): name for name in PROGNS for other in ("prog", "seq")},
    "move-forward": "move",
    "turn-left": "left",
    "turn-right": "right",
}
_MIRRORED = {"left": "right", "right": "left"}
_DEAPS_SPELLING = re.compile(r"turn_(left|right)|move[-_]forward", re.IGNORECASE)


class Reader:
    """Its errors give the line, the column and the cause."""

    def __init__(self, text: Brackets, language: DecisionSymbols) -> None:
        self.text, self._language = text, language
        self.arities = dict.fromkeys(language.actions, 0) | PROGNS
        """For each name that `head` has given."""
        self._numbered = {f"act{number}": name for number, name in enumerate(language.actions)}
        self._nodes = 0

    def tree(self, form: Form, depth: int = 0) -> Tree:
        if depth > MAX_LEVELS:
            raise self.text.too_deep(form)
        if form.word == MARK and len(form.items) == 1:
            return Fixed(*self.tree(form.items[0], depth))
        form = self.head(form)
        self.text.expect(form, self.arities[form.word])
        children = []
        for item in form.items:  # a comprehension would halve the depth that Python allows
            children.append(self.tree(item, depth + 1))
        return Tree(form.word, tuple(children))

    def head(self, form: Form) -> Form:
        """A form under its name as it prints, with its items in that name's order."""
        self._nodes += 1
        if self._nodes > MAX_NODES:  # an arm of a case counts once for each of its values
            raise EvolverError(f"the program has more than {MAX_NODES:,} nodes")
        word, items = form.word, form.items
        if self.text.is_calls and items and items[0].word == "ant" and not self._is_own(items[0]):
            form = form._replace(items=(items := items[1:]))  # EpochX passes the ant around
        # An environment may have a sensor named `if` or `case`, so the shape decides.
        if word == "if" and len(items) == 3 and items[0].word in COMPARISONS:
            return self._branch(form, self._test(items[0]), items[1:])
        if word == "case" and any(arm.word in ("", "else") and arm.items for arm in items[1:]):
            sensor = self._input(items[0])
            arms = read_arms(self.text, form, self._values(form, sensor))
            return self._by_value(form, sensor, arms)
        if self.arities.get(word) == 0 or word in PROGNS:
            return form
        if word in self._numbered and word not in self._language.symbols:
            return form._replace(word=self._numbered[word])
        if source := self._find(form):
            return self._by_value(form, source, items)
        if word.startswith("if-") and (source := self._find(form._replace(word=word[3:]))):
            if (count := len(self._values(form, source))) == 2:
                return self._branch(form, source, items)
            cause = f"if- is for sensors with two values, and {word[3:80]} has {count}"
        elif word in _OTHER_NAMES and _OTHER_NAMES[word] in self.arities:
            return form._replace(word=self._own_name(form))
        elif word == "progn":
            if (name := f"progn{len(items)}") in PROGNS:
                return form._replace(word=name)
            cause = f"progn takes 2 to 4 children, not {len(items)}"
        else:
            cause = _MISUSES.get(word) or unknown("name", word, self._language.names)
        raise self.text.error(form.token, cause)

    def _is_own(self, form: Form) -> bool:
        return bool(form.items or form.word in self.arities or self._find(form))

    def _own_name(self, form: Form) -> str:
        name = _OTHER_NAMES[form.word]
        if name not in _MIRRORED or _MIRRORED[name] not in self.arities:
            return name
        if not self.text.turns and self._is_from_deap:
            raise self.text.error(
                form.token,
                f"{form.word} is ambiguous, as DEAP's ant example turns the other way on the "
                "drawn trail; add the line `; turns: mirrored` if the program comes from that "
                "example, and otherwise `; turns: as named`",
            )
        return _MIRRORED[name] if self.text.turns == "mirrored" else name

    @cached_property
    def _is_from_deap(self) -> bool:
        return bool(_DEAPS_SPELLING.search(self.text.text))

    def _find(self, form: Form) -> Derived | None:
        try:
            return self._language.input_names.find(form.word)
        except EvolverError as error:
            raise self.text.error(form.token, str(error)) from None

    def _input(self, form: Form) -> Derived:
        if not (source := self._find(form)):
            raise self.text.error(form.token, unknown("input", form.word, self._language.entries))
        self.text.expect(form, 0)
        return source

    def _test(self, form: Form) -> Derived:
        if len(form.items) != 2:
            raise self.text.error(form.token, _MISUSES["if"])
        source, (word, token, items) = self._input(form.items[0]), form.items[1]
        if items or not (NUMBER.fullmatch(word) and math.isfinite(float(word))):
            raise self.text.error(token, f"a test compares with a finite number, not {word!r:.80}")
        return source._replace(comparison=form.word, number=float(word) + 0.0)  # -0 is 0

    def _values(self, form: Form, source: Derived) -> range:
        if not (values := self._language.values_of(source)):
            name = self._language.branch_name(source)
            cause = f"{name} is an entry of a Box, so test it: (if (< {name} NUMBER) THEN ELSE)"
            raise self.text.error(form.token, cause)
        return values

    def _by_value(self, form: Form, source: Derived, arms: list[Form]) -> Form:
        """A branch, from its arms in rising order. With two values, THEN prints first."""
        is_condition = len(self._values(form, source)) == 2
        return self._branch(form, source, arms[::-1] if is_condition else arms)

    def _branch(self, form: Form, source: Derived, children: list[Form]) -> Form:
        name = self._language.branch_name(source)
        self.arities[name] = len(self._language.values_of(source))
        return Form(name, form.token, children)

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
