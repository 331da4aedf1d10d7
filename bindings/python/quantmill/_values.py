"""Metadata values as Python objects, and back.

llama.cpp insists on each key's exact type, which Python's numbers lack. So numbers and lists from a
file are of subclasses that remember it, and are written back as they were.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._core import Value


class Int(int):
    stored_as: str


class Float(float):
    stored_as: str


class List(list[Any]):
    #: The type of the items.
    stored_as: str


def unpack(value: Value) -> Any:
    plain = value.unpack()
    typed: Int | Float | List
    if isinstance(plain, bool | str):
        return plain
    if isinstance(plain, list):
        typed = List(map(unpack, plain) if value.item_type == "array" else plain)
        typed.stored_as = value.item_type
    else:
        typed = Int(plain) if isinstance(plain, int) else Float(plain)
        typed.stored_as = value.type
    return typed


def _numpy_type(dtype: np.dtype[Any]) -> str:
    named = {"b": "bool", "U": "string"}
    return named.get(dtype.kind, f"{dtype.kind}{8 * dtype.itemsize}")


def _type_of(given: object) -> str:
    if isinstance(given, Int | Float):
        return given.stored_as
    if isinstance(given, np.generic):
        return _numpy_type(given.dtype)
    for kinds, name in ((str, "string"), (bool, "bool"), (int, "int"), (float, "f32")):
        if isinstance(given, kinds):
            return name
    if isinstance(given, list | tuple | np.ndarray):
        return "array"
    raise TypeError(f"GGUF metadata cannot hold a {type(given).__name__}")


def _integer_type(numbers: Sequence[int], choices: Sequence[str]) -> str:
    ranges = {"u32": range(2**32), "i32": range(-(2**31), 2**31), "i64": range(-(2**63), 2**63)}
    low, high = int(min(numbers)), int(max(numbers))
    return next((name for name in choices if low in ranges[name] and high in ranges[name]), "u64")


def _item_type(items: Sequence[Any]) -> str:
    if isinstance(items, List):
        return items.stored_as
    types = set(map(_type_of, items))
    if len(types) > 1:
        types.discard("int")  # A plain integer takes the type of the numbers beside it.
    if len(types) != 1:
        raise TypeError("the items of a list must show one type; or pass a NumPy array")
    return _integer_type(items, ["i32", "i64"]) if types == {"int"} else types.pop()


def pack(given: Any) -> Value:
    """Plain numbers get the types that llama.cpp most often wants: u32, f32, and i32 in lists."""
    if isinstance(given, np.ndarray | np.generic) and given.dtype.kind != "O" and given.ndim < 2:
        make = Value.array if given.ndim == 1 else Value.scalar
        return make(_numpy_type(given.dtype), given.tolist())
    name = _type_of(given)
    if name == "array":
        name = _item_type(given)
        return Value.array(name, map(pack, given) if name == "array" else given)
    if name == "int":
        name = _integer_type([given], ["u32", "i32", "i64"])
    return Value.scalar(name, given)
