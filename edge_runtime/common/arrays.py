"""The array types used throughout, and the hooks that let msgspec store them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def pack_array(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def unpack_array(_: type, packed: Any) -> Any:
    dtype, shape, data = packed
    return np.ndarray(shape, dtype, data).copy()
