"""Grid soccer against a scripted team, or with the caller playing both sides."""

from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium.spaces import MultiDiscrete
from numpy.typing import NDArray

from gym_gridagents.checks import whole_number
from gym_gridagents.game import Agent, Game
from gym_gridagents.jit import Array
from gym_gridagents.soccer import layout as at
from gym_gridagents.soccer import rules, senses, views
from gym_gridagents.soccer.opponents import OPPONENTS, script
from gym_gridagents.views import View, window_notes

if TYPE_CHECKING:
    from gym_gridagents.rendering.canvas import Artist

SENSOR_NAMES = [name.replace("_", "-") for name in senses.Sensors._fields]
REWARD_KEYS = ("first_reward", "second_reward")
MAX_HEIGHT, MAX_LENGTH = 101, 200
MAX_WEIGHT = 1e9


class Player(NamedTuple):
    """What picks a player's sprite, as `Agent.look`. The ball's look is None."""

    side: int
    number: int
    holds: bool
    down: bool


class GridSoccer(Game):
    """Team soccer against a scripted side, 11×17."""

    kernels = rules.KERNELS

    def __init__(
        self,
        opponent: str | None = "competent",
        players: int = 3,
        height: int = 11,
        length: int = 17,
        first_to: int | None = None,
        goal_weight: float = 1.0,
        possession_weight: float = 0.0,
        pass_weight: float = 0.0,
        out_weight: float = 0.0,
    ) -> None:
        if opponent not in (*OPPONENTS, None):
            raise ValueError(f"opponent must be one of {[*OPPONENTS, None]}, not {opponent!r}")
        self.players = players = whole_number("players", players, 1, at.MAX_PLAYERS)
        height = whole_number("height", height, 3, MAX_HEIGHT)
        length = whole_number("length", length, 4, MAX_LENGTH)
        if height % 2 == 0:
            raise ValueError(f"height must be odd, with the goals in the middle, not {height}")
        first_to = at.NO_KEY if first_to is None else whole_number("first_to", first_to, 1, 10**9)
        self._sides = sides = 2 if opponent is None else 1
        self._rewards = _rewards(
            _weight("goal_weight", goal_weight),
            _weight("possession_weight", possession_weight),
            _weight("pass_weight", pass_weight),
            _weight("out_weight", out_weight),
        )

        self.shape = (height, length + 2)  # A column at each end shows the goal.
        self.fields = at.fields_of(2 * players)
        self.table = np.concatenate(
            [
                [height, length, players, sides, first_to],
                self._rewards.astype("<f8").view("<i4"),
                np.array(script(opponent, players) if opponent else (), np.int32),
            ],
            dtype=np.int32,
        )
        played = sides * players
        self.action_names = at.ACTION_NAMES
        self.action_space = MultiDiscrete([len(at.ACTION_NAMES)] * played)
        self.sensor_names = [f"{name}-{index}" for index in range(played) for name in SENSOR_NAMES]
        values = [senses.FLYING + 1, *[2] * (senses.SENSORS - 2), players]
        self.sensor_space = MultiDiscrete(values * played)
        self.metadata = {
            "seed_matters": True,
            "portable_kwargs": {},
            "render_fps": 8,
            "players": players,
            "player_sensor_names": SENSOR_NAMES,
            "value_names": {"ball": ["mine", "mate", "opponent", "still", "flying"]},
            "sides": sides,
            "side_names": ["blue", "orange"],
            "sign_is_result": bool(
                goal_weight > 0 and possession_weight == pass_weight == out_weight == 0
            ),
            "two_sided_kwargs": {"opponent": None},
        }
        if opponent is None:
            self.info = self._side_rewards

    def _side_rewards(self, state: Array) -> dict[str, Array]:
        rewards = self._rewards.take(state[at.EVENTS : at.EVENTS + 2])
        return {REWARD_KEYS[0]: rewards[0], REWARD_KEYS[1]: rewards[1]}

    def local_view(self, side: int) -> View:
        return View(views.LOCAL, self._sides * self.players * 4 * side * side, window_notes(side))

    def full_view(self) -> View:
        area = self.shape[0] * (self.shape[1] - 2)
        return View(views.FULL, self._sides * (self.players + 2) * area)

    def cells(self, lane: Array) -> Array:
        (height, width), reach = self.shape, rules.goal_reach(self.shape[0])
        cells = np.full(self.shape, ord("."), np.uint8)
        if width % 2:
            cells[:, width // 2] = ord(":")
        cells[:, [0, -1]] = ord("#")
        cells[height // 2 - reach : height // 2 + reach + 1, [0, -1]] = list(b"[]")
        return cells

    def agents(self, lane: Array) -> list[Agent]:
        holder, agents = lane.item(at.HOLDER), []
        for index in sorted(range(2 * self.players), key=holder.__eq__):  # The holder is on top.
            own, (side, number) = lane[at.fields_of(index) :].tolist(), divmod(index, self.players)
            look = Player(side, number, index == holder, own[at.DOWN] > 0)
            symbol = ("}{" if look.holds else "><")[side]
            agents.append(Agent(own[at.ROW], own[at.COLUMN] + 1, 0, look, symbol))
        if holder == at.NOBODY:
            agents.append(
                Agent(lane.item(at.BALL_ROW), lane.item(at.BALL_COLUMN) + 1, 0, None, "o")
            )
        return agents

    def artist(self) -> "Artist":
        from gym_gridagents.soccer.drawing import SoccerArtist

        return SoccerArtist()


def _weight(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and abs(value) <= MAX_WEIGHT):
        raise ValueError(f"{name} must be a number within ±{MAX_WEIGHT:,.0f}, not {value!r}")
    return float(value)


def _rewards(goal: float, possession: float, completed: float, out: float) -> NDArray[np.float64]:
    """A side's reward for each combination of the event bits."""
    worth = {
        at.SCORED: goal,
        at.CONCEDED: -goal,
        at.HOLDING: possession,
        at.PASSED: completed,
        at.KICKED_OUT: -out,
    }
    sets = range(at.EVENT_SETS)
    return np.array([sum(worth[bit] for bit in worth if events & bit) for events in sets], float)
