"""The programs that a run keeps beside its best, from which its front is made."""

import json
import math
from collections.abc import Iterable

from pydantic import TypeAdapter

from evolver.languages.controller import Controller

CONTENDERS = "contenders.json"
_SIZE_RATIO, _KEPT = 1.2, 2
_ENTRIES = TypeAdapter(list[tuple[int, str]])


class Contenders:
    """For each band of sizes, the last few programs that a search has offered.

    Args:
        stored: What `bytes()` gave. Raises ValueError if it is damaged.
    """

    def __init__(self, stored: bytes = b"[]") -> None:
        self._bands: dict[int, dict[str, int]] = {}
        for size, text in _ENTRIES.validate_json(stored):
            self._add(size, text)

    def __bytes__(self) -> bytes:
        entries = [(n, text) for _, band in sorted(self._bands.items()) for text, n in band.items()]
        return ("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n").encode()

    @property
    def texts(self) -> list[str]:
        return [text for band in self._bands.values() for text in band]

    def add(self, programs: Iterable[Controller]) -> "Contenders":
        for program in programs:
            self._add(program.size, str(program))
        return self

    def _add(self, size: int, text: str) -> None:
        band = self._bands.setdefault(int(math.log(size, _SIZE_RATIO)), {})
        band.pop(text, None)
        band[text] = size
        if len(band) > _KEPT:
            del band[next(iter(band))]
