"""Karel's rules again, slowly and plainly, and a player that solves each task.

A task starts from the `ansi` text of an episode's first frame. After each action it counts the
markers of the whole world again, as the rules are worded.
"""

import itertools
from collections import Counter, deque

from tests.gym_gridagents.reference import FORWARD, Walker, splitmix64

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)
HEADINGS = ["east", "south", "west", "north"]
COUNTS = ".123456789*"
FAIL = (-1, True)


def neighbours(cell):
    return [(cell[0] + down, cell[1] + across) for down, across in FORWARD]


class Karel(Walker):
    def __init__(self, text, episode_seed=0):
        *self.rows, robot = text.splitlines()
        self.height, self.width = len(self.rows), len(self.rows[0])
        self.cells = list(itertools.product(range(self.height), range(self.width)))
        _, row, column, heading = robot.split()
        self.cell, self.heading = (int(row), int(column)), HEADINGS.index(heading)
        self.walls = self.find("#")
        self.free = set(self.cells) - self.walls
        self.markers = Counter({(r, c): COUNTS.index(self.rows[r][c]) for r, c in self.free})
        self.first_marked = sorted(+self.markers)
        self.sensor_counts = [2] * 4
        self.random = splitmix64(episode_seed)
        self.begin()

    def begin(self):
        self.count = 0

    def add(self, cell, change):
        self.markers[cell] = min(max(self.markers[cell] + change, 0), 10)

    def step(self, action):
        self.left, self.total_before = self.cell, self.markers.total()
        if action == MOVE and self.relative(1, 0) in self.walls:
            self.heading = (self.heading + 2) % 4
        elif action == MOVE:
            self.cell = self.relative(1, 0)
        self.heading = (self.heading + {TURN_LEFT: -1, TURN_RIGHT: 1}.get(action, 0)) % 4
        self.add(self.cell, {PICK: -1, PUT: 1}.get(action, 0))
        return self.outcome()

    def recount(self, count, target):
        change, self.count = count - self.count, count
        return change / target, count == target

    def sensors(self):
        clear = [self.relative(*way) not in self.walls for way in [(1, 0), (0, -1), (0, 1)]]
        return [*map(int, clear), int(self.markers[self.cell] > 0)]

    def layers(self):
        marked = [{cell for cell in self.free if self.markers[cell] >= n} for n in (1, 2)]
        return [cells - self.walls for cells in marked]

    def local(self, side):
        window, free = self.window(side), self.free - self.walls
        walls = [int(cell not in free) for cell in window]
        return walls + [int(cell in cells) for cells in self.layers() for cell in window]

    def full(self):
        return self.planes(self.walls, *self.layers())

    def text(self):
        symbols = ["#" if it in self.walls else COUNTS[self.markers[it]] for it in self.cells]
        rows = ["".join(symbols[r * self.width :][: self.width]) for r in range(self.height)]
        return "\n".join([*rows, f"robot {self.cell[0]} {self.cell[1]} {HEADINGS[self.heading]}\n"])

    def toward(self, targets, then=MOVE, avoid=()):
        """The first action on a shortest way to any of `targets`, or `then` on one of them."""
        if self.cell in targets:
            return then
        seen = {*self.walls, *avoid, self.cell}
        queue = deque(enumerate(neighbours(self.cell)))
        while queue:
            heading, cell = queue.popleft()
            if cell not in seen:
                if cell in targets:
                    turn = (heading - self.heading) % 4
                    return [MOVE, TURN_RIGHT, TURN_RIGHT, TURN_LEFT][turn]
                seen.add(cell)
                queue.extend((heading, beyond) for beyond in neighbours(cell))
        return MOVE

    def around_the_room(self):
        """Follow a cycle through every cell. There is one if the size is even."""
        (row, column), last = self.cell, self.width - 2
        if column == 1:
            way = "east" if row == 1 else "north"
        elif row % 2:
            way = "south" if column == last else "east"
        else:
            way = "south" if column == 2 and row < last else "west"
        return self.toward({neighbours(self.cell)[HEADINGS.index(way)]})


class Maze(Karel):
    def outcome(self):
        return (1, True) if self.cell in self.first_marked else (0, False)

    def expert(self):
        return self.toward(self.first_marked)


