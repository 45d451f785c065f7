"""The colours and shapes of a drawing's boxes."""

from typing import NamedTuple

from evolver.languages.drawing.shapes import BOX_HEIGHT
from evolver.languages.program import Kind

INK = "#262a33"
GREY = "#666c78"
RULE = "#d9dce1"
PAPER = "#ffffff"
LIT = "#c84f00"
WIRE = "#a3a9b3"


class Style(NamedTuple):
    fill: str
    line: str
    words: str
    corner: int


# Kinds differ in shape and lightness as well as in hue, for colour-blind readers and for print.
STYLES: dict[Kind, Style] = {
    "title": Style(PAPER, RULE, INK, 0),
    "sensor": Style("#dcedf8", "#5b9fca", INK, 3),
    "function": Style("#f0f1f3", WIRE, INK, 3),
    "leaf": Style("#fdf1d3", "#d9ac45", INK, BOX_HEIGHT // 2),
    "link": Style(PAPER, WIRE, GREY, BOX_HEIGHT // 2),
    "folded": Style(PAPER, WIRE, GREY, 3),
    "state": Style("#e3f3ea", "#4c9f74", INK, BOX_HEIGHT // 2),
    "edge": Style(PAPER, PAPER, GREY, 0),
}
