"""Load, quantize and write GGUF models."""

from ._core import Tensor, __version__, from_dlpack
from ._errors import Error, ErrorCode
from ._inspecting import Memory, estimate_memory, hash, report, verify
from ._model import Model, open
from ._products import multiply
from ._running import calibrate, evaluate
from ._tensors import encode
from ._writing import PlannedTensor, Result, quantize, write

__all__ = [
    "Error",
    "ErrorCode",
    "Memory",
    "Model",
    "PlannedTensor",
    "Result",
    "Tensor",
    "__version__",
    "calibrate",
    "encode",
    "estimate_memory",
    "evaluate",
    "from_dlpack",
    "hash",
    "multiply",
    "open",
    "quantize",
    "report",
    "verify",
    "write",
]
