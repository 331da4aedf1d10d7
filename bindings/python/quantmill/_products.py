"""Multiplying by tensors without decoding them."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core
from ._core import Tensor
from ._errors import Error, ErrorCode
from ._tensors import as_tensor


def _floats(given: Any) -> npt.NDArray[np.float32]:
    if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
        given = as_tensor(given)
    if np.iscomplexobj(array := np.asarray(given)):
        raise Error("the inputs of a product must be real", ErrorCode.TYPE_MISMATCH)
    return array.astype(np.float32, copy=False)


def multiply(weights: Tensor, inputs: Any, *, threads: int = 0) -> npt.NDArray[np.float32]:
    """Apply `weights` to each row of `inputs`, as a linear layer does: `inputs @ weights.T`.

    The last axis of `inputs` gives way to all but the last of `weights`. For a quantized tensor the
    inputs are rounded to 8 bits in blocks of 32. With `threads=0` all cores work.
    """
    rows = _floats(inputs)
    if not weights.shape or rows.shape[-1:] != weights.shape[-1:]:
        raise Error(
            f"inputs of shape {rows.shape} do not fit weights of shape {weights.shape}",
            ErrorCode.SIZE_MISMATCH,
        )
    outputs = _core.multiply(weights, as_tensor(rows), threads).numpy()
    return outputs.reshape(rows.shape[:-1] + weights.shape[:-1])


def matmul(weights: Tensor, other: Any) -> Any:
    """`weights @ other`, whose columns are the inputs, with NumPy's broadcasting of stacks."""
    columns = _floats(other)
    if columns.ndim < 2:
        return multiply(weights, columns)[()]
    rows = columns.swapaxes(-1, -2)
    if len(weights.shape) < 2:
        return multiply(weights, rows)
    stack, matrix = weights.shape[:-2], weights.shape[-2:]
    if not stack or columns.ndim == 2:
        return np.moveaxis(multiply(weights, rows), columns.ndim - 2, -1)

    outer = np.broadcast_shapes(stack, rows.shape[:-2])
    size = weights.nbytes // max(1, math.prod(stack))
    blocks = np.broadcast_to(weights.data.reshape(*stack, size), (*outer, size))
    rows = np.broadcast_to(rows, outer + rows.shape[-2:])
    result = np.empty((*outer, matrix[0], columns.shape[-1]), np.float32)
    for index in np.ndindex(outer):
        result[index] = multiply(Tensor(weights.dtype, matrix, blocks[index]), rows[index]).T
    return result
