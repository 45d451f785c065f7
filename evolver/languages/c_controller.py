"""The interface of every exported C controller: a state, a reset function and an act function."""

from collections.abc import Sequence

from evolver.languages.c_file import CFile, Slot, block, function, table, words
from evolver.languages.derived import Derived
from evolver.spaces.interface import Interface
from evolver.spaces.names import entry_names, path
from evolver.spaces.parts import Subspace

_USAGE = """\
Usage
    ${p}_state state;
    double observation[${P}_INPUTS];
    $number action[${P}_OUTPUTS];

    ${p}_reset(&state);  // when an episode starts
    int error = ${p}_act(&state, observation, NULL, action);  // at each step

    The result is 0, or else an error code, and then `action` is left as it was."""

_MASKS = """\
    In place of NULL, ${P}_MASK_FLAGS flags can forbid actions: there is one for each value of
    each discrete output in turn, and 0 forbids that value."""

_RESET = "void ${p}_reset(${p}_state *state)"
_ACT = """\
int ${p}_act(${p}_state *state, const double observation[${P}_INPUTS],
    const unsigned char *mask, $number action[${P}_OUTPUTS])"""

_REMEMBER = """\
/* The newest value comes first, and an episode's first stands in for any before it. */
static void ${p}_remember(double past[], int length, double value, int started)
{
    for (int ago = length - 1; ago > 0; ago--) {
        past[ago] = started ? past[ago - 1] : value;
    }
    past[0] = value;
}"""

_ALLOWED = """\
/* The choice, or else the next of `count` that the flags from mask[start] on allow. */
static long ${p}_allowed(long choice, long count, const unsigned char *mask, long start)
{
    for (long tried = 0; mask && tried < count; tried++) {
        if (mask[start + (choice + tried) % count]) {
            return (choice + tried) % count;
        }
    }
    return choice;
}"""

_LARGEST = """\
/* The place of the largest result among those that are allowed, if any is; of equals, the first. */
static long ${p}_largest(const double results[], long count, const unsigned char *mask, long start)
{
    long best = 0;
    for (long other = 1; other < count; other++) {
        const int gain = mask ? !mask[start + best] - !mask[start + other] : 0;
        if (gain > 0 || (gain == 0 && results[other] > results[best])) {
            best = other;
        }
    }
    return best;
}"""


