"""How this package compiles with numba.

Kernels allocate nothing, so they are built without numba's runtime: no reference counts, and
arrays are cheaper to pass. Nothing is bounds-checked; callers validate first.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# numba widens all integer arithmetic to 64 bits. Casting back doubles the lanes in a SIMD register,
# and an unsigned index skips the test for Python's negative indices.
i32: Any = np.int32
u32: Any = np.uint32
u64: Any = np.uint64

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Function) -> Function:
    """Let kernels call `function`. It stays a plain function, so a kernel over it can be cached."""
    register_jitable(no_cpython_wrapper=True, **_OPTIONS)(function)
    return function


def inlined(function: Function) -> Function:
    """A `helper` for one lane, always inlined: passing arrays would cost more than its work."""
    register_jitable(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return function


def kernel(function: Function) -> Function:
    """Compile `function` on its first call from Python, and keep the code on disk if possible."""
    # numba's cache notices edits to the kernel's own file only, but it files code by name.
    function.__qualname__ += "_" + _source_digest()
    compiled: Function
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable.
        compiled = numba.njit(**_OPTIONS)(function)
    return compiled


def bind(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments like `examples`.

    Calling it skips numba's look at each argument's type, a third of a small step's time. The
    caller must pass only arrays of the same dtypes, dimensions and order.
    """
    bound: Callable[..., Any] = compiled.compile(tuple(map(numba.typeof, examples)))
    return bound


@functools.cache
def _source_digest() -> str:
    """A digest of `gym_gridagents.jit` and its importers, which hold all that kernels use."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = b"".join(source for source in sources if b"gym_gridagents.jit" in source)
    checked = b"checked" if numba.config.BOUNDSCHECK else b""  # The cache ignores that setting too.
    return hashlib.sha256(compiled + checked).hexdigest()[:12]
