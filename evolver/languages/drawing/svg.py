"""A program as SVG."""

from functools import lru_cache
from html import escape

from evolver.languages.base import Language
from evolver.languages.drawing.layout import arranged, placed
from evolver.languages.drawing.outline import Outline
from evolver.languages.drawing.shapes import Box, Diagram, Wire, box_height, font_size
from evolver.languages.drawing.styles import PAPER, STYLES, WIRE
from evolver.languages.program import Kind, Program

_escaped = lru_cache(4096)(escape)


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
    sizes, elements = [], []
    # A part's boxes take far more memory than its text, so only one part has them at a time.
    for diagram in map(placed, Outline(program, language).parts()):
        sizes.append((diagram.width, diagram.height))
        elements.append(_elements(diagram))
    corners, (width, height) = arranged(sizes)
    pieces = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" text-anchor="middle" '
        'font-family="DejaVu Sans, Verdana, sans-serif">',
        f"<title>A program of {program.size:,} nodes</title>",
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
    ]
    for (left, top), part in zip(corners, elements, strict=True):
        # Half a pixel puts a line on one row of pixels, and not between two.
        pieces += f'<g transform="translate({left + 0.5} {top + 0.5})">', part, "</g>"
    return "\n".join([*pieces, "</svg>\n"])


def _elements(diagram: Diagram) -> str:
    """All the wires as one path, and then the frames and the words of each kind of box."""
    strokes = "".join(dict.fromkeys(map(_stroke, diagram.wires)))
    lines = [f'<path fill="none" stroke="{WIRE}" d="{strokes}"/>'] if strokes else []
    kinds: dict[Kind, list[Box]] = {}
    for box in diagram.boxes:
        kinds.setdefault(box.kind, []).append(box)
    for kind, boxes in kinds.items():
        style, weight = STYLES[kind], ' font-weight="bold"' * (kind == "title")
        height = box_height(kind)
        shape = f'height="{height - 1}"' + f' rx="{style.corner}"' * bool(style.corner)
        lines.append(f'<g fill="{style.fill}" stroke="{style.line}">')
        lines += [
            f'<rect x="{x}" y="{y - height // 2}" width="{width - 1}" {shape}/>'
            for x, y, width, _, _, _ in boxes
        ]
        lines.append(f'</g><g font-size="{font_size(kind)}"{weight} fill="{style.words}">')
        lines += [
            f'<text x="{x + width // 2}" y="{y + 4}">{_escaped(text)}</text>'
            for x, y, width, text, _, _ in boxes
        ]
        lines.append("</g>")
    return "\n".join(lines)


def _stroke(wire: Wire) -> str:
    return "M" + " ".join([f"{x},{y}" for x, y in wire.points])