class StairClimber(Maze):
    def off_stairs(self, cell):
        return sum(cell) not in (self.height - 1, self.height - 2)

    def outcome(self):
        return FAIL if self.off_stairs(self.cell) else super().outcome()

    def expert(self):
        return self.toward(self.first_marked, avoid=filter(self.off_stairs, self.free))


class FourCorners(Karel):
    def unmarked(self):
        corners = itertools.product((1, self.height - 2), (1, self.width - 2))
        return [corner for corner in corners if not self.markers[corner]]

    def outcome(self):
        marked = 4 - len(self.unmarked())
        return FAIL if self.markers.total() > marked else self.recount(marked, 4)

    def expert(self):
        return self.toward(self.unmarked(), PUT)


class TopOff(Karel):
    def outcome(self):
        counts = [self.markers[cell] for cell in self.first_marked]
        if 0 in counts or self.markers.total() > len(counts) + counts.count(2):
            return FAIL
        return self.recount(counts.count(2), len(counts))

    def expert(self):
        return self.toward([cell for cell in self.first_marked if self.markers[cell] == 1], PUT)


class Harvester(Karel):
    def outcome(self):
        total, first = self.markers.total(), len(self.first_marked)
        return FAIL if total > self.total_before else self.recount(first - total, first)

    def expert(self):
        return self.toward(+self.markers, PICK)


class CleanHouse(Harvester):
    pass


class DoorKey(Karel):
    def begin(self):
        self.key, self.goal = sorted(self.first_marked, key=lambda cell: cell[1])
        self.locked = True

    def outcome(self):
        total = self.markers.total()
        if self.locked:
            if total > 2:
                return FAIL
            if self.markers[self.key]:
                return 0, False
            door = {(row, -(-self.width // 2)) for row in (2, 3)}
            self.locked, self.walls, self.free = False, self.walls - door, self.free | door
            return 0.5, False
        if total == 1:
            return 0, False
        return (0.5, True) if self.markers[self.goal] == 2 else FAIL

    def expert(self):
        return self.toward([self.key], PICK) if self.locked else self.toward([self.goal], PUT)


class OneStroke(Karel):
    def outcome(self):
        if self.cell != self.left:
            self.walls.add(self.left)
        return self.recount(len(self.free & self.walls), len(self.free) - 1)

    expert = Karel.around_the_room


class Seeder(Karel):
    def outcome(self):
        total = self.markers.total()
        if total < self.total_before or max(self.markers.values()) > 1:
            return FAIL
        return self.recount(total, len(self.free))

    def expert(self):
        return self.toward({cell for cell in self.free if not self.markers[cell]}, PUT)


class Snake(Karel):
    def begin(self):
        self.body, self.room, self.count = [self.cell], 2, 0
        self.draw_cell()  # The draws that placed the robot.
        self.food = self.draw_food()
        assert [self.food] == self.first_marked

    def draw_cell(self):
        return tuple(1 + ((next(self.random) >> 32) * (self.width - 2) >> 32) for _ in range(2))

    def draw_food(self):
        return next(it for it in iter(self.draw_cell, None) if it not in [self.cell, *self.body])

    def outcome(self):
        eats = self.cell == self.food
        if eats:
            self.room += 1
            self.add(self.cell, -1)
            if self.count + 1 < 20:
                self.food = self.draw_food()
                self.add(self.food, 1)
        if self.cell in self.body[:-1]:
            return FAIL
        if self.cell != self.left:
            self.add(self.left, 1)
            self.body.append(self.cell)
            if len(self.body) > self.room:
                self.add(self.body.pop(0), -1)
        return self.recount(self.count + eats, 20)

    def layers(self):
        return [*super().layers(), set(self.body)]

    def expert(self):
        if self.width % 2:
            return self.toward([self.food], avoid=self.body)
        return self.around_the_room()


TASKS = {
    f"Karel{task.__name__}-v0": task
    for task in (
        *(StairClimber, Maze, FourCorners, TopOff, Harvester),
        *(CleanHouse, DoorKey, OneStroke, Seeder, Snake),
    )
}
