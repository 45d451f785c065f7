"""Arithmetic trees as a batched policy."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.arrays import Flags, Floats, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.forest import Forest
from evolver.genomes.nodes import ROOT, Store
from evolver.languages.batched import Act, BatchedPolicy, Log
from evolver.languages.derived import Derived, Deriver
from evolver.languages.expressions.interpreter import genome_keys, interpret, new_stack
from evolver.languages.expressions.symbols import Expressions
from evolver.spaces.actions import Outputs, choose
from evolver.spaces.inputs import Inputs
from gym_gridagents.jit import bind, kernel

_ALL_FINITE, _NAN_INPUT, _NOT_FINITE = range(3)


class FormulaPolicy(BatchedPolicy):
    """A state has a row for each lane: the roots of its trees, and then any earlier inputs."""

    def __init__(
        self,
        symbols: Expressions,
        inputs: Inputs,
        earlier: Sequence[Derived],
        outputs: Sequence[str],
        to_actions: Outputs,
    ) -> None:
        self._forest, self._inputs, self._to_actions = Forest(symbols), inputs, to_actions
        self._outputs, self._stack = outputs, new_stack()
        self._deriver, self.has_memory = Deriver(earlier), bool(earlier)
        self.most_lanes = min(self.most_lanes, self._deriver.most_lanes)

    def load(self, groups: Sequence[tuple[Forest[Any], Ints]]) -> Ints:
        self._forest.store.top[0] = 0
        moved = [genomes + self._forest.append(forest.contents) for forest, genomes in groups]
        self._genomes = np.concatenate(moved)
        return genome_keys(self._forest, self._genomes) ^ self._deriver.salt

    def new_state(self, programs: Ints) -> Ints:
        trees = len(self._outputs)
        state = np.zeros((len(programs), trees + self._deriver.memory_size), np.int64)
        state[:, :trees] = self._genomes[programs[:, 0], :, ROOT]
        return state

    def restart(self, state: Ints, fresh: Ints, lanes: Ints) -> None:
        state[lanes] = fresh[lanes]

    def actor(self, state: Ints, lanes: int, log: Log | None = None) -> Act:
        inputs, rule, steps = self._inputs, self._to_actions, 0
        trees, remembers = len(self._outputs), self.has_memory
        columns = np.empty((len(self._forest.language.inputs), lanes))
        values, entries = np.empty((lanes, trees)), np.empty((lanes, len(rule.plan)))
        rows, remember = (
            columns.T[:, : inputs.width],
            partial(self._deriver, state[:, trees:], columns.T),
        )
        choice = values, rule.plan, rule.bounds, entries
        arguments = self._forest.store, state, columns, self._stack, *choice
        evaluate, actions = partial(_bound_evaluate(), *arguments), rule.actions.batch
        ready = (inputs.width,) if lanes == 1 and isinstance(inputs.space, spaces.Box) else None

        def act(observations: Any, masks: Flags | None = None) -> np.ndarray:
            nonlocal steps
            is_ready = type(observations) is np.ndarray and observations.shape == ready
            rows[...] = observations if is_ready else inputs.one_hot(observations, lanes)
            if remembers:
                remember()
            if status := evaluate():
                if status == _NAN_INPUT:
                    raise inputs.misfit(observations)
                self._fail(values, rows, steps, log)
            steps += 1
            return rule(values, masks) if status or masks is not None else actions(entries)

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
def _evaluate(
    store: Store,
    roots: Ints,
    inputs: Floats,
    stack: Floats,
    values: Floats,
    plan: Ints,
    bounds: Floats,
    entries: Floats,
) -> int:
    """Work out each lane's trees on its column of `inputs` and, if all are finite, `choose`."""
    for value in inputs.flat:
        if np.isnan(value):
            return _NAN_INPUT
    status = _ALL_FINITE
    for lane in range(len(roots)):
        for gene in range(values.shape[1]):
            interpret(store, roots[lane, gene], inputs, lane, 1, stack, 0)
            values[lane, gene] = stack[0, 0]
            if not np.isfinite(stack[0, 0]):
                status = _NOT_FINITE
    if status == _ALL_FINITE:
        choose(values, plan, bounds, entries)
    return status


@cache
def _bound_evaluate() -> Callable[..., int]:
    table, store = np.zeros((2, 2)), Forest(Expressions(())).store
    integers = table.astype(np.int64)
    return bind(_evaluate, store, integers, table, table, table, integers, table, table)
