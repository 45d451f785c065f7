"""`evolver study` and `evolver report`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evolver.cli.options import INTERRUPTED, TensorBoard, command, importable

if TYPE_CHECKING:
    from evolver.studies.running import StudyProgress


def study(
    source: Annotated[
        str, typer.Argument(metavar="STUDY", help="A TOML file, `paper`, `gp-vs-ppo` or `karel`.")
    ],
    out: Annotated[Path | None, typer.Option(help="The folder; by default runs/STUDY.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run the study's short form.")] = False,
    workers: Annotated[
        int | None, typer.Option(help="Local processes; by default one for each core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to send the work to.")
    ] = None,
    with_report: Annotated[
        bool, typer.Option("--report/--no-report", help="Write the report at the end.")
    ] = True,
    tensorboard: TensorBoard = None,
) -> None:
    """Run environments × methods × seeds. Running it again resumes."""
    from evolver.cli.progress import progress_bar
    from evolver.studies import api
    from evolver.studies.design import read_design

    design = read_design(source)
    for environment in design.environments:
        importable(str(environment.id))
    out = out or api.default_folder(source, quick)
    try:
        with progress_bar(design.title) as update:

            def listen(now: "StudyProgress") -> None:
                count = f"{now.finished} of {now.total} runs"
                update((now.finished + now.failed) / now.total, count)
                print(f"[{count}] {now.news or f'working in {out}'}", file=sys.stderr)

            result = api.study(
                design,
                out,
                quick=quick,
                workers=workers,
                cluster=cluster,
                progress=listen,
                tensorboard=tensorboard,
            )
    except KeyboardInterrupt:
        print(f"Stopped. To go on: {command(*sys.argv[1:])}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if result.finished:
        _print_scores(out)
    print(f"{result.finished} finished runs are in {out}")
    if with_report and result.finished:
        report([out])
    if result.failures:
        sys.exit(
            f"error: {len(result.failures)} run(s) failed; each one's folder has an error.txt, "
            f"and running the study again retries them. The first: {result.failures[0].cause}"
        )


def _print_scores(folder: Path) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from evolver.reports.results import Results
    from evolver.reports.tables import amount_text, score_text, summary_row

    for environment in Results([folder]).environments:
        names = [
            "runs",
            *(f"{each} mean" for each in environment.measures[::-1]),
            "solved",
            "median steps",
        ]
        columns = (Column(name, justify="right") for name in names)
        table = Table(Column(Text(environment.label), overflow="fold"), *columns, box=None)
        for method in environment.methods:
            row = summary_row(method)
            means = (score_text(row[f"{measure}_mean"]) for measure in environment.measures[::-1])
            solved, steps = amount_text(row["solved"]), amount_text(row["median_steps"])
            table.add_row(Text(method.name), str(row["runs"]), *means, solved, steps)
        Console().print(table, "")


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Studies, runs, or folders that hold them."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The folder; by default report/ in the first DIR.")
    ] = None,
    animations: Annotated[bool, typer.Option(help="Show the best policies playing.")] = True,
) -> None:
    """Write an HTML page of statistics and figures, with its PNG, SVG and CSV files."""
    from evolver.reports.api import report as write_report

    print(f"The report is {write_report(*folders, out=out, animations=animations)}")
