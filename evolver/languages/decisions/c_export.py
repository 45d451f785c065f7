"""A decision program as C.

C has no generators, so the program becomes a state machine: each block is a case of one switch,
and each action notes the block to go on from. Every later step of a `progn` is such a block.
"""

from collections.abc import Iterable, Sequence

from evolver.genomes.tree import Tree
from evolver.languages.c_controller import ControllerFile
from evolver.languages.c_file import block, double, function, words
from evolver.languages.decisions.export import Block, Flow, Writer, indented
from evolver.languages.decisions.symbols import PROGNS, DecisionSymbols

_LABELS_A_LINE = 8

_TURNS = """\
/* Where each turn starts, and its number of actions. */
static const struct { long start, steps; } ${p}_turns[] = {
$rows
};"""

_TAKE_TURNS = """\
if (state->steps_left == 0) {
    state->block = ${p}_turns[state->next_turn].start;
    state->steps_left = ${p}_turns[state->next_turn].steps;
    state->next_turn = (state->next_turn + 1) % $count;
}
state->steps_left--;"""

_JOINT = """\
/* The program's actions, and for each the place of every output among that output's values. */
$names

static const long ${p}_actions[][${P}_OUTPUTS] = {
$rows
};"""


class CWriter(Writer):
    MOST_NESTED = 12
    IF, ELSE, SWITCH, END = "if ({}) {{", "} else {", "switch ((long) {}) {{", ("}",)

    def __init__(self, language: DecisionSymbols, flow: Flow, name: str) -> None:
        super().__init__(language, flow)
        self._file = ControllerFile(name, language.interface, language.entries, language.actions)
        self._actions = dict(zip(language.actions, words(language.actions), strict=True))
        self._numbers: dict[str, int] = {}
        self._has_jumps = False
        first, *others = flow.trees.values()
        has_progn = any(node.name in PROGNS for node in first.walk())
        self._has_blocks = bool(others or flow.turns or has_progn or first.depth > self.MOST_NESTED)
        """False for a plain decision tree, which has no place to remember."""

    def reading(self, sensor: str) -> str:
        return self._file.value(self.sources[sensor])

    def condition(self, sensor: str) -> str:
        source = self.sources[sensor]
        operator = "<" if source.comparison == "<" else "=="
        number = double(source.number) if source.comparison else self.values[sensor][1]
        return f"{self.reading(sensor)} {operator} {number}"

    def case(self, values: Sequence[int], is_widest: bool) -> Iterable[str]:
        labels = ["default:"] if is_widest else [f"case {value}:" for value in values]
        for first in range(0, len(labels), _LABELS_A_LINE):
            yield " ".join(labels[first : first + _LABELS_A_LINE])

    def action(self, name: str, then: str) -> Iterable[str]:
        if self._has_blocks:
            yield f"state->block = {self._number(then)};"
        yield f"return {self._file.macro('do_' + self._actions[name])};"

    def jump(self, block: str) -> Iterable[str]:
        self._has_jumps = True
        return f"state->block = {self._number(block)};", "continue;"

    def in_sequence(self, steps: list[Tree], then: str) -> Iterable[tuple[Tree, str]]:
        names = [*map(self.part_name, range(len(steps) - 1)), then]
        self.blocks += map(Block, names, steps[1:], names[1:])
        return [(steps[0], names[0])]

    def source(self, text: str) -> str:
        """The whole file, with the program's `text` in its header."""
        file, players = self._file, self.language.interface.players
        own = f"{file.prefix}_{'player' if players else 'state'}"
        head = f"static long {file.prefix}_decide({own} *state, const double observation[])"
        definitions = [self._joint_table(), self._turn_table(), function(head, self._decide())]
        names = ["block"] * self._has_blocks + ["next_turn", "steps_left"] * bool(self.flow.turns)
        fields = [f"long {name};" for name in names]
        if not players:
            reset = [f"state->{name} = 0;" for name in names]
            return file.controller(text, definitions, self._act(), fields, reset)
        starts = list(map(self._number, self.flow.players)) or [0] * players
        reset = [
            f"state->players[{player}].{name} = {start if name == 'block' else 0};"
            for player, start in enumerate(starts)
            for name in names
        ]
        team, player = [f"{own} players[{file.macro('outputs')}];"], file.struct("player", fields)
        return file.controller(text, definitions, self._team_act(), team, reset, player)

    def _number(self, name: str) -> int:
        for each in self.blocks[len(self._numbers) :]:
            self._numbers[each.name] = len(self._numbers)
        return self._numbers[name]

    def _decide(self) -> list[str]:
        if not self._has_blocks:
            return next(self.written_blocks())[1]
        cases = ["default:"]
        for number, (name, lines) in enumerate(self.written_blocks()):
            cases += [f"case {number}:" + f" /* {name} */" * (name in self.flow.trees)]
            cases += indented(lines)
        lines = block("switch (state->block)", cases)
        if self._has_jumps:
            lines = [
                "const long start = state->block;",
                *block(f"for (long jumps = 0; jumps < {len(self.blocks)}; jumps++)", lines),
                "/* A loop of branches does the first action, and stays where it began. */",
                "state->block = start;",
                f"return {self._file.macro('do_' + self._actions[self.language.actions[0]])};",
            ]
        turns = self.flow.turns
        return [self._file.fill(_TAKE_TURNS, count=len(turns)), *lines] if turns else lines

    def _turn_table(self) -> str:
        rows = [f"    {{{self._number(start)}, {steps}}}," for start, steps in self.flow.turns]
        return self._file.fill(_TURNS, rows="\n".join(rows)) if rows else ""

    def _joint_table(self) -> str:
        if (actions := self.language.interface.action_entries).is_one_choice:
            return ""
        names = self._file.defines({f"do_{w}": n for n, w in enumerate(self._actions.values())})
        places = (actions.joint_rows - actions.ranges[0]).tolist()
        rows = (f"    {{{', '.join(map(str, row))}}}," for row in places)
        return self._file.fill(_JOINT, names=names, rows="\n".join(rows))

    def _act(self) -> list[str]:
        file, actions = self._file, self.language.interface.action_entries
        lines = [f"const long choice = {file.prefix}_decide(state, observation);"]
        for entry, first in enumerate(actions.ranges[0].tolist()):
            place = f"{file.prefix}_actions[choice][{entry}]"
            if actions.is_one_choice:
                place = f"choice {'-+'[first < 0]} {abs(first)}" if first else "choice"
            lines.append(file.allowed(entry, place))
        return lines

    def _team_act(self) -> list[str]:
        file = self._file
        return file.for_each_player(
            [
                f"const double *own = observation + player * {file.macro('sensors')};",
                f"const long choice = {file.prefix}_decide(&state->players[player], own);",
                file.allowed(0, "choice"),
            ]
        )
