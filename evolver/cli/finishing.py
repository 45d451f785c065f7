"""Seeing runs through to their end or to Ctrl-C, and printing what came of them."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import typer

from evolver import regression
from evolver.api.training import logged, start
from evolver.baselines.ppo.result import PPORun
from evolver.cli.advising import print_advice
from evolver.cli.formulas import print_regression
from evolver.cli.options import INTERRUPTED, command
from evolver.cli.progress import announce_compiling, progress_bar, runs_bar
from evolver.core.settings import Values
from evolver.languages.brackets import without_comments
from evolver.languages.naming import comments, names_in
from evolver.methods.catalogue import is_self_play
from evolver.problems.base import has_failed
from evolver.regression.training import RegressionRun
from evolver.runs.folder import new_folder
from evolver.runs.planning import Planner, planned
from evolver.runs.record import Record
from evolver.runs.result import Run
from evolver.runs.trainer import Job, Listener, Progress

_LONGEST_PRINTED_PROGRAM = 60


def planned_in_view(
    planner: Planner, env: str, env_kwargs: Values, method: str | None, given: Values
) -> Job:
    """Plan a job, with a bar for the random play that a slow environment makes a wait."""
    with progress_bar(env) as update:

        def listen(news: Progress) -> None:
            update(news.done, "trying random actions")

        return planned(planner, env, env_kwargs, method, given, listen)


def see_new_runs_through(
    job: Job,
    seeds: Sequence[int],
    out: Path | None,
    workers: int | None,
    env: str | None,
    as_json: bool,
    tensorboard: Path | None = None,
) -> Sequence[Run]:
    """Start runs in `out`, or in a new folder under runs/, which is removed if it stays empty."""
    job = logged(job, tensorboard)
    settings, had_runs = job.record.settings, Path("runs").exists()
    if settings.get("goal", 0) is None and (seconds := settings["max_seconds"]):
        print(
            f"note: there is no goal, so a run takes up to {seconds:g} s; Ctrl-C keeps the best so "
            "far, and --set goal=RETURN stops at that mean return",
            file=sys.stderr,
        )
    folder = out or new_folder(job.record.env[:80].removesuffix(".csv"), job.record.method)
    try:
        work = partial(start, job, seeds, folder, len(seeds) > 1, workers)
        return see_through(work, job, len(seeds), folder, env, as_json)
    finally:
        for made in [] if out else [folder] if had_runs else [folder, folder.parent]:
            with suppress(OSError):  # only an empty folder can be removed
                made.rmdir()


def see_through(
    work: Callable[[Listener], Sequence[Run]],
    job: Job,
    count: int,
    folder: Path,
    env: str | None,
    as_json: bool,
) -> Sequence[Run]:
    """Show progress, and print the results however the work ends. `job` is one of `count`."""
    announce_compiling()
    record, env_again = job.record, ["--env", env] if env and ":" in env else []
    teacher = record.settings.get("teacher")
    to_resume = [*env_again, *(["--teacher", teacher] if teacher else [])]

    def report(runs: Sequence[Run]) -> None:
        if runs and isinstance(runs[0], RegressionRun):
            print_regression(runs[0], as_json)
        elif as_json:
            results = list(map(_fields, runs))
            print(json.dumps(results if count > 1 else next(iter(results), None), indent=2))
        elif runs:
            _print(runs, count > 1, env_again)

    try:
        title = f"{record.method} on {record.env}"
        with runs_bar(title, count, partial(_so_far, record)) as listener:
            runs = work(listener)
    except (KeyboardInterrupt, Exception) as error:
        is_signal = isinstance(error, KeyboardInterrupt)
        if (found := getattr(error, "runs", [])) or is_signal:
            report(found)
            if folder.exists() and any(folder.iterdir()):
                print(
                    f"Stopped. To go on: {command('resume', folder, *to_resume)}", file=sys.stderr
                )
        if is_signal:
            raise typer.Exit(INTERRUPTED) from None
        raise
    report(runs)
    if not (as_json or any(run.solved for run in runs)):
        print_advice(_best(runs), folder, to_resume)
    return runs


def _so_far(record: Record, score: float) -> str:
    if is_self_play(record.method) or not math.isfinite(score) or has_failed(score):
        return ""
    if record.kind == regression.KIND:
        return f", least RMSE {math.sqrt(abs(score)):.4g}"
    return f", best mean return {score / record.cases:g}"


def _best(runs: Sequence[Run]) -> Run:
    return max(runs, key=lambda run: -math.inf if math.isnan(run.score) else run.mean)


def _fields(run: Run) -> dict[str, object]:
    fields = run.record.model_dump(include={"env", "method", "seed"}) | run.summary.model_dump()
    for name in ("score", "mean"):
        fields[name] = None if math.isnan(run.score) else getattr(run, name)  # JSON has no NaN
    line = " ".join(without_comments(run.text).split())
    program = "\n".join([*comments(names_in(run.text)), line])  # it cannot be read without them
    return (
        fields
        | {"folder": run.folder and str(run.folder)}
        | ({"program": program} if program else {})
    )


def _print(runs: Sequence[Run], many: bool, env_again: list[str]) -> None:
    if not many:
        _print_run(runs[0], env_again)
        return
    for run in runs:
        print(f"seed {run.seed}: mean return {_score(run)}; {_length(run)}")
    first, last = runs[0].folder, runs[-1].folder
    if not any(is_self_play(run.method) for run in runs) or not (first and last):
        best = _best(runs)
        mean = sum(run.mean for run in runs) / len(runs)
        print(f"\nThe {len(runs)} runs average {mean:g}. The best is seed {best.seed}:\n")
        _print_run(best, env_again)
    else:
        print("\nScores from self-play do not compare between runs, so none is named the best.")
        print(f"Saved in {first.parent}")
        print(f"Play one against another: {command('eval', first, '--against', last, *env_again)}")
    if first:
        print(f"Compare the runs: {command('report', first.parent)}")


def _print_run(run: Run, env_again: list[str]) -> None:
    lines = run.text.splitlines()
    if len(lines) > _LONGEST_PRINTED_PROGRAM and run.folder:
        rest = f"... {len(lines):,} lines in all: {command('show', run.folder, *env_again)}"
        lines = [*lines[: _LONGEST_PRINTED_PROGRAM // 2], rest]
    if lines:
        print(*lines, "", sep="\n")
    if run.is_start:
        print("Nothing has beaten the start, so this is that program.")
    print(f"Mean return {_score(run)}")
    if run.teacher_unseen is not None:
        print(f"The teacher's mean on unseen seeds is {run.teacher_unseen:.4g}.")
    if run.sees_more:
        print("This policy sees more of the field than the paper's sensors show.")
    stopped = f"; stopped by {run.stopped}" if run.stopped else ""
    print(f"{_length(run)}, {run.episodes:,} episodes, {run.seconds:.1f} s{stopped}")
    print(f"Saved in {run.folder}" if run.folder else "This result could not be saved.")
    can_render = "rgb_array" in run.task.metadata.get("render_modes", ())
    use = (
        ("Watch it", "watch") if can_render and run.task.takes_render_mode else ("Score it", "eval")
    )
    if run.folder:
        print(f"{use[0]}: {command(use[1], run.folder, *env_again)}")


def _length(run: Run) -> str:
    if isinstance(run, PPORun):
        return f"{run.steps:,} steps"
    if run.teacher_steps is not None:
        return f"{run.steps:,} steps" + f" ({run.teacher_steps:,} to train PPO)" * bool(
            run.teacher_steps
        )
    return f"{run.generations:,} generation{'s' * (run.generations != 1)}"


def _score(run: Run) -> str:
    """The words that follow "mean return"."""
    if math.isnan(run.score):
        return f"none: it stopped before any episode could give one{_unseen(run)}"
    if has_failed(run.score):
        return "none: a formula overflows or divides by zero"
    goal = run.settings["goal"]
    text = f"{run.mean:g}" + ("" if goal is None else f" (goal {goal:g})")
    if isinstance(run, PPORun):
        seeds = _counted(run.score_episodes or run.settings["validation_cases"], "validation seed")
        text += f" on {seeds}, {'greedy' if run.greedy else 'sampled'}"
    elif run.score_episodes:
        text += f" in {_counted(run.score_episodes, 'episode')} of an unfinished generation"
    elif matches := run.settings.get("final_cases"):
        # A start that has beaten the champion was in no final.
        text += " in" + " the final's" * (not run.is_start) + f" {matches:,} matches"
        text += " against the run's own teams" * (is_self_play(run.method) and not run.is_start)
    elif run.record.cases > 1:
        text += f" on {run.record.cases:,} training seeds"
    return text + _unseen(run)


def _unseen(run: Run) -> str:
    if run.unseen is None:
        return "; no time was left for unseen seeds" if run.unseen_episodes == 0 else ""
    if run.unseen_greedy is not None and run.unseen_sampled is not None and not run.unseen_episodes:
        return f"; unseen: {run.unseen_greedy:.4g} greedy, {run.unseen_sampled:.4g} sampled"
    found = "it overflows on some of" if has_failed(run.unseen) else f"{run.unseen:.4g} on"
    text = f"; {found} {_counted(run.unseen_episodes or run.settings['test_cases'], 'unseen seed')}"
    text += " against the environment's opponent" * is_self_play(run.method)
    return text + ", all that there was time for" * bool(run.unseen_episodes)


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
