"""Arithmetic trees as a batched policy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evolver.core.arrays import Floats, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store
from evolver.languages.batched import Act, BatchedPolicy, Log
from evolver.languages.expressions.interpreter import genome_keys, interpret, new_stack
from evolver.languages.expressions.symbols import Expressions
from evolver.spaces.inputs import Inputs
from gym_gridagents.jit import kernel

_ALL_FINITE, _NAN_INPUT, _NOT_FINITE = range(3)


class FormulaPolicy(BatchedPolicy):
    """A state is only the roots of each lane's trees, of shape (lanes, trees)."""

    has_memory = False

    def __init__(
        self,
        symbols: Expressions,
        inputs: Inputs,
        outputs: Sequence[str],
        to_actions: Callable[[Floats], np.ndarray],
    ) -> None:
        self._forest, self._inputs, self._to_actions = Forest(symbols), inputs, to_actions
        self._outputs, self._stack = outputs, new_stack()

    def load(self, groups: Sequence[tuple[Forest[Any], Ints]]) -> Ints:
        self._forest.store.top[0] = 0
        moved = [genomes + self._forest.append(forest.contents) for forest, genomes in groups]
        self._genomes = np.concatenate(moved)
        return genome_keys(self._forest, self._genomes)

    def new_state(self, programs: Ints) -> Ints:
        return np.ascontiguousarray(self._genomes[programs[:, 0], :, ROOT])

    def actor(self, state: Ints, lanes: int, log: Log | None = None) -> Act:
        inputs, to_actions, steps = self._inputs, self._to_actions, 0
        columns, values = np.empty((inputs.width, lanes)), np.empty(state.shape)
        rows, arguments = columns.T, (self._forest.store, state, columns, self._stack, values)

        def act(observations: Any) -> np.ndarray:
            nonlocal steps
            rows[...] = inputs.one_hot(observations, lanes)
            if (status := _evaluate(*arguments)) == _NAN_INPUT:
                raise inputs.misfit(observations)
            if status == _NOT_FINITE:
                self._fail(values, rows, steps, log)
            steps += 1
            return to_actions(values)

        return act

    def _fail(self, values: Floats, rows: Floats, steps: int, log: Log | None) -> None:
        """Note the lanes in which a tree has no finite value, and give the environment 0 for it."""
        bad = ~np.isfinite(values)
        if log is None:
            lane, tree = np.argwhere(bad)[0]
            raise EvolverError(
                f"the formula of {self._outputs[tree]} gives {values[lane, tree]} "
                f"on the inputs {rows[lane].tolist()!r:.200}"
            )
        failed = np.flatnonzero(bad[: len(log.failures)].any(axis=1))
        log.failures[failed] = np.minimum(log.failures[failed], steps)
        values[bad] = 0


@kernel
def _evaluate(store: Store, roots: Ints, inputs: Floats, stack: Floats, values: Floats) -> int:
    """Work out each lane's trees on its column of `inputs`."""
    for value in inputs.flat:
        if np.isnan(value):
            return _NAN_INPUT
    status = _ALL_FINITE
    for lane in range(len(roots)):
        for gene in range(roots.shape[1]):
            interpret(store, roots[lane, gene], inputs, lane, 1, stack, 0)
            values[lane, gene] = stack[0, 0]
            if not np.isfinite(stack[0, 0]):
                status = _NOT_FINITE
    return status
