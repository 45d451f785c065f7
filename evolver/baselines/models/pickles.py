"""Reading the numbers in a pickle, without importing or calling anything that it names."""

import io
import pickle
from types import SimpleNamespace
from typing import Any

import numpy as np


class _Call:
    """Stands in for every class and function, and only notes what it is given."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """An `OrderedDict` is filled in this way."""


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Call", (_Call,), {"name": name})


def plain_values(content: bytes) -> Any:
    """A pickle's arrays of numbers, dicts and plain values. Objects become namespaces."""
    return _plain(_Reader(io.BytesIO(content)).load())


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if not isinstance(value, _Call):
        return value
    match value.name, value.arguments, value.state:
        case "_reconstruct", _, (_, shape, dtype, is_fortran, bytes(data)):
            return _array(data, dtype, shape, "F" if is_fortran else "C")
        case "_frombuffer", (data, dtype, shape, order), _:
            return _array(data, dtype, shape, order)
        case "scalar", (dtype, bytes(data)), _:
            return _array(data, dtype, (), "C")
        case _, _, dict(attributes):
            return SimpleNamespace(**_plain(attributes))
    return None


def _array(data: bytes, dtype: _Call, shape: Any, order: Any) -> np.ndarray:
    """`frombuffer` refuses a type that holds objects."""
    byte_order, code = dtype.state[1], dtype.arguments[0]
    return np.frombuffer(data, f"{byte_order}{code}").reshape(shape, order=order)
