"""The ant tasks: three published trails, a user's own, and random ones."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from gym_gridagents.ant import random_trail, rules, views
from gym_gridagents.game import ACTION_NAMES, Agent, Game
from gym_gridagents.jit import Array
from gym_gridagents.lanes import EAST
from gym_gridagents.maps import ARROWS, EMPTY, MapSource, map_text, read_map
from gym_gridagents.views import View

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Artist

FOOD = ord("#")
_STAND_INS = {"#": "1x*", ".": "0"}


class Trail(NamedTuple):
    food: NDArray[np.bool_]
    pose: tuple[int, int, int]  # The start's row, column and heading.
    text: str


def read_trail(source: MapSource) -> Trail:
    """Read a trail's text or file, in the plain form or with a `WIDTH HEIGHT` line."""
    grid = read_map(source, "trail", "#.S" + ARROWS, allow_header=True, stand_ins=_STAND_INS)
    food = grid.cells == FOOD
    start = grid.find_one("S" + ARROWS, "start") or (0, 0)
    if not food.any():
        raise grid.error("no food; mark it with #")
    if food[start]:
        raise grid.error("food on the start, which is the first cell unless S marks another", 0)
    symbol = chr(grid.cells[start])
    heading = ARROWS.index(symbol) if symbol in ARROWS else EAST
    return Trail(food, (*start, heading), map_text(grid.cells))


@functools.cache
def _published_trail(name: str) -> Trail:
    return read_trail((Path(__file__).with_name("trails") / f"{name}.txt").read_text("ascii"))


class Ant(Game):
    """An ant on a torus, with one sensor. Entering a cell with food eats it, for a reward of 1."""

    def __init__(self, can_hold_food: Array, pose: tuple[int, int, int], stay: bool) -> None:
        if stay not in (True, False):
            raise TypeError(f"stay must be True or False, not {stay!r}")
        self.shape = can_hold_food.shape
        self._slot_cells = np.flatnonzero(can_hold_food)
        self.table = rules.build_table(can_hold_food, pose)
        words = len(self._slot_cells) // 32 + 1
        self.fields = rules.FOOD + words + -words % rules.GROUP
        self.action_names = ACTION_NAMES[: 4 if stay else 3]
        self.action_space = Discrete(len(self.action_names))
        self.sensor_names = ["food-ahead"]
        self.sensor_space = Discrete(2)

    def local_view(self, side: int) -> View:
        return View(views.LOCAL, side * side, views.local_notes(self.shape, self._slot_cells, side))

    def full_view(self) -> View:
        return View(views.FULL, 2 * self.shape[0] * self.shape[1] + 4, self._slot_cells)

    def cells(self, lane: Array) -> Array:
        words = lane[rules.FOOD :].astype("<i4")
        food = np.unpackbits(words.view(np.uint8), count=len(self._slot_cells), bitorder="little")
        cells = np.full(self.shape, EMPTY, np.uint8)
        cells.put(self._slot_cells[food.view(bool)], FOOD)
        return cells

    def agents(self, lane: Array) -> list[Agent]:
        row, column = divmod(lane.item(rules.CELL), 1 << rules.COLUMN_BITS)
        return [Agent(row, column, lane.item(rules.HEADING))]

    def artist(self) -> "Artist":
        from gym_gridagents.ant.drawing import AntArtist

        return AntArtist(self.metadata["max_return"])


class FixedTrail(Ant):
    """The same trail in every episode: the published one, or the user's `trail`."""

    kernels = rules.KERNELS
    published: ClassVar[str]

    def __init__(self, trail: MapSource | None = None, stay: bool = False) -> None:
        loaded = _published_trail(self.published) if trail is None else read_trail(trail)
        super().__init__(loaded.food, loaded.pose, stay)
        self.metadata = {
            "max_return": int(loaded.food.sum()),
            "seed_matters": False,
            "portable_kwargs": {} if trail is None else {"trail": loaded.text},
        }


class SantaFe(FixedTrail):
    """The Santa Fe Trail, 32×32."""

    published = "santa_fe"


class JohnMuir(FixedTrail):
    """The John Muir Trail, 32×32."""

    published = "john_muir"


class LosAltos(FixedTrail):
    """The Los Altos Hills Trail, 100×100."""

    published = "los_altos"


class RandomTrail(Ant):
    """A new trail for each seed, 32×32."""

    kernels = random_trail.KERNELS

    def __init__(self, stay: bool = False) -> None:
        side = random_trail.SIDE
        super().__init__(np.ones((side, side), bool), (0, 0, EAST), stay)
        self.table = np.concatenate([self.table, np.zeros(side, np.int32)])  # Scratch space.
        self.metadata = {
            "max_return": random_trail.PELLETS,
            "seed_matters": True,
            "portable_kwargs": {},
        }
