"""`evolver ppo`, and `evolver resume` on its folders."""

import json
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolver.cli.options import AsJson, EnvArgs, Sets, command, importable, key_values

if TYPE_CHECKING:
    from evolver.runs.live import Progress
    from evolver.runs.result import Run


def ppo(
    env: Annotated[str, typer.Argument(metavar="ENV", help="An id, or MODULE:ID for your own.")],
    seed: Annotated[int, typer.Option(help="The run's seed.")] = 0,
    steps: Annotated[int | None, typer.Option(help="Stop after this many training steps.")] = None,
    recurrent: Annotated[
        bool, typer.Option("--recurrent", help="Train RecurrentPPO, which has an LSTM.")
    ] = False,
    sets: Sets = None,
    env_args: EnvArgs = None,
    out: Annotated[Path | None, typer.Option(help="A new folder; by default under runs/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train Stable-Baselines3's PPO as a baseline, and keep the run in a folder."""
    from evolver.baselines.ppo.api import plan_ppo, start_ppo
    from evolver.runs.folder import new_folder
    from evolver.task import Task

    importable(env)
    given = key_values(sets) | ({} if steps is None else {"steps": steps})
    task = Task.of(env, key_values(env_args))
    record = plan_ppo(task, "recurrent-ppo" if recurrent else "ppo", seed, given)
    folder = out or new_folder(task.name, record.method)
    train = partial(start_ppo, task, record, folder)
    try:
        _finish(train, f"{record.method} on {task.name}", folder, env, as_json)
    finally:
        if not out:
            with suppress(OSError):  # only an empty folder can be removed
                folder.rmdir()


def resume(folder: Path, env: str | None, given: dict[str, Any], as_json: bool) -> None:
    from evolver.baselines.ppo.api import continue_ppo

    training = partial(continue_ppo, folder, env, None, given)
    _finish(training, f"resuming {folder}", folder, env, as_json)


def _finish(
    train: Callable[[Callable[["Progress"], None]], "Run"],
    title: str,
    out: Path,
    env: str | None,
    as_json: bool,
) -> None:
    from evolver.cli.evolving import INTERRUPTED
    from evolver.cli.progress import announce_compiling, progress_bar
    from evolver.stopping import Interrupted

    announce_compiling()
    env_again = ["--env", env] if env and ":" in env else []
    try:
        with progress_bar(title) as update:
            run = train(lambda news: update(news.done, _status(news)))
    except Interrupted as stop:
        _report(next(iter(stop.runs), None), env_again, as_json)
        print(f"Stopped. To go on: {command('resume', out, *env_again)}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    _report(run, env_again, as_json)


def _status(news: "Progress") -> str:
    best = f", best {news.score:.4g}" if math.isfinite(news.score) else ""
    return f"{news.done:.0%}{best}"


def _report(run: "Run | None", env_again: list[str], as_json: bool) -> None:
    if as_json:
        names = {"env", "method", "seed"}
        fields = run and run.record.model_dump(include=names) | run.summary.model_dump()
        print(json.dumps(run and fields and fields | {"folder": str(run.folder)}, indent=2))
        return
    if run is None:
        return
    goal = "" if run.settings["goal"] is None else f" (goal {run.settings['goal']:g})"
    mode = "greedy" if run.greedy else "sampled"
    print(f"Best mean return on validation seeds: {run.score:.4g}{goal}, {mode}")
    if run.unseen is not None:
        print(f"On unseen seeds: {run.unseen_greedy:.4g} greedy, {run.unseen_sampled:.4g} sampled")
    if run.sees_more:
        print("This policy sees more of the field than the paper's sensors show.")
    print(
        f"{run.steps:,} steps, {run.episodes:,} episodes, {run.seconds:.1f} s"
        + (f"; stopped by {run.stopped}" if run.stopped else "")
    )
    print(f"Saved in {run.folder}")
    print(f"Watch it: {command('watch', run.folder, *env_again)}")
