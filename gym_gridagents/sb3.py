"""Gymnasium vector environments as Stable-Baselines3 `VecEnv`s. Needs the `rl` extra."""

import copy
import functools
import importlib
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from gym_gridagents import VECTOR_ENTRY_POINT

try:
    from stable_baselines3.common.env_util import is_wrapped
    from stable_baselines3.common.vec_env import VecEnv, VecMonitor
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn
except ModuleNotFoundError as error:
    hint = 'this needs the rl extra: pip install ".[rl]" in your clone'
    raise ModuleNotFoundError(f"{error}; {hint}") from error


def make_vec_env(id: str, num_envs: int, seed: int | None = None, **kwargs: Any) -> VecEnv:
    """Make a `VecEnv` of any Gymnasium id, with episode statistics for SB3's logger.

    Games built on this package run in their native vector form, and any other environment in a
    `SyncVectorEnv`.

    Args:
        id: A registered id, or `"module:id"`.
        num_envs: The number of lanes, each a copy of the environment.
        seed: If given, the first reset seeds lane i with `seed` + i.
        **kwargs: Keywords for the environment.

    Returns:
        A `VecEnvAdapter` inside a `VecMonitor`.

    Raises:
        gymnasium.error.Error: If the id is not registered.
        TypeError: If the environment does not take one of the keywords.
        ValueError: If it refuses a keyword's value.

    Example:
        >>> envs = make_vec_env("SantaFe-v0", num_envs=4, seed=0, history=2)
        >>> envs.reset().shape
        (4, 5)
    """
    same_step: dict[str, Any] = {"autoreset_mode": AutoresetMode.SAME_STEP}
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    if name in gym.registry and gym.spec(name).vector_entry_point == VECTOR_ENTRY_POINT:
        envs = gym.make_vec(id, num_envs, **same_step, **kwargs)
    else:
        envs = gym.make_vec(id, num_envs, "sync", vector_kwargs=same_step, **kwargs)
    adapted = VecEnvAdapter(envs)
    if seed is not None:
        adapted.seed(seed)
    return VecMonitor(adapted)