class ControllerFile(CFile):
    """A language gives the statements that choose an action, and this writes the rest.

    Args:
        name: As for `CFile`.
        interface: The environment's spaces.
        input_names: One for each entry of an observation, or else the spaces' own are used.
        choices: The name of each action, if the actions are one `Discrete`.
    """

    def __init__(
        self, name: str, interface: Interface, input_names: Sequence[str], choices: Sequence[str]
    ) -> None:
        super().__init__(name, _slots(interface.inputs.parts, input_names, "obs"))
        self._interface, actions = interface, interface.action_entries
        self._outputs = _slots(actions.parts, interface.action_names, "act")
        self._choices = list(choices) if actions.is_one_choice else []
        self.errors = {"bad_observation": "an input that is used is a NaN, or not among its values"}

    def controller(
        self,
        text: str,
        definitions: list[str],
        act: list[str],
        fields: Sequence[str] = (),
        reset: Sequence[str] = (),
        player: str = "",
    ) -> str:
        """The whole file.

        Args:
            text: The program, to quote in the header.
            definitions: The program's own tables and functions.
            act: The statements that fill in `action`, once the observation has been checked.
            fields: The state's own fields.
            reset: The statements that set them for a new episode.
            player: For a team, the declaration of one player's state.
        """
        actions, players = self._interface.env_actions, self._interface.players
        past, updates = self._memory()
        if past:
            fields, reset = [*fields, "int started;", *past], [*reset, "state->started = 0;"]
            updates.append("state->started = 1;")
        own = f"observation + player * {self.macro('sensors')}" if players else "observation"
        check = block(f"if (!{self.prefix}_fits({own}))", [self.failure("bad_observation")])
        number = "double" if actions.has_box else "long"
        heads = self.fill(_RESET), self.fill(_ACT, number=number)
        about = [
            *(["Program", *(f"    {line}" for line in text.split("\n")), ""] if text else []),
            *self.fill(_USAGE, number=number).split("\n"),
            *(self.fill(_MASKS).split("\n") if actions.mask_size else []),
            *["", *self.input_table(), "", *self._output_table()],
        ]
        declarations = [
            *self._macros(),
            player,
            self.struct("state", fields),
            ";\n".join(heads) + ";",
        ]
        functions = [
            self.fits(),
            function(heads[0], reset),
            function(heads[1], [*self.for_each_player(check), *updates, *act, "return 0;"]),
        ]
        return self.source("controller", about, declarations, [*definitions, *functions])

    def allowed(self, entry: int, place: str) -> str:
        """A statement that sets a discrete output to its value at `place`, or the next allowed."""
        return self._choosing(entry, self.helper("allowed", _ALLOWED), place)

    def largest(self, entry: int, results: str) -> str:
        """A statement that sets a discrete output to the allowed value with the largest result."""
        return self._choosing(entry, self.helper("largest", _LARGEST), results)

    def failure(self, error: str) -> str:
        return f"return {self.macro(error)};"

    def struct(self, name: str, fields: Sequence[str]) -> str:
        fields = fields or ["char unused; /* there is nothing to remember */"]
        return "\n".join(block("typedef struct", fields)) + f" {self.prefix}_{name};"

    def for_each_player(self, lines: list[str]) -> list[str]:
        loop = f"for (long player = 0; player < {self.macro('outputs')}; player++)"
        return block(loop, lines) if self._interface.players else lines

    def _choosing(self, entry: int, chooser: str, argument: str) -> str:
        values = self._outputs[entry].values
        index, start = str(entry), str(self._interface.action_entries.mask_starts[entry])
        if self._interface.players:
            index, start = "player", f"player * {len(values)}"
        first = f"{values.start} + " if values.start else ""
        cast = "(double) " * self._interface.action_entries.has_box
        call = f"{chooser}({argument}, {len(values)}, mask, {start})"
        return f"action[{index}] = {first}{cast}{call};"

    def _memory(self) -> tuple[list[str], list[str]]:
        """The state's fields that hold earlier inputs, and the statements that update them."""
        fields, updates = [], []
        for entry, ago in sorted(self._furthest.items()):
            if ago:
                past, now = f"past_{self._words[entry]}", self.value(Derived(entry))
                fields.append(f"double {past}[{ago + 1}];")
                arguments = f"state->{past}, {ago + 1}, {now}, state->started"
                updates.append(f"{self.helper('remember', _REMEMBER)}({arguments});")
        return fields, updates

    def _macros(self) -> list[str]:
        players, inputs = self._interface.players, len(self._inputs)
        sizes = {
            "inputs": inputs * (players or 1),
            "sensors": inputs if players else 0,
            "outputs": players or len(self._outputs),
            "mask_flags": self._interface.env_actions.mask_size,
        }
        values = zip(words(self._choices), self._outputs[0].values, strict=False)
        errors = enumerate(self.errors.items(), 1)
        return [
            self.defines({word: size for word, size in sizes.items() if size}),
            self.input_macros(),
            self.defines({f"do_{word}": f"({n})" if n < 0 else n for word, n in values}),
            self.defines({word: f"{code} /* {meaning} */" for code, (word, meaning) in errors}),
        ]

    def _output_table(self) -> list[str]:
        if not self._choices:
            rows = ((f"action[{n}]", *each.described()) for n, each in enumerate(self._outputs))
            return ["Actions", *table(rows)]
        values = map(str, self._outputs[0].values)
        listed = table(zip(values, self._choices, strict=True))
        if not self._interface.players:
            return ["Actions, in action[0]", *listed]
        team = "Those are the first player's. The next player's follow, ${P}_SENSORS further on."
        return [self.fill(team), "", "Actions, in action[player]", *listed]


def _slots(parts: Sequence[Subspace], given: Sequence[str], whole: str) -> list[Slot]:
    """A space's entries, under the `given` names if there is one for each."""
    entries = [
        (range(first, first + count), path(part, whole) if part.keys else "")
        for part in parts
        for first, count in part.ranges().T.tolist()
    ]
    names = given if len(given) == len(entries) else entry_names(parts, whole)
    return [Slot(names[n] or f"{whole}{n}", *entry) for n, entry in enumerate(entries)]
