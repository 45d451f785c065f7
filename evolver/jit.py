"""Decorators for compiled code. Kernels allocate nothing: callers hand them their arrays."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting (_nrt), a call from Python costs half as much.
_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, keeping the machine code on disk where possible."""
    compiled = numba.njit(**_OPTIONS)(_stamped(function))
    with suppress(RuntimeError):  # no writable folder: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """Compile a function that only kernels call. Calling it from Python crashes."""
    return cast(
        Function,
        numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(_stamped(function)),
    )


def summing_part(function: Function) -> Function:
    """A `part` that may add its numbers up in any order, which lets a sum be vectorised."""
    compile_ = numba.njit(no_cpython_wrapper=True, fastmath={"reassoc"}, **_OPTIONS)
    return cast(Function, compile_(_stamped(function)))


def _stamped(function: Function) -> Function:
    """Put what a function is compiled from into its name, which names its cache file.

    numba's own cache misses edits to a callee or a constant in another file.
    """
    digest = _file_digest(function.__code__.co_filename)
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        if isinstance(used, Dispatcher):
            digest = zlib.crc32(used.py_func.__qualname__.encode(), digest)
        elif isinstance(used, int | float):
            digest = zlib.crc32(repr(used).encode(), digest)
    function.__qualname__ += f"_{digest:08x}"
    return function


@cache
def _file_digest(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())
