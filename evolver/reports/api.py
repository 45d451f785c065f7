"""The Python call that writes a report: one page, and its figures and tables as files."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from evolver.core.errors import EvolverError
from evolver.core.files import Location, checked_path, explained, read_text, write_atomically
from evolver.core.plotting import house_style
from evolver.reports import plots, tables
from evolver.reports.comparisons import every_pair, verdicts
from evolver.reports.curves import Chart, as_drawn, charts
from evolver.reports.page import Section, render
from evolver.reports.results import Environment, Results
from evolver.reports.showcase import exhibits
from evolver.studies.manifest import REPORT, file_name

PAGE = "index.html"
_CONTENTS = ".contents"
_MOST_BANDS_TOGETHER = 6


def report(*folders: Location, out: Location | None = None, animations: bool = True) -> Path:
    """Write an HTML page of statistics and figures, with its PNG, SVG and CSV files.

    Args:
        *folders: Studies, runs, or folders that hold them.
        out: By default `report` in the first folder. It must be new, empty or an earlier report.
        animations: Whether to show the best policies playing.

    Returns:
        The page's path.

    Raises:
        EvolverError: The folders hold no result, or one is damaged, or `out` is in other use.

    Example:
        >>> evolver.report("runs/ant").name  # doctest: +SKIP
        'index.html'
    """
    if not folders:
        raise EvolverError("name at least one folder of runs")
    results = Results([checked_path(folder) for folder in folders])
    target = Path(folders[0], REPORT) if out is None else checked_path(out)
    earlier = _earlier_files(target)
    looks = plots.looks_for(results.environments)
    files: dict[str, bytes] = {}
    rows: dict[str, list[tables.Row]] = defaultdict(list)
    sections = []
    for environment in results.environments:
        section, curves = _section(environment, animations), charts(environment)
        with house_style(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a box in the PNG; the SVG has the text
            for name, figure in _figures(section, curves, looks):
                if figure:
                    section.figures[name] = plots.saved(figure)
        files |= _pictures(section)
        for name, listed in _tables(section, curves).items():
            rows[name] += [{"environment": environment.label, **row} for row in listed]
        sections.append(section)
    sheets = {
        f"{name}.csv": tables.as_csv(listed).encode() for name, listed in rows.items() if listed
    }
    _write(target, {**files, **sheets, PAGE: render(results, sections, sheets).encode()}, earlier)
    return target / PAGE


def _section(environment: Environment, animations: bool) -> Section:
    return Section(
        environment,
        [tables.summary_row(method) for method in environment.methods],
        {measure: every_pair(environment, measure) for measure in environment.measures},
        verdicts(environment),
        exhibits(environment, animations),
    )


def _figures(
    section: Section, curves: list[Chart], looks: plots.Looks
) -> Iterator[tuple[str, Figure | None]]:
    environment = section.environment
    for chart in (as_drawn(each, environment) for each in curves):
        yield chart.axis, plots.learning_curves(environment, chart, looks)
        if chart.axis == "generation" and len(chart.curves) > _MOST_BANDS_TOGETHER:
            yield "panels", plots.curve_panels(environment, chart, looks)
    yield "scores", plots.final_scores(environment, looks)
    yield "solved", plots.solve_rates(environment, section.summary, looks)
    yield "sizes", plots.program_sizes(environment, looks)


def _pictures(section: Section) -> dict[str, bytes]:
    pictures = {
        f"{name}.{kind}": content
        for name, kinds in section.figures.items()
        for kind, content in kinds.items()
    }
    for exhibit in section.exhibits:
        for kind, picture in (("svg", exhibit.drawing), ("gif", exhibit.animation)):
            if picture:
                pictures[f"best.{file_name(exhibit.method.label)}.{kind}"] = picture
    return {f"{section.name}.{name}": content for name, content in pictures.items()}


def _tables(section: Section, curves: list[Chart]) -> dict[str, list[tables.Row]]:
    pairs = [each for family in section.pairs.values() for each in family]
    return {
        "summary": section.summary,
        "claims": [row for verdict in section.verdicts for row in tables.claim_rows(verdict)],
        "pairwise": [tables.comparison_row(each) for each in pairs],
        "runs": [row for method in section.environment.methods for row in tables.run_rows(method)],
        "curves": [row for chart in curves for row in tables.curve_rows(chart)],
    }


def _earlier_files(target: Path) -> set[str]:
    """The files of the report that is there now. Nothing else is ever replaced or removed."""
    with explained("read", target):
        if (target / _CONTENTS).exists():
            return set(read_text(target / _CONTENTS).splitlines())
        if target.exists() and any(target.iterdir()):
            raise EvolverError(f"{target} is not empty and holds no report; choose another folder")
    return set()


def _write(target: Path, files: dict[str, bytes], earlier: set[str]) -> None:
    with explained("write to", target):
        target.mkdir(parents=True, exist_ok=True)
        present = {path.name for path in target.iterdir()}
        if foreign := sorted((present & files.keys()) - earlier):
            raise EvolverError(f"{target / foreign[0]} is no part of the earlier report; move it")
        for name in (present & earlier) - files.keys():
            (target / name).unlink()
    write_atomically(target / _CONTENTS, "\n".join(files) + "\n")
    for name, content in files.items():
        write_atomically(target / name, content)
