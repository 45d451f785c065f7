"""One program, ready to act."""

from typing import Any

import numpy as np

from evolver.core.arrays import Flags, Ints
from evolver.core.errors import EvolverError
from evolver.genomes.tree import Program
from evolver.languages.brackets import MAX_LEVELS, MAX_PERIOD, read_program
from evolver.languages.controller import BaseController
from evolver.languages.decisions.compiler import Compiler, compile_one, most_words, new_table
from evolver.languages.decisions.interpreter import ACTION, act, restart_lanes, start_machine
from evolver.languages.decisions.language import Language


class Controller(BaseController):
    """A program with its place in an episode. `str()` gives its text."""

    language: Language

    def __init__(self, program: Program, language: Language, label_leaves: bool = False) -> None:
        """With `label_leaves`, `act` returns the acting node's index in place of its action.

        Nodes are numbered through all the trees, in the order of `Tree.walk`.
        """
        _check(program, language)
        super().__init__(program, language)
        self._label_leaves = label_leaves
        self._first_action = 0 if label_leaves else language.first_action
        self._table: Ints | None = None
        self._machine: Ints | None = None

    def reset(self) -> None:
        """Start an episode."""
        self._machine = None

    def act(self, observation: Any) -> int:
        """The next action, given the newest observation."""
        if self._machine is None:
            self._machine = self._start(1)
        self._advance(self._machine, observation, 1)
        return int(self._machine[ACTION, 0]) + self._first_action

    def predict(
        self,
        observation: Any,
        state: tuple[Ints, ...] | None = None,
        episode_start: Flags | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, tuple[Ints, ...]]:
        """Act as a Stable-Baselines3 policy does, on one observation or a batch.

        The program's place is in `state`, as a recurrent policy's memory is. Given neither
        `state` nor `episode_start`, it goes on from its last call, until `reset`.
        """
        batch = self.language.batch_size(observation)
        lanes = batch or 1
        if state is not None:
            machine = state[0].copy()
        elif episode_start is None and self._machine is not None:
            machine = self._machine
        else:
            machine = self._start(lanes)
        if machine.shape != (fresh := self._start(lanes)).shape:
            raise EvolverError("the number of observations changed in mid-episode; call reset()")
        if episode_start is not None:
            restart_lanes(machine, fresh, np.flatnonzero(episode_start))
        self._advance(machine, observation, lanes)
        self._machine = machine.copy()
        actions = machine[ACTION, :lanes] + self._first_action
        return (actions if batch else actions.reshape(())), (machine,)

    def _start(self, lanes: int) -> Ints:
        if self._table is None:
            nodes = self.forest.store.nodes
            self._table = new_table(self.language, most_words(len(nodes), len(self.genome)))
            compiler = Compiler.of(self.language, self._label_leaves)
            self._address, _ = compile_one(compiler, nodes, self.genome, self._table)
        return start_machine(self._table, np.full(lanes, self._address), len(self.language.sensors))

    def _advance(self, machine: Ints, observations: Any, lanes: int) -> None:
        assert self._table is not None
        if not act(machine, self._table, self.language.readings(observations, lanes)):
            raise self.language.misfit(observations)


def _check(program: Program, language: Language) -> None:
    """Refuse what no text could say: kernels trust a program, and anyone can build one."""
    trees, periods = program.trees, program.periods
    if any(tree.depth > MAX_LEVELS for tree in trees):
        raise EvolverError(f"the program is more than {MAX_LEVELS} levels deep")
    nodes = periods.count(0)
    if program.combine == "tree":
        fits = len(periods) == nodes == 1
    else:
        turns = periods[nodes:]
        fits = bool(turns) and all(1 <= period <= MAX_PERIOD for period in turns)
        fits &= (nodes > 0) == (program.combine == "network")
    if not fits or len(trees) != len(periods):
        raise EvolverError(f"the periods {periods!r:.80} do not fit this {program.combine}")
    if program.combine == "network":
        read_program(str(program), language)
