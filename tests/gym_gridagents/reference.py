"""The rules again, slowly and plainly. Each task starts from a map in the plain file form."""

ARROWS = ">v<^"
FORWARD = [(0, 1), (1, 0), (0, -1), (-1, 0)]
MOVE, RIGHT, LEFT = 0, 1, 2


def splitmix64(seed):
    while True:
        bits = seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


def sign(number):
    return (number > 0) - (number < 0)


def one_hot(value, count):
    return [int(value == index) for index in range(count)]


class Walker:
    def __init__(self, text):
        self.rows = text.split()
        self.height, self.width = len(self.rows), len(self.rows[0])
        self.cells = [(r, c) for r in range(self.height) for c in range(self.width)]
        (self.cell,) = self.find(ARROWS)
        self.heading = ARROWS.index(self.rows[self.cell[0]][self.cell[1]])

    def find(self, symbols):
        return {(r, c) for r, c in self.cells if self.rows[r][c] in symbols}

    def turn(self, action):
        self.heading = (self.heading + {RIGHT: 1, LEFT: -1}.get(action, 0)) % 4

    def relative(self, ahead, right):
        front, side = FORWARD[self.heading], FORWARD[(self.heading + 1) % 4]
        return tuple(self.cell[i] + ahead * front[i] + right * side[i] for i in (0, 1))

    def window(self, side):
        span = range(-(side // 2), side // 2 + 1)
        return [self.relative(-line, place) for line in span for place in span]

    def planes(self, *cell_sets):
        flags = [int(cell in cells) for cells in (*cell_sets, {self.cell}) for cell in self.cells]
        return flags + one_hot(self.heading, 4)

    def draw(self, symbols):
        symbols = symbols | {self.cell: ARROWS[self.heading]}
        return "".join(
            "".join(symbols.get((r, c), ".") for c in range(self.width)) + "\n"
            for r in range(self.height)
        )


class Ant(Walker):
    def __init__(self, text):
        super().__init__(text)
        self.food = self.find("#")
        self.sensor_counts = [2]

    def wrap(self, cell):
        return cell[0] % self.height, cell[1] % self.width

    def step(self, action):
        self.turn(action)
        if action == MOVE:
            self.cell = self.wrap(self.relative(1, 0))
        reward = int(self.cell in self.food)
        self.food.discard(self.cell)
        return reward, not self.food

    def sensors(self):
        return [int(self.wrap(self.relative(1, 0)) in self.food)]

    def local(self, side):
        return [int(self.wrap(cell) in self.food) for cell in self.window(side)]

    def full(self):
        return self.planes(self.food)

    def text(self):
        return self.draw(dict.fromkeys(self.food, "#"))


class Garbage(Walker):
    DIRECTIONS = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))

    def __init__(self, text, capacity=2):
        super().__init__(text)
        self.walls, self.trash, (self.dump,) = self.find("#"), self.find("T"), self.find("D")
        self.capacity, self.carrying = capacity, 0
        self.sensor_counts = [3, capacity + 1, 8, 9, 9]

    def step(self, action):
        self.turn(action)
        reward = 0
        if action == MOVE and self.relative(1, 0) not in self.walls:
            self.cell = self.relative(1, 0)
            if self.cell in self.trash and self.carrying < self.capacity:
                self.trash.remove(self.cell)
                self.carrying += 1
            if self.cell == self.dump:
                reward, self.carrying = self.carrying, 0
        return reward, not self.trash and not self.carrying

    def distance(self, cell):
        return abs(cell[0] - self.cell[0]) + abs(cell[1] - self.cell[1])

    def direction(self, cell):
        if cell == self.cell:
            return 0
        down, across = cell[0] - self.cell[0], cell[1] - self.cell[1]
        for _ in range(self.heading):  # Turn the map until the agent faces east.
            down, across = -across, down
        return self.DIRECTIONS.index((sign(across), sign(down)))

    def sensors(self):
        distance = self.distance(self.dump)
        nearest = sorted(self.trash, key=lambda cell: (self.distance(cell), cell))[:2]
        return [
            0 if distance <= 2 else 1 if distance <= 5 else 2,
            self.carrying,
            self.direction(self.dump),
            *([self.direction(cell) for cell in nearest] + [8, 8])[:2],
        ]

    def local(self, side):
        window = self.window(side)
        inside = [0 < r < self.height - 1 and 0 < c < self.width - 1 for r, c in window]
        things = [int(cell in cells) for cells in (self.trash, {self.dump}) for cell in window]
        return things + [int(not flag) for flag in inside]

    def full(self):
        return self.planes(self.trash, {self.dump})

    def text(self):
        symbols = dict.fromkeys(self.walls, "#") | dict.fromkeys(self.trash, "T")
        return self.draw(symbols | {self.dump: "D"})


class Observed:
    """A task with `obs_type=`, `history=` and `view_size=`."""

    def __init__(self, task, action_count, obs_type="sensors", history=0, view_size=7):
        self.task, self.obs_type, self.view_size = task, obs_type, view_size
        self.past = [[action_count] + [0] * len(task.sensor_counts)] * history
        self.counts = task.sensor_counts + [action_count + 1, *task.sensor_counts] * history

    def step(self, action):
        self.past = [[action, *self.task.sensors()], *self.past][: len(self.past)]
        return self.task.step(action)

    def observation(self):
        readings = self.task.sensors() + [value for step in self.past for value in step]
        if self.obs_type == "sensors":
            return readings
        flags = self.task.full() if self.obs_type == "full" else self.task.local(self.view_size)
        for value, count in zip(readings, self.counts, strict=True):
            flags += one_hot(value, count)
        return flags
