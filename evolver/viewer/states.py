"""Where the boxes and arrows of a state diagram go: the states stand in a ring."""

import cmath
from collections.abc import Sequence

from evolver.languages.program import Arrow, Item, Kind
from evolver.viewer.shapes import BOX_HEIGHT, Box, Diagram, Wire, measured

_MOST_LABELLED = 6  # with more states, labels would cover the arrows; the trees still have them
_LABELLED_SPACING, _SPACING = 120, 54
_LOOP, _BARB, _BOW = 62, 7, 0.16
_PIECES = 24


def ring(arrows: Sequence[Arrow]) -> Diagram:
    """Clockwise from the start, at the top. Points are complex numbers until they are drawn."""
    states = list(dict.fromkeys(arrow.source for arrow in arrows))
    count, is_labelled = len(states), len(states) <= _MOST_LABELLED
    spacing = _LABELLED_SPACING if is_labelled else _SPACING
    radius = max(70, spacing * count / cmath.tau) if count > 1 else 0
    outward = {s: cmath.rect(1, cmath.tau * (n / count - 0.25)) for n, s in enumerate(states)}
    places = {state: radius * outward[state] for state in states}
    alike: dict[tuple[Item, Item], list[Arrow]] = {}
    for arrow in arrows:
        alike.setdefault((arrow.source, arrow.target), []).append(arrow)

    start = places[states[0]]
    wires = [Wire(_arrow([start - 48, start - 17]), None, None)]
    boxes = [_box(state.label, "state", places[state], state.nodes[0]) for state in states]
    for (source, target), group in alike.items():
        path = _path(places[source], places[target], outward[source])
        wires += [Wire(_arrow(path), arrow.node, arrow.node) for arrow in group]
        if is_labelled:
            words = ", ".join(dict.fromkeys(arrow.label for arrow in group))
            spots = [path[len(path) * tenths // 10] for tenths in (4, 3, 5, 6, 2, 7)]
            if source is target:
                spots = [path[len(path) // 2] + 10j * (1 if outward[source].imag > 0 else -1)]
            labels = (_box(words, "edge", spot) for spot in spots)
            boxes += [label for label in labels if _is_clear(label, boxes)][:1]
    return _from_zero(boxes, wires)


def _path(start: complex, end: complex, outward: complex) -> list[complex]:
    """A cubic curve from rim to rim. It bows to its right, so that opposite arrows keep apart."""
    along = end - start
    one, two = start + along * (1 / 3 + _BOW * 1j), start + along * (2 / 3 + _BOW * 1j)
    if not along:
        one, two = (start + _LOOP * outward * cmath.rect(1, turn) for turn in (-0.55, 0.55))
    shares = (piece / (4 * _PIECES) for piece in range(4 * _PIECES + 1))
    curve = (
        (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * one + t * two) + t**3 * end
        for t in shares
    )
    outside = [point for point in curve if not (_is_in(point - start) or _is_in(point - end))]
    return [*outside[:-2:4], outside[-1]]


def _is_in(offset: complex) -> bool:
    return abs(complex(offset.real / 1.6, offset.imag)) < BOX_HEIGHT / 2 + 2


def _arrow(path: list[complex]) -> tuple[tuple[float, float], ...]:
    tip, back = path[-1], path[max(len(path) - 3, 0)] - path[-1]
    left, right = (tip + cmath.rect(_BARB, cmath.phase(back) + turn) for turn in (-0.4, 0.4))
    return tuple((point.real, point.imag) for point in (*path, left, tip, right))


def _box(label: str, kind: Kind, middle: complex, node: int | None = None) -> Box:
    text, width = measured(label, kind)
    return Box(round(middle.real - width / 2), round(middle.imag), width, text, kind, node)


def _is_clear(box: Box, others: list[Box]) -> bool:
    level = (other for other in others if abs(other.y - box.y) < BOX_HEIGHT)
    return all(box.x + box.width <= other.x or other.x + other.width <= box.x for other in level)


def _from_zero(boxes: list[Box], wires: list[Wire]) -> Diagram:
    corners = [(b.x + dx, b.y + dy) for b in boxes for dx, dy in ((0, -12), (b.width, 12))]
    xs, ys = zip(*corners, *(point for wire in wires for point in wire.points), strict=True)
    left, top, diagram = int(min(xs)) - 1, int(min(ys)) - 1, Diagram()
    diagram.add(Diagram(int(max(xs)) + 1, int(max(ys)) + 1, boxes, wires), -left, -top)
    return diagram
