"""A run as a notebook shows it: its figures, its learning curve and its program."""

import io
from html import escape
from math import isnan
from typing import TYPE_CHECKING

import numpy as np

from evolver.core.errors import EvolverError
from evolver.core.notebooks import image, listing
from evolver.methods.catalogue import is_self_play
from evolver.problems.base import has_failed

if TYPE_CHECKING:
    from evolver.runs.result import Run

_BLUE, _GREY = "#0072b2", "#666c78"
_MOST_MARKED = 30
_CELL = 'style="padding: 0.2em 0.8em; text-align: right"'


def overview(run: "Run") -> str:
    """HTML. It plays no episodes."""
    facts = _facts(run)
    rows = (("th", facts), ("td", facts.values()))
    table = "".join(
        "<tr>" + "".join(f"<{tag} {_CELL}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
        for tag, cells in rows
    )
    title = escape(f"{run.method} on {run.record.env}, seed {run.seed}")
    return f"<p><b>{title}</b></p><table>{table}</table><div>{_curve(run)}</div>{_program(run)}"


def _facts(run: "Run") -> dict[str, str]:
    returns = {"mean return": run.mean, "unseen": run.unseen, "goal": run.settings.get("goal")}
    facts = {
        name: "none" if isnan(value) or has_failed(value) else f"{value:.5g}"
        for name, value in returns.items()
        if value is not None
    }
    if run.size:
        facts["nodes"] = f"{run.size:,}"
    return facts | {
        "episodes": f"{run.episodes:,}",
        "steps": f"{run.steps:,}",
        "seconds": f"{run.seconds:.1f}",
        "stopped by": run.stopped or "nothing yet",
    }


def _curve(run: "Run") -> str:
    """Scores from self-play are against changing opponents, and so make no curve."""
    from evolver.runs.returns import training_returns  # which imports Run

    steps, best, training = run.history["steps"], run.history["best"], training_returns(run)
    is_scored = np.isfinite(best) & ~has_failed(best)
    if is_scored.sum() + len(training[0]) < 2 or is_self_play(run.method):
        return ""
    from matplotlib.figure import Figure

    from evolver.core.plotting import house_style

    with house_style():
        axes = (figure := Figure((5.5, 2.6))).subplots()
        means, marker = best[is_scored] / run.record.cases, "." * (len(best) <= _MOST_MARKED)
        axes.step(steps[is_scored], means, where="post", color=_BLUE, marker=marker, label="best")
        if len(training[0]):
            axes.plot(*training, color=_BLUE, alpha=0.4, label="training episodes")
        if (goal := run.settings.get("goal")) is not None:
            axes.axhline(goal, color=_GREY, linewidth=1, linestyle="--", label="goal")
        axes.legend()
        axes.set(xlabel="Environment steps", ylabel="Mean return", xlim=(0, None))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.locator_params("x", nbins=5)
        figure.savefig(picture := io.BytesIO(), format="svg")
    return image(picture.getvalue(), "svg+xml", "The best mean return against steps")


def _program(run: "Run") -> str:
    try:
        return run.best._repr_html_() if run.text else ""
    except EvolverError:  # its environment cannot be made here
        return listing(run.text)
