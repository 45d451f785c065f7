"""Seeing runs through to their end or to Ctrl-C, and printing what came of them."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from evolver.baselines.ppo.result import PPORun
from evolver.cli.options import INTERRUPTED, command
from evolver.cli.progress import announce_compiling, runs_bar
from evolver.languages.brackets import without_comments
from evolver.methods.catalogue import is_self_play
from evolver.problems.base import has_failed
from evolver.runs.folder import new_folder
from evolver.runs.loop import Listener
from evolver.runs.record import Record
from evolver.runs.result import Run

_LONGEST_PRINTED_PROGRAM = 60


@contextmanager
def folder_for(record: Record, out: Path | None) -> Iterator[Path]:
    """`out`, or else a new folder under runs/, which goes again if it stays empty."""
    if out:
        yield out
        return
    had_runs = Path("runs").exists()
    folder = new_folder(record.env, record.method)
    try:
        yield folder
    finally:
        with suppress(OSError):  # only an empty folder can be removed
            folder.rmdir()
            if not had_runs:
                folder.parent.rmdir()


def note_if_no_goal(record: Record) -> None:
    """For a new run: one that is resumed cannot change its goal."""
    if record.settings["goal"] is None and (seconds := record.settings["max_seconds"]):
        print(
            f"note: there is no goal, so a run takes up to {seconds:g} s; Ctrl-C keeps the best so "
            "far, and --set goal=RETURN stops at that mean return",
            file=sys.stderr,
        )


def see_through(
    work: Callable[[Listener], Sequence[Run]],
    records: list[Record],
    folder: Path,
    env: str | None,
    as_json: bool,
) -> Sequence[Run]:
    announce_compiling()
    record, many = records[0], len(records) > 1
    env_again = ["--env", env] if env and ":" in env else []

    def report(runs: Sequence[Run]) -> None:
        if as_json:
            results = list(map(_fields, runs))
            print(json.dumps(results if many else next(iter(results), None), indent=2))
        elif runs:
            _print(runs, many, env_again)

    try:
        title = f"{record.method} on {record.env}"
        with runs_bar(title, len(records), not is_self_play(record.method)) as listener:
            runs = work(listener)
    except KeyboardInterrupt as stop:
        report(getattr(stop, "runs", []))
        print(f"Stopped. To go on: {command('resume', folder, *env_again)}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    report(runs)
    return runs


def _fields(run: Run) -> dict[str, object]:
    fields = run.record.model_dump(include={"env", "method", "seed"}) | run.summary.model_dump()
    program = " ".join(without_comments(run.text).split())
    return fields | {"folder": str(run.folder)} | ({"program": program} if program else {})


def _print(runs: Sequence[Run], many: bool, env_again: list[str]) -> None:
    if not many:
        _print_run(runs[0], env_again)
        return
    for run in runs:
        print(f"seed {run.seed}: {_score(run)}; {_length(run)}")
    assert runs[0].folder
    if any(is_self_play(run.method) for run in runs):
        print("\nScores from self-play do not compare between runs, so none is named the best.")
        print(f"Saved in {runs[0].folder.parent}")
        match = command("eval", runs[0].folder, "--against", runs[-1].folder, *env_again)
        print(f"Play one against another: {match}")
    else:
        best = max(runs, key=lambda run: run.score)
        mean = sum(run.score for run in runs) / len(runs)
        print(f"\nMean score {mean:g} over {len(runs)} runs. The best is seed {best.seed}:\n")
        _print_run(best, env_again)
    print(f"Compare the runs: {command('report', runs[0].folder.parent)}")


def _print_run(run: Run, env_again: list[str]) -> None:
    lines = run.text.splitlines()
    if len(lines) > _LONGEST_PRINTED_PROGRAM:
        rest = f"... {len(lines):,} lines in all: {command('show', run.folder, *env_again)}"
        lines = [*lines[: _LONGEST_PRINTED_PROGRAM // 2], rest]
    if lines:
        print(*lines, "", sep="\n")
    print(f"Score {_score(run)}")
    if run.sees_more:
        print("This policy sees more of the field than the paper's sensors show.")
    stopped = f"; stopped by {run.stopped}" if run.stopped else ""
    print(f"{_length(run)}, {run.episodes:,} episodes, {run.seconds:.1f} s{stopped}")
    print(f"Saved in {run.folder}")
    if "rgb_array" in run.task.metadata.get("render_modes", ()):
        print(f"Watch it: {command('watch', run.folder, *env_again)}")
    else:
        print(f"Score it: {command('eval', run.folder, *env_again)}")


def _length(run: Run) -> str:
    if isinstance(run, PPORun):
        return f"{run.steps:,} steps"
    return f"{run.generations:,} generation{'s' * (run.generations != 1)}"


def _score(run: Run) -> str:
    if has_failed(run.score):
        return "none: a formula overflows or divides by zero"
    cases, goal = 1 if isinstance(run, PPORun) else run.settings["cases"], run.settings["goal"]
    text = f"{run.score:g}" + ("" if goal is None else f" (goal {goal * cases:g})")
    if isinstance(run, PPORun):
        text += f", the best mean on validation seeds, {'greedy' if run.greedy else 'sampled'}"
        if run.unseen is not None:
            text += f"; unseen: {run.unseen_greedy:.4g} greedy, {run.unseen_sampled:.4g} sampled"
        return text
    self_play = is_self_play(run.method)
    if matches := run.settings.get("final_cases"):
        text += f", {cases} times its mean of {run.score / cases:.4g} in the final's {matches:,} "
        text += "matches" + " against the run's own teams" * self_play
    elif cases > 1:
        text += f" over {cases} seeds, mean {run.score / cases:.4g}"
    if run.unseen is not None:
        found = "it overflows on some of" if has_failed(run.unseen) else f"mean {run.unseen:.4g} on"
        text += f"; {found} {run.settings['test_cases']} unseen seeds"
        text += " against the environment's opponent" * self_play
    return text
