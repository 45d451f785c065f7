"""Decorators for compiled code. Kernels allocate nothing: callers hand them their arrays."""

import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.dispatcher import Dispatcher
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counting (_nrt), a call from Python costs half as much.
_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def working_seconds() -> float:
    """A clock that stands still while numba compiles or loads code, for runs' times and budgets."""
    return time.perf_counter() - (_compiling.duration if _compiling.done else 0.0)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, keeping the machine code on disk where possible."""
    compiled = numba.njit(**_OPTIONS)(_stamped(function))
    with suppress(RuntimeError):  # no writable folder: compile in each process
        compiled.enable_caching()
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """Compile a function that only kernels call. A call from Python, or from itself, crashes."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "pipeline_class": _PartCompiler}
    compiled = numba.njit(**options, **_OPTIONS)(_stamped(function))
    # numba would compile it again for each constant that it is ever given.
    template = compiled.get_call_template
    compiled.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return cast(Function, compiled)


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A part is always inlined, so only its kernel needs optimising and turning into machine code.

    numba does both for each function, which doubles the wait on a first run. Should it stop
    calling this hook, that wait is all that comes back.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and b"alwaysinline" in b" ".join(function.attributes):
                function.linkage = "available_externally"


class _PartCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), "part")


def summing_part(function: Function) -> Function:
    """A `part` that may add its numbers up in any order, which lets a sum be vectorised."""
    compile_ = numba.njit(no_cpython_wrapper=True, fastmath={"reassoc"}, **_OPTIONS)
    return cast(Function, compile_(_stamped(function)))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts to load an element without waiting for it."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, values[1:]), ir.IntType(8).as_pointer())
        operands = [address, *map(ir.IntType(32), (0, 3, 1))]  # to read, to keep, and data
        shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, operands)

    return numba.void(array, index), generate


def _stamped(function: Function) -> Function:
    """Put what a function is compiled from into its name, which names its cache file.

    numba's own cache misses edits to a callee or a constant in another file, and the setting
    that checks bounds.
    """
    digest = _file_digest(function.__code__.co_filename) ^ _file_digest(__file__)
    digest ^= bool(numba.config.BOUNDSCHECK)
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        if isinstance(used, Dispatcher):
            digest = zlib.crc32(used.py_func.__qualname__.encode(), digest)
        elif isinstance(used, int | float | tuple | np.ndarray):
            digest = zlib.crc32(repr(np.asarray(used, object).tolist()).encode(), digest)
    function.__qualname__ += f"_{digest:08x}"
    return function


@cache
def _file_digest(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())