class VecEnvAdapter(VecEnv):
    """A Gymnasium `VectorEnv` as an SB3 `VecEnv` that returns what `DummyVecEnv` would.

    A `SyncVectorEnv` or `AsyncVectorEnv` casts each info value to the type that the first lane
    reported, so 0.75 becomes 0 after an integer. The adapter switches the one that it is given to
    arrays of objects, which keep every value as it was.

    Args:
        envs: A vector environment in same-step autoreset mode, with or without vector wrappers.

    Raises:
        ValueError: If `envs` is in another autoreset mode.

    Example:
        >>> import gymnasium as gym
        >>> envs = gym.make_vec("gym_gridagents:SantaFe-v0", 2, autoreset_mode="SameStep")
        >>> VecEnvAdapter(envs).reset().tolist()
        [1, 1]
    """

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        mode = envs.metadata.get("autoreset_mode")
        if mode is not AutoresetMode.SAME_STEP:
            raise ValueError(f"SB3 needs autoreset_mode=AutoresetMode.SAME_STEP, not {mode}")
        self.vector_env = envs
        inner: Any = envs.unwrapped
        self._reuses_observations = False
        if isinstance(envs.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            inner._add_info = functools.partial(_add_info_unchanged, envs.num_envs)
            self._reuses_observations = not inner.copy
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = envs.metadata

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise ValueError("a VectorEnv takes the same reset options for every lane")
        # `seed` numbers the lanes from the first, as a VectorEnv does itself.
        observations, info = self.vector_env.reset(
            seed=self._seeds[0], options=self._options[0] or None
        )
        self.reset_infos = [_info_of_lane(info, lane) for lane in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return self._own_copy(observations)

    def step_async(self, actions: NDArray[Any]) -> None:
        # The caller may overwrite its array, and an environment may keep or change its action.
        self._actions = np.array(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        dones = terminated | truncated
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(len(dones))]
        running = {key: value for key, value in info.items() if key not in _FINAL}
        for lane in np.flatnonzero(~dones).tolist() if running else ():
            infos[lane] = _info_of_lane(running, lane) | infos[lane]
        for lane in np.flatnonzero(dones).tolist():
            self.reset_infos[lane] = _info_of_lane(running, lane)
            infos[lane] = _info_of_lane(info.get("final_info", {}), lane) | {
                "TimeLimit.truncated": not terminated[lane],
                "terminal_observation": info["final_obs"][lane],
            }
        return self._own_copy(observations), rewards.astype(np.float32), dones, infos

    def _own_copy(self, observations: Any) -> Any:
        """Observations that the next step will not overwrite."""
        return copy.deepcopy(observations) if self._reuses_observations else observations

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Sequence[Any]:
        return self.vector_env.render() or ()

    def render(self, mode: str | None = None) -> NDArray[Any] | None:
        if self.render_mode != "human":
            return super().render(mode)
        self.vector_env.render()
        return None

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of each lane's environment or, if lanes have none, of the vector one."""
        envs: Any = self.vector_env.unwrapped
        if hasattr(envs, "envs"):
            return [envs.envs[i].get_wrapper_attr(attr_name) for i in self._get_indices(indices)]
        name = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return [getattr(envs, name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for env in self._lane_envs(indices):
            env.set_wrapper_attr(attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        envs = self._lane_envs(indices)
        return [env.get_wrapper_attr(method_name)(*args, **kwargs) for env in envs]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Whether each lane's environment has the wrapper. Only a `SyncVectorEnv`'s can."""
        if hasattr(self.vector_env.unwrapped, "envs"):
            return [is_wrapped(env, wrapper_class) for env in self._lane_envs(indices)]
        return [False for _ in self._get_indices(indices)]

    def _lane_envs(self, indices: VecEnvIndices) -> list[gym.Env[Any, Any]]:
        envs = getattr(self.vector_env.unwrapped, "envs", None)
        if envs is None:
            raise AttributeError("only a SyncVectorEnv has an environment object for each lane")
        return [envs[index] for index in self._get_indices(indices)]


_FINAL = ("final_obs", "_final_obs", "final_info", "_final_info")


def _add_info_unchanged(
    lanes: int, infos: dict[Any, Any], info: dict[Any, Any], lane: int
) -> dict[Any, Any]:
    """Add one lane's info to a vector info, as Gymnasium does, but with no change of type.

    Values are copied, because the environment may reuse them in the reset that follows.
    """
    for key, value in info.items():
        # A final observation is one value even if it is a dict.
        nested = isinstance(value, dict) and key != "final_obs"
        if key not in infos:
            infos[key] = {} if nested else np.full(lanes, None, object)
            infos[f"_{key}"] = np.zeros(lanes, bool)
        if isinstance(infos[key], dict) and not nested:  # Earlier lanes gave a dict here.
            infos[key] = np.array([_info_of_lane(infos[key], other) for other in range(lanes)])
        if isinstance(infos[key], dict):
            _add_info_unchanged(lanes, infos[key], value, lane)
        else:
            infos[key][lane] = copy.deepcopy(value)
        infos[f"_{key}"][lane] = True
    return infos


def _info_of_lane(info: dict[Any, Any], lane: int) -> dict[Any, Any]:
    """One lane's part of a vector info, where each key has a mask named `_key`."""
    return {
        key: _value_of_lane(values, lane)
        for key, values in info.items()
        if f"_{key}" in info and info[f"_{key}"][lane]
    }


def _value_of_lane(values: Any, lane: int) -> Any:
    if isinstance(values, dict):
        return _info_of_lane(values, lane)
    # A single environment reports Python's numbers, not NumPy's.
    return values.item(lane) if getattr(values, "ndim", 0) == 1 else values[lane]
