"""A laid-out program as SVG or as pixels."""

import io
from functools import lru_cache
from html import escape
from itertools import pairwise
from typing import NamedTuple

from PIL import Image, ImageDraw

from evolver.core.errors import EvolverError
from evolver.languages.base import Language
from evolver.languages.program import Kind, Program
from evolver.viewer.layout import lay_out
from evolver.viewer.outline import Outline
from evolver.viewer.shapes import BOX_HEIGHT, Diagram, Point, font, font_size

INK = "#262a33"
GREY = "#666c78"
RULE = "#d9dce1"
PAPER = "#ffffff"
LIT = "#c84f00"
_WIRE = "#a3a9b3"
_SUPERSAMPLING = 4
MAX_PNG_PIXELS = 64_000_000


class _Style(NamedTuple):
    fill: str
    line: str
    words: str
    corner: int


# Kinds differ in shape and lightness as well as in hue, for colour-blind readers and for print.
_STYLES: dict[Kind, _Style] = {
    "title": _Style(PAPER, RULE, INK, 0),
    "sensor": _Style("#dcedf8", "#5b9fca", INK, 3),
    "function": _Style("#f0f1f3", _WIRE, INK, 3),
    "leaf": _Style("#fdf1d3", "#d9ac45", INK, BOX_HEIGHT // 2),
    "link": _Style(PAPER, _WIRE, GREY, BOX_HEIGHT // 2),
    "folded": _Style(PAPER, _WIRE, GREY, 3),
    "state": _Style("#e3f3ea", "#4c9f74", INK, BOX_HEIGHT // 2),
    "edge": _Style(PAPER, PAPER, GREY, 0),
}


def program_svg(program: Program, language: Language | None = None) -> str:
    """Draw a program.

    Args:
        program: A controller's `program`.
        language: The controller's `language`, so that edges allow for a space's `start`.

    Returns:
        An `<svg>` element, which is also a whole SVG file.

    Example:
        >>> program_svg(evolver.parse("move", "SantaFe-v0").program)[:4]
        '<svg'
    """
    diagram = lay_out(Outline(program, language).parts())
    width, height = diagram.width, diagram.height
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" text-anchor="middle" '
        'font-family="DejaVu Sans, Verdana, sans-serif">',
        f"<title>A program of {program.size:,} nodes</title>",
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
        f'<g fill="none" stroke="{_WIRE}" transform="translate(.5 .5)">',
        *(
            f'<polyline points="{" ".join(f"{x:.6g},{y:.6g}" for x, y in wire.points)}"/>'
            for wire in diagram.wires
        ),
        "</g>",
    ]
    for box in diagram.boxes:
        style = _STYLES[box.kind]
        weight = ' font-weight="bold"' * (box.kind == "title")
        lines.append(
            f'<rect x="{box.x + 0.5}" y="{box.y - BOX_HEIGHT // 2 + 0.5}" width="{box.width - 1}" '
            f'height="{BOX_HEIGHT - 1}" rx="{style.corner}" fill="{style.fill}" '
            f'stroke="{style.line}"/><text x="{box.x + box.width / 2}" y="{box.y + 4}" '
            f'font-size="{font_size(box.kind)}"{weight} fill="{style.words}">'
            f"{escape(box.text)}</text>"
        )
    return "\n".join([*lines, "</svg>\n"])


def program_png(program: Program, language: Language | None = None) -> bytes:
    """A program as a PNG file, at up to three times the SVG's size."""
    diagram = lay_out(Outline(program, language).parts())
    area = diagram.width * diagram.height
    if area > MAX_PNG_PIXELS:
        raise EvolverError(
            f"the picture would have more than {MAX_PNG_PIXELS:,} pixels; save it as .svg"
        )
    scale = next((scale for scale in (3, 2) if area * scale**2 <= MAX_PNG_PIXELS // 4), 1)
    file = io.BytesIO()
    picture = paint(diagram, (diagram.width * scale, diagram.height * scale), scale=scale)
    picture.save(file, "PNG", dpi=(96 * scale, 96 * scale))
    return file.getvalue()


def paint(
    diagram: Diagram,
    size: Point,
    lit: frozenset[int] = frozenset(),
    scale: float = 1,
    origin: Point = (0, 0),
) -> Image.Image:
    """A picture of `size` pixels with the diagram's corner at `origin`."""

    def pixel(x: float, y: float) -> Point:
        return origin[0] + round(x * scale), origin[1] + round(y * scale)

    picture = Image.new("RGB", size, PAPER)
    pen = ImageDraw.Draw(picture)
    taken = [wire for wire in diagram.wires if wire.source in lit and wire.target in lit]
    for wires, colour, weight in ((diagram.wires, _WIRE, 1), (taken, LIT, 2)):
        thickness = max(weight, round(weight * scale))
        before, after = thickness // 2, (thickness - 1) // 2
        for wire in wires:
            for stroke in pairwise(wire.points):
                (left, top), (right, bottom) = sorted(pixel(*point) for point in stroke)
                if left == right or top == bottom:
                    corners = left - before, top - before, right + after, bottom + after
                    pen.rectangle(corners, colour)
                else:
                    pen.line((left, top, right, bottom), colour, thickness)
    for box in diagram.boxes:
        left, top = pixel(box.x, box.y - BOX_HEIGHT // 2)
        if -BOX_HEIGHT * scale < top < size[1]:
            sprite = _sprite(box.text, box.kind, box.width, box.node in lit, scale)
            picture.paste(sprite, (left, top), sprite)
    return picture


@lru_cache(2048)
def _sprite(text: str, kind: Kind, width: int, lit: bool, scale: float) -> Image.Image:
    style, thickness = _STYLES[kind], max(1, scale)
    if lit and kind in ("leaf", "title", "state"):
        style = style._replace(fill=LIT, line=LIT, words=PAPER)
    elif lit and kind != "edge":
        style, thickness = style._replace(line=LIT), 2 * thickness
    size = round(width * scale), round(BOX_HEIGHT * scale)
    large = Image.new("RGBA", (size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING))
    ImageDraw.Draw(large).rounded_rectangle(
        (0, 0, large.width - 1, large.height - 1),
        style.corner * scale * _SUPERSAMPLING,
        style.fill,
        style.line,
        round(thickness * _SUPERSAMPLING),
    )
    sprite = large.reduce(_SUPERSAMPLING)
    letters = font(font_size(kind) * scale, kind == "title")
    baseline = round(size[0] / 2), round(size[1] / 2 + 4 * scale)
    ImageDraw.Draw(sprite).text(baseline, text, style.words, letters, "ms")
    return sprite
