"""A program as a Python module that needs nothing but the standard library.

Trees become generators that yield action names. Names appear only inside string literals.
"""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from evolver.core.errors import EvolverError
from evolver.expressions.controller import ExpressionController
from evolver.genomes.tree import Program, Tree, link_name
from evolver.languages.decisions.language import PROGNS, Language
from evolver.languages.expressions.export import export_policy
from evolver.teams.controller import Team

if TYPE_CHECKING:
    from evolver.languages.controller import BaseController

# Deeper branches get a function of their own: Python refuses 100 indents, and readers far fewer.
_MOST_NESTED = 6
_INDENT = "    "

HEAD = '''\
"""A controller exported by gym-gridagents. It needs only Python 3.10 or later.

Call reset() when an episode starts, and act(observation) for each action.
To play several episodes at once, make a Controller() for each.
"""
'''

FOREVER = """\
def forever(tree, sensors):
    while True:
        yield from tree(sensors)
"""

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

PLAYING = '''\
        self.program = program
        self.reset()

    def reset(self):
        """Start an episode."""
        self.sensors = {}
        self.actions = self.program(self.sensors)

    def act(self, observation):
        """The next action. The program goes on from where it stopped, with the new readings."""
        for sensor, value in read(observation).items():
            if value != int(value) or int(value) not in SENSORS[sensor]:
                raise ValueError(f"{sensor} is {value!r}, outside {SENSORS[sensor]}")
            self.sensors[sensor] = int(value)
        return ACTIONS[next(self.actions)]
'''
_CONTROLLER = "class Controller:\n    def __init__(self):\n" + PLAYING

TAIL = """\
_controller = Controller()
reset, act = _controller.reset, _controller.act
"""


def export(controller: "BaseController") -> str:
    """The source of a module whose `reset()` and `act(observation)` behave as the controller's."""
    program, language = getattr(controller, "program", None), getattr(controller, "language", None)
    if isinstance(controller, Team):
        from evolver.languages.teams.export import export_team  # which imports this module

        return export_team(controller)
    if not isinstance(program, Program):
        raise EvolverError(f"only programs can be exported, not {type(controller).__name__}")
    if isinstance(controller, ExpressionController):
        return export_policy(controller)
    if program.combine not in ("tree", "cycle", "network") or not isinstance(language, Language):
        raise EvolverError(f"a program of the kind {program.combine!r} cannot be exported")
    writer = Writer(language)
    head = f"{HEAD}\n{writer.tables()}"
    return "\n\n".join([head, *writer.program(program), writer.reader(), _CONTROLLER, TAIL])


