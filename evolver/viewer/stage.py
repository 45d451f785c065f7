"""Several actors on one seed, as one picture."""

import math
from collections.abc import Sequence
from functools import lru_cache

from PIL import Image, ImageDraw

from evolver.genomes.program import Program
from evolver.teams.controller import Team
from evolver.viewer.actor import Actor
from evolver.viewer.drawing import GREY, INK, PAPER
from evolver.viewer.layout import Point, font, printable
from evolver.viewer.outline import Outline
from evolver.viewer.panel import Panel

CAPTION_HEIGHT = 28
_GAP = 10
_MOST_COLUMNS = 4
_FIELD_SIDES = 256, 640
_ROOM_BESIDE = 860, 440  # the height is the field's, if that is more
_ROOM_BELOW = 512, 400  # the width likewise
_DEFAULT_FPS = 15


class Stage:
    """A lone actor has its program beside its field. Several stand in a row, programs below."""

    def __init__(self, actors: Sequence[Actor], seed: int) -> None:
        self.actors = actors
        self.fps = float(actors[0].task.metadata.get("render_fps") or _DEFAULT_FPS)
        self.reset(seed)
        self._fields = [_field_size(actor.field().size) for actor in actors]
        width, height = map(max, zip(*self._fields, strict=True))
        self._beside = len(actors) == 1
        if self._beside:
            room = _ROOM_BESIDE[0], max(height, _ROOM_BESIDE[1])
        else:
            room = max(width, _ROOM_BELOW[0]), _ROOM_BELOW[1]
        self._panels = [_panel(actor, room) for actor in actors]
        sizes = [panel.size if panel else (0, 0) for panel in self._panels]
        across, down = map(max, zip(*sizes, strict=True))
        if self._beside:
            self._cell = width + across, max(height, down)
            self._panel_at = width, (self._cell[1] - down) // 2
        else:
            self._cell = max(width, across), height + down
            self._panel_at = 0, height
        rows = math.ceil(len(actors) / _MOST_COLUMNS)
        self._columns = math.ceil(len(actors) / rows)
        self._pitch = self._cell[0] + _GAP, self._cell[1] + CAPTION_HEIGHT + _GAP
        self.size = self._columns * self._pitch[0] + _GAP, rows * self._pitch[1]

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
        frame = Image.new("RGB", self.size, PAPER)
        for index, (actor, panel) in enumerate(zip(self.actors, self._panels, strict=True)):
            row, column = divmod(index, self._columns)
            left, top = _GAP + column * self._pitch[0], row * self._pitch[1] + CAPTION_HEIGHT
            line = caption(actor.name, actor.status, self._cell[0])
            frame.paste(line, (left, top - CAPTION_HEIGHT))
            frame.paste(actor.field().resize(self._fields[index]), (left, top))
            if panel:
                place = left + self._panel_at[0], top + self._panel_at[1]
                frame.paste(panel.draw(actor.node), place)
        return frame


@lru_cache(64)
def caption(name: str, status: str, width: int) -> Image.Image:
    """A line with `name` in bold, cut at its start if it is too long, then `status`."""
    line = Image.new("RGB", (width, CAPTION_HEIGHT), PAPER)
    pen, bold, plain = ImageDraw.Draw(line), font(13, bold=True), font(13)
    name, room = printable(name[-200:]), width - plain.getlength(status) - 2 * _GAP
    while len(name) > 1 and bold.getlength(name) > room:
        name = "…" + name[2:]
    pen.text((0, CAPTION_HEIGHT - 9), name, INK, bold, "ls")
    pen.text((round(bold.getlength(name)) + 14, CAPTION_HEIGHT - 9), status, GREY, plain, "ls")
    return line


def _field_size(size: Point) -> Point:
    least, most = _FIELD_SIDES
    scale = min(max(1, least / max(size)), most / max(size))
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


def _panel(actor: Actor, room: Point) -> Panel | None:
    program = getattr(actor.policy, "program", None)
    if not isinstance(program, Program):
        return None
    panel = Panel(Outline(program, getattr(actor.policy, "language", None)), room)
    # No node of a team is lit, so its folds would never open.
    return None if panel.folds and isinstance(actor.policy, Team) else panel
