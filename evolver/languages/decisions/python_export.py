"""A decision program as a Python module that needs nothing but the standard library.

Trees become generators that yield action names. Names appear only inside string literals.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from evolver.genomes.tree import Tree
from evolver.languages.brackets import number_text
from evolver.languages.decisions.export import INDENT, Writer, indented
from evolver.spaces.action_space import Actions
from evolver.spaces.parts import literal, nested_source

_HEAD = '''\
"""A controller exported by gym-gridagents. It needs only Python 3.10 or later.

Call reset() when an episode starts, and act(observation) for each action.
act(observation, action_mask) avoids the actions whose flag is 0.
To play several episodes at once, make a Controller() for each.
"""
'''

_CYCLE = '''\
def program(sensors):
    """Each tree starts at its root and takes exactly its number of actions."""
    while True:
'''

_TREE = """\
def program(sensors):
    while True:
        yield from tree(sensors)
"""

_MACHINE = '''\
def program(sensors):
    """Each state takes one action, and returns the next state."""
    state = s0
    while True:
        state = yield from state(sensors)
'''

_NETWORK = '''\
def walk(node, sensors):
    """The action that a node leads to, and the node to go on from."""
    start = node
    for _ in range(len(BRANCH_NODES) + 1):
        if node in ACTION_NODES:
            return ACTION_NODES[node]
        sensor, edges = BRANCH_NODES[node]
        node = edges[sensors[sensor]]
    return next(iter(ACTIONS)), start  # a loop of branch nodes does the first action


def program(sensors):
    while True:
        for node, steps in CONTROL_NODES:
            for _ in range(steps):
                action, node = walk(node, sensors)
                yield action
'''

_FOREVER = """\
def forever(tree, sensors):
    while True:
        yield from tree(sensors)
"""

_PLAYING = '''\
        self.program = program
        self.reset()

    def reset(self):
        """Start an episode."""
        self.sensors = {{}}{forget}
        self.actions = self.program(self.sensors)

    def act(self, observation, action_mask=None):
        """The next action. The program goes on from where it stopped, with the new readings."""
        for sensor, value in read(observation).items():
            if value != int(value) or int(value) not in SENSORS[sensor]:
                raise ValueError(f"{{sensor}} is {{value!r}}, outside {{SENSORS[sensor]}}")
            self.sensors[sensor] = int(value){derive}
        return action(ACTIONS[next(self.actions)], action_mask)
'''
_FORGET = """
        self.past = []"""
_DERIVE = """
        now = self.sensors | measure(observation)
        if any(value != value for value in now.values()):
            raise ValueError("the observation holds a NaN")
        # The newest readings come first, and an episode's first stand in for any before them.
        self.past = [now, *self.past[:-1]] if self.past else [now] * {length}
        self.sensors.update(derive(self.past))"""
_CONTROLLER = "class Controller:\n    def __init__(self):\n" + _PLAYING
_PLAYER = "class Player:\n    def __init__(self, program):\n" + _PLAYING

_TEAM = '''\
class Controller:
    def __init__(self):
        self.players = [Player(program) for program in PROGRAMS]

    def reset(self):
        """Start an episode."""
        for player in self.players:
            player.reset()

    def act(self, observation, action_mask=None):
        """Each player's action, given one player's readings after another's."""
        size = len(SENSORS)
        if len(observation) != size * len(self.players):
            raise ValueError(f"each of {len(self.players)} players needs {size} readings")
        share = 0 if action_mask is None else len(action_mask) // len(self.players)
        return [
            player.act(
                observation[number * size : (number + 1) * size],
                action_mask[number * share : (number + 1) * share] if share else None,
            )
            for number, player in enumerate(self.players)
        ]
'''

_ACTION = '''\
def allowed(value, values, flags):
    """The value, or else the next one whose flag is set."""
    start = values.index(value)
    order = [*range(start, len(values)), *range(start)]
    return next((values[index] for index in order if flags[index]), value)


def action(choice, mask):
    if mask is not None:
        if len(mask) != {size}:
            raise ValueError("the action mask needs {size} flags")
        choice = {allowed}
    return {action}
