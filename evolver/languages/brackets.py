"""Program text as nested brackets, which each language then reads in its own way."""

import re
from collections.abc import Iterator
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
# In `f(a, b)` a comma parts words, except in a name such as image[3,5].
_CALL_TOKEN = re.compile(r"[()]|(?:\[[\d,]*\]|[^\s(),;])+")
_STARTS_WITH_CALL = re.compile(r"\s*+[^\s()]++\s*+\(")
_COMMENT = re.compile(r";[^\r\n]*")
# The lines that ECJ prints above a tree, and Markdown's fences.
_NOT_PROGRAM = re.compile(
    r"(?<![^\r\n])[ \t]*+(?:(?:tree|subpopulation) \d+:|best individual(?: of run)?:"
    r"|(?:generation|evaluated|fitness): [^\r\n]*|```[^\s()]*+(?![^\r\n]))",
    re.IGNORECASE,
)
_LINE_END = re.compile(r"\r\n?|\n")
_TURNS = re.compile(r";[ \t]*turns:[ \t]*(mirrored|as named)\b", re.IGNORECASE)

_Token = tuple[int, str]
"""A word or a bracket, after its number."""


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


def turns_in(text: str) -> str:
    """`mirrored` or `as named`, if a comment says how to read DEAP's turns; otherwise empty."""
    return match[1].lower() if (match := _TURNS.search(text)) else ""


class Brackets:
    """Text as nested forms, with errors that point into it.

    It is written as `(f a b)` or, if it starts that way, as `f(a, b)` throughout.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise EvolverError(f"the program is longer than {MAX_CHARACTERS:,} characters")
        self.turns = turns_in(text)
        self.text = without_comments(text.removeprefix("\ufeff"))
        if ":" in self.text or "```" in self.text:  # blanks keep errors' columns right
            self.text = _NOT_PROGRAM.sub(lambda line: " " * len(line[0]), self.text)
        self.is_calls = bool(_STARTS_WITH_CALL.match(self.text))
        self._token = _CALL_TOKEN if self.is_calls else _TOKEN

    def error(self, token: int, cause: str) -> EvolverError:
        start = next(islice(self._token.finditer(self.text), token, None)).start()
        lines = _LINE_END.split(self.text[:start])
        return EvolverError(f"line {len(lines)}, column {len(lines[-1]) + 1}: {cause}")

    def forms(self) -> Form:
        """The text as nested brackets."""
        bare = self.text.replace(",", " ") if self.is_calls else self.text
        words = bare.replace("(", " ").replace(")", " ").split(maxsplit=MAX_NODES)
        if len(words) > MAX_NODES:
            raise EvolverError(f"the program has more than {MAX_NODES:,} nodes")
        top = Form("", 0, [])
        unclosed = [top]
        tokens: Iterator[_Token] = enumerate(each[0] for each in self._token.finditer(self.text))
        tokens = self._as_brackets(tokens) if self.is_calls else tokens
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

    def _as_brackets(self, tokens: Iterator[_Token]) -> Iterator[_Token]:
        """The tokens of `f(a, b)` in the order of `(f a b)`."""
        held: list[_Token] = []
        for index, token in tokens:
            if token == "(":
                if not held or held[0][1] == ")":
                    raise self.error(index, "a name must come before '(', as in f(a, b)")
                yield from [(index, token), held.pop()]
            else:
                yield from held
                held = [(index, token)]
        yield from held

    def too_deep(self, form: Form) -> EvolverError:
        return self.error(form.token, f"the program is more than {MAX_LEVELS} levels deep")

    def expect(self, form: Form, count: int) -> None:
        if len(form.items) != count:
            wanted = {0: "no children", 1: "1 child"}.get(count, f"{count} children")
            raise self.error(form.token, f"{form.word[:80]} takes {wanted}, not {len(form.items)}")
