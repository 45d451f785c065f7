"""A vectorised dot product for kernels that rounds alike on every processor.

LLVM vectorises a sum only under `fastmath`, and then adds in an order that follows the width of
the processor's registers. Here the order is fixed, and LLVM splits the vectors to suit.
"""

from typing import Any

from llvmlite import ir
from numba import float64, types
from numba.extending import intrinsic

_LANES = 16
_NUMBER, _INDEX, _LANE = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_VECTOR, _INDICES = ir.VectorType(_NUMBER, _LANES), ir.VectorType(_INDEX, _LANES)


@intrinsic  # type: ignore[untyped-decorator]
def dot(_: Any, left: Any, right: Any, count: Any) -> Any:
    """In a kernel, the sum of the first `count` products of two contiguous rows of floats."""
    if not all(row.layout == "C" and row.dtype == float64 for row in (left, right)):
        return None

    def generate(context: Any, code: Any, _: Any, values: Any) -> Any:
        pairs = zip((left, right), values, strict=False)
        rows = [context.make_array(kind)(context, code, value).data for kind, value in pairs]
        return _add_lanes(code, _lane_sums(code, rows, values[2]))

    return float64(left, right, types.int64), generate


def _lane_sums(code: Any, rows: list[Any], count: Any) -> Any:
    """Lane i sums the products at i, i + 16, ... The last ones are loaded under a mask."""
    entry, zeros = code.block, _VECTOR([0.0] * _LANES)
    test, body, tail = (code.append_basic_block() for _ in range(3))
    code.branch(test)

    code.position_at_end(test)
    first, sums = code.phi(_INDEX), code.phi(_VECTOR)
    places = [code.bitcast(code.gep(row, [first]), _VECTOR.as_pointer()) for row in rows]
    remaining = code.sub(count, first)
    code.cbranch(code.icmp_signed(">=", remaining, _INDEX(_LANES)), body, tail)

    code.position_at_end(body)
    whole = [code.load(place, align=8, typ=_VECTOR) for place in places]
    first.add_incoming(_INDEX(0), entry)
    first.add_incoming(code.add(first, _INDEX(_LANES)), body)
    sums.add_incoming(zeros, entry)
    sums.add_incoming(_call(code, "llvm.fma.v16f64", *whole, sums), body)
    code.branch(test)

    code.position_at_end(tail)
    limit = code.insert_element(_INDICES(None), remaining, _LANE(0))
    mask = code.icmp_signed("<", _INDICES([*range(_LANES)]), _lanes(code, limit, [0] * _LANES))
    last = [_call(code, "llvm.masked.load.v16f64.p0", at, _LANE(8), mask, zeros) for at in places]
    return _call(code, "llvm.fma.v16f64", *last, sums)


def _add_lanes(code: Any, sums: Any) -> Any:
    while half := sums.type.count // 2:
        sums = code.fadd(*(_lanes(code, sums, [*range(at, at + half)]) for at in (0, half)))
    return code.extract_element(sums, _LANE(0))


def _lanes(code: Any, vector: Any, lanes: list[int]) -> Any:
    return code.shuffle_vector(vector, vector, ir.VectorType(_LANE, len(lanes))(lanes))


def _call(code: Any, name: str, *operands: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [operand.type for operand in operands])
    return code.call(code.module.declare_intrinsic(name, (), shape), operands)
