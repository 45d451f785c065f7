"""A laid-out program as pixels."""

import io
from functools import lru_cache
from itertools import pairwise

from PIL import Image, ImageDraw

from evolver.core.errors import EvolverError
from evolver.languages.base import Language
from evolver.languages.drawing.layout import lay_out, placed
from evolver.languages.drawing.outline import Outline
from evolver.languages.drawing.shapes import BOX_HEIGHT, Diagram, Point, box_height, font, font_size
from evolver.languages.drawing.styles import LIT, PAPER, STYLES, WIRE
from evolver.languages.drawing.svg import program_svg as program_svg  # its public home
from evolver.languages.program import Kind, Program

_SUPERSAMPLING = 4
MAX_PNG_PIXELS = 64_000_000
MAX_PNG_NODES = 50_000


def program_png(program: Program, language: Language | None = None) -> bytes:
    """A program as a PNG file, at up to three times the SVG's size."""
    if (size := program.size) > MAX_PNG_NODES:
        raise EvolverError(
            f"a PNG holds at most {MAX_PNG_NODES:,} nodes, not {size:,}; save it as .svg"
        )
    parts, area = [], 0
    for part in Outline(program, language).parts():
        parts.append(part)
        tree = placed(part)
        _check_area(area := area + tree.width * tree.height)  # before the rest is laid out
    diagram = lay_out(parts)
    _check_area(area := diagram.width * diagram.height)
    scale = next((scale for scale in (3, 2) if area * scale**2 <= MAX_PNG_PIXELS // 4), 1)
    file = io.BytesIO()
    picture = paint(diagram, (diagram.width * scale, diagram.height * scale), scale=scale)
    picture.save(file, "PNG", dpi=(96 * scale, 96 * scale))
    return file.getvalue()


def _check_area(pixels: int) -> None:
    if pixels > MAX_PNG_PIXELS:
        raise EvolverError(
            f"the picture would have more than {MAX_PNG_PIXELS:,} pixels; save it as .svg"
        )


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
    for wires, colour, weight in ((diagram.wires, WIRE, 1), (taken, LIT, 2)):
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
        left, top = pixel(box.x, box.y - box_height(box.kind) // 2)
        if -BOX_HEIGHT * scale < top < size[1]:
            sprite = _sprite(box.text, box.kind, box.width, box.node in lit, scale)
            picture.paste(sprite, (left, top), sprite)
    return picture


@lru_cache(2048)
def _sprite(text: str, kind: Kind, width: int, lit: bool, scale: float) -> Image.Image:
    style, thickness = STYLES[kind], max(1, scale)
    if lit and kind in ("leaf", "title", "state"):
        style = style._replace(fill=LIT, line=LIT, words=PAPER)
    elif lit and kind != "edge":
        style, thickness = style._replace(line=LIT), 2 * thickness
    size = round(width * scale), round(box_height(kind) * scale)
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