'''

_TAIL = """\
_controller = Controller()
reset, act = _controller.reset, _controller.act
"""


class PythonWriter(Writer):
    """A generator keeps its own place, so a block needs no `then` unless it has links."""

    MOST_NESTED = 6
    IF, ELSE, SWITCH, END = "if {}:", "else:", "match {}:", ()

    def reading(self, sensor: str) -> str:
        return f"sensors[{literal(sensor)}]"

    def condition(self, sensor: str) -> str:
        high = self.values[sensor][1]
        return self.reading(sensor) + ("" if high == 1 else f" == {high}")

    def case(self, values: Sequence[int], is_widest: bool) -> Iterable[str]:
        yield f"case {' | '.join(map(str, values))}:"

    def action(self, name: str, then: str) -> Iterable[str]:
        yield f"yield {literal(name)}"
        if self.language.has_links:
            yield f"return {then}"

    def jump(self, block: str) -> Iterable[str]:
        call = f"yield from {block}(sensors)"
        yield f"return ({call})" if self.language.has_links else call

    def in_sequence(self, steps: list[Tree], then: str) -> Iterable[tuple[Tree, str]]:
        return [(step, then) for step in steps]

    def source(self) -> str:
        """The whole module."""
        language, players = self.language, self.language.interface.players
        entries = language.interface.action_entries
        choices = entries.joint_rows[:, 0] if entries.is_one_choice else entries.joint_rows
        actions = dict(zip(language.actions, map(str, choices.tolist()), strict=True))
        sensors = {name: str(self.values[name]) for name in language.entries if self.values[name]}
        head = f"{_HEAD}\n{_dictionary('ACTIONS = ', actions)}{_dictionary('SENSORS = ', sensors)}"
        sources = (
            part.source + "".join(f"[{each}]" for each in index)
            for part in language.interface.inputs.parts
            for index in np.ndindex(part.space.shape or ())
        )
        places = dict(zip(language.entries, sources, strict=False))
        readers = [_function("read(observation)", {name: places[name] for name in sensors})]
        steps = {"forget": "", "derive": ""}
        if language.derived:
            readers += self._derivations(places)
            length = 1 + max(each.ago for each in language.derived)
            steps = {"forget": _FORGET, "derive": _DERIVE.format(length=length)}
        classes = [_PLAYER.format(**steps), _TEAM] if players else [_CONTROLLER.format(**steps)]
        definitions = self._program()
        if players and not self.flow.players:
            definitions.append(f"PROGRAMS = [program] * {players}\n")
        return "\n\n".join([head, *definitions, *readers, _action_source(entries), *classes, _TAIL])

    def _derivations(self, places: dict[str, str]) -> list[str]:
        """The functions that read the entries of a `Box`, and work out the derived sensors."""
        entries, measured, derived = self.language.entries, {}, {}
        sensors = self.language.sensors[len(entries) :]
        for sensor, source in zip(sensors, self.language.derived, strict=True):
            if not self.values[name := entries[source.entry]]:
                measured[name] = f"float({places[name]})"
            derived[sensor] = f"past[{source.ago}][{literal(name)}]"
            if source.comparison:
                operator = "==" if source.comparison == "=" else source.comparison
                derived[sensor] += f" {operator} {number_text(source.number)}"
        return [_function("measure(observation)", measured), _function("derive(past)", derived)]

    def _program(self) -> list[str]:
        """Definitions that end in the generator `program(sensors)`, which yields action names.

        If players differ, they end in `PROGRAMS` instead, a list with a generator for each.
        """
        _, turns, players = self.flow
        if turns and self.language.has_links:
            return [self._network_tables(), _NETWORK]
        trees = [
            "\n".join([f"def {name}(sensors):", *indented(lines), ""])
            for name, lines in self.written_blocks()
        ]
        if players:
            rows = "".join(f"    lambda sensors: forever({name}, sensors),\n" for name in players)
            return [*trees, _FOREVER, f"PROGRAMS = [\n{rows}]\n"]
        if turns:
            loops = "".join(
                f"        for _, action in zip(range({period}), forever({name}, sensors)):\n"
                "            yield action\n"
                for name, period in turns
            )
            return [*trees, _FOREVER, _CYCLE + loops]
        return [*trees, _MACHINE if self.language.has_links else _TREE]

    def _network_tables(self) -> str:
        branches, actions = {}, {}
        for name, node in self.flow.trees.items():
            if node.name in self.language.actions:
                actions[name] = f"({literal(node.name)}, {literal(node.children[0].name)})"
            else:
                sensor, arms = self.arms(node)
                edges = ", ".join(f"{value}: {literal(link.name)}" for value, link in arms.items())
                branches[name] = f"({literal(sensor)}, {{{edges}}})"
        controls = "".join(f"    ({literal(name)}, {steps}),\n" for name, steps in self.flow.turns)
        return (
            "# Where each turn starts, and its number of actions.\n"
            f"CONTROL_NODES = [\n{controls}]\n"
            "# The sensor that a node reads, and the next node for each value.\n"
            f"{_dictionary('BRANCH_NODES = ', branches)}"
            "# A node's action, and the next node.\n"
            f"{_dictionary('ACTION_NODES = ', actions)}"
        )


def _action_source(actions: Actions) -> str:
    """A `choice` is an action's one number, or the list of its entries."""
    firsts, counts = actions.ranges.tolist()
    values = [range(first, first + count) for first, count in zip(firsts, counts, strict=True)]
    if actions.is_one_choice:
        allowed = f"allowed(choice, {values[0]}, mask)"
        return _ACTION.format(size=actions.mask_size, allowed=allowed, action="choice")
    entries = np.array([f"choice[{entry}]" for entry in range(len(values))])
    allowed = "".join(
        f"{INDENT * 3}allowed({entry}, {own}, mask[{start}:]),\n"
        for entry, own, start in zip(entries, values, actions.mask_starts, strict=True)
    )
    parts = (
        str(entries[span].reshape(part.space.shape or ()).tolist()).replace("'", "")
        for part, span in zip(actions.parts, actions.spans, strict=True)
    )
    action = nested_source(actions.space, parts)
    return _ACTION.format(
        size=actions.mask_size, allowed=f"[\n{allowed}{INDENT * 2}]", action=action
    )


def _function(signature: str, entries: dict[str, str]) -> str:
    body = _dictionary("return ", entries, INDENT) if entries else f"{INDENT}return {{}}\n"
    return f"def {signature}:\n{body}"


def _dictionary(start: str, entries: dict[str, str], indent: str = "") -> str:
    """Source for a dict with a line for each key. The values are source already."""
    rows = (f"{indent}{INDENT}{literal(key)}: {code},\n" for key, code in entries.items())
    return f"{indent}{start}{{\n{''.join(rows)}{indent}}}\n"
