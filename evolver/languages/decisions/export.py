"""A program as a Python module that needs nothing but the standard library.

Trees become generators that yield action names. Names appear only inside string literals.
"""

from collections.abc import Iterator

import numpy as np

from evolver.genomes.tree import Tree
from evolver.languages.brackets import number_text
from evolver.languages.decisions.symbols import PROGNS, DecisionSymbols
from evolver.spaces.action_space import Actions
from evolver.spaces.parts import literal, nested_source

# Deeper branches get a function of their own: Python refuses 100 indents, and readers far fewer.
_MOST_NESTED = 6
_INDENT = "    "

_HEAD = '''\
"""A controller exported by gym-gridagents. It needs only Python 3.10 or later.

Call reset() when an episode starts, and act(observation) for each action.
act(observation, action_mask) avoids the actions whose flag is 0.
To play several episodes at once, make a Controller() for each.
"""
'''

FOREVER = """\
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


class Writer:
    """Writes the parts that the modules of all decision programs share."""

    def __init__(self, language: DecisionSymbols) -> None:
        self.language = language
        self.values = dict(
            zip(language.sensors, map(language.values_of, language.sources), strict=True)
        )
        self.functions: list[tuple[str, Tree]] = []
        self.parts = 0

    def module(self, definitions: list[str]) -> str:
        """The whole source, around a program's own definitions."""
        language, players = self.language, self.language.interface.players
        entries = language.interface.action_entries
        choices = entries.joint_rows[:, 0] if entries.is_one_choice else entries.joint_rows
        actions = dict(zip(language.actions, map(str, choices.tolist()), strict=True))
        sensors = {name: str(self.values[name]) for name in language.entries if self.values[name]}
        head = f"{_HEAD}\n{dictionary('ACTIONS = ', actions)}{dictionary('SENSORS = ', sensors)}"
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

    def definitions(self, trees: dict[str, Tree]) -> list[str]:
        """A generator function for each named tree, which runs it once."""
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
                yield f"{indent}yield {literal(node.name)}"
            elif node.name in self.language.actions:  # with a link to the next state
                yield f"{indent}yield {literal(node.name)}"
                yield f"{indent}return {node.children[0].name}"
            elif nested < _MOST_NESTED:
                yield from self.branch(node, indent, nested + 1)
            else:
                self.parts += 1
                self.functions.append((f"part_{self.parts}", node))
                call = f"yield from part_{self.parts}(sensors)"
                yield f"{indent}return ({call})" if self.language.has_links else indent + call

    def branch(self, node: Tree, indent: str, nested: int) -> Iterator[str]:
        sensor, arms = self.arms(node)
        reading, inner = f"sensors[{literal(sensor)}]", indent + _INDENT
        if len(arms) == 2:
            high = self.values[sensor][1]
            yield f"{indent}if {reading}{'' if high == 1 else f' == {high}'}:"
            yield from self.lines(node.children[0], inner, nested)
            yield f"{indent}else:"
            yield from self.lines(node.children[1], inner, nested)
            return
        cases: dict[str, list[int]] = {}
        for value, arm in arms.items():
            cases.setdefault(str(arm), []).append(value)
        yield f"{indent}match {reading}:"
        for values in cases.values():
            yield f"{inner}case {' | '.join(map(str, values))}:"
            yield from self.lines(arms[values[0]], inner + _INDENT, nested)

    def arms(self, node: Tree) -> tuple[str, dict[int, Tree]]:
        """The sensor that a branch reads, and the child for each of its values."""
        sensor = self.language.conditions.get(node.name, node.name)
        children = node.children[::-1] if len(node.children) == 2 else node.children
        return sensor, dict(zip(self.values[sensor], children, strict=True))


def _action_source(actions: Actions) -> str:
    """A `choice` is an action's one number, or the list of its entries."""
    firsts, counts = actions.ranges.tolist()
    values = [range(first, first + count) for first, count in zip(firsts, counts, strict=True)]
    if actions.is_one_choice:
        allowed = f"allowed(choice, {values[0]}, mask)"
        return _ACTION.format(size=actions.mask_size, allowed=allowed, action="choice")
    entries = np.array([f"choice[{entry}]" for entry in range(len(values))])
    allowed = "".join(
        f"{_INDENT * 3}allowed({entry}, {own}, mask[{start}:]),\n"
        for entry, own, start in zip(entries, values, actions.mask_starts, strict=True)
    )
    parts = (
        str(entries[span].reshape(part.space.shape or ()).tolist()).replace("'", "")
        for part, span in zip(actions.parts, actions.spans, strict=True)
    )
    action = nested_source(actions.space, parts)
    return _ACTION.format(
        size=actions.mask_size, allowed=f"[\n{allowed}{_INDENT * 2}]", action=action
    )


def _function(signature: str, entries: dict[str, str]) -> str:
    body = dictionary("return ", entries, _INDENT) if entries else f"{_INDENT}return {{}}\n"
    return f"def {signature}:\n{body}"


def dictionary(start: str, entries: dict[str, str], indent: str = "") -> str:
    """Source for a dict with a line for each key. The values are source already."""
    rows = (f"{indent}{_INDENT}{literal(key)}: {code},\n" for key, code in entries.items())
    return f"{indent}{start}{{\n{''.join(rows)}{indent}}}\n"
