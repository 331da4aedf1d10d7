"""Making tensors from arrays."""

from typing import Any, Literal

import numpy as np

from . import _core
from ._core import Tensor

Effort = Literal["fast", "normal", "best"]

#: The types that ml_dtypes adds to NumPy, which does not pass them through DLPack.
_ADDED_TYPES = {
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
}


def as_tensor(given: Any) -> Tensor:
    if isinstance(given, Tensor):
        return given
    if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
        return _core.from_dlpack(given)
    array = np.asarray(given)
    if array.dtype.name in _ADDED_TYPES:
        return Tensor(_ADDED_TYPES[array.dtype.name], array.shape, array.ravel().view(np.uint8))
    return _core.from_dlpack(np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED"]))


def encode(
    array: Any, dtype: str, importance: Any = None, *, effort: Effort = "normal", threads: int = 0
) -> Tensor:
    """Convert an array, or a tensor of any type, to a new tensor of `dtype`, such as "Q4_K".

    Blocks run along the last axis. `importance` says how much an error counts in each column; a
    stack of matrices may have one such row for each. With `threads=0` all cores work.
    """
    weights = None if importance is None else as_tensor(importance)
    return _core.encode(as_tensor(array), dtype, weights, effort, threads)
