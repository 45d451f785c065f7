"""How the games and the evolver compile with numba.

Kernels allocate nothing, so they are built without numba's runtime: no reference counts, and
arrays are cheaper to pass. Nothing is bounds-checked; callers validate first.
"""

import hashlib
import linecache
import pickle
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, is_jitted, register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# numba widens all integer arithmetic to 64 bits. Casting back doubles the lanes in a SIMD register,
# and an unsigned index skips the test for Python's negative indices.
i32: Any = np.int32
u8: Any = np.uint8
u32: Any = np.uint32
u64: Any = np.uint64

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Function, **options: Any) -> Function:
    """Let kernels call a function. Python can still call it too, uncompiled.

    Args:
        function: A function that numba can compile, and that allocates no array.
        **options: Further options for `numba.njit`.

    Returns:
        The same function.

    Example:
        >>> @helper
        ... def double(number):
        ...     return 2 * number
    """
    register_jitable(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    return function


def inlined(function: Function) -> Function:
    """A `helper` that is always inlined, because passing arrays would cost more than its work."""
    return helper(function, forceinline=True)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call from Python, and keep the code on disk if possible.

    Define its helpers above it, so that an edit to one of them is noticed.
    """
    # numba's cache notices edits to the kernel's own file only, but it files code by name.
    function.__qualname__ = f"{function.__name__}_{_digest(function)}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable.
        compiled.enable_caching()
    return cast(Function, compiled)


def bind(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments like `examples`.

    Calling it skips numba's look at each argument's type, a third of a small step's time. The
    caller must pass only arrays of the same dtypes, dimensions and order.
    """
    bound: Callable[..., Any] = compiled.compile(tuple(map(numba.typeof, examples)))
    return bound


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts to load an element without waiting for it."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, values[1:]), ir.IntType(8).as_pointer())
        for_reading, keep_cached, is_data = map(ir.IntType(32), (0, 3, 1))
        operands = [address, for_reading, keep_cached, is_data]
        shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, operands)

    return numba.void(array, index), generate


def _digest(kernel: Any) -> str:
    """A digest of the helpers that a kernel reaches, in any package, and of their constants."""
    functions, constants = [kernel], [numba.config.BOUNDSCHECK, *_OPTIONS.items()]
    for function in functions:
        names, scope = function.__code__.co_names, function.__globals__
        used = [scope.get(name) for name in names]
        used += [vars(it).get(name) for it in used if isinstance(it, ModuleType) for name in names]
        for value in used + [cell.cell_contents for cell in function.__closure__ or ()]:
            value = value.py_func if is_jitted(value) else value
            if isinstance(value, int | float | tuple | np.generic | np.ndarray):
                constants.append(value)
            elif isinstance(value, FunctionType) and value not in functions:
                functions.append(value)
    files = dict.fromkeys(function.__code__.co_filename for function in functions)
    for file in files:
        linecache.checkcache(file)  # It may have been edited and reloaded.
    sources = ["".join(linecache.getlines(file)) for file in files]
    called = [function.__qualname__ for function in functions]
    pickled = b"".join(map(pickle.dumps, [*called, *sources, *constants]))
    return hashlib.sha256(pickled).hexdigest()[:12]
