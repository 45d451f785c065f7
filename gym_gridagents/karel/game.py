"""Karel's ten tasks as games."""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from gym_gridagents.checks import whole_number
from gym_gridagents.game import Agent, Game
from gym_gridagents.jit import Array
from gym_gridagents.karel import rules, views, world
from gym_gridagents.karel.plan import Plan, pack
from gym_gridagents.karel.tasks import (
    clean_house,
    door_key,
    four_corners,
    harvester,
    maze,
    one_stroke,
    seeder,
    snake,
    stair_climber,
    top_off,
)
from gym_gridagents.lanes import GAME_ENTRIES
from gym_gridagents.maps import MAX_SIDE, map_text
from gym_gridagents.views import View

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Artist

ACTION_NAMES = ["move", "turn-left", "turn-right", "pick-marker", "put-marker"]
SENSOR_NAMES = ["front-is-clear", "left-is-clear", "right-is-clear", "markers-present"]
HEADING_NAMES = ["east", "south", "west", "north"]

_WALL = ord("#")
_COUNT_SYMBOLS = np.frombuffer(world.COUNT_SYMBOLS.encode(), np.uint8)


class Karel(Game):
    """What the ten tasks have in common. docs/environments/karel.md has the rules.

    Args:
        task: The task's number in `rules`.
        plan: Its fixed layout.
    """

    kernels = rules.KERNELS
    #: How many planes of flags describe the cells in a view.
    planes = views.BODY

    def __init__(self, task: int, plan: Plan) -> None:
        self.shape = plan.walls.shape
        self.table, self.fields = pack(task, plan)
        self.action_names, self.action_space = ACTION_NAMES, Discrete(len(ACTION_NAMES))
        self.sensor_names, self.sensor_space = SENSOR_NAMES, MultiDiscrete([2] * len(SENSOR_NAMES))
        self.metadata = {"max_return": 1, "seed_matters": True, "portable_kwargs": {}}
        self._plan = plan
        self._sites = self.table[world.SITES - GAME_ENTRIES :][: plan.walls.size]

    def local_view(self, side: int) -> View:
        return View(views.LOCAL, self.planes * side * side, np.array([self.planes, side], np.int32))

    def full_view(self) -> View:
        size = (self.planes + 1) * len(self._sites) + len(HEADING_NAMES)
        return View(views.FULL, size, np.array([self.planes], np.int32))

    def cells(self, lane: Array) -> Array:
        return self._walls_and_counts(lane)

    def _walls_and_counts(self, lane: Array) -> Array:
        field, shift = world.locate(world.MARKERS, self._sites >> world.ADDRESS_SHIFT)
        counts = lane[field] >> shift & 2**self._plan.count_bits - 1
        counts[self._sites & world.KEEPS_MARKERS == 0] = 0
        counts[lane[world.CELL]] = lane[world.HERE]
        cells: Array = _COUNT_SYMBOLS[counts].reshape(self.shape)
        cells[self._flags(lane) if self._plan.walls_change else self._plan.walls] = _WALL
        return cells

    def _flags(self, lane: Array) -> Array:
        """A mask of the cells whose flag is set, from one column of state."""
        cells = np.arange(len(self._sites)).reshape(self.shape)
        field, shift = world.locate(self.table[world.FLAGS - GAME_ENTRIES], cells)
        flags: Array = lane[field] >> shift & 1 == 1
        return flags

    def agents(self, lane: Array) -> list[Agent]:
        row, column = divmod(lane.item(world.CELL), self.shape[1])
        return [Agent(row, column, lane.item(world.HEADING), lane.item(world.HERE) > 0)]

    def text(self, lane: Array) -> str:
        """The field, and then a line for the robot, which would hide the markers under it."""
        robot = self.agents(lane)[0]
        place = f"robot {robot.row} {robot.column} {HEADING_NAMES[robot.heading]}"
        return f"{map_text(self._walls_and_counts(lane))}{place}\n"

    def artist(self) -> "Artist":
        from gym_gridagents.karel.drawing import KarelArtist

        return KarelArtist()


def _side(size: int, least: int = 5) -> int:
    return whole_number("size", size, least, MAX_SIDE)


class StairClimber(Karel):
    """Climb to the marker without leaving the stairs, 12×12."""

    def __init__(self, size: int = 12) -> None:
        super().__init__(rules.STAIR_CLIMBER, stair_climber.plan(_side(size)))


class Maze(Karel):
    """Find the marker in a maze, 8×8."""

    def __init__(self, size: int = 8) -> None:
        super().__init__(rules.MAZE, maze.plan(_side(size)))


class FourCorners(Karel):
    """Put a marker in each corner, 12×12."""

    def __init__(self, size: int = 12) -> None:
        super().__init__(rules.FOUR_CORNERS, four_corners.plan(_side(size)))


class TopOff(Karel):
    """Add a marker to each one in the bottom row, 12×12."""

    def __init__(self, size: int = 12) -> None:
        super().__init__(rules.TOP_OFF, top_off.plan(_side(size)))


class Harvester(Karel):
    """Pick up the marker on every cell, 8×8."""

    def __init__(self, size: int = 8) -> None:
        super().__init__(rules.HARVESTER, harvester.plan(_side(size)))


class CleanHouse(Karel):
    """Pick up the markers in a house, 14×22."""

    def __init__(self) -> None:
        super().__init__(rules.CLEAN_HOUSE, clean_house.plan())


class DoorKey(Karel):
    """Pick up the key, then put a marker on the goal, 8×8."""

    def __init__(self, size: int = 8) -> None:
        super().__init__(rules.DOOR_KEY, door_key.plan(_side(size, least=6)))


class OneStroke(Karel):
    """Visit every cell once, 8×8."""

    def __init__(self, size: int = 8) -> None:
        super().__init__(rules.ONE_STROKE, one_stroke.plan(_side(size)))


class Seeder(Karel):
    """Put one marker on every cell, 8×8."""

    def __init__(self, size: int = 8) -> None:
        super().__init__(rules.SEEDER, seeder.plan(_side(size)))


class Snake(Karel):
    """Eat twenty markers and avoid the growing body, 8×8."""

    planes = views.BODY + 1

    def __init__(self, size: int = 8) -> None:
        super().__init__(rules.SNAKE, snake.plan(_side(size, least=7)))

    def cells(self, lane: Array) -> Array:
        """A picture marks the body with `o`, though the text shows only its markers."""
        cells = super().cells(lane)
        cells[self._flags(lane)] = ord("o")
        return cells