class Writer:
    def __init__(self, language: Language) -> None:
        self.language = language
        firsts, counts = language.first_values.tolist(), language.sensor_values
        self.values = {
            sensor: range(first, first + count)
            for sensor, first, count in zip(language.sensors, firsts, counts, strict=True)
        }
        self.functions: list[tuple[str, Tree]] = []
        self.parts = 0

    def tables(self) -> str:
        actions = enumerate(self.language.actions, self.language.first_action)
        numbers = _table("ACTIONS = ", {name: str(number) for number, name in actions})
        return numbers + _table("SENSORS = ", {name: str(r) for name, r in self.values.items()})

    def reader(self) -> str:
        places = _places(self.language.observation_space, "observation")
        entries = dict(zip(self.language.sensors, places, strict=True))
        return "def read(observation):\n" + _table("return ", entries, _INDENT)

    def program(self, program: Program) -> list[str]:
        """The generator function `program`, after all that it uses."""
        if program.combine == "network":
            return self.network(program)
        if program.combine == "tree":
            return [*self.definitions({"tree": program.trees[0]}), _TREE]
        trees = {f"tree_{number}": tree for number, tree in enumerate(program.trees, 1)}
        turns = "".join(
            f"        for _, action in zip(range({period}), forever({name}, sensors)):\n"
            "            yield action\n"
            for name, period in zip(trees, program.periods, strict=True)
        )
        return [*self.definitions(trees), FOREVER, _CYCLE + turns]

    def definitions(self, trees: dict[str, Tree]) -> list[str]:
        self.functions = list(trees.items())
        return [  # the list grows as deep branches are met
            "\n".join([f"def {name}(sensors):", *self.lines(tree, _INDENT, 0), ""])
            for name, tree in self.functions
        ]

    def lines(self, tree: Tree, indent: str, nested: int) -> Iterator[str]:
        waiting = [tree]
        while waiting:
            node = waiting.pop()
            if node.name in PROGNS:
                waiting.extend(reversed(node.children))
            elif not node.children:
                yield f"{indent}yield {_literal(node.name)}"
            elif nested < _MOST_NESTED:
                yield from self.branch(node, indent, nested + 1)
            else:
                self.parts += 1
                self.functions.append((f"part_{self.parts}", node))
                yield f"{indent}yield from part_{self.parts}(sensors)"

    def branch(self, node: Tree, indent: str, nested: int) -> Iterator[str]:
        sensor, arms = self.arms(node)
        reading, inner = f"sensors[{_literal(sensor)}]", indent + _INDENT
        if len(arms) == 2:
            high = self.values[sensor][1]
            yield f"{indent}if {reading}{'' if high == 1 else f' == {high}'}:"
            yield from self.lines(node.children[0], inner, nested)
            yield f"{indent}else:"
            yield from self.lines(node.children[1], inner, nested)
            return
        cases: dict[str | int, list[int]] = {}
        for value, arm in arms.items():
            cases.setdefault(value if arm.children else arm.name, []).append(value)
        yield f"{indent}match {reading}:"
        for values in cases.values():
            yield f"{inner}case {' | '.join(map(str, values))}:"
            yield from self.lines(arms[values[0]], inner + _INDENT, nested)

    def arms(self, node: Tree) -> tuple[str, dict[int, Tree]]:
        """The sensor that a branch reads, and the child for each of its values."""
        sensor = self.language.conditions.get(node.name, node.name)
        children = node.children[::-1] if len(node.children) == 2 else node.children
        return sensor, dict(zip(self.values[sensor], children, strict=True))

    def network(self, program: Program) -> list[str]:
        branches, actions, controls = {}, {}, []
        for gene, (node, period) in enumerate(zip(program.trees, program.periods, strict=True)):
            if period:
                controls.append(f"{_INDENT}({_literal(node.name)}, {period}),\n")
            elif node.name in self.language.actions:
                then = node.children[0].name
                actions[link_name(gene)] = f"({_literal(node.name)}, {_literal(then)})"
            else:
                sensor, arms = self.arms(node)
                edges = ", ".join(f"{value}: {_literal(link.name)}" for value, link in arms.items())
                branches[link_name(gene)] = f"({_literal(sensor)}, {{{edges}}})"
        tables = (
            "# Where each turn starts, and its number of actions.\n"
            f"CONTROL_NODES = [\n{''.join(controls)}]\n"
            "# The sensor that a node reads, and the next node for each value.\n"
            f"{_table('BRANCH_NODES = ', branches)}"
            "# A node's action, and the next node.\n"
            f"{_table('ACTION_NODES = ', actions)}"
        )
        return [tables, _NETWORK]


def _table(start: str, entries: dict[str, str], indent: str = "") -> str:
    rows = (f"{indent}{_INDENT}{_literal(key)}: {code},\n" for key, code in entries.items())
    return f"{indent}{start}{{\n{''.join(rows)}{indent}}}\n"


def _places(space: spaces.Space[Any], whole: str) -> Iterator[str]:
    """An expression for each sensor's value, given one for the whole observation."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, inner in parts:
            yield from _places(inner, f"{whole}[{_literal(key)}]")
    else:
        for index in np.ndindex(space.shape or ()):
            yield whole + "".join(f"[{each}]" for each in index)


def _literal(value: Any) -> str:
    """Source for a name or a key, all in ASCII so that no editor's encoding can change it."""
    if isinstance(value, str):
        text = ascii(str.__str__(value))
        return text if '"' in text else f'"{text[1:-1]}"'
    try:
        return ascii(ast.literal_eval(ascii(value)))
    except (ValueError, SyntaxError):
        raise EvolverError(f"the observation's key {value!r:.80} has no Python literal") from None
