"""Where the boxes and arrows of a state diagram go: the states stand in a ring.

Points and directions are complex numbers until they are drawn.
"""

import cmath
from collections.abc import Iterator, Sequence
from math import radians

import numpy as np

from evolver.languages.drawing.shapes import BOX_HEIGHT, Box, Diagram, Wire, box_height, measured
from evolver.languages.program import Arrow, Item, Kind

_MOST_LABELLED = 6  # with more states, labels find no room; the trees still have them
_LABELLED_SPACINGS, _SPACING = (120, 150, 180), 72
_LEAST_RADIUS = 0.6  # in spacings
_LOOP, _BARB, _START_ARROW, _RIM = 36.0, 7, 30, 3
# Angles, from the direction in which a state faces the ring's middle.
_PORT_GAP, _WIDEST_PORT, _WIDEST_CHORD, _START_PORT = map(radians, (32, 100, 45, 125))
_LOOP_PORTS = radians(155), radians(205)
_PIECES = 16
# Pixels from a label to its own arrow; and to the others, at least and at best.
_BESIDE, _LEAST_GAP, _AMPLE_GAP = 2, 5, 10

_Pair = tuple[int, int]
"""The numbers of an arrow's source and target."""


def ring(arrows: Sequence[Arrow]) -> Diagram:
    """Clockwise from the start, at the top. The ring widens if a label finds no room."""
    states = list(dict.fromkeys(arrow.source for arrow in arrows))
    numbers = {state: number for number, state in enumerate(states)}
    alike: dict[_Pair, list[Arrow]] = {}
    for arrow in arrows:
        alike.setdefault((numbers[arrow.source], numbers[arrow.target]), []).append(arrow)
    is_labelled = len(states) <= _MOST_LABELLED
    words = [", ".join(dict.fromkeys(arrow.label for arrow in group)) for group in alike.values()]
    for spacing in _LABELLED_SPACINGS if is_labelled else [_SPACING]:
        circle = _Ring(states, list(alike), spacing)
        paths = [*map(circle.path, alike), circle.start_path()]
        labels = _labels(words, paths, circle.boxes) if is_labelled else []
        if len(labels) == len(words):
            break
    wires = [Wire(_with_head(paths[-1]), None, None)]
    for points, group in zip(map(_with_head, paths), alike.values(), strict=False):
        wires += [Wire(points, arrow.node, arrow.node) for arrow in group]
    return _from_zero([*circle.boxes, *labels], wires)


class _Ring:
    """Each end of an arrow has its own port on a state's rim, so that arrows keep apart."""

    def __init__(self, states: Sequence[Item], pairs: Sequence[_Pair], spacing: int) -> None:
        self._count = count = len(states)
        radius = spacing * max(_LEAST_RADIUS, count / cmath.tau)
        self._inward = [cmath.rect(1, cmath.tau * (n / count + 0.25)) for n in range(count)]
        self.boxes = [
            _box(state.label, "state", -radius * inward, state.nodes[0])
            for state, inward in zip(states, self._inward, strict=True)
        ]
        ends: list[list[tuple[float, bool, _Pair]]] = [[] for _ in states]
        for pair in pairs:
            for own, other in (pair, pair[::-1]) if pair[0] != pair[1] else ():
                # Of two opposite arrows, each keeps to its right.
                ends[own].append((self._bearing(own, other), own == pair[0], pair))
        self._ports = {
            (state, pair): port
            for state, own in enumerate(map(sorted, ends))
            for (_, _, pair), port in zip(own, _spread([end[0] for end in own]), strict=True)
        }

    def start_path(self) -> np.ndarray:
        tip = self._on_rim(0, _START_PORT)
        return np.array([tip + _START_ARROW * self._direction(0, _START_PORT), tip])

    def path(self, pair: _Pair) -> np.ndarray:
        """A loop, a straight line, or a curve where a line would graze the states in between."""
        source, target = pair
        if source == target:
            start, end = (self._on_rim(source, port) for port in _LOOP_PORTS)
            turns, reach = _LOOP_PORTS, _LOOP
        else:
            start, end = (self._on_rim(state, self._ports[state, pair]) for state in pair)
            bearing = self._bearing(source, target)
            if abs(bearing) <= _WIDEST_CHORD or (target - source) % self._count in (
                1,
                self._count - 1,
            ):
                return np.array([start, end])
            turn = _WIDEST_CHORD if bearing > 0 else -_WIDEST_CHORD
            turns, reach = (turn, -turn), _SPACING / 2 + abs(end - start) / 3
        one = start + reach * self._direction(source, turns[0])
        two = end + reach * self._direction(target, turns[1])
        t = np.linspace(0, 1, _PIECES + 1)
        curve = (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * one + t * two) + t**3 * end
        return np.asarray(curve)

    def _bearing(self, state: int, other: int) -> float:
        """The angle at which one state sees another."""
        return cmath.pi * ((other - state) % self._count / self._count - 0.5)

    def _direction(self, state: int, angle: float) -> complex:
        return self._inward[state] * cmath.rect(1, angle)

    def _on_rim(self, state: int, angle: float) -> complex:
        box, direction = self.boxes[state], self._direction(state, angle)
        across, down = box.width / 2 + _RIM, BOX_HEIGHT / 2 + _RIM
        return _middle(box) + complex(direction.real * across, direction.imag * down)


