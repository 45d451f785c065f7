"""An expression policy, or a regression's formula, as C."""

import textwrap
from collections.abc import Mapping, Sequence

from evolver.genomes.tree import Tree
from evolver.languages.c_controller import ControllerFile
from evolver.languages.c_file import CFile, Slot, block, double, function, harmless, words
from evolver.languages.derived import Derived
from evolver.languages.expressions.formulas import formula, unspelled, value_of
from evolver.spaces.actions import CLIPPED, LARGEST, POSITIVE
from evolver.spaces.interface import Interface

_WIDTH = 96

# fmin and fmax would hide a NaN, which must reach the result.
_FUNCTIONS = {
    "div": ("double a, double b", "b != 0 ? a / b : 1"),
    "min": ("double a, double b", "a <= b || isnan(a) ? a : b"),
    "max": ("double a, double b", "a >= b || isnan(a) ? a : b"),
    "if_less": ("double a, double b, double then, double otherwise", "a < b ? then : otherwise"),
}

_PREDICT = "double ${p}_predict(const double observation[${P}_INPUTS])"
_USAGE = """\
Usage
    double observation[${P}_INPUTS];
    double prediction = ${p}_predict(observation);

    The result is a NaN if an input that is used is one."""


def policy_source(
    names: Sequence[str],
    trees: Mapping[str, Tree],
    interface: Interface,
    earlier: Sequence[Derived],
    name: str,
    text: str,
) -> str:
    """Given the inputs' names, each output's tree, and which of the inputs are earlier ones."""
    file = ControllerFile(name, interface, interface.input_names, list(trees))
    file.errors["not_finite"] = "a formula has no finite value"
    columns = _columns(interface)
    columns += [columns[each.entry]._replace(ago=each.ago) for each in earlier]
    targets = {
        f"/* {harmless(output)} */\nresults[{n}] =": trees[output] for n, output in enumerate(trees)
    }
    head = (
        f"static void {file.prefix}_formulas(const {file.prefix}_state *state, "
        "const double observation[], double results[])"
    )
    formulas = function(head, _statements(file, dict(zip(names, columns, strict=True)), targets))
    check = block("if (!isfinite(results[output]))", [file.failure("not_finite")])
    act = [
        f"double results[{len(trees)}];",
        f"{file.prefix}_formulas(state, observation, results);",
        *block(f"for (int output = 0; output < {len(trees)}; output++)", check),
    ]
    for number, entry in enumerate(interface.outputs.entries):
        result = f"results[{entry.output}]"
        if entry.rule == LARGEST:
            act.append(file.largest(number, f"&{result}"))
        elif entry.rule == POSITIVE:
            act.append(file.allowed(number, f"{result} > 0"))
        else:
            low, high = map(double, interface.outputs.bounds[:, number])
            code = f"fmin(fmax({result}, {low}), {high})"
            act.append(f"action[{number}] = {code if entry.rule == CLIPPED else f'rint({code})'};")
    return file.controller(text, [formulas], act)


def formula_source(names: Sequence[str], tree: Tree, name: str) -> str:
    """A file with one function, which takes a row of the named inputs."""
    file = CFile(name, [Slot(unspelled(each)) for each in names])
    columns = {column: Derived(number) for number, column in enumerate(names)}
    head, statements = file.fill(_PREDICT), _statements(file, columns, {"return": tree})
    check = block(f"if (!{file.prefix}_fits(observation))", ["return NAN;"])
    return file.source(
        "formula",
        [*file.fill(_USAGE).split("\n"), "", *file.input_table()],
        [file.defines({"inputs": len(names)}), file.input_macros(), f"{head};"],
        [file.fits(), function(head, [*check, *statements])],
    )


def _columns(interface: Interface) -> list[Derived]:
    """What each column of `Inputs.one_hot` reads."""
    entries = [
        range(first, first + count) if part.is_categorical else None
        for part in interface.inputs.parts
        for first, count in part.ranges().T.tolist()
    ]
    columns = []
    for entry, values in enumerate(entries):
        columns += [Derived(entry, 0, "=", v) for v in values] if values else [Derived(entry)]
    return columns


def _statements(file: CFile, columns: dict[str, Derived], targets: dict[str, Tree]) -> list[str]:
    """A variable for each column that is used, and then each target followed by its formula."""
    used = {node.name: node for tree in targets.values() for node in tree.walk()}
    spellings, lines = {"abs": "fabs"}, []
    for (column, source), word in zip(columns.items(), words(map(unspelled, columns)), strict=True):
        if column in used:
            spellings[column] = f"in_{word}"
            test = f" == {source.number}" if source.comparison else ""
            lines.append(f"const double in_{word} = {file.value(source)}{test};")
    for name, node in used.items():
        if (value := value_of(node)) is not None:
            spellings[name] = double(value)
        elif name in _FUNCTIONS:
            parameters, result = _FUNCTIONS[name]
            code = function(f"static double ${{p}}_{name}({parameters})", [f"return {result};"])
            spellings[name] = file.helper(name, code)
    for target, tree in targets.items():
        *comment, start = target.split("\n")
        statement = f"{start} {formula(tree, spellings)};"
        lines += comment + textwrap.wrap(
            statement,
            _WIDTH,
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return lines
