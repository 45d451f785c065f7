"""An expression policy, or a regression's formula, as a Python module that needs NumPy alone."""

from collections.abc import Mapping, Sequence

from gymnasium import spaces

from evolver.genomes.tree import Tree
from evolver.languages.derived import Derived
from evolver.languages.expressions.formulas import formula, unspelled, value_of
from evolver.spaces.actions import CLIPPED, LARGEST, POSITIVE, Entry, Outputs
from evolver.spaces.interface import Interface
from evolver.spaces.parts import Subspace, literal, nested_source

_FUNCTIONS = """\
import numpy as np
from numpy import cos, exp, log, sin, sqrt
from numpy import float64 as _number
from numpy import maximum as max
from numpy import minimum as min


def div(a, b):
    return _number(a / b if b != 0 else 1)


def if_less(a, b, then, otherwise):
    return _number(then if a < b else otherwise)
"""

_FORMULA = '''"""An evolved formula: call predict(row), with a number for each of INPUTS."""

{functions}

INPUTS = [
{names}]


def predict(row):
    """The formula's value, or a NaN if an input that it uses is one."""
    x = np.asarray(row, np.float64).reshape(len(INPUTS))
    if np.isnan(x[{used}]).any():
        return np.nan
    with np.errstate(all="ignore"):
        return float({formula})
'''

_MODULE = '''"""An evolved controller: call act(observation) for each step."""

{functions}

{choosing}def formulas({inputs}):
    return [
{formulas}
    ]


{reset}


def act(observation, action_mask=None):
    inputs = np.concatenate([{pieces}]).astype(np.float64){remember}
    with np.errstate(all="ignore"):
        results = np.array(formulas(*inputs), np.float64)
    if not np.isfinite(results).all():
        raise ValueError(f"the formulas give {{results}} on the inputs {{inputs}}")
{action}
'''

_CHOOSING = '''def largest(results, flags):
    """The place of the largest result among those that are allowed, if any is."""
    return int(np.where(flags | ~flags.any(), results, -np.inf).argmax())


'''
_MASK = """\
    mask = np.reshape([1] * {size} if action_mask is None else action_mask, {size}) != 0
"""

_NO_MEMORY = '''def reset():
    """The controller has no memory, so there is nothing to do."""'''
_MEMORY = '''past = []


def reset():
    """Start an episode."""
    past.clear()'''
_REMEMBER = """
    # The newest inputs come first, and an episode's first stand in for any before them.
    past[:] = [inputs, *past[:-1]] if past else [inputs] * {length}
    inputs = np.append(inputs, [{values}])"""


def policy_source(
    names: Sequence[str],
    trees: Mapping[str, Tree],
    interface: Interface,
    earlier: Sequence[Derived],
) -> str:
    """Given the inputs' names, each output's tree, and which of the inputs are earlier ones."""
    lines = [f"        {formula(_in_floats(tree))},  # {output}" for output, tree in trees.items()]
    pieces = ", ".join(map(_piece, interface.inputs.parts))
    values = ", ".join(f"past[{each.ago}][{each.entry}]" for each in earlier)
    length = 1 + max((each.ago for each in earlier), default=0)
    flags = interface.action_entries.mask_size
    return _MODULE.format(
        functions=_FUNCTIONS,
        reset=_MEMORY if earlier else _NO_MEMORY,
        remember=_REMEMBER.format(length=length, values=values) if earlier else "",
        inputs=", ".join(names),
        formulas="\n".join(lines),
        pieces=pieces,
        choosing=_CHOOSING if flags else "",
        action=(_MASK.format(size=flags) if flags else "")
        + f"    return {_action(interface.outputs)}",
    )


def formula_source(names: Sequence[str], tree: Tree) -> str:
    """A module with one function, which takes a row of the named inputs."""
    leaves = {node.name for node in tree.walk()}
    used = {name: number for number, name in enumerate(names) if name in leaves}
    return _FORMULA.format(
        functions=_FUNCTIONS,
        names="".join(f"    {literal(unspelled(name))},\n" for name in names),
        used=list(used.values()),
        formula=formula(_in_floats(tree), {name: f"x[{number}]" for name, number in used.items()}),
    )


def _action(outputs: Outputs) -> str:
    """Source that makes an action from `results` and `mask`."""
    actions, parts = outputs.actions, []
    for (_, space), span in zip(actions.parts, actions.spans, strict=True):
        entries = outputs.entries[span]
        if entries[0].rule in (LARGEST, POSITIVE):
            code = ", ".join(map(_choice, entries))
            code = code if isinstance(space, spaces.Discrete) else f"np.array([{code}])"
        else:
            code = f"results[{entries[0].output}:{entries[-1].output + 1}]"
            code = code if entries[0].rule == CLIPPED else f"np.rint({code})"
            code = "np.clip({}, {}, {})".format(code, *outputs.bounds[:, span].tolist())
        typed = f"{code}.astype({str(space.dtype)!r}).reshape({space.shape})"
        parts.append(code if isinstance(space, spaces.Discrete) else typed)
    return nested_source(actions.space, iter(parts))


def _choice(entry: Entry) -> str:
    """A binary entry is the larger of 0 and its result."""
    results = f"results[{entry.output}:{entry.output + entry.values}]"
    results = results if entry.rule == LARGEST else f"[0, results[{entry.output}]]"
    flags = f"mask[{entry.mask_start}:{entry.mask_start + entry.values}]"
    return f"largest({results}, {flags})" + (f" + {entry.first}" if entry.first else "")


def _in_floats(tree: Tree) -> Tree:
    """Python's own numbers would multiply as exact integers, and refuse to divide by zero."""
    if (value := value_of(tree)) is not None:
        return Tree(repr(value))
    children = [_in_floats(child) for child in tree.children]
    if tree.name in ("+", "-", "*", "/") and None not in map(value_of, children):
        children[0] = Tree("_number", (children[0],))
    return Tree(tree.name, tuple(children))


def _piece(part: Subspace) -> str:
    """Source for a part's columns of `Inputs.one_hot`."""
    entries = f"np.ravel({part.source})"
    spans = enumerate(part.ranges().T.tolist())
    one_hot = (f"np.arange({a}, {a + n}) == {entries}[{i}]" for i, (a, n) in spans)
    return ", ".join(one_hot) if part.is_categorical else entries
