import os
import pathlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
import numpy.typing as npt
from typing_extensions import CapsuleType

_Path: TypeAlias = str | os.PathLike[str]

__version__: str

@final
class Tensor:
    def __init__(
        self,
        dtype: str,
        shape: Sequence[int],
        data: bytes | bytearray | memoryview | npt.NDArray[Any],
    ) -> None: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def data(self) -> npt.NDArray[np.uint8]: ...
    def numpy(self, *, threads: int = 0) -> npt.NDArray[Any]: ...
    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = ...,
        copy: bool | None = None,
    ) -> CapsuleType: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def from_dlpack(array: object, *, copy: bool | None = None) -> Tensor: ...
def encode(
    source: Tensor, dtype: str, importance: Tensor | None, effort: str, threads: int
) -> Tensor: ...

@final
class Value:
    @staticmethod
    def scalar(type: str, given: Any, /) -> Value: ...
    @staticmethod
    def array(item_type: str, items: Iterable[Any], /) -> Value: ...
    @property
    def type(self) -> str: ...
    @property
    def item_type(self) -> str: ...
    def unpack(self) -> bool | int | float | str | list[Any]: ...

@final
class Model:
    @staticmethod
    def open(path: _Path, /) -> Model: ...
    @staticmethod
    def of(values: dict[str, Value], tensors: dict[str, Tensor], /) -> Model: ...
    def keys(self) -> list[str]: ...
    def names(self) -> list[str]: ...
    def value(self, key: str, /) -> Value: ...
    def tensor(self, name: str, /) -> Tensor: ...

@final
class Plan:
    @staticmethod
    def quantize(
        input: _Path,
        output: _Path,
        preset: str | None,
        *,
        arch: str,
        imatrix: _Path | None,
        effort: str,
        pure: bool,
        leave_output_tensor: bool,
        allow_requantize: bool,
        force: bool,
        output_tensor_type: str | None,
        token_embedding_type: str | None,
        tensor_types: Sequence[tuple[str, str]],
        like: _Path | None,
        include_weights: Sequence[str],
        exclude_weights: Sequence[str],
        override_kv: Sequence[str],
        prune_layers: Sequence[int],
        split_max_size: str | None,
        target_size: str | None,
        target_bpw: float | None,
        allow_types: Sequence[str],
        threads: int,
    ) -> Plan: ...
    def report(self, page: _Path, force: bool, threads: int, /) -> Plan: ...
    @staticmethod
    def write(model: Model, path: _Path, force: bool, /) -> Plan: ...
    @property
    def output_bytes(self) -> int: ...
    @property
    def files(self) -> list[pathlib.Path]: ...
    @property
    def tensors(self) -> list[tuple[str, str, int, str]]: ...
    @property
    def warnings(self) -> list[str]: ...
    def run(self, threads: int, progress: Callable[[float], object] | None) -> None: ...
