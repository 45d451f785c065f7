"""Which of a table's columns are inputs. Text is not, and nor is what only labels the rows."""

import re
from collections.abc import Collection

import numpy as np

from evolver.core.arrays import Floats
from evolver.core.errors import EvolverError
from evolver.regression.tables.table import Table

# These match a name's words, in lower case with a space between them.
_IDENTIFIER = re.compile(r"(.+ )?(id|uid|uuid)|id .+|(row|user|record)id|unnamed \d+|date")
_COUNTER = re.compile(
    r"(.+ )?(no|nr|idx)|(row|obs|observation|sample|record|serial|case)? ?(num|number|index|names)?"
)
_VARIABLE = re.compile(
    r".( ?\d+)?|(.+ )?(time|second|minute|hour|day|week|month|quarter|year|age|step|epoch)s?( .+)?"
)


def chosen_inputs(
    table: Table, target: str, ignored: Collection[str], kept: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The inputs, and for each column that is left out unasked, why.

    Raises:
        EvolverError: A column may or may not be an input, and is neither `ignored` nor `kept`.
    """
    others = [name for name in table.names if name != target and name not in ignored]
    left_out = {name: why for name in others if name not in kept and (why := _why(table, name))}
    inputs = [name for name in others if name not in left_out]
    for name in inputs:
        if name in kept:
            continue
        if table.has_header and name in table.unnamed:
            doubt = "has no name in the header"
        elif len(inputs) > 1 and _may_rank(name, table.values(name), table.values(target)):
            doubt = "counts the rows, which are sorted by the target, so it may only rank them"
        else:
            continue
        raise EvolverError(
            f"{table.path}: the column {name[:80]!r} {doubt}; leave it out with --ignore COLUMN, "
            "or make it an input with --keep COLUMN"
        )
    return inputs, left_out


def _why(table: Table, name: str) -> str:
    """Why a column is no input, or nothing if it may be one."""
    if (content := table.holds(name)) != "numbers":
        return "text" if content == "text" else "empty"
    is_index = table.has_header and name == table.names[0] and name in table.unnamed
    is_label = is_index or _IDENTIFIER.fullmatch(_words(name))
    if not (is_label or _COUNTER.fullmatch(_words(name))):
        return ""
    values = table.values(name)
    values = values[~np.isnan(values)]
    if not len(values) or (values % 1).any():
        return ""
    # A measurement named "index" or "NO" repeats or leaps, and row numbers do neither.
    is_dense = len(np.unique(values)) == len(values) > np.ptp(values) / 2
    return "labels the rows" if is_label or is_dense else ""


def _may_rank(name: str, values: Floats, target: Floats) -> bool:
    """Whether a column that is not named like a variable goes 1, 2, 3 beside a sorted target."""
    if _VARIABLE.fullmatch(_words(name)) or len(values) < 5 or values[0] not in (0, 1):
        return False
    steps = np.diff(target[~np.isnan(target)])
    return bool((np.diff(values) == 1).all() and ((steps >= 0).all() or (steps <= 0).all()))


def _words(name: str) -> str:
    apart = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", apart)).casefold()
