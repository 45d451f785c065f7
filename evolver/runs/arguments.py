"""Environment arguments as JSON that gives them back exactly, and runs no code when read.

A value that JSON cannot tell from another becomes `{"$type": ..., "value": ...}`.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from evolver.core.errors import EvolverError

_TYPE = "$type"
_MISSING = "not stored"
_READERS: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: kind for kind in (tuple, set, frozenset, dict, float)},
    "bytes": bytes.fromhex,
    "path": Path,
    "range": lambda bounds: range(*bounds),
    "array": lambda parts: np.array(parts[0], parts[1]).reshape(parts[2]),
    "scalar": lambda parts: np.array(parts[0], parts[1]).reshape(())[()],
}


def encoded(value: Any) -> Any:
    """A JSON value. An object of any other class is stored as missing, by its class's name."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return list(map(encoded, value))
    if kind is dict and _TYPE not in value and all(type(key) is str for key in value):
        return {key: encoded(item) for key, item in value.items()}
    name, content = _taken_apart(value)
    return {_TYPE: name, "value": encoded(content)}


def _taken_apart(value: Any) -> tuple[str, Any]:
    kind = type(value)
    if kind in (tuple, set, frozenset):
        return kind.__name__, list(value) if kind is tuple else sorted(value, key=repr)
    if kind is dict:
        return "dict", [list(pair) for pair in value.items()]
    if kind in (float, bytes):
        return kind.__name__, repr(value) if kind is float else value.hex()
    if kind is range:
        return "range", [value.start, value.stop, value.step]
    if isinstance(value, Path):
        return "path", str(value)
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufSU":
        parts = [value.ravel().tolist(), value.dtype.str, list(value.shape)]
        return "array" if kind is np.ndarray else "scalar", parts
    return _MISSING, kind.__name__


def decoded(value: Any) -> Any:
    """The inverse of `encoded`, for a value with nothing missing."""
    if isinstance(value, list):
        return list(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if _TYPE not in value:
        return {key: decoded(item) for key, item in value.items()}
    try:
        return _READERS[value[_TYPE]](decoded(value["value"]))
    except (LookupError, TypeError, ValueError, OverflowError):
        raise EvolverError(f"the stored argument {value!r:.80} is damaged") from None


def is_missing(value: Any) -> bool:
    """Whether some part of an encoded value could not be stored."""
    return json.dumps({_TYPE: _MISSING})[:-1] in json.dumps(value)
