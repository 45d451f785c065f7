"""An expression policy as a Python module that needs NumPy alone."""

from typing import Any

import numpy as np
from gymnasium import spaces

from evolver.core.errors import EvolverError
from evolver.expressions.controller import ExpressionController
from evolver.genomes.tree import Tree
from evolver.languages.expressions.formulas import formula, value_of

_MODULE = '''"""An evolved controller: call act(observation) for each step."""

import numpy as np
from numpy import cos, exp, log, sin, sqrt
from numpy import float64 as _number
from numpy import maximum as max
from numpy import minimum as min


def div(a, b):
    return _number(a / b if b != 0 else 1)


def if_less(a, b, then, otherwise):
    return _number(then if a < b else otherwise)


def formulas({inputs}):
    return [
{formulas}
    ]


def reset():
    """The controller has no memory, so there is nothing to do."""


def act(observation):
    inputs = np.concatenate([{pieces}]).astype(np.float64)
    with np.errstate(all="ignore"):
        results = np.array(formulas(*inputs), np.float64)
    if not np.isfinite(results).all():
        raise ValueError(f"the formulas give {{results}} on the inputs {{inputs}}")
    return {action}
'''


def export_policy(controller: ExpressionController) -> str:
    language = controller.language
    pairs = zip(language.outputs, controller.program.trees, strict=True)
    lines = [f"        {formula(_in_floats(tree))},  # {output}" for output, tree in pairs]
    return _MODULE.format(
        inputs=", ".join(language.inputs),
        formulas="\n".join(lines),
        pieces=", ".join(_pieces(language.observation_space, "observation")),
        action=_action(language.action_space),
    )


def _in_floats(tree: Tree) -> Tree:
    """Python's own numbers would multiply as exact integers, and refuse to divide by zero."""
    if (value := value_of(tree)) is not None:
        return Tree(repr(value))
    children = [_in_floats(child) for child in tree.children]
    if tree.name in ("+", "-", "*", "/") and None not in map(value_of, children):
        children[0] = Tree("_number", (children[0],))
    return Tree(tree.name, tuple(children))


def _pieces(space: spaces.Space[Any], value: str) -> list[str]:
    """Expressions for the arrays that Gymnasium's `flatten` would join."""
    match space:
        case spaces.Box() | spaces.MultiBinary():
            return [f"np.ravel({value})"]
        case spaces.Discrete():
            return [f"np.arange({space.start}, {space.start + space.n}) == {value}"]
        case spaces.MultiDiscrete():
            spans = enumerate(zip(space.start.flat, space.nvec.flat, strict=True))
            return [f"np.arange({a}, {a + n}) == np.ravel({value})[{i}]" for i, (a, n) in spans]
        case spaces.Tuple():
            return [p for i, inner in enumerate(space) for p in _pieces(inner, f"{value}[{i}]")]
        case spaces.Dict():
            return [p for key in space for p in _pieces(space[key], f"{value}[{key!r}]")]
    raise EvolverError(f"a policy that observes {type(space).__name__} cannot be exported")


def _action(space: "spaces.Discrete[Any] | spaces.Box") -> str:
    if isinstance(space, spaces.Discrete):
        return "int(results.argmax())" + (f" + {space.start}" if space.start else "")
    kind = space.low.dtype
    most = float(np.finfo(kind.name).max) if kind.kind == "f" else np.inf
    low, high = (np.clip(bound, -most, most).ravel().tolist() for bound in (space.low, space.high))
    results = "results" if kind.kind == "f" else "np.rint(results)"
    return f"np.clip({results}, {low}, {high}).astype({kind.name!r}).reshape({space.shape})"
