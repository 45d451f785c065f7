"""The report's HTML page, which needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from evolver.reports.comparisons import Comparison, Verdict, contenders, too_few_runs
from evolver.reports.results import Environment, Measure, Results
from evolver.reports.showcase import Exhibit
from evolver.reports.tables import Row, amount_text, claim_text, score_text
from evolver.studies.manifest import file_name

_MEDIA = {"svg": "image/svg+xml", "gif": "image/gif", "csv": "text/csv"}


@dataclass
class Section:
    """What the report says of one environment."""

    environment: Environment
    summary: list[Row]
    pairs: dict[Measure, list[Comparison]]
    verdicts: list[Verdict]
    exhibits: list[Exhibit]
    figures: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """Each figure by its name and then its file type."""

    @property
    def name(self) -> str:
        return file_name(self.environment.label)

    def matrix(self, measure: Measure) -> list[list[Comparison | None]]:
        """Each contender against each, the row's coming first."""
        both_ways = [*self.pairs[measure], *(each.reversed() for each in self.pairs[measure])]
        found = {(each.first.label, each.second.label): each for each in both_ways}
        labels = [method.label for method in contenders(self.environment, measure)]
        return [[found.get((row, column)) for column in labels] for row in labels]


def render(results: Results, sections: Sequence[Section], sheets: Mapping[str, bytes]) -> str:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"score": score_text, "amount": amount_text, "p": _p_value, "inline": _inline}
    versions = {
        f"{package} {version}"
        for section in sections
        for method in section.environment.methods
        for result in method.results
        for package, version in result.run.record.versions.items()
        if version != "not installed"
    }
    return jinja.get_template("report.html").render(
        results=results,
        sections=sections,
        sheets=sheets,
        versions=sorted(versions),
        contenders=contenders,
        too_few_runs=too_few_runs,
        claim_text=claim_text,
    )


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def _inline(content: bytes, kind: str) -> str:
    return f"data:{_MEDIA[kind]};base64,{b64encode(content).decode()}"
