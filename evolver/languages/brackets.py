"""Program text as nested brackets, which each language then reads in its own way."""

import re
from itertools import islice
from typing import NamedTuple

from evolver.core.errors import EvolverError

MAX_NODES = 1_000_000
MAX_LEVELS = 500
MAX_PERIOD = 10**9
MAX_CHARACTERS = 64_000_000

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")

# Two for each `case`, and the text itself, cycle, for, a bracketed leaf and a leaf's link.
_MOST_BRACKETS = 2 * MAX_LEVELS + 5
_TOKEN = re.compile(r"[()]|[^\s();]+")
_COMMENT = re.compile(r";[^\r\n]*")
_LINE_END = re.compile(r"\r\n?|\n")


class Form(NamedTuple):
    """A word, or a bracket with its first word. `token` numbers the word, for error messages.

    An arm of a `case` starts with a bracket of labels, and so its word is empty.
    """

    word: str
    token: int
    items: list["Form"]


def tidy(name: str) -> str:
    """A name as programs spell it."""
    return name.lower().replace("_", "-")


def number_text(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")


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
            if word == "(" and unclosed[-1].word == "case":
                unclosed[-1].items.append(arm := Form("", index, []))
                unclosed.append(arm)
                index, (word_index, word) = word_index, next(tokens, (word_index, ")"))
            if word in "()":
                raise self.error(index, "a name must follow '('")
            form = Form(tidy(word), word_index, [])
            unclosed[-1].items.append(form)
            if token == "(":
                unclosed.append(form)
                if len(unclosed) > _MOST_BRACKETS:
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
