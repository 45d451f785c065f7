"""Names for the entries of a space, before a language spells them in its own way."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from evolver.spaces.action_space import Actions
from evolver.spaces.parts import Subspace


def plain(name: str) -> str:
    """A name as one word of a program."""
    return re.sub(r"[\s();]+", "-", name.lower().replace("_", "-")).strip("-")


def is_numbered(name: str) -> bool:
    return bool(re.fullmatch("(obs|act)(0|[1-9][0-9]*)", name))


def path(part: Subspace, whole: str) -> str:
    """A part as `arm.joints[0]`. It starts with `whole` unless a key names it."""
    steps = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in part.keys)
    return steps[1:] if steps.startswith(".") else whole + steps


def entry_names(parts: Sequence[Subspace], whole: str) -> list[str]:
    """Such as `image[3,5,0]`; empty where the space says no more than the entry's number would."""
    return [name if _is_telling(part) else "" for part in parts for name in _paths(part, whole)]


def column_names(parts: Sequence[Subspace], given: Sequence[str], whole: str) -> list[str]:
    """Likewise with categories one-hot, as `direction is 2`. `given` may name the entries."""
    own = iter(given)
    names: list[str] = []
    for part in parts:
        for default, (first, count) in zip(_paths(part, whole), part.ranges().T, strict=True):
            name = next(own, "") or (default if part.is_categorical or _is_telling(part) else "")
            values = (str(value).replace("-", "minus ") for value in range(first, first + count))
            names += [f"{name} is {value}" for value in values] if part.is_categorical else [name]
    return names


def joint_names(actions: Actions, given: Sequence[str]) -> list[str]:
    """Such as `left+fire`, `move=1,fire=0` or `act[1,0]`, for a space of several entries.

    `given` may name each value of a category and each binary entry, or else each entry.
    """
    rows, (firsts, counts) = actions.joint_rows.tolist(), actions.ranges.tolist()
    is_category = [p.is_categorical for p in actions.parts for _ in range(p.ranges().shape[1])]
    if len(given) == sum(n if is_it else 1 for n, is_it in zip(counts, is_category, strict=True)):
        rest = iter(given)
        labels = [
            [next(rest) for _ in range(count)] if is_it else ["no-" + (name := next(rest)), name]
            for count, is_it in zip(counts, is_category, strict=True)
        ]
        return ["+".join(labels[n][v - firsts[n]] for n, v in enumerate(row)) for row in rows]
    names = given if len(given) == len(counts) else entry_names(actions.parts, "act")
    if all(names):
        return [",".join(map("{}={}".format, names, row)) for row in rows]
    return [f"act[{','.join(map(str, row))}]" for row in rows]


def _is_telling(part: Subspace) -> bool:
    return any(isinstance(key, str) for key in part.keys) or len(part.space.shape or ()) > 1


def _paths(part: Subspace, whole: str) -> Iterator[str]:
    count, name = part.ranges().shape[1], path(part, whole)
    for index in np.ndindex(part.space.shape or (count,)):
        yield name if count == 1 else f"{name}[{','.join(map(str, index))}]"
