"""The Python call that writes a report: one page, and its figures and tables as files."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from evolver.core.errors import EvolverError
from evolver.core.files import explained, read_text, write_atomically
from evolver.reports import plots, tables
from evolver.reports.comparisons import every_pair, verdicts
from evolver.reports.curves import Chart, charts
from evolver.reports.page import Section, render
from evolver.reports.results import Contest, Results
from evolver.reports.showcase import exhibits
from evolver.runs.folder import Location, checked_path
from evolver.studies.manifest import REPORT, file_name

PAGE = "index.html"
_CONTENTS = ".contents"
_MOST_BANDS_TOGETHER = 6


def report(*folders: Location, out: Location | None = None, animations: bool = True) -> Path:
    """Report on studies and runs, and return the page's path.

    `out` is by default `report` in the first folder. It must be new, empty or an earlier report.
    """
    if not folders:
        raise EvolverError("name at least one folder of runs")
    results = Results([checked_path(folder) for folder in folders])
    target = Path(folders[0], REPORT) if out is None else checked_path(out)
    earlier = _earlier_files(target)
    looks = plots.looks_for(results.contests)
    files: dict[str, bytes] = {}
    rows: dict[str, list[tables.Row]] = defaultdict(list)
    sections = []
    for contest in results.contests:
        section, curves = _section(contest, animations), charts(contest)
        with plots.house_style(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a box in the PNG; the SVG has the text
            for name, figure in _figures(section, curves, looks):
                if figure:
                    section.figures[name] = plots.saved(figure)
        files |= _pictures(section)
        for name, listed in _tables(section, curves).items():
            rows[name] += [{"environment": contest.label, **row} for row in listed]
        sections.append(section)
    sheets = {
        f"{name}.csv": tables.as_csv(listed).encode() for name, listed in rows.items() if listed
    }
    _write(target, {**files, **sheets, PAGE: render(results, sections, sheets).encode()}, earlier)
    return target / PAGE


def _section(contest: Contest, animations: bool) -> Section:
    return Section(
        contest,
        [tables.summary_row(entrant) for entrant in contest.entrants],
        {measure: every_pair(contest, measure) for measure in contest.measures},
        verdicts(contest),
        exhibits(contest, animations),
    )


def _figures(
    section: Section, curves: list[Chart], looks: plots.Looks
) -> Iterator[tuple[str, Figure | None]]:
    contest = section.contest
    for chart in curves:
        yield chart.axis, plots.learning_curves(contest, chart, looks)
        if chart.axis == "generation" and len(chart.curves) > _MOST_BANDS_TOGETHER:
            yield "panels", plots.curve_panels(contest, chart, looks)
    yield "scores", plots.final_scores(contest, looks)
    yield "solved", plots.solve_rates(contest, section.summary, looks)
    yield "sizes", plots.program_sizes(contest, looks)


def _pictures(section: Section) -> dict[str, bytes]:
    pictures = {
        f"{name}.{kind}": content
        for name, kinds in section.figures.items()
        for kind, content in kinds.items()
    }
    for exhibit in section.exhibits:
        for kind, picture in (("svg", exhibit.drawing), ("gif", exhibit.animation)):
            if picture:
                pictures[f"best.{file_name(exhibit.entrant.label)}.{kind}"] = picture
    return {f"{section.name}.{name}": content for name, content in pictures.items()}


def _tables(section: Section, curves: list[Chart]) -> dict[str, list[tables.Row]]:
    pairs = [each for family in section.pairs.values() for each in family]
    return {
        "summary": section.summary,
        "claims": [row for verdict in section.verdicts for row in tables.claim_rows(verdict)],
        "pairwise": [tables.comparison_row(each) for each in pairs],
        "runs": [row for entrant in section.contest.entrants for row in tables.run_rows(entrant)],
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
