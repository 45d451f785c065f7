"""Names for the array types that the evolver passes around."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Arrays = dict[str, np.ndarray]


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names start with `prefix`, named without it."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
