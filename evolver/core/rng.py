"""A SplitMix64 generator that kernels and Python share, and the hash built on its mixer.

Its state is one integer, so it is cheap to pass and to checkpoint, and a seed gives the same
run on every platform and NumPy version.
"""

import numpy as np

from evolver.core.arrays import Floats, Ints
from gym_gridagents.jit import inlined, kernel

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_ODD_FACTOR = 0x2545F4914F6CDD1D


@inlined
def mix(value: int) -> int:
    """Scramble 64 bits, one to one."""
    bits = np.uint64(value + _GOLDEN)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def combine(key: int, part: int) -> int:
    """Hash a key and one more part into a new key.

    The order matters, and equal keys do not cancel as they would under exclusive or.
    """
    return mix(key + part * _ODD_FACTOR)


@inlined
def uniform(rng: Ints) -> float:
    """A number in [0, 1)."""
    rng[0] += _GOLDEN
    return (mix(rng[0]) & (2**53 - 1)) * 2.0**-53


@inlined
def below(rng: Ints, bound: int) -> int:
    """An integer in [0, bound)."""
    return int(uniform(rng) * bound)


@kernel
def _fill(rng: Ints, numbers: Floats) -> None:
    for index in range(len(numbers)):
        numbers[index] = uniform(rng)


def seeded(seed: int) -> Ints:
    """The generator state for a seed."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64).view(np.int64)


def uniforms(rng: Ints, *shape: int) -> Floats:
    """An array of numbers in [0, 1)."""
    numbers = np.empty(shape)
    _fill(rng, numbers.reshape(-1))
    return numbers


def integers(rng: Ints, bound: int, *shape: int) -> Ints:
    """An array of integers in [0, bound)."""
    return (uniforms(rng, *shape) * bound).astype(np.int64)


def numpy_generator(rng: Ints) -> np.random.Generator:
    """A NumPy generator drawn from `rng`, for users' own operators."""
    return np.random.default_rng(integers(rng, 2**53, 2))
