"""Reading program text."""

import re
from collections.abc import Container
from itertools import islice
from typing import NamedTuple

from evolver.core.errors import EvolverError, unknown
from evolver.genomes.tree import Program, Tree, link_name
from evolver.languages.decisions.language import PROGNS, Language, tidy

MAX_NODES = 1_000_000
MAX_LEVELS = 500
MAX_NETWORK_NODES = 10_000
MAX_PERIOD = 10**9
MAX_CHARACTERS = 64_000_000

_TOKEN = re.compile(r"[()]|[^\s();]+")
_COMMENT = re.compile(r";[^\r\n]*")
_LINE_END = re.compile(r"\r\n?|\n")


class Form(NamedTuple):
    """A word, or a bracket with its first word. `token` numbers the word, for error messages."""

    word: str
    token: int
    items: list["Form"]


def read_program(text: str, language: Language, lists: Container[str] = ()) -> Program:
    """Parse a tree, a cycle or a network. Errors give the line, the column and the cause.

    The program may also be one of the words in `lists`, with any number of trees.
    """
    return _Reader(text, language).program(lists)


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text)


class Brackets:
    """Text as nested forms, with errors that point into it."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise EvolverError(f"the program is longer than {MAX_CHARACTERS:,} characters")
        self.text = without_comments(text.removeprefix("\ufeff"))

    def error(self, token: int, cause: str) -> EvolverError:
        start = next(islice(_TOKEN.finditer(self.text), token, None)).start()
        lines = _LINE_END.split(self.text[:start])
        return EvolverError(f"line {len(lines)}, column {len(lines[-1]) + 1}: {cause}")

    def forms(self) -> Form:
        """The text as nested brackets."""
        words = self.text.replace("(", " ").replace(")", " ").split(maxsplit=MAX_NODES)
        if len(words) > MAX_NODES:
            raise EvolverError(f"the program has more than {MAX_NODES:,} nodes")
        top = Form("", 0, [])
        unclosed = [top]
        tokens = enumerate(match[0] for match in _TOKEN.finditer(self.text))
        for index, token in tokens:
            if token == ")":
                if unclosed.pop() is top:
                    raise self.error(index, "this ')' closes nothing")
                continue
            if top.items and unclosed[-1] is top:
                raise self.error(index, "more text follows the end of the program")
            word_index, word = next(tokens, (index, ")")) if token == "(" else (index, token)
            if word in "()":
                raise self.error(index, "a name must follow '('")
            form = Form(tidy(word), word_index, [])
            unclosed[-1].items.append(form)
            if token == "(":
                unclosed.append(form)
                if len(unclosed) > MAX_LEVELS + 4:  # the text itself, cycle, for, a bracketed leaf
                    raise self.too_deep(form)
        if len(unclosed) > 1:
            raise self.error(unclosed[-1].token, f"'({unclosed[-1].word[:80]}' is never closed")
        if not top.items:
            raise EvolverError("the program is empty")
        return top.items[0]

    def too_deep(self, form: Form) -> EvolverError:
        return self.error(form.token, f"the program is more than {MAX_LEVELS} levels deep")

    def expect(self, form: Form, count: int) -> None:
        if len(form.items) != count:
            wanted = {0: "no children", 1: "1 child"}.get(count, f"{count} children")
            raise self.error(form.token, f"{form.word[:80]} takes {wanted}, not {len(form.items)}")


class _Reader(Brackets):
    def __init__(self, text: str, language: Language) -> None:
        super().__init__(text)
        self.language = language
        self.conditions = {sensor: name for name, sensor in language.conditions.items()}
        self.arities = dict(zip(language.names, language.arities.tolist(), strict=True))

    def program(self, lists: Container[str]) -> Program:
        root = self.forms()
        if root.word in lists:
            trees = tuple(self.tree(item, 0) for item in root.items)
            return Program(root.word, trees, (0,) * len(trees))
        if root.word == "network":
            return self.network(root)
        if root.word != "cycle":
            return Program.of(self.tree(root, 0))
        if not root.items:
            raise self.error(root.token, "a cycle needs at least one (for P TREE)")
        periods = tuple(self.period(turn) for turn in root.items)
        return Program("cycle", tuple(self.tree(turn.items[1], 0) for turn in root.items), periods)

    def tree(self, form: Form, depth: int) -> Tree:
        if depth > MAX_LEVELS:
            raise self.too_deep(form)
        name, items = self.head(form)
        self.expect(form, self.arities[name])
        children = []
        for item in items:  # not a comprehension, which would halve the depth that Python allows
            children.append(self.tree(item, depth + 1))
        return Tree(name, tuple(children))

    def head(self, form: Form) -> tuple[str, list[Form]]:
        """A form's name as it prints, and its items in that name's order."""
        if form.word in self.arities:
            return form.word, form.items
        if form.word in self.conditions:
            return self.conditions[form.word], form.items[::-1]
        if form.word == "progn":
            if (name := f"progn{len(form.items)}") not in PROGNS:
                raise self.error(form.token, f"progn takes 2 to 4 children, not {len(form.items)}")
            return name, form.items
        if form.word in ("cycle", "network"):
            raise self.error(form.token, f"a {form.word} can only be the whole program")
        raise self.error(form.token, unknown("name", form.word, self.arities))

    def period(self, turn: Form) -> int:
        if turn.word != "for" or len(turn.items) != 2:
            raise self.error(turn.token, "expected (for P TREE)")
        period = turn.items[0]
        digits = re.fullmatch("[0-9]{1,10}", period.word)
        if period.items or not digits or not 1 <= int(period.word) <= MAX_PERIOD:
            raise self.error(period.token, f"P must be a whole number from 1 to {MAX_PERIOD:,}")
        return int(period.word)

    def network(self, root: Form) -> Program:
        turns = [form for form in root.items if form.word == "for"]
        nodes = [form for form in root.items if form.word != "for"]
        if not turns or not 0 < len(nodes) <= MAX_NETWORK_NODES:
            cause = f"a network needs a (for P NODE), and 1 to {MAX_NETWORK_NODES:,} nodes"
            raise self.error(root.token, cause)
        links: dict[str, Tree] = {}
        for node in nodes:
            if node.word in links:
                raise self.error(node.token, f"the node {node.word[:80]!r} is defined twice")
            links[node.word] = Tree(link_name(len(links)))

        def link(form: Form) -> Tree:
            if form.word not in links:
                raise self.error(form.token, unknown("node", form.word, links))
            self.expect(form, 0)
            return links[form.word]

        trees = []
        for node in nodes:
            self.expect(node, 1)
            name, edges = self.head(node.items[0])
            if name in PROGNS:
                raise self.error(node.items[0].token, "a network has no progn")
            self.expect(node.items[0], max(self.arities[name], 1))
            trees.append(Tree(name, tuple(link(edge) for edge in edges)))
        periods = [0] * len(nodes) + [self.period(turn) for turn in turns]
        trees += [link(turn.items[1]) for turn in turns]
        return Program("network", tuple(trees), tuple(periods))
