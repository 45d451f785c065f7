"""The garbage collection task, on random layouts or a user's own."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from numpy.typing import NDArray

from gym_gridagents.checks import whole_number
from gym_gridagents.game import ACTION_NAMES, Agent, Game
from gym_gridagents.garbage import rules
from gym_gridagents.jit import Array
from gym_gridagents.maps import ARROWS, EMPTY, MAX_SIDE, MapSource, map_text, read_map
from gym_gridagents.views import View, window_notes

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Artist

WALL, TRASH, DUMP = b"#TD"
SENSOR_NAMES = ["dump-distance", "carrying", "dump-direction", "nearest-trash", "second-trash"]
DIRECTIONS = "ahead ahead-right right behind-right behind behind-left left ahead-left"
VALUE_NAMES = {
    "dump-distance": ["near", "midway", "far"],
    "dump-direction": DIRECTIONS.split(),
    "nearest-trash": [*DIRECTIONS.split(), "none"],
    "second-trash": [*DIRECTIONS.split(), "none"],
}


class Layout(NamedTuple):
    shape: tuple[int, ...]
    heading: int
    places: Array  # Of the agent, the dump and the pieces.
    text: str


def read_layout(source: MapSource) -> Layout:
    """Read a layout's text or file."""
    grid = read_map(source, "layout", "#.TD" + ARROWS, allow_header=False)
    border = _empty_field(grid.cells.shape) == WALL
    for row, column in np.argwhere((grid.cells == WALL) != border)[:1]:
        cause = "a gap in the wall" if border[row, column] else "a wall inside the field"
        raise grid.error(f"{cause}; the border, and only the border, must be #", row)
    agent, dump, trash = grid.find_one(ARROWS, "agent"), grid.find_one("D", "dump"), grid.find("T")
    if agent is None:
        raise grid.error(f"no agent; mark it with one of {' '.join(ARROWS)}")
    if dump is None:
        raise grid.error("no dump; mark it with D")
    if not len(trash):
        raise grid.error("no trash; mark it with T")
    places = rules.pack(*np.vstack([agent, dump, trash]).T)
    heading = ARROWS.index(chr(grid.cells[agent]))
    return Layout(grid.cells.shape, heading, places, map_text(grid.cells))


def _empty_field(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    cells = np.full(shape, WALL, np.uint8)
    cells[1:-1, 1:-1] = EMPTY
    return cells


class GarbageCollection(Game):
    """Carry trash to the dump, 11×11."""

    kernels = rules.KERNELS

    def __init__(
        self,
        size: int | None = None,
        trash: int | None = None,
        capacity: int = 2,
        layout: MapSource | None = None,
    ) -> None:
        self.capacity = whole_number("capacity", capacity, 1, MAX_SIDE**2)
        if layout is None:
            size = whole_number("size", 11 if size is None else size, 4, MAX_SIDE)
            trash = whole_number("trash", 10 if trash is None else trash, 1)
            inner = (size - 2) ** 2
            if trash > inner - 2:
                raise ValueError(
                    f"trash={trash} does not fit: size={size} has room for {inner - 2:,} pieces"
                )
            self.shape = (size, size)
            entries, portable = np.zeros(inner, np.int32), {}
        elif size is not None or trash is not None:
            raise ValueError("a layout sets the size and the trash; give neither with it")
        else:
            fixed = read_layout(layout)
            self.shape, trash = fixed.shape, len(fixed.places) - 2
            entries, portable = np.append(fixed.heading, fixed.places), {"layout": fixed.text}

        settings = [*self.shape, trash, self.capacity, layout is not None]
        self.table = np.concatenate([settings, entries], dtype=np.int32)
        self.fields = rules.TRASH + trash + -trash % rules.GROUP
        self.action_names = ACTION_NAMES
        self.action_space = Discrete(4)
        self.sensor_names = SENSOR_NAMES
        self.sensor_space = MultiDiscrete([3, self.capacity + 1, 8, 9, 9])
        self.metadata = {
            "max_return": trash,
            "seed_matters": layout is None,
            "portable_kwargs": portable,
            "value_names": VALUE_NAMES,
        }

    def local_view(self, side: int) -> View:
        return View(rules.LOCAL_VIEW, 3 * side * side, window_notes(side))

    def full_view(self) -> View:
        return View(rules.FULL_VIEW, 3 * self.shape[0] * self.shape[1] + 4)

    def cells(self, lane: Array) -> Array:
        cells, pieces = _empty_field(self.shape), lane[rules.TRASH :]
        cells[rules.unpack(pieces[pieces != rules.GONE])] = TRASH
        cells[rules.unpack(lane.item(rules.DUMP))] = DUMP
        return cells

    def agents(self, lane: Array) -> list[Agent]:
        row, column = map(int, rules.unpack(lane.item(rules.AGENT)))
        return [Agent(row, column, lane.item(rules.HEADING), lane.item(rules.CARRYING))]

    def artist(self) -> "Artist":
        from gym_gridagents.garbage.drawing import GarbageArtist

        return GarbageArtist(self.metadata["max_return"], self.capacity)
