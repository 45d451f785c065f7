"""Grid soccer as its page states it, one match at a time, with nothing done for speed."""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from tests.gym_gridagents.reference import splitmix64

ACTIONS = "to-ball to-home to-goal to-own-goal block pass shoot raise-flag lower-flag"


def distance(one, other):
    return max(abs(one[0] - other[0]), abs(one[1] - other[1]))


def sign(value):
    return (value > 0) - (value < 0)


def nearest(players, cell):
    return min(players, key=lambda player: (distance(player.cell, cell), -player.number))


@dataclass(eq=False)
class Player:
    index: int
    side: int
    number: int
    cell: tuple = (0, 0)
    down: int = 0
    flag: bool = False
    ran: bool = False
    action: str | None = None


class Match:
    def __init__(self, seed, players=3, height=11, length=17):
        self.size, self.height, self.length, self.middle = players, height, length, height // 2
        self.players = [Player(index, *divmod(index, players)) for index in range(2 * players)]
        self.stream = splitmix64(next(splitmix64(seed)))
        self.goals, self.seen = [0, 0], Counter()
        self.kick_off(self.draw(2))
        self.dice = self.draw(2**31 - 1)

    def draw(self, count):
        return (next(self.stream) >> 32) * count >> 32

    def roll(self, purpose, player):
        bits = (self.dice + (32 * purpose + player.index) * 0x9E3779B9) % 2**32
        bits = (bits ^ bits >> 16) * 0x85EBCA6B % 2**32
        bits = (bits ^ bits >> 13) * 0xC2B2AE35 % 2**32
        return (bits >> 8) / 2**24

    def team(self, side):
        return [player for player in self.players if player.side == side]

    def mirror(self, side, cell):
        return (cell[0], self.length - 1 - cell[1]) if side else cell

    def home(self, number):
        aside = 0 if number == 0 else -(self.height // 4) if number % 2 else self.height // 4
        return self.middle + aside, (2 * number + 1) * self.length // (2 * self.size)

    def closest_mate(self, player):
        mates = [mate for mate in self.team(player.side) if mate is not player]
        return nearest(mates, player.cell) if mates else None

    def give(self, player):
        self.holder, self.ball, self.path = player, player.cell, []

    def kick_off(self, side):
        for player in self.players:
            row = self.draw(self.height) if player.number else self.middle
            player.cell = self.mirror(player.side, (row, self.home(player.number)[1] // 2))
            player.down = 0
        self.give(self.team(side)[-1])

    def step(self, actions):
        """Takes an action's number for every player, and returns each side's events."""
        self.events = [Counter(), Counter()]
        mate = self.holder and self.closest_mate(self.holder)
        for player, action in zip(self.players, actions, strict=True):
            player.action = None if player.down else ACTIONS.split()[action]
            player.down = max(0, player.down - 1)
            self.move(player)
        if self.holder:
            self.ball = self.holder.cell
            self.kick(self.holder, mate)
        if self.holder:
            self.tackle()
        for cell in range(3):
            if not self.holder:
                self.fly(3 + cell)
        if self.holder:
            self.events[self.holder.side]["possession"] = 1
        self.dice = self.draw(2**31 - 1)
        self.seen += self.events[0] + self.events[1]
        return self.events

    def move(self, player):
        player.flag = {"raise-flag": True, "lower-flag": False}.get(player.action, player.flag)
        row, column = here = self.mirror(player.side, player.cell)
        ball = self.mirror(player.side, self.ball)
        target = {
            "to-ball": ball,
            "to-home": self.home(player.number),
            "to-goal": (self.middle, self.length - 1),
            "to-own-goal": (self.middle, 0),
            "block": ((ball[0] + self.middle) // 2, ball[1] // 2),
        }.get(player.action, here)
        if player is self.holder and self.dice >> 24 & 1:
            target = here
        there = row + sign(target[0] - row), column + sign(target[1] - column)
        player.cell, player.ran = self.mirror(player.side, there), there != here

    def kick(self, kicker, mate):
        if kicker.action == "shoot":
            target, aim = self.mirror(kicker.side, (self.middle, self.length)), 8
            cells = self.length + self.height
        elif kicker.action == "pass" and mate and mate.cell != kicker.cell:
            target, aim, cells = mate.cell, 16, distance(kicker.cell, mate.cell) + 2
        else:
            return
        swerve = Fraction(int(7 * self.roll(1, kicker)) - 3, aim)
        down, across = target[0] - self.ball[0], target[1] - self.ball[1]
        direction = down + swerve * across, across - swerve * down
        longest = distance(direction, (0, 0))
        self.path = [
            tuple(
                start + sign(part) * math.floor(abs(part) * flown / longest + Fraction(1, 2))
                for start, part in zip(self.ball, direction, strict=True)
            )
            for flown in range(1, cells + 1)
        ]
        self.holder, self.kicker, self.passing = None, kicker, kicker.action == "pass"

    def tackle(self):
        winners = []
        for player in self.team(1 - self.holder.side):
            if player.action == "to-ball" and distance(player.cell, self.ball) <= 1:
                if self.roll(2, player) < 1 / 2:
                    winners.append(player)
                else:
                    player.down = 2
        if winners:
            self.seen["tackle"] += 1
            self.holder.down = 2
            self.give(min(winners, key=lambda player: self.roll(2, player)))

    def chance(self, player, flying):
        gap = distance(player.cell, self.ball)
        if player.down or gap > 1 or (self.passing and len(self.path) > 2 + 2):
            return 0
        if not flying:
            return gap == 0
        if player.side == self.kicker.side:
            return 3 / 4 if self.passing and player is not self.kicker else 0
        return 1 / 8 if player.ran else 1 / 2

    def fly(self, purpose):
        flying = bool(self.path)
        if flying:
            self.ball = self.path.pop(0)
        takers = [p for p in self.players if self.roll(purpose, p) < self.chance(p, flying)]
        (row, column), side = self.ball, self.kicker.side
        if takers:
            taker = min(takers, key=lambda player: self.roll(purpose, player))
            if self.passing and taker.side == side and taker is not self.kicker:
                self.events[side]["pass"] = 1
            self.seen["interception"] += flying and taker.side != side
            self.seen["pick-up"] += not flying
            self.give(taker)
        elif column in (-1, self.length) and abs(row - self.middle) <= self.height // 6:
            scorer = int(column == -1)
            self.goals[scorer] += 1
            self.events[scorer]["goal"] = self.events[1 - scorer]["conceded"] = 1
            self.kick_off(1 - scorer)
        elif not (0 <= row < self.height and 0 <= column < self.length):
            self.events[side]["out"] = 1
            self.give(nearest(self.team(1 - side), self.ball))

    def marked(self, player):
        return any(distance(player.cell, other.cell) <= 2 for other in self.team(1 - player.side))

    def sensors(self, player):
        side, mate, holder = player.side, self.closest_mate(player), self.holder
        here = self.mirror(side, player.cell)
        if holder:
            ball = 0 if holder is player else 1 if holder.side == side else 2
        else:
            ball = 4 if self.path else 3
        return [
            ball,
            nearest(self.team(side), self.ball) is not player,
            self.marked(player),
            distance(player.cell, self.ball) <= 2,
            distance(here, (self.middle, self.length)) <= 5,
            self.mirror(side, self.ball)[1] < self.length // 2,
            bool(mate) and self.mirror(side, mate.cell)[1] > here[1],
            bool(mate) and not self.marked(mate),
            player.flag,
            self.dice >> player.index & 1,
            player.number,
        ]

    def full_view(self, side):
        planes = [[player.cell] for player in self.team(side)]
        planes += [[player.cell for player in self.team(1 - side)], [self.ball]]
        cells = [(row, column) for row in range(self.height) for column in range(self.length)]
        return [self.mirror(side, cell) in plane for plane in planes for cell in cells]

    def local_view(self, player, radius):
        side, offsets = player.side, range(-radius, radius + 1)
        row, column = self.mirror(side, player.cell)
        cells = [self.mirror(side, (row + a, column + b)) for a in offsets for b in offsets]
        planes = [[mate.cell for mate in self.team(side) if mate is not player]]
        planes += [[other.cell for other in self.team(1 - side)], [self.ball]]
        off = [not (0 <= a < self.height and 0 <= b < self.length) for a, b in cells]
        return [cell in plane for plane in planes for cell in cells] + off
