"""The picture of a regression: the front, and how well the chosen formula fits."""

import io
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evolver.core.arrays import Floats
from evolver.core.plotting import house_style
from evolver.regression.model import Model

_TRAINING, _HELD_OUT, _GREY = "#0072b2", "#d55e00", "#555555"
_MOST_POINTS, _LONGEST_NAME = 2000, 40
_LOG_SPAN = 30


def fit_plot(model: Model, training: Floats, held_out: Floats) -> bytes:
    """A PNG. The rows have the inputs and then the target."""
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((9, 3.8))
        left, right = figure.subplots(1, 2)
        _draw_front(left, model)
        _draw_fit(right, model, training[:_MOST_POINTS], held_out[:_MOST_POINTS])
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def _draw_front(axes: Axes, model: Model) -> None:
    sizes = [entry.size for entry in model.front]
    errors = np.array([(e.training_rmse, e.held_out_rmse) for e in model.front], np.float64).T
    worst = errors[0, 0]
    if worst > _LOG_SPAN * errors[0, -1]:
        errors = np.log10(np.maximum(errors, 1e-16 * worst))
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(lambda power, _: f"{10**power:.3g}")
    axes.plot(sizes, errors[0], "o-", color=_TRAINING, markersize=4, label="training")
    if model.held_out_rows:
        axes.plot(sizes, errors[1], "s--", color=_HELD_OUT, markersize=4, label="held out")
    axes.axvline(model.chosen, color=_GREY, linewidth=1, linestyle=":", label="chosen")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="Error against size", xlabel="Nodes", ylabel="Root mean squared error")
    axes.legend()


def _draw_fit(axes: Axes, model: Model, training: Floats, held_out: Floats) -> None:
    """With one input, the curve through the points; with more, predictions against the truth."""
    target, curve = model.target[:_LONGEST_NAME], len(model.inputs) == 1
    formula = model.formula()
    parts = (training, "training", _TRAINING, "o"), (held_out, "held out", _HELD_OUT, "s")
    for rows, label, colour, marker in parts:
        if len(rows):
            across = rows[:, 0] if curve else formula.predict(rows[:, :-1])
            axes.scatter(across, rows[:, -1], 12, colour, marker=marker, alpha=0.6, label=label)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    line = np.linspace(*axes.get_xlim(), 400)
    axes.plot(line, formula.predict(line[:, None]) if curve else line, color=_GREY, linewidth=1)
    xlabel = model.inputs[0][:_LONGEST_NAME] if curve else f"Predicted {target}"
    axes.set(title=f"The chosen formula, of size {model.chosen}", xlabel=xlabel, ylabel=target)
    axes.legend()
