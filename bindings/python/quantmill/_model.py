"""Opening models."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _core
from ._values import unpack

Path = str | os.PathLike[str]
T = TypeVar("T")


class _LazyMapping(Mapping[str, T]):
    """Makes each value when it is asked for, so that opening does not pay for a vocabulary."""

    def __init__(self, keys: Iterable[str], make: Callable[[str], T]) -> None:
        self._keys = dict.fromkeys(keys)
        self._make = make

    def __getitem__(self, key: str) -> T:
        if key not in self._keys:
            raise KeyError(key)
        return self._make(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<mapping of {len(self)} names>"


@dataclass(frozen=True, eq=False)
class Model:
    """Read-only mappings in the order of the file. A tensor may outlive its model."""

    metadata: Mapping[str, Any]
    tensors: Mapping[str, _core.Tensor]


def open(path: Path) -> Model:
    """Map a GGUF or safetensors model, given its file or any of its shards, and read its header."""
    model = _core.Model.open(path)
    return Model(
        _LazyMapping(model.keys(), lambda key: unpack(model.value(key))),
        _LazyMapping(model.names(), model.tensor),
    )
