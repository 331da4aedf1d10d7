"""Load, quantize and write GGUF models."""

from ._core import Tensor, __version__, from_dlpack
from ._errors import Error, ErrorCode
from ._model import Model, open
from ._tensors import encode
from ._writing import PlannedTensor, Result, quantize, write

__all__ = [
    "Error",
    "ErrorCode",
    "Model",
    "PlannedTensor",
    "Result",
    "Tensor",
    "__version__",
    "encode",
    "from_dlpack",
    "open",
    "quantize",
    "write",
]