def _spread(angles: list[float]) -> list[float]:
    """Rising angles, moved apart as little as will give each its room."""
    gap = min(_PORT_GAP, 2 * _WIDEST_PORT / max(len(angles) - 1, 1))
    steps = gap * np.arange(len(angles))
    firsts = angles - steps  # where each would have the first of an even fan
    rising = (np.maximum.accumulate(firsts) + np.minimum.accumulate(firsts[::-1])[::-1]) / 2
    return list(steps + rising.clip(-_WIDEST_PORT, _WIDEST_PORT - steps.max(initial=0)))


def _labels(words: Sequence[str], paths: Sequence[np.ndarray], states: list[Box]) -> list[Box]:
    """A label beside each of the first paths, wherever one can cover nothing."""
    lines, boxes = list(map(_close_points, paths)), list(states)
    for number, text in enumerate(words):
        others = np.concatenate(lines[:number] + lines[number + 1 :])
        best, widest = None, float(_LEAST_GAP)
        for box in _spots(text, lines[number]):
            gap = min(_gap(box, others), _AMPLE_GAP)
            if gap > widest and _gap(box, lines[number]) > 0 and _is_clear(box, boxes):
                best, widest = box, gap
            if widest == _AMPLE_GAP:
                break
        boxes += [best] if best else []
    return boxes[len(states) :]


def _gap(box: Box, points: np.ndarray) -> float:
    """From a box to the nearest point; negative if it covers one."""
    offsets = points - _middle(box)
    across, down = abs(offsets.real) - box.width / 2, abs(offsets.imag) - box_height(box.kind) / 2
    return float(np.maximum(across, down).min())


def _spots(text: str, line: np.ndarray) -> Iterator[Box]:
    """Boxes on either side of a line, from its middle outwards. Left of an arrow comes first."""
    width = measured(text, "edge")[1]
    for place in sorted(range(3, 18), key=lambda twentieth: abs(twentieth - 10)):
        index = len(line) * place // 20
        along = line[index + 1] - line[index - 1]
        left = -1j * along / abs(along)
        distance = _BESIDE + abs(left.real) * width / 2 + abs(left.imag) * box_height("edge") / 2
        yield from (_box(text, "edge", line[index] + side * distance) for side in (left, -left))


def _close_points(path: np.ndarray) -> np.ndarray:
    """Points along a path, a pixel or two apart."""
    lengths = np.append(0, abs(np.diff(path)).cumsum())
    return np.asarray(
        np.interp(np.linspace(0, lengths[-1], 20 + int(lengths[-1]) // 2), lengths, path)
    )


def _with_head(path: np.ndarray) -> tuple[tuple[float, float], ...]:
    points = path.tolist()
    tip, back = points[-1], cmath.phase(points[-2] - points[-1])
    left, right = (tip + cmath.rect(_BARB, back + turn) for turn in (-0.35, 0.35))
    return tuple((point.real, point.imag) for point in (*points, left, tip, right))


def _box(label: str, kind: Kind, middle: complex, node: int | None = None) -> Box:
    text, width = measured(label, kind)
    return Box(round(middle.real - width / 2), round(middle.imag), width, text, kind, node)


def _middle(box: Box) -> complex:
    return complex(box.x + box.width / 2, box.y)


def _is_clear(box: Box, others: list[Box]) -> bool:
    level = (other for other in others if abs(other.y - box.y) < BOX_HEIGHT)
    return all(box.x + box.width <= other.x or other.x + other.width <= box.x for other in level)


def _from_zero(boxes: list[Box], wires: list[Wire]) -> Diagram:
    corners = [(b.x + dx, b.y + dy) for b in boxes for dx, dy in ((0, -12), (b.width, 12))]
    xs, ys = zip(*corners, *(point for wire in wires for point in wire.points), strict=True)
    left, top, diagram = int(min(xs)) - 1, int(min(ys)) - 1, Diagram()
    diagram.add(Diagram(int(max(xs)) + 1, int(max(ys)) + 1, boxes, wires), -left, -top)
    return diagram
