"""The problem of playing an environment, alone or in matches, behind an exact cache."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.languages.batched import NEVER, TRACE_INPUTS, Act, BatchedPolicy, Log
from evolver.problems.base import FAILED, Outcome, Problem, Request, Traces, Transitions
from evolver.problems.cache import SLOTS, EpisodeCache
from evolver.problems.recording import Recording
from evolver.problems.rollout import Fuse, Rollouts
from evolver.problems.task import Task
from evolver.spaces.inputs import stacked

_TRACE_VALUES = 1 << 14  # for one episode
_MOST_NODES_TOGETHER = 1 << 24
# About what one call of `step` costs, in a native vector environment and in a single one.
_LANES_A_CALL, _LANES_A_PLAIN_STEP = 800, 1000


class Episodes(Problem):
    """A case is a seed. The requests of many searches share each batch of lanes.

    Outcomes do not depend on the cache, which is off where episodes do not repeat.
    """

    def __init__(self, task: Task, cache: bool = True) -> None:
        self.task, self.languages, self.step_limit = task, task.languages, task.step_limit
        self._inputs, self._uses_cache = task.languages[0].interface.inputs, cache
        self._cache, self._no_cache = EpisodeCache(SLOTS * cache), EpisodeCache(0)
        self._policies: dict[type, tuple[object, BatchedPolicy]] = {}
        """For each kind of language, the last one that was played, with its policy."""
        self._rollouts: dict[int, Rollouts] = {}
        self._opened = ExitStack()

    @property
    def seed_matters(self) -> bool:  # type: ignore[override]
        return self.task.seed_matters

    @property
    def seed_matters_is_certain(self) -> bool:  # type: ignore[override]
        return self.seed_matters or (
            self.task.has_native_lanes and "seed_matters" in self.task.metadata
        )

    @property
    def has_cheap_steps(self) -> bool:  # type: ignore[override]
        return self.task.has_native_lanes

    def effort(self, lengths: Ints) -> int:
        """In steps of one native lane. Unknown lengths count as the step limit."""
        steps = np.where(lengths > 0, lengths, self.step_limit)
        if self.task.has_native_lanes:
            return int(steps.max()) * (len(steps) + _LANES_A_CALL)
        return _LANES_A_PLAIN_STEP * int(steps.sum())

    def typical_inputs(self) -> Floats:
        seen = self.task.traits.observations
        return self._inputs.one_hot(stacked(self._inputs.space, seen), len(seen))

    def observed_inputs(self) -> Floats:
        seen = self.task.traits.observations
        return self._inputs.rows(stacked(self._inputs.space, seen), len(seen)).astype(np.float64)

    def close(self) -> None:
        self._rollouts, self._policies, self._cache = {}, {}, self._no_cache
        self._opened.close()

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        alike: dict[Any, list[int]] = defaultdict(list)
        nodes = accumulate(int(r.forest.store.top[0]) + 4 * r.genomes.size for r in requests)
        for index, (request, so_far) in enumerate(zip(requests, nodes, strict=True)):
            language, recording = request.forest.language, (request.recorded, request.noise)
            form = id(language), request.traced, request.steps, recording, not request.rivals
            alike[form, so_far // _MOST_NODES_TOGETHER].append(index)
        outcomes: dict[int, Outcome] = {}
        for indices in alike.values():
            outcomes |= zip(indices, self._score([requests[i] for i in indices]), strict=True)
        return [outcomes[index] for index in range(len(requests))]

    def _score(self, requests: list[Request]) -> list[Outcome]:
        """Score requests of one form in one batch."""
        language, traced, steps = requests[0].forest.language, requests[0].traced, requests[0].steps
        if self._policies.get(type(language), (None,))[0] is not language:
            self._policies[type(language)] = language, language.batched_policy()
        _, policy = self._policies[type(language)]
        recording = Recording(requests[0].noise) if requests[0].recorded else None
        sides = requests + [request.rivals for request in requests if request.rivals]
        keys = policy.load([(side.forest, side.genomes) for side in sides])
        firsts = list(accumulate((len(side.genomes) for side in sides), initial=0))
        seeds = np.concatenate([request.cases for request in requests])
        programs = np.concatenate([side.rows + n for side, n in zip(sides, firsts, strict=False)])
        programs = np.ascontiguousarray(programs.reshape(-1, len(seeds)).T)

        # The cache holds whole episodes, without their traces.
        cached = self._uses_cache and not (traced or steps or recording) and self.task.repeats
        cache = self._cache if cached else self._no_cache
        lookup, missing = cache.look_up(keys, programs, seeds)
        log = self._new_log(policy, len(missing), traced)
        players = programs.take(missing, axis=0)
        played = self._play(policy, players, seeds[missing], log, steps, recording)
        lookup.returns[missing], lookup.lengths[missing] = played
        cache.complete(lookup)

        ends = list(accumulate((len(request.cases) for request in requests), initial=0))
        outcomes, simulated = [], missing.searchsorted(ends).tolist()
        for index, (start, end) in enumerate(pairwise(ends)):
            returns, lengths, traces = lookup.returns[start:end], lookup.lengths[start:end], None
            if traced:
                traces = Traces(log.trace[start:end], np.minimum(lengths, log.trace.shape[1] - 1))
            own_keys, count = keys[firsts[index] : firsts[index + 1]], simulated[index + 1]
            seen = Transitions.joined(recording.episodes[start:end]) if recording else None
            outcomes.append(
                Outcome(returns, lengths, own_keys, count - simulated[index], traces, seen)
            )
        return outcomes

    def _new_log(self, policy: BatchedPolicy, episodes: int, traced: bool) -> Log:
        width = TRACE_INPUTS + policy.traced_inputs
        steps = 1 + min(self.step_limit, _TRACE_VALUES // width) if traced else 0
        return Log(np.full(episodes, NEVER), np.zeros((episodes, steps, width), np.float32))

    def _play(
        self,
        policy: BatchedPolicy,
        programs: Ints,
        seeds: Ints,
        log: Log,
        steps: int | None,
        recording: Recording | None,
    ) -> tuple[Floats, Ints]:
        if (sides := programs.shape[1]) not in self._rollouts:
            rollouts = Rollouts(self.task if sides == 1 else self.task.two_sided)
            self._rollouts[sides] = self._opened.enter_context(closing(rollouts))

        def start(episodes: Ints) -> tuple[Act, Fuse]:
            rows = slice(episodes[0], episodes[-1] + 1)
            state = policy.new_state(programs.take(episodes, axis=0))
            own = Log(log.failures[rows], log.trace[rows])
            return policy.actor(state, len(episodes), own), partial(policy.fused, state, own)

        trace = log.trace if log.trace.size else None
        play = self._rollouts[sides].play
        returns, lengths = play(
            seeds, start, policy.most_lanes, trace=trace, steps=steps, recording=recording
        )
        returns[log.failures < lengths] = FAILED
        return returns, lengths
