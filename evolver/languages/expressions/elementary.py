"""sin, cos, exp and log for kernels, to within a few units of the last place.

The C library's take one number at a time, and their last bit depends on the processor. These are
series with no branches, which LLVM vectorises, and they round alike everywhere.
"""

from fractions import Fraction
from math import factorial
from typing import Any

import numpy as np
from numba import float64
from numba.extending import intrinsic

from evolver.core.arrays import Floats
from gym_gridagents.jit import inlined


def _in_parts(digits: str) -> tuple[float, float, float]:
    """A constant as three floats that add up to it, so that its multiples can be taken exactly."""
    exact = Fraction(digits)
    high = Fraction(float(exact))
    middle = Fraction(float(exact - high))
    return float(high), float(middle), float(exact - high - middle)


_PI = _in_parts("3.14159265358979323846264338327950288419716939937511")
_LN2 = _in_parts("0.69314718055994530941723212145817656807550013436026")
_SIN = tuple((-1) ** n / factorial(2 * n + 1) for n in range(10, 0, -1))
_EXP = tuple(1 / factorial(n) for n in range(14, 0, -1))
_ATANH = tuple(2 / (2 * n + 1) for n in range(10, 0, -1))
# Adding this rounds a float to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_SQRT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_WIDEST_ANGLE = 1e6
_SUBNORMAL, _SUBNORMAL_LIFT = 2.0**-1022, 54


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a*b + c in one instruction and with one rounding, on every machine alike."""
    return float64(float64, float64, float64), lambda _, code, __, values: code.fma(*values)


@inlined
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def _from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@inlined
def _series(x: float, coefficients: tuple[float, ...]) -> float:
    """An even number of coefficients, highest first. Two short chains run faster than one."""
    odd, even = coefficients[0], coefficients[1]
    for index in range(2, len(coefficients), 2):
        odd = _multiply_add(odd, x * x, coefficients[index])
        even = _multiply_add(even, x * x, coefficients[index + 1])
    return float(_multiply_add(odd, x, even))


@inlined
def _remainder(x: float, times: float, unit: tuple[float, float, float]) -> float:
    for piece in unit:
        x = _multiply_add(times, -piece, x)
    return x


@inlined
def _power_of_two(rounded: float) -> float:
    """2 to the power of a number that has had `_ROUNDER` added."""
    return _from_bits((_bits(rounded) + _EXPONENT_BIAS) << _MANTISSA_BITS)


@inlined
def sine_of(x: float, phase: float) -> float:
    """sin(x + phase*pi), for an `x` within `_WIDEST_ANGLE`."""
    half_turns = x * (1 / np.pi) + phase + _ROUNDER
    angle = _remainder(x, half_turns - _ROUNDER - phase, _PI)
    result = angle + angle * (angle * angle) * _series(angle * angle, _SIN)
    return _from_bits(_bits(result) ^ _bits(half_turns) << 63)  # odd half turns flip the sign


@inlined
def sine(values: Floats, count: int, cosine: bool) -> None:
    """In place, on the first `count` values."""
    phase, wide = 0.5 * cosine, 0
    for row in range(count):
        x = values[row]
        result = sine_of(x, phase)
        wide += abs(x) > _WIDEST_ANGLE
        values[row] = x if abs(x) > _WIDEST_ANGLE else result
    for row in range(count if wide else 0):
        if abs(values[row]) > _WIDEST_ANGLE:
            values[row] = np.cos(values[row]) if cosine else np.sin(values[row])


@inlined
def exponential(x: float) -> float:
    x = -760.0 if x < -760 else 760.0 if x > 760 else x
    twos = x * (1 / np.log(2)) + _ROUNDER - _ROUNDER
    rest = _remainder(x, twos, _LN2)
    # Scaling in two halves lets the result overflow and underflow as it should.
    half = 0.5 * twos + _ROUNDER
    other_half = twos - (half - _ROUNDER) + _ROUNDER
    result = 1 + rest * _series(rest, _EXP)
    return result * _power_of_two(half) * _power_of_two(other_half)


@inlined
def logarithm_of_magnitude(x: float) -> float:
    x = abs(x)
    bits = _bits(x * 2.0**_SUBNORMAL_LIFT if x < _SUBNORMAL else x)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    near_one = _from_bits(bits - (exponent << _MANTISSA_BITS))
    twos = _from_bits(_bits(_ROUNDER) + exponent) - _ROUNDER
    twos -= _SUBNORMAL_LIFT if x < _SUBNORMAL else 0.0
    ratio = (near_one - 1) / (near_one + 1)
    series = 2 * ratio + ratio * (ratio * ratio) * _series(ratio * ratio, _ATANH)
    result: float = _multiply_add(twos, _LN2[0], series + twos * _LN2[1])
    return -np.inf if x == 0 else result if x < np.inf else x
