"""The problem of playing an environment, alone or in matches, behind an exact cache."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.problems.arena import Arena, Batch, Portion
from evolver.problems.base import Outcome, Problem, Request, Traces, Transitions
from evolver.problems.cache import SLOTS, EpisodeCache, Lookup
from evolver.problems.sharing import Sharing
from evolver.problems.task import Task
from evolver.spaces.inputs import stacked

_MOST_NODES_TOGETHER = 1 << 24
# About what one call of `step` costs, in a native vector environment and in a single one.
_LANES_A_CALL, _LANES_A_PLAIN_STEP = 800, 1000


class Episodes(Problem):
    """A case is a seed. The requests of many searches share each batch of lanes.

    Outcomes depend neither on the cache, which is off where episodes do not repeat, nor on
    `workers` and `max_copies`, which `Sharing` explains.
    """

    def __init__(
        self, task: Task, cache: bool = True, workers: int | None = 1, max_copies: int | None = None
    ) -> None:
        self.task, self.languages, self.step_limit = task, task.languages, task.step_limit
        self._inputs, self._uses_cache = task.languages[0].interface.inputs, cache
        self._cache, self._no_cache = EpisodeCache(SLOTS * cache), EpisodeCache(0)
        self._arena = Arena(task, keeps_one_copy=bool(max_copies))
        self._sharing = Sharing(self._arena, workers, max_copies)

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
        return self.task.observed_inputs()

    def close(self) -> None:
        self._cache = self._no_cache
        with closing(self._arena):
            self._sharing.close()

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        """An exception from playing has `outcomes`, in which unplayed pairs have a length of 0."""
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
        first = requests[0]
        sides = requests + [request.rivals for request in requests if request.rivals]
        populations = [(side.forest, side.genomes) for side in sides]
        keys = self._arena.load(populations)
        firsts = list(accumulate((len(side.genomes) for side in sides), initial=0))
        seeds = np.concatenate([request.cases for request in requests])
        programs = np.concatenate([side.rows + n for side, n in zip(sides, firsts, strict=False)])
        programs = np.ascontiguousarray(programs.reshape(-1, len(seeds)).T)

        # The cache holds whole episodes, without their traces.
        is_plain = not (first.traced or first.steps or first.recorded)
        cache = (
            self._cache if self._uses_cache and is_plain and self.task.repeats else self._no_cache
        )
        lookup, missing = cache.look_up(keys, programs, seeds)
        form = first.traced, first.steps, first.recorded, first.noise
        batch = Batch(programs.take(missing, axis=0), seeds[missing], *form)
        portions: list[Portion] = []
        ends = list(accumulate((len(request.cases) for request in requests), initial=0))
        try:
            self._sharing.play(populations, batch, portions)
        except BaseException as error:
            lookup.returns[missing] = lookup.lengths[missing] = 0
            _fill_in(cache, lookup, missing, portions)
            vars(error)["outcomes"] = [
                Outcome(lookup.returns[start:end], lookup.lengths[start:end], keys[:0])
                for start, end in pairwise(ends)
            ]
            raise
        _fill_in(cache, lookup, missing, portions)

        portions.sort(key=lambda portion: portion.rows.start)
        if first.traced:
            trace = (
                np.concatenate([p.trace for p in portions]) if portions[1:] else portions[0].trace
            )
        recorded = [episode for portion in portions for episode in portion.transitions]
        outcomes, simulated = [], missing.searchsorted(ends).tolist()
        for index, (start, end) in enumerate(pairwise(ends)):
            returns, lengths, traces = lookup.returns[start:end], lookup.lengths[start:end], None
            if first.traced:
                traces = Traces(trace[start:end], np.minimum(lengths, trace.shape[1] - 1))
            own_keys, count = keys[firsts[index] : firsts[index + 1]], simulated[index + 1]
            seen = Transitions.joined(recorded[start:end]) if first.recorded else None
            outcomes.append(
                Outcome(returns, lengths, own_keys, count - simulated[index], traces, seen)
            )
        return outcomes


def _fill_in(cache: EpisodeCache, lookup: Lookup, missing: Ints, portions: list[Portion]) -> None:
    for portion in portions:
        pairs = missing[portion.rows]
        lookup.returns[pairs], lookup.lengths[pairs] = portion.returns, portion.lengths
    cache.complete(lookup)
