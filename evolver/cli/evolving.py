"""`evolver run` and `evolver resume`."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolver.cli.options import (
    AsJson,
    EnvArgs,
    OtherEnv,
    Sets,
    Workers,
    command,
    importable,
    key_values,
)
from evolver.errors import EvolverError

if TYPE_CHECKING:
    from evolver.runs.loop import Listener
    from evolver.runs.record import Record
    from evolver.runs.result import Run

Generations = Annotated[int | None, typer.Option(help="Stop after this many generations in all.")]

INTERRUPTED = 130
_LONGEST_PRINTED_PROGRAM = 60
_WAYS_ON = {
    "goal": "--set stop_at_goal=false",
    "generations": "a higher --generations",
    "episodes": "a higher --set max_episodes=N",
    "steps": "a higher --set steps=N",
    "time": "a higher --set max_seconds=N",
}


def run(
    env: Annotated[str, typer.Argument(metavar="ENV", help="An id, or MODULE:ID for your own.")],
    method: Annotated[str | None, typer.Option(help="See `evolver methods`.")] = None,
    seed: Annotated[int, typer.Option(help="The first run's seed.")] = 0,
    runs: Annotated[int, typer.Option(help="How many runs, with seeds in a row.")] = 1,
    generations: Generations = None,
    sets: Sets = None,
    env_args: EnvArgs = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder; by default under runs/.")] = None,
    workers: Workers = 1,
    as_json: AsJson = False,
) -> None:
    """Evolve a controller, and keep the run in a folder."""
    from evolver.files import read_toml
    from evolver.methods.resolve import flattened
    from evolver.runs.api import MAX_RUNS, check_workers, plan_jobs, start
    from evolver.runs.folder import new_folder
    from evolver.task import Task

    importable(env)
    check_workers(workers)
    if not 1 <= runs <= MAX_RUNS:
        raise EvolverError(f"--runs must be from 1 to {MAX_RUNS:,}, not {runs}")
    given = flattened(read_toml(config) if config else {}) | _given(sets, generations)
    task = Task.of(env, key_values(env_args))
    jobs = plan_jobs(task, method, range(seed, seed + runs), given)
    had_runs = Path("runs").exists()
    folder = out or new_folder(task.name, jobs[0].record.method)
    try:
        work = partial(start, jobs, folder, runs > 1, workers)
        _finish(work, [job.record for job in jobs], folder, env, as_json)
    finally:
        with suppress(OSError):  # only an empty folder can be removed
            if not out:
                folder.rmdir()
                if not had_runs:
                    folder.parent.rmdir()


def resume(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run folder, or a folder of runs.")
    ],
    generations: Generations = None,
    sets: Sets = None,
    env: OtherEnv = None,
    workers: Workers = 1,
    as_json: AsJson = False,
) -> None:
    """Go on with a stopped run, or extend a finished one."""
    from evolver.baselines.ppo.api import is_ppo_folder
    from evolver.cli import baselines, regressing
    from evolver.runs.api import check_workers, finish
    from evolver.runs.folder import read_record, run_folders
    from evolver.runs.resuming import continue_ppo_runs, holds_ppo_runs, reopened_jobs

    importable(env)
    check_workers(workers)
    given = _given(sets, generations)
    if regressing.is_regression(folder):
        regressing.resume(folder, given, as_json)
        return
    if is_ppo_folder(folder):
        baselines.resume(folder, env, given, as_json)
        return
    records = [read_record(each) for each in run_folders(folder)]
    if holds_ppo_runs(folder):
        work = partial(continue_ppo_runs, folder, env, None, given)
    else:
        work = partial(finish, reopened_jobs(folder, env, None, given), workers)
    runs = _finish(work, records, folder, env, as_json)
    if [run.summary for run in runs] == [record.summary for record in records]:
        ways = " and ".join(sorted({_WAYS_ON[run.stopped] for run in runs}))
        print(f"It had already ended. To go further, add {ways}.", file=sys.stderr)


def _given(sets: list[str] | None, generations: int | None) -> dict[str, Any]:
    return key_values(sets) | ({} if generations is None else {"generations": generations})


def _finish(
    work: Callable[["Listener"], list["Run"]],
    records: list["Record"],
    out: Path,
    env: str | None,
    as_json: bool,
) -> list["Run"]:
    from evolver.cli.progress import announce_compiling, runs_bar

    announce_compiling()
    record, many = records[0], len(records) > 1
    env_again = ["--env", env] if env and ":" in env else []
    if record.settings["goal"] is None and (seconds := record.settings["max_seconds"]):
        print(
            f"note: there is no goal, so a run takes up to {seconds:g} s; Ctrl-C keeps "
            "the best so far, and --set goal=RETURN stops at that mean return",
            file=sys.stderr,
        )
    try:
        with runs_bar(f"{record.method} on {record.env}", len(records)) as listener:
            runs = work(listener)
    except KeyboardInterrupt as stop:
        _report(getattr(stop, "runs", []), many, env_again, as_json)
        print(f"Stopped. To go on: {command('resume', out, *env_again)}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    _report(runs, many, env_again, as_json)
    return runs


def _report(runs: list["Run"], many: bool, env_again: list[str], as_json: bool) -> None:
    from evolver.genomes.text import without_comments

    if as_json:
        results = [
            {**run.record.model_dump(include={"env", "method", "seed"}), **run.summary.model_dump()}
            | {"folder": str(run.folder)}
            | ({"program": " ".join(without_comments(run.text).split())} if run.text else {})
            for run in runs
        ]
        print(json.dumps(results if many else next(iter(results), None), indent=2))
        return
    if not runs:
        return
    if runs[0].record.kind == "ppo":
        for run in runs:
            print(f"seed {run.seed}: {run.score:.4g} on validation seeds; {run.steps:,} steps")
        return
    best = max(runs, key=lambda run: run.score)
    if many:
        for run in runs:
            print(f"seed {run.seed}: {_score(run)}; {_generations(run)}")
        mean = sum(run.score for run in runs) / len(runs)
        print(f"\nMean score {mean:g} over {len(runs)} runs. The best is seed {best.seed}:\n")
    lines = best.text.splitlines()
    if len(lines) > _LONGEST_PRINTED_PROGRAM:
        rest = f"... {len(lines):,} lines in all: {command('show', best.folder, *env_again)}"
        lines = [*lines[: _LONGEST_PRINTED_PROGRAM // 2], rest]
    print("\n".join(lines))
    print(f"\nScore {_score(best)}")
    print(
        f"{_generations(best)}, {best.episodes:,} episodes, {best.seconds:.1f} s"
        + (f"; stopped by {best.stopped}" if best.stopped else "")
    )
    print(f"Saved in {best.folder}")
    if "rgb_array" in best.task.metadata.get("render_modes", ()):
        print(f"Watch it: {command('watch', best.folder, *env_again)}")
    else:
        print(f"Score it: {command('eval', best.folder, *env_again)}")
    if many and best.folder:
        print(f"Compare the runs: {command('report', best.folder.parent)}")


def _generations(run: "Run") -> str:
    return f"{run.generations:,} generation{'s' * (run.generations != 1)}"


def _score(run: "Run") -> str:
    from evolver.requests import has_failed

    if has_failed(run.score):
        return "none: a formula overflows or divides by zero"
    cases, goal = run.settings["cases"], run.settings["goal"]
    text = f"{run.score:g}" + ("" if goal is None else f" (goal {goal * cases:g})")
    if cases > 1:
        text += f" over {cases} seeds, mean {run.score / cases:.4g}"
    if run.unseen is not None:
        found = "it overflows on some of" if has_failed(run.unseen) else f"mean {run.unseen:.4g} on"
        text += f"; {found} {run.settings['test_cases']} unseen seeds"
    return text
