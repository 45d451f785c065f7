"""What the terminal shows while work goes on. All of it goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from rich import progress
from rich.console import Console

from evolver.runs.trainer import Progress


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, _: object) -> None:
        if not self.said:
            self.said = True
            print("Compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", _CompileNotice())


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done and a status. Shows only on a terminal."""
    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=1, status="")
        yield lambda done, status: bar.update(task, completed=done, status=status)


@contextmanager
def runs_bar(
    title: str, runs: int, in_words: Callable[[float], str]
) -> Iterator[Callable[[Progress], None]]:
    """`in_words` describes the best score so far."""
    latest: dict[int, float] = {}
    done, best = 0.0, float("-inf")
    with progress_bar(title) as update:

        def listen(news: Progress) -> None:
            nonlocal done, best
            done, best = done + news.done - latest.get(news.seed, 0.0), max(best, news.score)
            latest[news.seed] = news.done
            update(done / runs, f"generation {news.generation:,}{in_words(best)}")

        yield listen
