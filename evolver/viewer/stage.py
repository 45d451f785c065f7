"""Several actors on one seed, as one picture."""

import math
import textwrap
from collections.abc import Sequence
from functools import lru_cache

from PIL import Image, ImageDraw

from evolver.languages.drawing.layout import MARGIN
from evolver.languages.drawing.outline import Outline
from evolver.languages.drawing.shapes import Point, font, printable
from evolver.languages.drawing.styles import GREY, INK, PAPER
from evolver.problems.evaluation import is_greedy
from evolver.viewer.actor import Actor, Tracer
from evolver.viewer.panel import Panel

CAPTION_HEIGHT = 28
_GAP = 10
_MOST_COLUMNS = 4
_FIELD_SIDES = 256, 640
_ROOM_BESIDE = 860, 440  # the height is the field's, if that is more
_ROOM_BELOW = 512, 400  # the width likewise
_LEAST_ROOM = 285  # across, for one player of a team
_LEAST_TITLED = 240
_LEGEND_LINE, _LEGEND_LETTER = 17, 7
_DEFAULT_FPS = 15


class Stage:
    """A lone actor has its program beside its field. Several stand in a row, programs below."""

    def __init__(self, actors: Sequence[Actor], seed: int) -> None:
        self.actors = actors
        self.fps = float(actors[0].task.metadata.get("render_fps") or _DEFAULT_FPS)
        self.seed_matters = any(a.task.seed_matters or not is_greedy(a.policy) for a in actors)
        self.reset(seed)
        self._fields = [_field_size(actor.field().size) for actor in actors]
        width, height = map(max, zip(*self._fields, strict=True))
        self._beside = len(actors) == 1
        if self._beside:
            room = _ROOM_BESIDE[0], max(height, _ROOM_BESIDE[1])
        else:
            room = max(width, _ROOM_BELOW[0]), _ROOM_BELOW[1]
        self._boards = [Board(actor, room) for actor in actors]
        sizes = [board.size for board in self._boards]
        across, down = map(max, zip(*sizes, strict=True))
        if self._beside:
            self._cell = width + across, max(height, down)
            self._board_at = width, (self._cell[1] - down) // 2
        else:
            self._cell = max(width, across), height + down
            self._board_at = 0, height
        rows = math.ceil(len(actors) / _MOST_COLUMNS)
        self._columns = math.ceil(len(actors) / rows)
        self._pitch = self._cell[0] + _GAP, self._cell[1] + CAPTION_HEIGHT + _GAP
        across, down = self._columns * self._pitch[0] + _GAP, rows * self._pitch[1]
        lines = legend(actors, (across - 2 * _GAP) // _LEGEND_LETTER)
        self.size = across, down + len(lines) * _LEGEND_LINE + _GAP * bool(lines)
        self._backdrop = Image.new("RGB", self.size, PAPER)
        for number, line in enumerate(lines):
            place = _GAP, down + number * _LEGEND_LINE
            ImageDraw.Draw(self._backdrop).text(place, line, GREY, font(12))

    @property
    def done(self) -> bool:
        return all(actor.done for actor in self.actors)

    def reset(self, seed: int) -> None:
        self.seed = seed
        for actor in self.actors:
            actor.reset(seed)

    def step(self) -> None:
        for actor in self.actors:
            actor.step()

    def frame(self) -> Image.Image:
        frame = self._backdrop.copy()
        for index, (actor, board) in enumerate(zip(self.actors, self._boards, strict=True)):
            row, column = divmod(index, self._columns)
            left, top = _GAP + column * self._pitch[0], row * self._pitch[1] + CAPTION_HEIGHT
            line = caption(" v ".join(actor.names), actor.status, self._cell[0])
            frame.paste(line, (left, top - CAPTION_HEIGHT))
            frame.paste(actor.field().resize(self._fields[index]), (left, top))
            board.draw(frame, left + self._board_at[0], top + self._board_at[1])
        return frame


class Board:
    """An actor's programs: a row for each side, with a panel for each of its players."""

    def __init__(self, actor: Actor, room: Point) -> None:
        self._actor, self.size = actor, (0, 0)
        self._places: list[tuple[Tracer, Panel, str, Point]] = []
        for number, side in enumerate(actor.tracers):
            share = max(_LEAST_ROOM, room[0] // max(len(side), 1)), room[1]
            left, top = 0, self.size[1]
            for player, tracer in enumerate(side):
                panel = Panel(Outline(tracer.program, tracer.language), share)
                title = f"player {player}" * (len(side) > 1)
                if len(actor.tracers) > 1:
                    title = _title(actor, number, player, max(panel.size[0], _LEAST_TITLED))
                below = top + CAPTION_HEIGHT * bool(title)
                left += _GAP * panel.folds  # it may scroll up to its edge
                self._places.append((tracer, panel, title, (left, below)))
                left += max(panel.size[0], _LEAST_TITLED * bool(title))
                self.size = max(self.size[0], left), max(self.size[1], below + panel.size[1])

    def draw(self, frame: Image.Image, left: int, top: int) -> None:
        for tracer, panel, title, (x, y) in self._places:
            frame.paste(panel.draw(None if self._actor.done else tracer.node), (left + x, top + y))
            if title:
                place = left + x + MARGIN, top + y - MARGIN // 2
                ImageDraw.Draw(frame).text(place, title, INK, font(12, bold=True), "ls")


def _title(actor: Actor, side: int, player: int, width: int) -> str:
    """In a match: the policy's name, what the environment calls its side, and the player."""
    called = actor.task.metadata.get("side_names")
    rest = (f" ({called[side]})" if called else "") + f", player {player}"
    room = width - 2 * MARGIN - font(12, bold=True).getlength(rest)
    return _cut(actor.names[side], 12, room) + printable(rest)


def _cut(name: str, size: int, room: float) -> str:
    """A name in bold, cut at its start if it is too long."""
    name = printable(name[-200:])
    while len(name) > 1 and font(size, bold=True).getlength(name) > room:
        name = "…" + name[2:]
    return name


@lru_cache(64)
def caption(name: str, status: str, width: int) -> Image.Image:
    """A line with `name` in bold, then `status`."""
    line = Image.new("RGB", (width, CAPTION_HEIGHT), PAPER)
    pen, bold, plain = ImageDraw.Draw(line), font(13, bold=True), font(13)
    name = _cut(name, 13, width - plain.getlength(status) - 2 * _GAP)
    pen.text((0, CAPTION_HEIGHT - 9), name, INK, bold, "ls")
    pen.text((round(bold.getlength(name)) + 14, CAPTION_HEIGHT - 9), status, GREY, plain, "ls")
    return line


def _field_size(size: Point) -> Point:
    least, most = _FIELD_SIDES
    scale = min(max(1, least / max(size)), most / max(size))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


def legend(actors: Sequence[Actor], letters: int) -> list[str]:
    """What the numbers on the edges mean, for the sensors that the programs read."""
    sensors: dict[str, dict[str, None]] = {}
    for actor in actors:
        trees = (tree for side in actor.tracers for each in side for tree in each.program.trees)
        read = {node.name for tree in trees for node in tree.walk()}
        for sensor, names in actor.task.metadata.get("value_names", {}).items():
            if sensor in read:
                meanings = ", ".join(f"{value} {name}" for value, name in enumerate(names))
                sensors.setdefault(meanings, {})[sensor] = None
    lines = (printable(f"{', '.join(names)}: {meanings}") for meanings, names in sensors.items())
    return [row for line in lines for row in textwrap.wrap(line, letters, max_lines=3)]
