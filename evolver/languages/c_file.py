"""What all exported C files share: their names, header comment and inputs.

Users' names reach a file in two ways only: cut down to letters and digits behind a prefix, which
no keyword or library name has, or escaped inside a comment.
"""

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from string import Template
from typing import NamedTuple

from evolver.languages.derived import Derived

_MOST_LISTED = 32  # of more inputs, a file names only those that it reads
_LONGEST_WORD = 32
# All but printable ASCII, and what could end a comment, open one, join lines or be a trigraph.
_UNSAFE = re.compile(r"[^ -~]|\\|(?<=\*)/|(?<=/)\*|(?<=\?)\?")

_FILE = """\
/*
 * A $noun exported by gym-gridagents. It is C99, needs only <math.h>, and allocates nothing.
 * Include this file in one of yours. Or compile it by itself, and include it wherever you call it
 * with ${P}_HEADER_ONLY defined.
 *
$about
 */
#ifndef ${P}_INCLUDED
#define ${P}_INCLUDED

$declarations

#ifndef ${P}_HEADER_ONLY
#include <math.h>

$definitions

#endif /* ${P}_HEADER_ONLY */
#endif /* ${P}_INCLUDED */
"""

_IS_AMONG = """\
static int ${p}_is_among(double value, double first, double last)
{
    return value >= first && value <= last && value == floor(value);
}"""


class Slot(NamedTuple):
    """An entry of the array of inputs or of outputs."""

    name: str
    values: range = range(0)
    """Empty if it is continuous."""
    part: str = ""
    """Which part of a `Tuple` or `Dict` it belongs to."""

    def described(self) -> tuple[str, ...]:
        values = f"{self.values[0]} to {self.values[-1]}" if self.values else "a number"
        return self.name, values, f"of {self.part}" if self.part not in ("", self.name) else ""


class CFile:
    """Collects a file's pieces, so that it holds only what its program needs.

    Args:
        name: What starts every name that the file defines, so that several can be linked.
        inputs: The entries of the array `observation`.
    """

    def __init__(self, name: str, inputs: Sequence[Slot]) -> None:
        word = _word(name)
        # A name cannot start with a digit, and formulas' variables start with `in_`.
        self.prefix = word if re.match("(?!in(_|$))[a-z]", word) else f"policy_{word}".strip("_")
        self._inputs, self._words = inputs, words(each.name for each in inputs)
        self._furthest: dict[int, int] = {}  # for each input that is read, how many steps back
        self._helpers: dict[str, str] = {}

    def fill(self, template: str, **values: object) -> str:
        """`$p` is the prefix, and `$P` the same in capitals."""
        return Template(template).substitute(values, p=self.prefix, P=self.prefix.upper())

    def macro(self, word: str) -> str:
        return f"{self.prefix}_{word}".upper()

    def helper(self, name: str, source: str) -> str:
        """The full name of a function, which the file then defines by filling in `source`."""
        self._helpers[name] = self.fill(source)
        return f"{self.prefix}_{name}"

    def value(self, source: Derived) -> str:
        """An expression for an input, now or earlier."""
        entry, ago = source.entry, source.ago
        self._furthest[entry] = max(ago, self._furthest.get(entry, 0))
        word = self._words[entry]
        return f"state->past_{word}[{ago}]" if ago else f"observation[{self.macro('in_' + word)}]"

    def fits(self) -> str:
        """A function for whether the inputs read so far have possible values."""
        checks = []
        for entry in sorted(self._furthest):
            value, values = self.value(Derived(entry)), self._inputs[entry].values
            if values:
                is_among = self.helper("is_among", _IS_AMONG)
                checks.append(f"{is_among}({value}, {values[0]}, {values[-1]})")
            else:
                checks.append(f"!isnan({value})")
        head = f"static int {self.prefix}_fits(const double observation[])"
        return function(head, ["return " + ("\n    && ".join(checks) or "1") + ";"])

    def input_table(self) -> list[str]:
        rows = (
            (
                f"observation[{n}]",
                *self._inputs[n].described(),
                "unused" * (n not in self._furthest),
            )
            for n in self._listed()
        )
        others = len(self._inputs) - len(self._listed())
        return ["Inputs", *table(rows), *[f"    The other {others:,} are unused."] * bool(others)]

    def input_macros(self) -> str:
        return self.defines({f"in_{self._words[entry]}": entry for entry in self._listed()})

    def defines(self, values: dict[str, object]) -> str:
        rows = ((f"#define {self.macro(word)}", str(value)) for word, value in values.items())
        return "\n".join(table(rows, indent=""))

    def source(
        self, noun: str, about: Iterable[str], declarations: list[str], definitions: list[str]
    ) -> str:
        """The whole file. `about` goes in the header comment, and may hold any text."""
        return self.fill(
            _FILE,
            noun=noun,
            about="\n".join(f" * {harmless(line)}".rstrip() for line in about),
            declarations="\n\n".join(filter(None, declarations)),
            definitions="\n\n".join(filter(None, [*self._helpers.values(), *definitions])),
        )

    def _listed(self) -> Sequence[int]:
        count = len(self._inputs)
        return range(count) if count <= _MOST_LISTED else sorted(self._furthest)


def words(names: Iterable[str]) -> list[str]:
    """Names as different ends of identifiers. One that cannot be told apart becomes its number."""
    found = list(map(_word, names))
    uses = Counter(found)
    return [
        word if uses[word] == 1 and word.strip("0123456789") else str(number)
        for number, word in enumerate(found)
    ]


def harmless(text: str) -> str:
    """Any text as ASCII that stays inside a comment."""

    def escape(match: re.Match[str]) -> str:
        return f"\\x{ord(match[0]):02x}" if match[0].isascii() else ascii(match[0])[1:-1]

    return _UNSAFE.sub(escape, text)


def double(value: float) -> str:
    """A literal that reads back as exactly this finite number."""
    return repr(float(value))


def table(rows: Iterable[Sequence[str]], indent: str = "    ") -> list[str]:
    """Rows in columns, less any column that is empty."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    widths = [max(map(len, column)) for column in columns]
    padded = (map(str.ljust, row, widths) for row in zip(*columns, strict=True))
    return [(indent + "  ".join(row)).rstrip() for row in padded]


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(textwrap.indent(line, "    ") for line in lines), "}"]


def function(head: str, lines: Iterable[str]) -> str:
    """A definition, which casts each parameter that it does not use to void."""
    body = "\n".join(lines)
    parameters = re.findall(r"(\w+)(?:\[\w*\])?[,)]", head)
    code = re.sub(r"/\*.*?\*/", "", body)
    unused = [f"(void) {name};" for name in parameters if not re.search(rf"\b{name}\b", code)]
    inside = textwrap.indent("\n".join(filter(None, [*unused, body])), "    ")
    return f"{head}\n{{\n{inside}\n}}"


def _word(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub("[^a-z0-9]+", "_", letters)[:_LONGEST_WORD].strip("_")
