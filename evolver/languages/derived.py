"""Inputs that a program derives from its observations: earlier values, and tests of values."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.languages.brackets import tidy
from gym_gridagents.jit import kernel

MAX_AGO = 1024
COMPARISONS = ("<", "=")

_EARLIER = re.compile(r"prev([0-9]{0,9})-(.+)")
_MOST_REMEMBERED = 1 << 22  # values, in all the lanes that play side by side
# The columns of a plan, which has a row for each derived input.
_ENTRY, _AGO, _RING, _RING_LENGTH, _COMPARISON = range(5)
_PLAIN, _LESS, _EQUAL = range(3)
_STEPS = 0  # the column of a memory that counts a lane's steps; the rings follow it


class Derived(NamedTuple):
    """An input's value some steps ago, or whether that is `<` or `=` a number."""

    entry: int
    ago: int = 0
    comparison: str = ""
    number: float = 0.0


class InputNames:
    """How a language spells its inputs and their earlier values.

    Args:
        names: The inputs' own names.
        numbered: A second name for each, which gives way to another input's own.
        separator: What follows `prev`.
    """

    def __init__(self, names: Sequence[str], numbered: Sequence[str], separator: str) -> None:
        self._names, self._numbered, self._separator = names, numbered, separator
        self._entries = {tidy(n): i for each in (numbered, names) for i, n in enumerate(each)}

    def find(self, word: str) -> Derived | None:
        """The input that a word names. Raises EvolverError if it looks back too far."""
        if (word := tidy(word)) in self._entries:
            return Derived(self._entries[word])
        if not (match := _EARLIER.fullmatch(word)) or match[2] not in self._entries:
            return None
        if not 1 <= (ago := int(match[1] or 1)) <= MAX_AGO:
            raise EvolverError(f"{word[:80]} must look back 1 to {MAX_AGO:,} steps, not {ago:,}")
        return Derived(self._entries[match[2]], ago)

    def name(self, entry: int, ago: int) -> str:
        """The first spelling that is not the name of one of the environment's own inputs."""
        if not ago:
            return self._names[entry]
        spellings = [
            f"prev{steps}{self._separator}{names[entry]}"
            for names in (self._names, self._numbered)
            for steps in ("" if ago == 1 else ago, ago)
        ]
        return next((each for each in spellings if tidy(each) not in self._entries), spellings[-1])


def not_among(wanted: Iterable[Derived | None], known: Iterable[Derived]) -> tuple[Derived, ...]:
    """Those that have yet to be derived, each once."""
    held = set(known)
    new = (each for each in wanted if each and (each.ago or each.comparison) and each not in held)
    return tuple(dict.fromkeys(new))


class Deriver:
    """Works out derived inputs. Each lane has a memory, with a ring buffer for each entry."""

    def __init__(self, derived: Sequence[Derived]) -> None:
        lengths: dict[int, int] = {}
        for each in derived:
            lengths[each.entry] = max(lengths.get(each.entry, 0), each.ago and each.ago + 1)
        ends = dict(zip(lengths, 1 + np.cumsum([*lengths.values()], dtype=np.int64), strict=True))
        plan = [
            (entry, ago, ends[entry] - lengths[entry], lengths[entry], ("", *COMPARISONS).index(c))
            for entry, ago, c, _ in derived
        ]
        self._plan = np.array(plan, np.int64).reshape(-1, _COMPARISON + 1)
        self._numbers = np.array([each.number for each in derived], np.float64)
        self.memory_size = 1 + sum(lengths.values()) if derived else 0
        """The integers that one lane's memory takes. They are all 0 when an episode starts."""
        self.most_lanes = max(1, _MOST_REMEMBERED // (1 + self.memory_size + len(derived)))
        digest = hashlib.sha256(self._plan.tobytes() + self._numbers.tobytes()).digest()
        self.salt = int.from_bytes(digest[:8], "little", signed=True) if derived else 0
        """To mix into a program's key, since a symbol means another input in another language."""

    def __call__(self, memory: Ints, values: Floats) -> None:
        """Take one step.

        Args:
            memory: Shape (lanes, memory_size).
            values: Shape (lanes, inputs + derived inputs). The last columns are filled in.
        """
        if self.memory_size:  # with nothing to derive, there is no room to count steps in
            _derive(self._plan, self._numbers, memory, values)


@kernel
def _derive(plan: Ints, numbers: Floats, memory: Ints, values: Floats) -> None:
    first = values.shape[1] - len(plan)
    for lane in range(len(values)):
        steps = memory[lane, _STEPS]
        memory[lane, _STEPS] += 1
        for index in range(len(plan)):
            value, ago = values[lane, plan[index, _ENTRY]], plan[index, _AGO]
            if ago:
                ring, length = plan[index, _RING], plan[index, _RING_LENGTH]
                memory[lane, ring + steps % length] = np.float64(value).view(np.int64)
                value = np.int64(memory[lane, ring + max(steps - ago, 0) % length]).view(np.float64)
            if plan[index, _COMPARISON] == _LESS:
                value = 1.0 if value < numbers[index] else 0.0
            elif plan[index, _COMPARISON] == _EQUAL:
                value = 1.0 if value == numbers[index] else 0.0
            values[lane, first + index] = value
