"""The look that all the evolver's figures share."""

from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import style

_STYLE = {
    "text.parse_math": False,  # a label with dollar signs is not a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "evolver",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "figure.constrained_layout.use": True,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Figures are made and saved inside this, whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE]):
        yield
