"""Grid soccer as a PettingZoo `ParallelEnv`. Needs the `pettingzoo` extra."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from gym_gridagents.batch import METADATA, unexpected_keyword
from gym_gridagents.soccer.game import REWARD_KEYS

try:
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    hint = 'this needs the pettingzoo extra: pip install ".[pettingzoo]" in your clone'
    raise ModuleNotFoundError(f"{error}; {hint}") from error

SIDE_NAMES = ("blue", "orange")
ByAgent = dict[str, Any]


class SoccerParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Grid soccer in which each player is an agent. `parallel_env` is another name for this class.

    The agents are `blue_0` to `orange_2` by default. Each sees its own eleven sensors, takes one of
    nine actions, and gets its side's reward.

    Args:
        **keywords: Those of `GridSoccer-v0`, except `opponent`, `obs_type` and `history`.

    Raises:
        TypeError: If a keyword is unknown or is one of those three.
        ValueError: If a value is out of range.

    Example:
        >>> env = parallel_env(players=1)
        >>> observations, infos = env.reset(seed=0)
        >>> env.step({"blue_0": 0, "orange_0": 0})[1]
        {'blue_0': 0.0, 'orange_0': 0.0}
    """

    metadata = METADATA | {"name": "grid_soccer_v0"}

    def __init__(self, **keywords: Any) -> None:
        if refused := sorted(keywords.keys() & {"opponent", "obs_type", "history"}):
            raise unexpected_keyword(refused[0], "every player is an agent with its own sensors")
        self._env = env = gym.make("GridSoccer-v0", opponent=None, **keywords)
        self.metadata = self.metadata | {
            "render_fps": env.metadata["render_fps"],
            "action_names": env.metadata["action_names"],
            "sensor_names": env.metadata["player_sensor_names"],
        }
        self.render_mode = env.render_mode
        numbers = range(env.metadata["players"])
        self.possible_agents = [f"{side}_{number}" for side in SIDE_NAMES for number in numbers]
        self.agents: list[str] = []
        assert isinstance(env.observation_space, MultiDiscrete)
        values = self._by_agent(env.observation_space.nvec)
        self.observation_spaces = {agent: MultiDiscrete(values[agent]) for agent in values}
        self.action_spaces = {
            agent: Discrete(len(self.metadata["action_names"])) for agent in values
        }

    def observation_space(self, agent: str) -> MultiDiscrete:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        observation, _ = self._env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(observation), {agent: {} for agent in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        agents = self.agents
        if not agents:
            raise gym.error.ResetNeeded("no match is being played; call reset")
        if actions.keys() != set(agents):
            raise ValueError(f"give an action for each of {agents}, not for {list(actions)}")
        observation, _, terminated, truncated, info = self._env.step([actions[a] for a in agents])
        if terminated or truncated:
            self.agents = []
        rewards = np.repeat([info[key] for key in REWARD_KEYS], len(agents) // 2).tolist()
        return (
            self._by_agent(observation),
            dict(zip(agents, rewards, strict=True)),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            {agent: {} for agent in agents},
        )

    def _by_agent(self, values: Any) -> ByAgent:
        agents = self.possible_agents
        return dict(zip(agents, values.reshape(len(agents), -1), strict=True))

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()


parallel_env = SoccerParallelEnv
