"""Playing compiled programs in one process, a portion of a batch at a time."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolver.core.arrays import Floats, Ints
from evolver.core.clock import working_seconds
from evolver.genomes.forest import Forest
from evolver.languages.batched import NEVER, TRACE_INPUTS, Act, BatchedPolicy, Log
from evolver.problems.base import FAILED, Transitions
from evolver.problems.recording import Recording
from evolver.problems.rollout import Fuse, Rollouts
from evolver.problems.task import Task

Populations = Sequence[tuple[Forest[Any], Ints]]

_TRACE_VALUES = 1 << 14  # for one episode
_PORTION_SECONDS = 0.02


class Batch(NamedTuple):
    """Episodes to play. The fields after `seeds` are those of a `Request`."""

    programs: Ints
    """Shape (episodes, sides): which of the loaded genomes play."""
    seeds: Ints
    traced: bool
    steps: int | None
    recorded: bool
    noise: float


class Portion(NamedTuple):
    """What some consecutive episodes of a batch gave."""

    rows: slice
    returns: Floats
    lengths: Ints
    trace: NDArray[np.float32]
    transitions: list[Transitions]


class Arena:
    """Holds one process's policies and environments, until `close`."""

    def __init__(self, task: Task, keeps_one_copy: bool = False) -> None:
        self.task, self._keeps_one_copy, self._opened = task, keeps_one_copy, ExitStack()
        self._policies: dict[type, tuple[object, BatchedPolicy]] = {}
        """For each kind of language, the last one that was played, with its policy."""
        self._rollouts: dict[int, Rollouts] = {}
        self._episode_seconds: dict[bool, float] = {}
        """What an episode has taken lately, in native lanes and on one copy."""

    def close(self) -> None:
        self._rollouts, self._policies = {}, {}
        self._opened.close()

    def load(self, populations: Populations) -> Ints:
        """Compile the programs of the next batch, and return their keys."""
        language = populations[0][0].language
        if self._policies.get(type(language), (None,))[0] is not language:
            self._policies[type(language)] = language, language.batched_policy()
        _, self._policy = self._policies[type(language)]
        return self._policy.load(populations)

    def is_native(self, batch: Batch) -> bool:
        return self.task.has_native_lanes and not batch.recorded

    def seconds_for(self, batch: Batch, episodes: int) -> float:
        """A guess at the time that so many of its episodes take, or 0 if none has been played."""
        return episodes * self._episode_seconds.get(self.is_native(batch), 0.0)

    def portion_size(self, batch: Batch, left: int, players: int) -> int:
        """How many episodes to play next. Portions shrink, so that all players end together."""
        if self.is_native(batch):
            portions = -(-left // self._policy.most_lanes)
            return -(-left // portions)
        most = left if players == 1 else left // (2 * players)
        seconds = self.seconds_for(batch, 1) or _PORTION_SECONDS
        return max(1, min(most, int(_PORTION_SECONDS / seconds)))

    def play(self, batch: Batch, rows: slice) -> Portion:
        """Play some of a batch's episodes with the loaded programs."""
        policy, programs, seeds = self._policy, batch.programs[rows], batch.seeds[rows]
        if (sides := programs.shape[1]) not in self._rollouts:
            if self._keeps_one_copy and not self.task.has_native_lanes:  # of either form
                self._rollouts = {}
                self._opened.close()
            rollouts = Rollouts(self.task if sides == 1 else self.task.two_sided)
            self._rollouts[sides] = self._opened.enter_context(closing(rollouts))
        began, log = working_seconds(), self._new_log(len(seeds), batch.traced)
        recording = Recording(batch.noise) if batch.recorded else None

        def start(episodes: Ints) -> tuple[Act, Fuse]:
            lanes = slice(episodes[0], episodes[-1] + 1)
            state = policy.new_state(programs.take(episodes, axis=0))
            own = Log(log.failures[lanes], log.trace[lanes])
            return policy.actor(state, len(episodes), own), partial(policy.fused, state, own)

        trace = log.trace if log.trace.size else None
        returns, lengths = self._rollouts[sides].play(
            seeds, start, policy.most_lanes, trace=trace, steps=batch.steps, recording=recording
        )
        returns[log.failures < lengths] = FAILED
        took, kind = (working_seconds() - began) / len(seeds), self.is_native(batch)
        self._episode_seconds[kind] = (self._episode_seconds.get(kind, took) + took) / 2
        return Portion(rows, returns, lengths, log.trace, recording.episodes if recording else [])

    def _new_log(self, episodes: int, traced: bool) -> Log:
        width = TRACE_INPUTS + self._policy.traced_inputs
        steps = 1 + min(self.task.step_limit, _TRACE_VALUES // width) if traced else 0
        return Log(np.full(episodes, NEVER), np.zeros((episodes, steps, width), np.float32))
