"""Score expression policies by playing them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Floats, Ints
from evolver.genomes.nodes import ROOT, Store
from evolver.languages.expressions.interpreter import genome_keys, interpret, new_stack
from evolver.languages.expressions.policy_language import PolicyLanguage
from evolver.problems.base import FAILED, Outcome, Request
from evolver.problems.lanes import LanePool
from evolver.problems.rollout import PLAYING, Driver, add_up_step, ended_lengths, roll_out
from evolver.problems.task import Task
from gym_gridagents.jit import kernel


class ExpressionScorer:
    """There is no cache: the search never asks for a program twice on one seed."""

    def __init__(self, task: Task, language: PolicyLanguage) -> None:
        self._pool = LanePool(task, language)
        self._stack = new_stack()

    def score(self, requests: Sequence[Request]) -> list[Outcome]:
        return [self._score(request) for request in requests]

    def close(self) -> None:
        self._pool.close()

    def _score(self, request: Request) -> Outcome:
        failed = np.zeros(len(request.seeds), bool)
        drivers = partial(self._driver, request, failed)
        returns, lengths = roll_out(self._pool, request.seeds, drivers)
        returns[failed] = FAILED
        keys = genome_keys(request.forest, request.genomes)
        return Outcome(returns, lengths, keys, len(returns))

    def _driver(self, request: Request, failed: Flags, episodes: Ints, tally: Floats) -> Driver:
        roots = np.ascontiguousarray(request.genomes[request.players[episodes], :, ROOT])
        results, lengths = np.zeros(roots.shape), ended_lengths(tally)
        store = request.forest.store

        def choose(readings: Floats) -> bool:
            inputs = np.ascontiguousarray(readings.T)
            _run_lanes(store, roots, inputs, lengths, self._stack, results, episodes, failed)
            return True

        def advance(readings: Floats, *step: Any) -> int:
            status = add_up_step(tally, *step)
            if status == PLAYING:
                choose(readings)
            return status

        return Driver(results, choose, advance)


@kernel
def _run_lanes(
    store: Store,
    roots: Ints,
    inputs: Floats,
    lengths: Floats,
    stack: Floats,
    results: Floats,
    episodes: Ints,
    failed: Flags,
) -> None:
    """Work out the trees of the lanes that still play. A failed tree gives the environment 0."""
    for lane in range(len(roots)):
        for gene in range(roots.shape[1] if lengths[lane] == 0 else 0):
            interpret(store, roots[lane, gene], inputs, lane, 1, stack, 0)
            finite = np.isfinite(stack[0, 0])
            results[lane, gene] = stack[0, 0] if finite else 0.0
            failed[episodes[lane]] |= not finite
