"""A run's front: how much return each size of program buys."""

import html
import io
from collections.abc import Iterable
from contextlib import closing
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, Self

from evolver.core.errors import EvolverError
from evolver.core.notebooks import image
from evolver.languages.controller import Controller
from evolver.problems.episodes import Episodes
from evolver.problems.task import Task
from evolver.search.base import answer
from evolver.search.climbers import rounding
from evolver.search.racing import standard_error
from evolver.search.validation import Validation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_TEXT = 60


class Entry(NamedTuple):
    """A program on a front.

    Attributes:
        size: Its number of nodes.
        mean: Its mean return on the validation seeds.
        policy: The program.
        error: The standard error of `mean`.
        episodes: The number of those seeds.
    """

    size: int
    mean: float
    policy: Controller
    error: float
    episodes: int


class Front(tuple[Entry, ...]):
    """Programs from the smallest up, each with a higher mean return than the one before it.

    `run.front` makes one. It prints as a table, and draws itself in a notebook.

    Example:
        >>> front = evolver.evolve("SantaFe-v0").front
        >>> front[-1].mean, front.at_most(10).size <= 10
        (89.0, True)
    """

    @classmethod
    def of(cls, programs: Iterable[Controller], task: Task) -> Self:
        """Play some programs. Of equals, the first stays."""
        policies = list({str(program): program for program in programs}.values())
        validation = Validation(policies, [policy.size for policy in policies])
        with closing(Episodes(task, cache=False)) as episodes:
            race = validation.play(episodes.seed_matters, episodes.seed_matters_is_certain)
            answer(race, episodes)
        scored = (
            Entry(policies[n].size, float(r.mean()), policies[n], standard_error(r), len(r))
            for n, r in validation.returns.items()
        )
        entries: list[Entry] = []
        for entry in sorted(scored, key=lambda entry: (entry.size, -entry.mean)):
            if not entries or entry.mean > entries[-1].mean + rounding(entry.mean):
                entries.append(entry)
        if not entries:
            raise EvolverError("every program of this run overflows or gives NaN on some seed")
        return cls(entries)

    def at_most(self, size: int) -> Entry:
        """The best entry of at most `size` nodes. Raises EvolverError if there is none."""
        if not isinstance(size, Real) or not size >= self[0].size:
            sizes = ", ".join(str(entry.size) for entry in self)
            raise EvolverError(
                f"no program on the front has at most {size!r} nodes; it has {sizes}"
            )
        return [entry for entry in self if entry.size <= size][-1]

    def __repr__(self) -> str:
        rows = [("nodes", "mean return", "± error", "program")]
        rows += ((str(e.size), f"{e.mean:.5g}", f"{e.error:.2g}", _short(e)) for e in self)
        lines = [f"{size:>5}  {mean:>11}  {error:>7}  {text}" for size, mean, error, text in rows]
        return "\n".join([*lines, self._caption])

    def _repr_html_(self) -> str:
        plot = image(self.picture("svg"), "svg+xml", "The mean return against size")
        return f"{plot}<pre>{html.escape(repr(self))}</pre>"

    def picture(self, kind: str) -> bytes:
        """A plot of return against size, as "png" or "svg"."""
        from evolver.core.plotting import house_style

        with house_style():
            self._figure().savefig(picture := io.BytesIO(), format=kind, dpi=130)
        return picture.getvalue()

    @property
    def _caption(self) -> str:
        if (episodes := self[0].episodes) == 1:
            return "Each played one episode, as seeds change nothing."
        return f"Each played the same {episodes:,} validation seeds."

    def _figure(self) -> "Figure":
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        sizes, means, _, errors, _ = zip(*self, strict=True)
        axes = (figure := Figure((5.5, 3.4))).subplots()
        axes.step(sizes, means, where="post", color="#0072b2", linewidth=1)
        axes.errorbar(sizes, means, errors, fmt="o", color="#0072b2", markersize=4)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(title="Return against size", xlabel="Nodes", ylabel="Mean return")
        axes.set_xlim(0, sizes[-1] * 1.05 + 1)
        return figure


def _short(entry: Entry) -> str:
    text = str(entry.policy)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 4]} ..."
