"""Playing episodes: the only place where a policy is scored by calling `step`.

A native vector environment plays thousands of episodes side by side. Any other environment plays
them one after another on one copy. That is a plain loop, so it is right even if copies would
share a buffer, a generator or a simulator.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.clock import pulse, working_seconds
from evolver.core.errors import EvolverError, environment_blamed
from evolver.languages.batched import TRACE_REWARD, Act, Advance
from evolver.languages.tally import LENGTH, MISFIT, PLAYING, RETURN, TALLY_ROWS, count
from evolver.problems.environments import Guarded
from evolver.problems.recording import Recording
from evolver.problems.task import Task
from evolver.spaces.inputs import stacked

_LARGEST_RETURN = 1e100  # so that variances stay finite
Fuse = Callable[[Floats, Any], tuple[np.ndarray, Advance] | None]
Start = Callable[[Ints], tuple[Act, Fuse | None]]
"""Takes the episode that each lane of a batch plays, in rising order, and gives their policy:
`BatchedPolicy.actor`, and perhaps `BatchedPolicy.fused`."""

_SIZES_AN_OCTAVE = 8
_SLOW_STEP_SECONDS = 0.0005


class Rollouts:
    """Plays a task's episodes, and holds the environments that it has made until `close`."""

    def __init__(self, task: Task, one_by_one: bool = False) -> None:
        """With `one_by_one`, even a task that has a native vector form plays on single copies."""
        self.task, self._opened, self._one_by_one = task, ExitStack(), one_by_one
        self._native: dict[int, VectorEnv[Any, Any, Any]] = {}
        self._copies: list[Guarded] = []
        self._has_slow_lanes = True
        """Whether a native step may take long enough to be worth a look at the clock."""
        self.finished: Floats = np.empty(0)
        """If `play` is cut short: the returns of its first episodes, as far as they were played."""

    def close(self) -> None:
        self._native, self._copies = {}, []
        self._opened.close()

    @property
    def is_native(self) -> bool:
        if self._one_by_one:
            return False
        mode = self.task.has_native_lanes and self._native_lanes(1).metadata.get("autoreset_mode")
        return mode not in (False, AutoresetMode.DISABLED)

    def play(
        self,
        seeds: Ints,
        start: Start,
        most_lanes: int,
        copies: int = 0,
        trace: np.ndarray | None = None,
        steps: int | None = None,
        recording: Recording | None = None,
    ) -> tuple[Floats, Ints]:
        """Play an episode from each seed.

        Args:
            seeds: Shape (episodes,).
            start: Makes the policy of each batch.
            most_lanes: The most episodes side by side in a native vector environment.
            copies: Without one, the copies that play side by side. With 0 the policy gets single
                observations in place of batches, which is faster.
            trace: A `Log.trace`, whose rewards are filled in.
            steps: Where to cut the episodes short, if anywhere.
            recording: Keeps the episodes, which are then played on one copy.

        Returns:
            Each episode's return and length.
        """
        task, total, is_native = self.task, len(seeds), not recording and self.is_native
        tallies, cutoff = np.empty((TALLY_ROWS, total)), steps or task.cutoff
        batches = -(-total // (most_lanes if is_native else max(copies, 1)))
        for batch in range(batches):
            first, end = total * batch // batches, total * (batch + 1) // batches
            rows = None if trace is None else trace[first:end]
            self.finished = tallies[RETURN, :first]
            pulse.beat()
            if not (is_native or copies):
                act, _ = start(np.array([first]))
                tallies[RETURN:, first] = self._play_one(
                    int(seeds[first]), act, rows, cutoff, recording
                )
                continue
            envs: Any = (
                self._native_lanes(end - first) if is_native else _Copies(self.copies(end - first))
            )
            episodes = np.minimum(first + np.arange(envs.num_envs), end - 1)  # spares repeat one
            tally = self._play_lanes(envs, seeds[episodes].tolist(), start(episodes), rows, cutoff)
            tallies[:, first:end] = tally[:, : end - first]
        returns, lengths = tallies[RETURN], tallies[LENGTH].astype(np.int64)
        if not (is_finite := np.isfinite(returns)).all():
            raise EvolverError(
                f"{task.name} gave a NaN or infinite reward (seed {seeds[~is_finite][0]}), "
                "which cannot be ranked; fix its rewards, or replace such ones with "
                "gymnasium.wrappers.TransformReward"
            )
        if (largest := np.abs(returns).max(initial=0)) > _LARGEST_RETURN:
            raise EvolverError(
                f"{task.name} gave a return of size {largest:.3g}, and {_LARGEST_RETURN:g} is the "
                "most that can be compared; scale it with gymnasium.wrappers.TransformReward"
            )
        if task.cutoff > task.step_limit and (lengths == task.cutoff).any():
            raise EvolverError(
                f"{task.name} goes on long after its limit of {task.step_limit:,} steps; "
                "give the environment argument max_episode_steps to cut it there"
            )
        return returns, lengths

    def _play_one(
        self,
        seed: int,
        act: Act,
        trace: np.ndarray | None,
        cutoff: int,
        recording: Recording | None,
    ) -> tuple[float, int]:
        if not self._copies:
            self._copies.append(self._opened.enter_context(self.task.guarded(False)))
        env = self._copies[0]
        observation, _ = env.reset(seed=seed)
        step, total = recording.begin(env, seed, observation) if recording else env.step, 0.0
        beat = pulse.beat
        for steps in range(1, cutoff + 1):
            beat()
            actions = act(observation) if env.mask is None else act(observation, env.mask)
            observation, reward, terminated, truncated, _ = step(actions[0])
            total += reward
            if trace is not None and steps < trace.shape[1]:
                trace[0, steps, TRACE_REWARD] = reward
            if terminated or truncated:
                break
        if recording:
            recording.end()
        return total, steps

    def _play_lanes(
        self,
        envs: Any,
        seeds: list[int],
        policy: tuple[Act, Fuse | None],
        trace: np.ndarray | None,
        cutoff: int,
    ) -> Floats:
        """Returns the tally, in which each lane's first episode alone counts."""
        tally, (act, fuse) = np.zeros((TALLY_ROWS, envs.num_envs)), policy
        may_keep_actions = envs.metadata.get("keeps_actions", True)
        actions: Any = None

        def in_python(observations: Any, rewards: Floats, *flags_and_steps: Any) -> int:
            nonlocal actions
            if not (status := count(tally, rewards, *flags_and_steps)) and steps < cutoff:
                actions = act(observations).copy() if may_keep_actions else act(observations)
            if trace is not None and status != MISFIT and steps < trace.shape[1]:
                trace[:, steps, TRACE_REWARD] = rewards[: len(trace)]
            return status

        def slow_step(actions: Any) -> Any:
            pulse.beat()
            return envs.step(actions)

        step, began = slow_step if self._has_slow_lanes else envs.step, working_seconds()
        with environment_blamed(self.task.name):
            observations, _ = envs.reset(seed=seeds)
        fused = None if may_keep_actions or not fuse else fuse(tally, observations)
        actions, advance = fused or (None, in_python)
        steps, nothing, none = 0, np.zeros(envs.num_envs), np.zeros(envs.num_envs, bool)
        status = advance(observations, nothing, none, none, steps)
        for steps in range(1, 0 if status else cutoff + 1):
            try:
                observations, rewards, terminated, truncated, _ = step(actions)
            except Exception:  # entering the block below on every step would be slow
                with environment_blamed(self.task.name):
                    raise
            if status := advance(observations, rewards, terminated, truncated, steps):
                break
        self._has_slow_lanes = working_seconds() - began > steps * _SLOW_STEP_SECONDS
        if status == MISFIT:
            act(observations)  # which names the observation, if that is at fault
            raise EvolverError(f"{self.task.name} returned arrays that do not match its lanes")
        if status == PLAYING:  # cut short: end the lanes that are left
            count(tally, nothing, ~none, none, steps)
        return tally

    def _native_lanes(self, lanes: int) -> VectorEnv[Any, Any, Any]:
        """At least so many lanes. Sizes are rounded up, so that few are ever made."""
        grain = max(8, (1 << lanes.bit_length()) // (2 * _SIZES_AN_OCTAVE))
        size = -(-lanes // grain) * grain
        if size not in self._native:
            self._native[size] = self._opened.enter_context(closing(self.task.make_native(size)))
        return self._native[size]

    def copies(self, count: int) -> list[Guarded]:
        """So many single environments, the same ones every time. They stay open until `close`."""
        while len(self._copies) < count:
            self._copies.append(self._opened.enter_context(self.task.guarded()))
        return self._copies[:count]


class _Copies:
    """Single environments as a vector one. A finished lane rests until the next reset."""

    def __init__(self, envs: list[Guarded]) -> None:
        self.num_envs, self.metadata, self._envs = len(envs), {"keeps_actions": False}, envs

    def reset(self, seed: list[int]) -> tuple[Any, None]:
        self._seen = [env.reset(seed=each)[0] for env, each in zip(self._envs, seed, strict=True)]
        self._ended = np.zeros(self.num_envs, bool)
        return stacked(self._envs[0].observation_space, self._seen), None

    def step(self, actions: np.ndarray) -> tuple[Any, Floats, Flags, Flags, None]:
        rewards, ended = np.zeros(self.num_envs), self._ended
        for lane in np.flatnonzero(~ended).tolist():
            pulse.beat()
            self._seen[lane], rewards[lane], *flags, _ = self._envs[lane].step(actions[lane])
            ended[lane] = any(flags)
        return stacked(self._envs[0].observation_space, self._seen), rewards, ended, ended, None
