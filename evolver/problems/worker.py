"""A worker that plays portions of one run's batches, and what passes between it and its parent."""

import gc
import os
import pickle
import warnings
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from functools import lru_cache
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import numpy as np

from evolver.core.arrays import Arrays, Ints
from evolver.core.clock import CutShort, pulse
from evolver.core.errors import EvolverError
from evolver.core.processes import follow, portable
from evolver.genomes.forest import Forest
from evolver.problems.arena import Arena, Batch, Portion

_BATCH, _NEXT_ROW, _PLAYERS = range(3)
_CLOSED = -1


class Claims:
    """Gives each episode of the newest batch to the first player that is free for it."""

    def __init__(self) -> None:
        self._words: Any = [0, 0, 1]
        self._lock: AbstractContextManager[Any] = nullcontext()

    def share(self, context: Any) -> None:
        """Move into memory that the processes of a multiprocessing context can inherit."""
        if isinstance(self._words, list):
            self._words, self._lock = context.RawArray("q", self._words), context.Lock()

    def __getstate__(self) -> tuple[bytes, Any]:
        return bytes(ForkingPickler.dumps(self._words)), self._lock  # loky's own pickler cannot

    def __setstate__(self, state: tuple[bytes, Any]) -> None:
        self._words, self._lock = pickle.loads(state[0]), state[1]

    @property
    def batch(self) -> int:
        """The newest batch's number."""
        return int(self._words[_BATCH])

    @property
    def claimed(self) -> int:
        """How many of its episodes have been given out."""
        return int(self._words[_NEXT_ROW])

    def next_batch(self) -> None:
        """From now on, nothing more of the last batch is wanted."""
        with self._lock:
            self._words[:] = self.batch + 1, 0, 1

    def close(self) -> None:
        """Stop even the workers that are still checking their copy."""
        self._words[_BATCH] = _CLOSED

    def add_player(self) -> None:
        self._words[_PLAYERS] += 1

    def claim(self, number: int, batch: Batch, arena: Arena) -> slice | None:
        """The next rows of batch `number`, if any are left."""
        with self._lock:
            newest, first, players = self._words
            if newest != number or not (left := len(batch.seeds) - first):
                return None
            self._words[_NEXT_ROW] = end = first + arena.portion_size(batch, left, players)
        return slice(first, end)


class Order(NamedTuple):
    number: int
    populations: list[tuple[bytes, Arrays, Ints]]
    """Each one's pickled language, its forest's contents and its genomes."""
    batch: Batch


class Reply(NamedTuple):
    """A worker sends one when it has started, and one for each order."""

    portions: list[Portion]
    error: Exception | None = None
    details: str = ""
    can_play: bool = True
    """False if the error came from making the environment or the programs anew."""


def serve(connection: Any, claims: Claims, parent: int) -> None:
    """Take a pickled task and its sample, and then orders, until the parent hangs up."""
    follow(parent)
    warnings.simplefilter("ignore")  # the parent's own copy has given them already
    number = 0

    def check() -> None:
        is_wanted = claims.batch == number if number else claims.batch != _CLOSED
        if not is_wanted or os.getppid() != parent:
            raise CutShort

    with suppress(EOFError, OSError, CutShort), ExitStack() as opened, pulse.calling(check):
        connection.send(Reply([]))
        task, arena = connection.recv_bytes(), None
        while True:
            order: Order = connection.recv()
            try:
                arena = arena or opened.enter_context(closing(_arena(task)))
                arena.load([_population(*each) for each in order.populations])
            except Exception as error:
                connection.send(Reply([], *portable(error), can_play=False))
                break
            number = order.number
            connection.send(_played(arena, order, claims))
    gc.freeze()  # a last sweep over numba's objects would hold up the exit


def _played(arena: Arena, order: Order, claims: Claims) -> Reply:
    portions = []
    try:
        while rows := claims.claim(order.number, order.batch, arena):
            portions.append(arena.play(order.batch, rows))
    except CutShort:
        pass
    except Exception as error:
        return Reply(portions, *portable(error))
    return Reply(portions)


def _arena(pickled: bytes) -> Arena:
    task, sample = pickle.loads(pickled)
    # A function may read a global that the parent has changed since importing it.
    if sample and not (task.sample and np.array_equal(sample, task.sample)):
        raise EvolverError("the same seed and actions give another episode there")
    return Arena(task, keeps_one_copy=True)


_language = lru_cache(8)(pickle.loads)  # the same object again spares the arena a new policy


def _population(language: bytes, contents: Arrays, genomes: Ints) -> tuple[Forest[Any], Ints]:
    forest = Forest(_language(language))
    forest.append(contents)
    return forest, genomes
